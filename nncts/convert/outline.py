"""The shape of a model file, for an adapter that must follow what a runtime does with it."""

from enum import StrEnum

from msgspec import Struct

from nncts.graph.types import OperandType

OMITTED = -1
"""In the place of a tensor's index."""
SHAPE_READERS = ("RANK", "SHAPE")
"""The TFLite operators that read no values."""


class Limit(StrEnum):
    """Something valid that the format's own kernels are known to refuse as if it were not."""

    BROADCAST_INPUT = "broadcasting its input"
    UNEQUAL_DIRECTIONS = "directions of different sizes"
    WEIGHTS_WITH_A_ZERO_POINT = "int16 with weights that have a zero point"


class NodeOutline(Struct, frozen=True):
    operator: str
    """The format's name for it, or a custom operator's own."""
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    tested: bool = True
    """It computes an operation under test, or a part of one."""
    ill_typed: bool = False
    """It stands for an operation whose operands have types that the operation does not take."""
    limit: Limit | None = None


class GraphOutline(Struct, frozen=True):
    """Tensors and nodes are numbered as in the file."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    types: tuple[OperandType, ...]
    """Of each tensor."""
    nodes: tuple[NodeOutline, ...]
