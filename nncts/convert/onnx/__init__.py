"""A model as ONNX."""

from nncts.convert.onnx.table import TARGET, write

__all__ = ["TARGET", "write"]
