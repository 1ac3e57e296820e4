"""The `nnapi` backend: any libneuralnetworks.so. `nnapi_driver.c` follows the same rules."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_bool, c_char_p, c_int64, c_uint32, c_void_p
from typing import ClassVar

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.nnapi_execution import Execution
from nncts.backends.nnapi_levels import level_needed
from nncts.backends.nnapi_library import BAD_DATA, MISSED_DEADLINES, CallFailed, Library
from nncts.backends.nnapi_model import RELAX, Builder
from nncts.errors import (
    BackendUnavailable,
    DriverCrash,
    DriverError,
    LoopTimeout,
    Rejected,
    Unsupported,
)
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model

DEFAULT_LIBRARY = "libneuralnetworks.so"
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
    "Compilation_finish",
    "Execution_setInput",
    "Execution_compute",
)


class Nnapi(Backend[Model]):
    known_options: ClassVar[Mapping[str, str]] = {
        "library": f"the path of the library (default: {DEFAULT_LIBRARY})",
        "device": "the name of the device to test; required if the library has devices",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        path = options.get("library") or DEFAULT_LIBRARY
        self._library = Library(path)
        self._level = self._library.level()
        self._info = BackendInfo(f"{path}, feature level {self._level}")
        self._device: c_void_p | None = None
        if self._library.has_devices:
            try:
                self._choose_device(options.get("device"))
            except (DriverError, DriverCrash) as error:
                raise BackendUnavailable(f"cannot list the devices: {error}") from None
            self.default_jobs = 1
        elif "device" in options:
            raise BackendUnavailable(f"{path} has no devices", 'leave out the option "device"')

    def describe(self) -> BackendInfo:
        return self._info

    def prepare(self, program: Model) -> Prepared:
        library = self._library
        with ExitStack() as cleanup, _judged(program, self._level):
            handle = Builder(library, program, cleanup).build(program.main)
            if self._device is None:
                compilation = library.get(c_void_p, "Compilation_create", handle)
            else:
                devices = byref(self._device), 1
                self._require_support(program, handle, devices)
                compilation = library.get(
                    c_void_p, "Compilation_createForDevices", handle, *devices
                )
            cleanup.callback(library.result, "Compilation_free", compilation)
            library.call("Compilation_finish", compilation)
            return _Compiled(library, self._level, program, compilation, cleanup.pop_all())

    def _choose_device(self, wanted: str | None) -> None:
        library = self._library
        count = library.get(c_uint32, "_getDeviceCount")
        handles = [library.get(c_void_p, "_getDevice", index) for index in range(count)]
        devices = {self._device_text("Device_getName", handle): handle for handle in handles}
        # Left to choose, Android would quietly run on the CPU whatever the device cannot.
        if wanted is None or wanted not in devices:
            problem = "name a device" if wanted is None else f'no device is named "{wanted}"'
            raise BackendUnavailable(
                f"{problem}; the library has: {', '.join(devices) or 'none'}",
                'choose one with the option "device"',
            )
        handle = devices[wanted]
        self._device = c_void_p(handle)
        if library.has("Device_getFeatureLevel"):
            self._level = min(self._level, library.get(c_int64, "Device_getFeatureLevel", handle))
        if library.has("Device_getVersion"):
            wanted += " " + self._device_text("Device_getVersion", handle)
        self._info = BackendInfo(self._info.runtime, wanted, tuple(devices))

    def _device_text(self, function: str, device: int) -> str:
        text: bytes = self._library.get(c_char_p, function, device) or b""
        return text.decode(errors="backslashreplace")

    def _require_support(self, model: Model, handle: int, devices: tuple[object, int]) -> None:
        operations = model.main.operations
        supported = (c_bool * len(operations))()
        self._library.call("Model_getSupportedOperationsForDevices", handle, *devices, supported)
        for operation, is_supported in zip(operations, supported, strict=True):
            if not is_supported:
                raise Unsupported(f"the device does not support this {operation.type}")


class _Compiled(Prepared):
    def __init__(
        self, library: Library, level: int, model: Model, compilation: int, cleanup: ExitStack
    ) -> None:
        self._library, self._level, self._model = library, level, model
        self._compilation, self._cleanup = compilation, cleanup
        if model.relaxed and not library.has(RELAX):
            self.rewrites = ("not relaxed",)

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        graph = self._model.main
        with _judged(self._model, self._level):
            return Execution(self._library, self._compilation, graph, inputs, loop_timeout).run()

    def close(self) -> None:
        self._cleanup.close()


@contextmanager
def _judged(model: Model, level: int) -> Iterator[None]:
    """Tells the library's verdict on the model from its other failures."""
    try:
        yield
    except CallFailed as error:
        if error.code == BAD_DATA and level_needed(model) > level:
            raise Unsupported(f"the model is newer than feature level {level}: {error}") from None
        if error.code == BAD_DATA and error.function in _JUDGES:
            raise Rejected(str(error)) from None
        timed_out = error.code in MISSED_DEADLINES and error.function == "Execution_compute"
        if timed_out and model.has_loop:
            raise LoopTimeout(str(error)) from None
        raise
