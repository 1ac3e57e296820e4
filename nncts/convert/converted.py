"""A model in another format, and how values get into and out of it."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np
from msgspec import Struct

from nncts.errors import UsageError
from nncts.graph.model import Array, Model

FORMATS = {"tflite": "litert", "onnx": "onnxruntime"}
"""Each format, with the extra that its converter needs."""


class Port(Struct, frozen=True):
    """An input or output of a converted model."""

    position: int
    """Among the inputs, or the outputs, of the original."""
    shifted: bool = False
    """It is int8 where the original is uint8, or the reverse, with every value 128 apart."""


class Converted(Struct, frozen=True):
    content: bytes
    inputs: tuple[Port, ...]
    """In its own order, without the inputs that were omitted or folded into it."""
    outputs: tuple[Port, ...]
    rewrites: tuple[str, ...] = ()

    def feed(self, inputs: Sequence[Array | None]) -> list[Array]:
        """The original's inputs, as this model takes them."""
        return [cross(np.asarray(inputs[port.position]), port) for port in self.inputs]

    def collect(self, outputs: Sequence[Array]) -> list[Array]:
        """This model's outputs, as the original gives them."""
        pairs = sorted(zip(self.outputs, outputs, strict=True), key=lambda pair: pair[0].position)
        return [cross(values, port) for port, values in pairs]


def cross(values: Array, port: Port) -> Array:
    """Values as they are on the other side of the port, in either direction."""
    if not port.shifted or values.dtype not in (np.uint8, np.int8):
        return values
    other = np.int8 if values.dtype == np.uint8 else np.uint8
    return np.asarray(values.view(np.uint8) ^ np.uint8(0x80)).view(other)


def convert(format: str, model: Model, inputs: Sequence[Array | None]) -> Converted:
    """Raises Unsupported if the format cannot express the model exactly."""
    if format not in FORMATS:
        raise UsageError(f'no format is named "{format}"; there are {" and ".join(FORMATS)}')
    converted: Converted = import_module(f"nncts.convert.{format}").convert(model, inputs)
    return converted
