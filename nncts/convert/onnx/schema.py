"""ONNX's protobuf messages, without the rest of the `onnx` package, which is slow to import."""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING


def _load_alone(module: str) -> ModuleType:
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec(module, package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError(f"No module named {module!r}", name=module)
    loaded = module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as proto
else:
    proto = _load_alone("onnx.onnx_ml_pb2")

__all__ = ["ELEMENT_TYPES", "IR_VERSION", "OPSET", "proto"]

OPSET = 21
IR_VERSION = 10

ELEMENT_TYPES = {
    "float32": proto.TensorProto.FLOAT,
    **{
        name: proto.TensorProto.DataType.Value(name.upper())
        for name in ("float16", "bool", "int8", "uint8", "int16", "uint16")
    },
    "int32": proto.TensorProto.INT32,
    "uint32": proto.TensorProto.UINT32,
    "int64": proto.TensorProto.INT64,
}
"""By NumPy's name."""
