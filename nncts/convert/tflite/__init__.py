"""A model as a TFLite file."""

from nncts.convert.tflite.file import write
from nncts.convert.tflite.target import TARGET

__all__ = ["TARGET", "write"]
