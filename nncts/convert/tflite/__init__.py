"""A model as a TFLite file."""

from nncts.convert.tflite.table import TARGET, write

__all__ = ["TARGET", "write"]
