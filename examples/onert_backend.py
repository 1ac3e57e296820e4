"""An adapter for Samsung's `onert` wheel: `nncts run --backend examples.onert_backend:Onert`."""

import ctypes
import tempfile
from collections.abc import Mapping
from ctypes import byref, c_int32, c_size_t, c_void_p
from importlib.metadata import PackageNotFoundError, distribution
from typing import ClassVar

import numpy as np

from nncts import api

DTYPES = ("float32", "int32", "uint8", "bool", "uint8", "int64", "int8", "int16")  # By NNFW_TYPE.


class TensorInfo(ctypes.Structure):
    _fields_ = (("type", c_int32), ("rank", c_int32), ("dims", c_int32 * 6))


class Onert(api.Backend[api.Converted]):
    known_options: ClassVar[Mapping[str, str]] = {"kernels": "onert's backend (default: cpu)"}

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        try:
            wheel = distribution("onert")
        except PackageNotFoundError:
            raise api.BackendUnavailable("onert is missing", "pip install onert") from None
        # The C API, because the wheel's Python API cannot pass uint8.
        self.library = ctypes.CDLL(str(wheel.locate_file("onert/native/libonert.so")))
        self.info = api.BackendInfo(f"onert {wheel.version}", options.get("kernels", "cpu"))

    def describe(self) -> api.BackendInfo:
        return self.info

    def convert(self, model: api.Model, inputs: api.Inputs) -> api.Converted:
        if any(0 in model.main.operands[index].shape for index in model.main.outputs):
            raise api.Unsupported("this adapter needs to know each output's size")
        return api.convert("tflite", model, inputs)

    def prepare(self, program: api.Converted) -> api.Prepared:
        session = Session(self.library, program)
        try:
            with tempfile.NamedTemporaryFile(suffix=".tflite", buffering=0) as file:
                file.write(program.content)
                session.call("load_model_from_file", file.name.encode())
            session.call("set_available_backends", self.info.device.encode())
            session.call("prepare")
        except api.DriverError:
            session.close()
            raise
        return session


class Session(api.Prepared):
    def __init__(self, library: ctypes.CDLL, converted: api.Converted) -> None:
        self.library, self.converted, self.handle = library, converted, c_void_p()
        self.rewrites = converted.rewrites
        library.nnfw_create_session(byref(self.handle))

    def call(self, name: str, *arguments: object) -> None:
        # Not Rejected: onert has one status for an invalid model and for one that it cannot run.
        if status := getattr(self.library, f"nnfw_{name}")(self.handle, *arguments):
            raise api.DriverError(f"nnfw_{name} returned {status}")

    def info(self, side: str, index: int) -> TensorInfo:
        info = TensorInfo()
        self.call(f"{side}_tensorinfo", index, byref(info))
        return info

    def bind(self, side: str, index: int, values: api.Array) -> None:
        buffer = c_void_p(values.ctypes.data), c_size_t(values.nbytes)
        self.call(f"set_{side}", index, self.info(side, index).type, *buffer)

    def execute(self, inputs: api.Inputs, loop_timeout: float) -> list[api.Array]:
        fed = [np.asarray(values, order="C") for values in self.converted.feed(inputs)]
        infos = [self.info("output", index) for index in range(self.converted.output_count)]
        outputs = [np.empty(info.dims[: info.rank], DTYPES[info.type]) for info in infos]
        for index, values in enumerate(fed):
            self.bind("input", index, values)
        for index, values in enumerate(outputs):
            # Left as it is, a buffer could still hold an earlier case's right answer.
            values.reshape(-1).view(np.uint8).fill(0xFF if values.dtype.kind == "f" else 0xA5)
            self.bind("output", index, values)
        self.call("run")
        for index, values in enumerate(outputs):
            info = self.info("output", index)
            if tuple(shape := info.dims[: info.rank]) != values.shape:
                raise api.DriverError(f"output {index} came to have shape {shape}")
        return self.converted.collect(outputs)

    def close(self) -> None:
        self.library.nnfw_close_session(self.handle)
