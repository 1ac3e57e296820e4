"""A TFLite model in the making."""

from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.convert.outline import OMITTED, GraphOutline, Limit, NodeOutline
from nncts.errors import Unsupported
from nncts.graph.model import Array, Operand
from nncts.graph.types import I32, OperandType, Role

Options = tuple[str, tuple[tuple[str, Any], ...]]


def options(table: str, **fields: Any) -> Options:
    """An operator's options, by the schema's names: `options("Gather", axis=1)`."""
    return f"{table}Options", tuple(fields.items())


class Level(Struct, frozen=True):
    """A dimension of a sparse tensor. A dense one has no segments."""

    size: int
    segments: list[int] | None
    indices: list[int]


class Sparsity(Struct, frozen=True):
    traversal_order: list[int]
    block_map: list[int]
    levels: list[Level]


class Tensor(Struct, eq=False):
    operand: Operand
    """Its type, declared shape and quantization, and a constant's bytes."""
    values: Array | None = None
    """What it holds, if that is known before the model runs."""
    variable: bool = False
    sparsity: Sparsity | None = None

    @property
    def type(self) -> OperandType:
        return self.operand.type

    @property
    def shape(self) -> tuple[int, ...]:
        return self.operand.shape

    def like(self, **changes: Any) -> "Tensor":
        """A new tensor for a node to write."""
        return Tensor(replace(self.operand, role=Role.INTERNAL, data=None, **changes))

    def holding(self, values: Array, **changes: Any) -> "Tensor":
        """A new constant."""
        changes = {"shape": values.shape, "data": values.tobytes(), **changes}
        return Tensor(replace(self.operand, role=Role.CONSTANT, **changes), values)

    def number(self, value: float) -> "Tensor":
        """A constant of rank 0, with this tensor's type and quantization."""
        limits = self.type.limits
        if limits and not limits[0] <= value <= limits[1]:
            raise Unsupported("cannot express a value that does not fit its type")
        return self.holding(np.array(value, self.type.dtype))

    def known_values(self) -> Array:
        if self.values is None:
            raise Unsupported("cannot express a parameter that is computed at run time")
        return self.values

    def known_rank(self) -> int:
        if self.values is None and not self.shape:
            raise Unsupported("the conversion needs a rank that is known only at run time")
        return len(self.shape)

    def known_shape(self) -> tuple[int, ...]:
        if self.known_rank() and self.values is None and 0 in self.shape:
            raise Unsupported("the conversion needs a shape that is known only at run time")
        return self.shape


def integers(values: Any) -> Tensor:
    array = np.array(values, np.int32)
    return Tensor(Operand("", I32, array.shape, Role.CONSTANT, data=array.tobytes()), array)


class Node(Struct, eq=False):
    name: str
    """A builtin operator's, or a custom one's if there are `custom_options`."""
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Options | None = None
    tested: bool = False
    """It computes an operation under test, or a part of one."""
    ill_typed: bool = False
    """It stands for an operation whose operands have types that NNAPI does not allow."""
    limit: Limit | None = None
    """What it has that is valid, but that LiteRT's kernel is known to refuse as if it were not."""
    custom_options: bytes | None = None
    intermediates: tuple[Tensor, ...] = ()


class Subgraph(Struct):
    inputs: list[Tensor]
    outputs: list[Tensor]
    nodes: list[Node]

    def number_tensors(self) -> dict[Tensor, int]:
        """The index in the file of each tensor that is used."""
        used: list[Tensor | None] = [*self.inputs, *self.outputs]
        for node in self.nodes:
            used += node.inputs
            used += node.outputs
            used += node.intermediates
        return {tensor: index for index, tensor in enumerate(dict.fromkeys(filter(None, used)))}

    def outline(self) -> GraphOutline:
        numbered = self.number_tensors()

        def at(tensors: Any) -> tuple[int, ...]:
            return tuple([numbered.get(tensor, OMITTED) for tensor in tensors])

        nodes = [
            NodeOutline(n.name, at(n.inputs), at(n.outputs), n.tested, n.ill_typed, n.limit)
            for n in self.nodes
        ]
        types = tuple([tensor.type for tensor in numbered])
        return GraphOutline(at(self.inputs), at(self.outputs), types, tuple(nodes))
