"""A model in another format, and how values get into and out of it."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np
from msgspec import Struct

from nncts.convert.outline import GraphOutline
from nncts.errors import UsageError
from nncts.graph.model import Array, Model

FORMATS = {"tflite": "litert", "onnx": "onnxruntime"}
"""Each format, with the extra that its converter needs."""


class Converted(Struct, frozen=True):
    content: bytes
    input_positions: tuple[int, ...]
    """Of each of its inputs, among the original's. Omitted and folded ones are left out."""
    output_count: int
    rewrites: tuple[str, ...] = ()
    folded_to_constants: bool = False
    """An operation under test reads constants alone, so a runtime may compute it while loading."""
    outline: tuple[GraphOutline, ...] = ()
    """Each graph of a TFLite file, the main one first."""

    def feed(self, inputs: Sequence[Array | None]) -> list[Array]:
        """The original's inputs, as this model takes them."""
        return [np.asarray(inputs[position]) for position in self.input_positions]

    def collect(self, outputs: Sequence[Array]) -> list[Array]:
        """This model's outputs, as the original gives them. No converter changes any."""
        return list(outputs)


def convert(
    format: str, model: Model, inputs: Sequence[Array | None], *, widen_float16: bool = False
) -> Converted:
    """Raises Unsupported if the format cannot express the model exactly.

    With `widen_float16`, float16 operations compute in float32, between casts.
    """
    if format not in FORMATS:
        raise UsageError(f'no format is named "{format}"; there are {" and ".join(FORMATS)}')
    converter = import_module(f"nncts.convert.{format}")
    converted: Converted = converter.convert(model, inputs, widen_float16)
    return converted
