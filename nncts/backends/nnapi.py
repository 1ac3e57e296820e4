"""The `nnapi` backend: any libneuralnetworks.so. `nnapi_driver.c` follows the same rules."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import ClassVar

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.nnapi_device import Device
from nncts.backends.nnapi_execution import NnapiExecution
from nncts.backends.nnapi_levels import beyond_standard, has_unsized_control_flow, level_needed
from nncts.backends.nnapi_library import BAD_DATA, MISSED_DEADLINES, OP_FAILED, CallFailed, Library
from nncts.backends.nnapi_memory import android_library
from nncts.backends.nnapi_model import RELAX, ModelWriter
from nncts.backends.probes import probes, runs_right
from nncts.errors import (
    BackendUnavailable,
    ConfirmedFailure,
    DriverCrash,
    DriverError,
    LoopTimeout,
    Rejected,
    Unsupported,
    WrongFormat,
)
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model
from nncts.ops.registry import lookup

DEFAULT_LIBRARY = "libneuralnetworks.so"
# The functions that reach the driver, whose failed checks Android reports as OP_FAILED.
_DRIVER_JUDGES = ("Compilation_finish", "Execution_compute")
# BAD_DATA from any other function is about our call, not about the model.
_JUDGES = (
    "Model_addOperand",
    "Model_setOperandValue",
    "Model_setOperandValueFromModel",
    "Model_setOperandSymmPerChannelQuantParams",
    "Model_addOperation",
    "Model_addOperationEx",
    "Model_identifyInputsAndOutputs",
    "Model_finish",
    "Execution_setInput",
    "Execution_setInputFromMemory",
    *_DRIVER_JUDGES,
)


class Nnapi(Backend[Model]):
    known_options: ClassVar[Mapping[str, str]] = {
        "library": f"the path of the library (default: {DEFAULT_LIBRARY})",
        "device": "the name of the device to test; required if the library has devices",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        path = options.get("library", DEFAULT_LIBRARY)
        if not path:
            raise BackendUnavailable('the option "library" is empty', "give the library's path")
        self.library = Library(path)
        self._level = self.library.level()
        self._info = BackendInfo(f"{path}, feature level {self._level}")
        self._device: Device | None = None
        self._supported_probe: Model | None = None
        self._working_probe: Model | None = None
        if self.library.has_devices:
            self._device = device = Device(self.library, options.get("device"))
            self._level = min(self._level, device.level)
            self._info = BackendInfo(self._info.runtime, device.description, device.all_names)
            self._supported_probe = self._first_supported_probe(device)
            self.default_jobs = 1
        elif "device" in options:
            raise BackendUnavailable(f"{path} has no devices", 'leave out the option "device"')
        elif path == DEFAULT_LIBRARY and android_library():
            raise BackendUnavailable(
                "before Android 10, the runtime picks a device itself and falls back to the CPU",
                'to test it all the same, give its full path in the option "library"',
            )

    def describe(self) -> BackendInfo:
        return self._info

    def convert(self, model: Model, inputs: Inputs) -> Model:
        if model.native:
            raise WrongFormat(
                f"the nnapi backend cannot run a model file in the format {model.native.format}",
                "choose a backend that reads this format",
            )
        if beyond_standard(model):
            raise Unsupported("the model goes beyond the NNAPI standard")
        if self._device and not self._device.is_reference and has_unsized_control_flow(model):
            raise Unsupported("Android gives no driver an IF or WHILE of unknown size")
        return model

    def prepare(self, program: Model) -> Prepared:
        with ExitStack() as cleanup, self.judged(program):
            if self._device:
                _require_extensions(self._device, program)
            handle = ModelWriter(self.library, program, cleanup).write(program.main)
            if self._device:
                self._require_support(self._device, program, handle)
            compilation = self._compile(handle, cleanup)
            return _Compiled(self, program, compilation, cleanup.pop_all())

    @contextmanager
    def judged(self, model: Model) -> Iterator[None]:
        """Tells the library's verdict on the model from its other failures."""
        try:
            yield
        except CallFailed as error:
            code, function, level = error.code, error.function, self._level
            if code in MISSED_DEADLINES and function == "Execution_compute" and model.has_loop:
                raise LoopTimeout(str(error)) from None
            too_new = level_needed(model) > level
            if code == BAD_DATA and too_new:
                problem = f"the model is newer than feature level {level}: {error}"
                raise Unsupported(problem) from None
            if code == BAD_DATA and function in _JUDGES:
                # Compiling for a dead driver gives BAD_DATA too.
                self._require_alive(str(error))
                raise Rejected(str(error)) from None
            if code == OP_FAILED and function in _DRIVER_JUDGES and not too_new:
                self._require_alive(str(error))
                if self._runs_a_probe():
                    raise Rejected(str(error)) from None
                raise ConfirmedFailure(f"{error}, and the device then ran no valid model") from None
            raise

    def _compile(self, handle: int, cleanup: ExitStack) -> int:
        device = self._device.handle if self._device else None
        compilation = self.library.new_compilation(handle, device)
        cleanup.callback(self.library.result, "Compilation_free", compilation)
        self.library.call("Compilation_finish", compilation)
        return compilation

    def _require_support(self, device: Device, model: Model, handle: int) -> None:
        operations = model.main.operations
        supported = device.supports(handle, len(operations))
        if not any(supported):
            self._require_alive("it was asked what it supports")
        for operation, is_supported in zip(operations, supported, strict=True):
            if not is_supported:
                raise Unsupported(f"the device does not support this {operation.type}")

    def _first_supported_probe(self, device: Device) -> Model | None:
        """Asked now, because later on a dead driver looks like one that supports none of them."""
        for probe in probes():
            with suppress(DriverCrash, DriverError):  # The first case will meet the same fault.
                device.wait()
                if self._claims(device, probe):
                    return probe
        return None

    def _require_alive(self, after: str) -> None:
        """Android answers for a dead driver: it supports nothing, and no error is reported."""
        if not self._device:
            return
        # Waiting comes second, since it lets Android restart the driver.
        if self._supported_probe and not self._claims(self._device, self._supported_probe):
            raise DriverCrash(
                f"the driver died: after {after}, it no longer supports a model that it did"
            )
        self._device.wait()

    def _claims(self, device: Device, probe: Model) -> bool:
        with suppress(DriverError, Unsupported), ExitStack() as cleanup:
            handle = ModelWriter(self.library, probe, cleanup).write(probe.main)
            return device.supports(handle, 1)[0]
        return False

    def _runs_a_probe(self) -> bool:
        if self._working_probe:
            return self._runs(self._working_probe)
        self._working_probe = next(filter(self._runs, probes()), None)
        return self._working_probe is not None

    def _runs(self, probe: Model) -> bool:
        graph = probe.main
        with suppress(DriverError, Unsupported), ExitStack() as cleanup:
            handle = ModelWriter(self.library, probe, cleanup).write(graph)
            if self._device and not self._device.supports(handle, 1)[0]:
                return False
            compilation = self._compile(handle, cleanup)
            return runs_right(
                probe, lambda *given: NnapiExecution(self.library, compilation, graph, *given).run()
            )
        return False


class _Compiled(Prepared):
    def __init__(self, backend: Nnapi, model: Model, compilation: int, cleanup: ExitStack) -> None:
        self._backend, self._model = backend, model
        self._compilation, self._cleanup = compilation, cleanup
        if model.relaxed and not backend.library.has(RELAX):
            self.rewrites = ("not relaxed",)

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        library, graph = self._backend.library, self._model.main
        with self._backend.judged(self._model):
            return NnapiExecution(library, self._compilation, graph, inputs, loop_timeout).run()

    def close(self) -> None:
        self._cleanup.close()


def _require_extensions(device: Device, model: Model) -> None:
    for graph in model.graphs:
        for operation in graph.operations:
            extension = lookup(operation.type).extension
            if extension and device.lacks_extension(extension):
                raise Unsupported(f"the device lacks the extension {extension}")
