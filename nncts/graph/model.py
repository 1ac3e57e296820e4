"""A model: graphs of operations on operands. Plain, immutable data."""

import math
from typing import Annotated, Any

import ml_dtypes  # noqa: F401  # It gives NumPy the names of its types.
import numpy as np
from msgspec import Meta, Struct

from nncts.graph.info import Index
from nncts.graph.types import OperandType, Role

MAX_ELEMENTS = 2**27
MAX_RANK = 32
MAX_NESTING = 32

Array = np.ndarray[Any, np.dtype[Any]]
Shape = Annotated[tuple[Index, ...], Meta(max_length=MAX_RANK)]
_DTYPES = {type: np.dtype(type.dtype) for type in OperandType}


class Operand(Struct, frozen=True, array_like=True, gc=False):
    name: str
    """As the spec wrote it; not unique."""
    type: OperandType
    shape: Shape
    """As declared. A 0 is an empty or unknown dimension; a tensor's `()` may be an unknown rank."""
    role: Role
    scale: float = 0.0
    """Rounded to float32, like each of `channel_scales`."""
    zero_point: int = 0
    channel_scales: tuple[float, ...] = ()
    channel_axis: int = 0
    data: bytes | None = None
    """Little-endian values. In a graph, only constants have them."""
    subgraph: Index = 0
    """For a SUBGRAPH operand, its place in `Model.referenced`."""
    line: int = 0
    block_size: Index = 0
    """For a type quantized per block: how many values along `channel_axis` share a scale.
    `channel_scales` then has one for each block, in row-major order."""
    native: bytes = b""
    """In a native model: what else its file says of this tensor."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def value(self) -> Array | None:
        """`data` as a read-only array."""
        if self.data is None:
            return None
        return np.ndarray(self.shape, _DTYPES[self.type], self.data)


class Operation(Struct, frozen=True, array_like=True, gc=False):
    type: str
    inputs: tuple[Index, ...]
    outputs: tuple[Index, ...]
    line: int = 0
    helper: bool = False
    """Inserted by a variation, so not what the case is about."""
    native: bytes = b""
    """For a native node, such as `onnx.Conv`: the node as its file had it."""


class Graph(Struct, frozen=True, array_like=True, gc=False):
    operands: tuple[Operand, ...]
    operations: tuple[Operation, ...]
    """In an order in which they can run."""
    inputs: tuple[Index, ...]
    outputs: tuple[Index, ...]


class Native(Struct, frozen=True, array_like=True, gc=False):
    """What the nodes of a model file need of that file, to be written out again unchanged."""

    format: str
    header: bytes
    """Such as its opsets and functions."""


class Model(Struct, frozen=True, array_like=True, gc=False):
    main: Graph
    referenced: tuple[Graph, ...] = ()
    """The graphs that IF and WHILE name."""
    relaxed: bool = False
    """Float32 may be computed with float16's range and precision."""
    beyond_standard: bool = False
    """Its spec has left NNAPI's limits, so the wider types, ranks and operations are valid."""
    native: Native | None = None
    """For nodes from a model file. They are never translated, so only their format takes them."""
    known_valid: bool = False
    """The reference has just computed it, so a converter need not do so again to check it."""

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return (self.main, *self.referenced)

    @property
    def has_loop(self) -> bool:
        return any(op.type == "WHILE" for graph in self.graphs for op in graph.operations)
