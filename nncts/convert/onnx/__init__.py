"""A model as ONNX. `docs/onnxruntime.md` lists the rewrites."""

from nncts.convert.onnx.graphs import convert
from nncts.convert.onnx.table import ON_CONSTANTS

__all__ = ["ON_CONSTANTS", "convert"]
