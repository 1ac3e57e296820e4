"""A model as a TFLite file."""

from collections.abc import Sequence

from nncts.convert.converted import Converted
from nncts.convert.tflite.translate import translate
from nncts.graph.model import Array, Model


def convert(model: Model, inputs: Sequence[Array | None], widen_float16: bool = False) -> Converted:
    """Raises Unsupported if TFLite cannot express the model exactly."""
    return translate(model, inputs, widen_float16).converted
