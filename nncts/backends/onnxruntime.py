"""ONNX Runtime, on any execution provider."""

import os
import threading
from collections.abc import Mapping
from typing import Any, ClassVar

from nncts.backends.base import Inputs, Prepared
from nncts.backends.catalog import NO_TELEMETRY
from nncts.backends.onnx_program import OnnxBackend, OnnxProgram, not_found
from nncts.backends.onnxruntime_refusals import LEFT_ON_CPU, classify
from nncts.convert.onnx.schema import IR_VERSION, OPSET, proto
from nncts.errors import BackendUnavailable, DriverError, LoopTimeout, Unsupported
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array

os.environ.update(NO_TELEMETRY)

import onnxruntime as ort

CPU = "CPUExecutionProvider"
_LEVELS = {
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
}
_NO_FALLBACK = "session.disable_cpu_ep_fallback"
_DEFAULT_ENTRIES = {
    # Otherwise a declared output shape that the arguments contradict is only a warning.
    "session.strict_shape_type_inference": "1",
}
_FATAL_ONLY = 4
# The timeout is for the loop, not for the rest of a first run on a busy machine.
_LOOP_GRACE = 0.05


class OnnxRuntime(OnnxBackend):
    known_options: ClassVar[Mapping[str, str]] = {
        "provider": f"the execution provider under test (default: {CPU})",
        "provider.*": "an option of that provider, such as provider.device_id",
        "session.*": "a configuration entry, such as session.x64quantprecision",
        "optimization": f"the graph optimizations: {', '.join(_LEVELS)} (default: all)",
        "threads": "threads within an operator, or 0 for one for each core (default: 1)",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        ort.disable_telemetry_events()
        self._provider = _find_provider(options.get("provider", CPU))
        self.on_cpu = self._provider == CPU
        self._provider_options = {
            key.removeprefix("provider."): value
            for key, value in options.items()
            if key.startswith("provider.")
        }
        if self.on_cpu and self._provider_options:
            raise BackendUnavailable(f"{CPU} takes no provider.* option", 'set "provider" too')
        self._settings = _session_options(options, self.on_cpu)
        self._check_provider_starts()

    def describe(self) -> BackendInfo:
        providers = tuple(ort.get_available_providers())
        return BackendInfo(f"ONNX Runtime {ort.__version__}", self._provider, providers)

    def _open(self, content: bytes, settings: Any) -> Any:
        session = ort.InferenceSession(
            content, settings, [self._provider], [self._provider_options], enable_fallback=False
        )
        session.disable_fallback()
        return session

    def _check_provider_starts(self) -> None:
        """A provider that lacks a library, a device or an option may only warn, and be left out."""
        model = proto.ModelProto(ir_version=IR_VERSION)
        model.opset_import.add(version=OPSET)
        model.graph.node.add(op_type="Constant", output=["one"]).attribute.add(
            name="value_float", type=proto.AttributeProto.FLOAT, f=1
        )
        model.graph.output.add(name="one").type.tensor_type.elem_type = proto.TensorProto.FLOAT
        try:
            session = self._open(model.SerializeToString(), _session_options(self.options, True))
        except Exception as error:
            raise BackendUnavailable(f"{self._provider} cannot start: {error}") from None
        if self._provider not in session.get_providers():
            hint = "check its libraries, its device and the provider.* options"
            raise BackendUnavailable(f"{self._provider} cannot start", hint)

    def prepare(self, program: OnnxProgram) -> Prepared:
        try:
            session = self._open(program.converted.content, self._settings)
        except Exception as error:
            raise self.while_loading(classify(str(error))) from None
        if not self.on_cpu:
            # A model that the optimizer leaves no node of passes the runtime's own check.
            parts = session.get_provider_graph_assignment_info()
            if {part.ep_name for part in parts if part.get_nodes()} != {self._provider}:
                raise Unsupported(LEFT_ON_CPU)
        return _Session(session, program)


def _find_provider(name: str) -> str:
    available: list[str] = ort.get_available_providers()
    full_name = name if name.lower().endswith("provider") else name + "ExecutionProvider"
    known = {provider.lower(): provider for provider in [*ort.get_all_providers(), *available]}
    provider: str | None = known.get(full_name.lower())
    if provider is None:
        raise not_found("execution provider", full_name, available, list(known.values()))
    if provider not in available:
        hint = f"install a build that has it; this one has: {', '.join(available)}"
        raise BackendUnavailable(f"this build of ONNX Runtime lacks {provider}", hint)
    return provider


def _session_options(options: Mapping[str, str], may_use_cpu: bool) -> Any:
    level, threads = options.get("optimization", "all"), options.get("threads", "1")
    if level not in _LEVELS:
        raise not_found("optimization level", level, list(_LEVELS))
    if not threads.isdecimal() or int(threads) > 1024:
        raise BackendUnavailable(f'"threads" is "{threads}", but must be from 0 to 1024')
    if _NO_FALLBACK in options:
        raise BackendUnavailable(f'"{_NO_FALLBACK}" cannot be set: it follows from "provider"')
    settings = ort.SessionOptions()
    settings.graph_optimization_level = _LEVELS[level]
    settings.intra_op_num_threads = int(threads)
    # An error comes back as an exception, so logging it would only repeat it.
    settings.log_severity_level = _FATAL_ONLY
    entries = _DEFAULT_ENTRIES | {k: v for k, v in options.items() if k.startswith("session.")}
    if not may_use_cpu:
        entries |= {_NO_FALLBACK: "1", "session.record_ep_graph_assignment_info": "1"}
    for key, value in entries.items():
        settings.add_session_config_entry(key, value)
    return settings


class _Session(Prepared):
    def __init__(self, session: Any, program: OnnxProgram) -> None:
        self._session = session
        self._program = program
        self.rewrites = program.converted.rewrites

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        converted = self._program.converted
        names = [input.name for input in self._session.get_inputs()]
        feed = dict(zip(names, converted.feed(inputs), strict=True))
        if self._program.model.has_loop:
            return converted.collect(self._run_against_time(feed, loop_timeout))
        return converted.collect(self._run(feed, None))

    def _run(self, feed: dict[str, Array], settings: Any) -> list[Array]:
        try:
            outputs: list[Array] = self._session.run(None, feed, settings)
        except Exception as error:
            raise classify(str(error)) from None
        return outputs

    def _run_against_time(self, feed: dict[str, Array], loop_timeout: float) -> list[Array]:
        settings = ort.RunOptions()
        settings.log_severity_level = _FATAL_ONLY
        timer = threading.Timer(loop_timeout + _LOOP_GRACE, setattr, (settings, "terminate", True))
        timer.start()
        try:
            return self._run(feed, settings)
        except DriverError as error:
            if "terminate flag" not in str(error):
                raise
            raise LoopTimeout(f"the loop did not end within {loop_timeout:g} s") from None
        finally:
            timer.cancel()
