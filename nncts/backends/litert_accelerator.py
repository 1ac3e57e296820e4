"""Runs models on one of LiteRT's accelerators, through CompiledModel."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec
import numpy as np
from ai_edge_litert import options as litert
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment, EnvironmentOptions

from nncts.backends import vulkan
from nncts.backends.base import Inputs, Prepared
from nncts.backends.buffers import pass_on_changes, unwritten
from nncts.backends.litert_cpu_check import CpuCheck
from nncts.backends.litert_log import RUNTIME_ERRORS, complaints, printed_by
from nncts.backends.litert_refusals import classify
from nncts.backends.precision import Precision, decline_strict, needed_precision
from nncts.backends.runtime_options import choice, not_found, under
from nncts.backends.runtime_program import RuntimeProgram, probe
from nncts.errors import BackendUnavailable, Unsupported
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array

_Result = TypeVar("_Result")

ACCELERATORS = ("gpu", "npu", "cpu")
OPTIONS = {
    "accelerator": "gpu, npu or cpu: test that one, through CompiledModel",
    "gpu.*": "a field of GpuOptions, such as gpu.infinite_float_capping",
    "cpu.*": "a field of CpuOptions, such as cpu.num_threads",
    "qualcomm.*": "a field of QualcommOptions, for the NPU",
    "intel_openvino.*": "a field of IntelOpenVinoOptions, for the NPU",
    "environment.*": "a field of EnvironmentOptions, such as environment.dispatch_library_path",
}
_GROUPS = {
    "gpu": ("gpu", litert.GpuOptions),
    "cpu": ("cpu", litert.CpuOptions),
    "qualcomm": ("npu", litert.QualcommOptions),
    "intel_openvino": ("npu", litert.IntelOpenVinoOptions),
}
"""Each group of options, with the accelerator that reads it."""
_HINTS = {
    "gpu": vulkan.NO_DRIVER_HINT,
    "npu": "install the vendor's SDK, and name the folders of its libraries with the options "
    "environment.dispatch_library_path and environment.compiler_plugin_path",
    "cpu": "check the cpu.* options",
}
_ADAPTER = re.compile(r"Selected adapter: (.*?), arch=")
_CAUSE = re.compile(r"(Could not load shared|Failed to (?!load plugin)).*")


class Accelerator:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._name = choice(options, "accelerator", ACCELERATORS)
        self._groups = {}
        for group, (reader, kind) in _GROUPS.items():
            if reader == self._name:
                given = {"cpu.num_threads": "1", **options}
                self._groups[f"{group}_options"] = _filled(kind, group, given)
            elif under(options, group):
                raise BackendUnavailable(f'the options "{group}.*" need accelerator={reader}')
        self._sets_precision = "gpu.enforce_f32" not in options
        # A vendor's NPU library may drive another of its processors instead.
        targets = (
            options.get(key, "") for key in ("qualcomm.backend", "intel_openvino.graph_backend")
        )
        self._has_float32 = self._name != "npu" or any(t.lower() in ("cpu", "gpu") for t in targets)
        self._cpu_check = CpuCheck()
        paths = _filled(EnvironmentOptions, "environment", options)
        if self._name != "npu":
            # A folder without plugins, or LiteRT would try an NPU's compiler for each model.
            paths = dataclasses.replace(paths, compiler_plugin_path=str(Path(__file__).parent))
        self._adapter = self._start(paths)

    def _start(self, paths: Any) -> str:
        """Compile one ADD, since only that shows a missing device. Gives a GPU's name."""
        compiled = []

        def start() -> None:
            self._environment = Environment.create(paths)
            compiled.append(self._compile(probe("tflite")))

        printed = printed_by(start)
        cause = _CAUSE.search(printed)
        if not compiled and (cause or self._name != "npu"):  # An NPU may just decline floats.
            message = f"LiteRT's {self._name.upper()} accelerator cannot start"
            raise BackendUnavailable(
                message + (f": {cause[0]}" if cause else ""), _HINTS[self._name]
            )
        return found[1] if (found := _ADAPTER.search(printed)) else ""

    def describe(self) -> BackendInfo:
        device = f"{self._name.upper()} accelerator"
        device += f" ({self._adapter})" if self._adapter else ""
        return BackendInfo(device=device, devices=(device,))

    def _precision(self, program: RuntimeProgram) -> str:
        if self._name != "gpu":
            return "" if self._has_float32 else Precision.FLOAT16
        if self._sets_precision:
            return needed_precision(program.model)
        return Precision.FLOAT32 if self._groups["gpu_options"].enforce_f32 else Precision.FLOAT16

    def _compile(self, program: RuntimeProgram) -> Any:
        groups = dict(self._groups)
        if self._name == "gpu":
            enforced = self._precision(program) == Precision.FLOAT32
            groups["gpu_options"] = dataclasses.replace(groups["gpu_options"], enforce_f32=enforced)
        # With the CPU allowed as well, what XNNPACK takes would count as accelerated.
        settings = litert.Options(litert.HardwareAccelerator[self._name.upper()], **groups)
        content = program.converted.content
        return CompiledModel.from_buffer(content, environment=self._environment, options=settings)

    def prepare(self, program: RuntimeProgram) -> Prepared:
        if not self._has_float32:
            decline_strict(program.model, "the NPU")
        if self._name != "cpu" or program.model.native:
            program.decline_constants()
        program.decline_scaled_casts()
        self._cpu_check.decline_crashing(program.converted.content)
        compiled = _attempt(lambda: self._compile(program), program, loading=True)
        if not compiled.is_fully_accelerated():
            raise Unsupported("the accelerator left a node on the CPU")
        main = program.model.main
        # A CPU buffer is sized by the file, before any kernel has worked out the shape.
        if self._name == "cpu" and any(0 in main.operands[index].shape for index in main.outputs):
            raise Unsupported("CompiledModel has no buffer for an output of unknown shape")
        return _Compiled(compiled, program, self._precision(program))

    def close(self) -> None:
        self._cpu_check.close()


def _attempt(action: Callable[[], _Result], program: RuntimeProgram, loading: bool) -> _Result:
    try:
        return action()
    except RUNTIME_ERRORS as error:
        said = f"{complaints(printed_by(action))} {error}"
        raise classify(said, program.converted.outline, True, loading) from None


def _filled(kind: Any, group: str, options: Mapping[str, str]) -> Any:
    """One of LiteRT's dataclasses of options, with the fields that `group.FIELD` gives."""
    types, fields = get_type_hints(kind), {}
    for name, text in under(options, group).items():
        if name not in types:
            raise not_found(f"{group} option", name, list(types))
        wanted = types[name]
        try:
            if enums := [
                t for t in get_args(wanted) if isinstance(t, type) and issubclass(t, Enum)
            ]:
                names = [member.lower() for member in enums[0].__members__]
                fields[name] = enums[0][choice(options, f"{group}.{name}", names).upper()]
            elif text.startswith(("[", "{")):
                fields[name] = msgspec.json.decode(text, type=wanted)
            else:
                fields[name] = msgspec.convert(text, wanted, strict=False)
        except msgspec.DecodeError as error:
            raise BackendUnavailable(f'the option "{group}.{name}" is "{text}": {error}') from None
    return kind(**fields)


class _Compiled(Prepared):
    def __init__(self, compiled: Any, program: RuntimeProgram, precision: str) -> None:
        self._compiled = compiled
        self._program = program
        self.rewrites = program.converted.rewrites
        self.precision = precision

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        self._program.decline_timed_loop(loop_timeout, "LiteRT")
        feed = self._program.converted.feed(inputs)
        outputs = _attempt(lambda: self._run(feed), self._program, loading=False)
        return self._program.converted.collect(outputs)

    def _run(self, feed: Sequence[Array]) -> list[Array]:
        inputs = self._compiled.create_input_buffers(0)
        outputs = self._compiled.create_output_buffers(0)
        for buffer, values in zip(inputs, feed, strict=True):
            buffer.write(values)
        for buffer in outputs:
            buffer.write(unwritten(*_layout(buffer)))
        self._compiled.run_by_index(0, inputs, outputs)
        for buffer, values in zip(inputs, feed, strict=True):
            pass_on_changes(values, _read(buffer))
        return [_read(buffer) for buffer in outputs]

    def close(self) -> None:
        self._compiled.close()


def _layout(buffer: Any) -> tuple[np.dtype[Any], list[int]]:
    details = buffer.get_tensor_details()
    return np.dtype(details["dtype"]), details["shape"]


def _read(buffer: Any) -> Array:
    dtype, shape = _layout(buffer)
    values: Array = buffer.read(math.prod(shape), dtype)
    return values.reshape(shape)
