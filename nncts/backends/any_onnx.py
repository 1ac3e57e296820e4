"""Any ONNX runtime: one with ONNX's backend interface, or one behind a function of the user's."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

import onnx
from msgspec.structs import replace

from nncts.backends import python_runtime
from nncts.backends.base import Inputs, Prepared
from nncts.backends.onnx_backend import OnnxBackend
from nncts.backends.python_runtime import PythonRuntime, find, require_callable
from nncts.backends.runtime_options import under
from nncts.backends.runtime_program import RuntimeProgram
from nncts.convert.onnx.older_opsets import OLDEST_OPSET, within_opset
from nncts.errors import BackendUnavailable, Unsupported
from nncts.graph.info import BackendInfo
from nncts.graph.model import Model

_CPU = "CPU"


class AnyOnnx(OnnxBackend):
    known_options: ClassVar[Mapping[str, str]] = {
        "module": "a module, or module:Class, with ONNX's backend interface (prepare and run)",
        **python_runtime.OPTIONS,
        "argument.*": "a keyword argument for that function or for prepare, as a string",
        "device": f"the device for prepare, such as CUDA:1 (default: {_CPU}), or for the function",
        "opset": f"the newest opset that the runtime reads, from {OLDEST_OPSET} on",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        if ("module" in options) == ("function" in options):
            raise BackendUnavailable(
                'the backend "onnx" needs one of the options "module" and "function"',
                "such as -o module=onnxruntime.backend, or -o function=my_runtime:load",
            )
        self._opset = _opset(options.get("opset"))
        self._device = options.get("device", _CPU if "module" in options else "")
        self.on_cpu = self._device.upper().partition(":")[0] in (_CPU, "")
        if not self.on_cpu:
            self.default_jobs = 1
        if "module" in options:
            self._runtime = _standard(options, self._device)
        else:
            self._runtime = PythonRuntime.of_function(options, "onnx")
        self._info = self._runtime.describe(self._device)
        if self.on_cpu and options.get("module", "").partition(".")[0] == "onnxruntime":
            # In that backend's words, since it is the reference for some nodes of a model file.
            version = find("module", "onnxruntime").__version__
            self._info = BackendInfo(f"ONNX Runtime {version}", "CPUExecutionProvider")

    def describe(self) -> BackendInfo:
        return self._info

    def convert(self, model: Model, inputs: Inputs) -> RuntimeProgram:
        program = super().convert(model, inputs)
        if self._opset is None:
            return program
        older = within_opset(program.converted, self._opset, is_native=model.native is not None)
        return replace(program, converted=older)

    def prepare(self, program: RuntimeProgram) -> Prepared:
        graph = onnx.load_from_string(program.converted.content).graph
        outputs, nodes = ([each.name for each in part] for part in (graph.output, graph.node))
        try:
            return self._runtime.prepare(program, outputs, nodes)
        except Exception as error:
            raise self.while_loading(error) from None


def _opset(given: str | None) -> int | None:
    if given is not None and given not in map(str, range(OLDEST_OPSET, 1000)):
        raise BackendUnavailable(f'"opset" is "{given}", but must be {OLDEST_OPSET} or more')
    return None if given is None else int(given)


def _standard(options: Mapping[str, str], device: str) -> PythonRuntime:
    """Calls it as ONNX's own test runner does."""
    target, keywords = options["module"], under(options, "argument")
    if "model" in options:
        raise BackendUnavailable('the option "model" goes with "function", and not with "module"')
    backend = find("module", target)
    if not hasattr(backend, "prepare"):
        raise BackendUnavailable(
            f'"{target}" has no prepare, which ONNX\'s backend interface needs',
            "name a class in it as module:Class, or write a function for -o function=",
        )
    if inspect.isclass(backend) and inspect.isfunction(inspect.getattr_static(backend, "prepare")):
        backend = backend()
    require_callable(f"{target}.prepare", backend.prepare, "model", "device", **keywords)
    if hasattr(backend, "supports_device") and not backend.supports_device(device):
        hint = "name one that it has with -o device="
        raise BackendUnavailable(f'"{target}" does not support the device "{device}"', hint)
    asked = [device] if "device" in options else []

    def load(content: bytes) -> Any:
        model = onnx.load_from_string(content)
        if hasattr(backend, "is_compatible") and not backend.is_compatible(model, *asked):
            raise Unsupported("is_compatible says that the backend cannot run the model")
        prepared = backend.prepare(model, device, **keywords)
        return getattr(prepared, "run", prepared)

    return PythonRuntime(target, load, options, "onnx")
