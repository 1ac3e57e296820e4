"""What the lowering gives: graphs of nodes over symbols."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from nncts.errors import Unsupported
from nncts.graph.model import Array, Operand
from nncts.graph.types import I32, OperandType

Sizes = tuple[int | None, ...]


class Scaling(Struct, frozen=True, gc=False):
    """How stored values stand for real numbers: per tensor, per axis, or by blocks along one."""

    scales: tuple[float, ...]
    zero_point: int = 0
    axis: int | None = None
    block_size: int = 0

    @classmethod
    def of(cls, operand: Operand) -> "Scaling | None":
        if operand.channel_scales:
            return cls(operand.channel_scales, 0, operand.channel_axis, operand.block_size)
        if operand.scale or operand.zero_point or operand.type.is_quantized:
            return cls((operand.scale,), operand.zero_point)
        return None

    def array(self, of: "Symbol") -> Array:
        """The scales: a scalar, a vector, or for blocks an array of the tensor's rank."""
        scales = np.array(self.scales, np.float32)
        if self.axis is None:
            return scales.reshape(())
        if not self.block_size:
            return scales
        sizes = of.sizes
        sizes[self.axis] = -(-sizes[self.axis] // self.block_size)
        return scales.reshape(sizes)


class Symbol(Struct, eq=False, gc=False):
    """A tensor, with what is known of it before the model runs."""

    type: OperandType
    shape: Sizes | None
    """None is an unknown rank, or an unknown size."""
    scaling: Scaling | None = None
    data: Array | None = None
    """The values of a constant, or of the model's input. A writer that reads them folds them."""
    constant: bool = False
    name: str = ""

    def shaped(self, shape: Sequence[int | None] | None) -> "Symbol":
        """A new symbol of this type and scaling, for a node to write."""
        return Symbol(self.type, None if shape is None else tuple(shape), self.scaling)

    def typed(self, type: OperandType, scaling: Scaling | None = None) -> "Symbol":
        """A new symbol of this shape, for a node to write."""
        return Symbol(type, self.shape, scaling)

    def like(self) -> "Symbol":
        return Symbol(self.type, self.shape, self.scaling)

    def holding(self, data: Array) -> "Symbol":
        """A new constant of this type and scaling."""
        return Symbol(self.type, data.shape, self.scaling, data, True, self.name)

    def number(self, value: float) -> "Symbol":
        """A constant of rank 0, of this type and scaling."""
        limits = self.type.limits
        if limits and not limits[0] <= value <= limits[1]:
            raise Unsupported("has a value that does not fit its type")
        return Symbol(self.type, (), self.scaling, np.array(value, self.type.dtype), True)

    @property
    def scale(self) -> float:
        return self.scaling.scales[0] if self.scaling else 0.0

    @property
    def zero_point(self) -> int:
        return self.scaling.zero_point if self.scaling else 0

    @property
    def rank(self) -> int:
        if self.shape is None:
            raise Unsupported("needs a rank that is known only at run time")
        return len(self.shape)

    @property
    def sizes(self) -> list[int]:
        return [self.size(axis) for axis in range(self.rank)]

    def size(self, axis: int) -> int:
        size = None if self.shape is None else self.shape[axis]
        if size is None:
            raise Unsupported("needs a size that is known only at run time")
        return size

    @property
    def values(self) -> Array:
        if self.data is None:
            raise Unsupported("needs a parameter that is computed at run time")
        return self.data

    @property
    def parameters(self) -> list[int]:
        """The values of a small tensor, such as axes, in a flat list."""
        numbers: list[int] = self.values.ravel().tolist()
        return numbers


def constant(values: Any, type: OperandType) -> Symbol:
    data = np.asarray(values, type.dtype)
    return Symbol(type, data.shape, None, data, True)


def integers(values: Any) -> Symbol:
    return constant(values, I32)


class Node(Struct, eq=False):
    """An operation, by its standard name, with its declaration's names for its arguments."""

    op: str
    inputs: dict[str, Any]
    """Each is a symbol, a list of them, or None if it is omitted."""
    attributes: dict[str, Any]
    outputs: list[Symbol]
    tested: bool = False
    """It computes an operation under test, or a part of one."""
    origin: str = ""
    """The model's operation that it comes from."""
    ill_typed: bool = False
    """That operation has operands of types that it does not take."""
    activation: int = 0
    """NNAPI's code for a fused one."""

    def __getitem__(self, name: str) -> Any:
        return self.inputs[name] if name in self.inputs else self.attributes[name]

    @property
    def output(self) -> Symbol:
        return self.outputs[0]


class LoweredGraph(Struct, eq=False):
    """One use of a graph. IF and WHILE have theirs as attributes."""

    inputs: list[Symbol]
    outputs: list[Symbol]
    nodes: list[Node]
    results: list[list[Symbol]]
    """The outputs of each operation under test."""

    def on_constants(self, varying: Container[Symbol]) -> bool:
        """Whether an operation under test has no output among those that depend on the inputs."""
        return not all(any(each in varying for each in outputs) for outputs in self.results)


class Lowered(Struct, frozen=True):
    main: LoweredGraph
    positions: dict[Symbol, int]
    """Of each of the main graph's inputs among the model's, some of which may be omitted."""
    rewrites: dict[str, None]
    """In the order of their first use. A writer adds its own."""


def require(condition: object, problem: str) -> None:
    """`problem` reads on from "it", the operation."""
    if not condition:
        raise Unsupported(problem)


class Inexpressible(Unsupported):
    """A refusal that already names its operation."""

    @classmethod
    def of(cls, refusal: Unsupported, format: str, operation: str) -> Unsupported:
        if isinstance(refusal, cls):
            return refusal
        return cls(f"{format} cannot express this {operation}: it {refusal}")
