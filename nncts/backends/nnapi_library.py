"""The NNAPI C functions through ctypes, and what their result codes mean."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int32, c_size_t, c_uint32
from ctypes import c_void_p as pointer
from typing import Any

from nncts.backends.nnapi_levels import level_code
from nncts.errors import BackendUnavailable, DriverCrash, DriverError

BAD_DATA = 4
OP_FAILED = 5
OUTPUT_INSUFFICIENT_SIZE = 8
MISSED_DEADLINES = (10, 11)
DEAD_OBJECT = 14
_RESULTS = (
    "NO_ERROR",
    "OUT_OF_MEMORY",
    "INCOMPLETE",
    "UNEXPECTED_NULL",
    "BAD_DATA",
    "OP_FAILED",
    "BAD_STATE",
    "UNMAPPABLE",
    "OUTPUT_INSUFFICIENT_SIZE",
    "UNAVAILABLE_DEVICE",
    "MISSED_DEADLINE_TRANSIENT",
    "MISSED_DEADLINE_PERSISTENT",
    "RESOURCE_EXHAUSTED_TRANSIENT",
    "RESOURCE_EXHAUSTED_PERSISTENT",
    "DEAD_OBJECT",
)
_PREFIX = "ANeuralNetworks"
_INDICES = (c_uint32, pointer)
_BUFFER = (pointer, c_int32, pointer, pointer, c_size_t)
_REQUIRED = {
    "Model_create": (pointer,),
    "Model_addOperand": (pointer, pointer),
    "Model_setOperandValue": (pointer, c_int32, pointer, c_size_t),
    "Model_addOperation": (pointer, c_int32, *_INDICES, *_INDICES),
    "Model_identifyInputsAndOutputs": (pointer, *_INDICES, *_INDICES),
    "Model_finish": (pointer,),
    "Model_free": (pointer,),
    "Compilation_create": (pointer, pointer),
    "Compilation_finish": (pointer,),
    "Compilation_free": (pointer,),
    "Execution_create": (pointer, pointer),
    "Execution_setInput": _BUFFER,
    "Execution_setOutput": _BUFFER,
    "Execution_startCompute": (pointer, pointer),
    "Execution_free": (pointer,),
    "Event_wait": (pointer,),
    "Event_free": (pointer,),
}
_FOR_DEVICES = {
    "_getDevice": (c_uint32, pointer),
    "Device_getName": (pointer, pointer),
    "Model_getSupportedOperationsForDevices": (pointer, pointer, c_uint32, pointer),
    "Compilation_createForDevices": (pointer, pointer, c_uint32, pointer),
}
_FOR_MEMORY = {
    "Memory_createFromFd": (c_size_t, ctypes.c_int, ctypes.c_int, c_size_t, pointer),
    "Memory_free": (pointer,),
    "Execution_setInputFromMemory": (*_BUFFER, c_size_t),
    "Execution_setOutputFromMemory": (*_BUFFER, c_size_t),
}
_OPTIONAL = {
    "_getDeviceCount": (pointer,),
    "_getRuntimeFeatureLevel": (),
    "Device_getVersion": (pointer, pointer),
    "Device_getFeatureLevel": (pointer, pointer),
    "Device_getExtensionSupport": (pointer, c_char_p, pointer),
    "Device_wait": (pointer,),
    "Model_relaxComputationFloat32toFloat16": (pointer, c_bool),
    "Model_setOperandSymmPerChannelQuantParams": (pointer, c_int32, pointer),
    "Model_setOperandValueFromModel": (pointer, c_int32, pointer),
    "Model_addOperationEx": _REQUIRED["Model_addOperation"],
    "Model_getExtensionOperationType": (pointer, c_char_p, ctypes.c_uint16, pointer),
    "Execution_compute": (pointer,),
    "Execution_setLoopTimeout": (pointer, ctypes.c_uint64),
    "Execution_getOutputOperandRank": (pointer, c_int32, pointer),
    "Execution_getOutputOperandDimensions": (pointer, c_int32, pointer),
}
_FIRST_AT_LEVEL = {
    "Execution_setLoopTimeout": 4,
    "Execution_compute": 3,
    "Model_relaxComputationFloat32toFloat16": 2,
    "Model_create": 1,
}


class COperandType(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("dimensionCount", c_uint32),
        ("dimensions", POINTER(c_uint32)),
        ("scale", c_float),
        ("zeroPoint", c_int32),
    )


class CChannelScales(ctypes.Structure):
    _fields_ = (("channelDim", c_uint32), ("scaleCount", c_uint32), ("scales", POINTER(c_float)))


class CallFailed(DriverError):
    def __init__(self, function: str, code: int) -> None:
        result = _RESULTS[code] if 0 <= code < len(_RESULTS) else code
        super().__init__(f"{_PREFIX}{function} returned {result}")
        self.function, self.code = function, code


class Library:
    """Functions go by their names without `ANeuralNetworks`."""

    def __init__(self, path: str) -> None:
        try:
            loaded = ctypes.CDLL(path)
        except OSError as error:
            hint = 'the option "library" gives its path'
            raise BackendUnavailable(f"cannot load the NNAPI library: {error}", hint) from None
        self._functions: dict[str, Any] = {}
        for name, parameters in (_REQUIRED | _FOR_DEVICES | _FOR_MEMORY | _OPTIONAL).items():
            if (function := getattr(loaded, _PREFIX + name, None)) is not None:
                function.argtypes = parameters
                self._functions[name] = function
        self.has_devices = self.has("_getDeviceCount")
        self.has_memory = all(map(self.has, _FOR_MEMORY))
        for name in _REQUIRED | (_FOR_DEVICES if self.has_devices else {}):
            if not self.has(name):
                raise BackendUnavailable(f"{path} has no function {_PREFIX}{name}")

    def has(self, name: str) -> bool:
        return name in self._functions

    def level(self) -> int:
        if self.has("_getRuntimeFeatureLevel"):
            self._functions["_getRuntimeFeatureLevel"].restype = ctypes.c_int64
            return self.result("_getRuntimeFeatureLevel")
        return next(level_code(level) for name, level in _FIRST_AT_LEVEL.items() if self.has(name))

    def result(self, name: str, *arguments: object) -> int:
        code: int = self._functions[name](*arguments)
        return code

    def call(self, name: str, *arguments: object) -> None:
        if code := self._functions[name](*arguments):
            raise failure(name, code)

    def get(self, kind: Any, name: str, *arguments: object) -> Any:
        """What the function stores through its last parameter, a pointer to this ctypes type."""
        stored = kind()
        self.call(name, *arguments, ctypes.byref(stored))
        return stored.value

    def new_compilation(self, model: int, device: pointer | None) -> int:
        if device is None:
            return int(self.get(pointer, "Compilation_create", model))
        devices = ctypes.byref(device), 1
        return int(self.get(pointer, "Compilation_createForDevices", model, *devices))


def failure(function: str, code: int) -> Exception:
    failed = CallFailed(function, code)
    return DriverCrash(f"the driver died: {failed}") if code == DEAD_OBJECT else failed


def words(values: tuple[int, ...]) -> Any:
    return (c_uint32 * len(values))(*values)
