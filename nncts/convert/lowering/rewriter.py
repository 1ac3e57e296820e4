"""Takes one node to those that a target takes."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.convert.lowering.graph import Inexpressible, Node, Scaling, Symbol, integers, require
from nncts.convert.lowering.target import Rewrite, Target
from nncts.errors import Unsupported
from nncts.graph.types import B8, F32

# Recurrent layers are unrolled, so a small model can stand for very many nodes.
MAX_NODES = 100_000
ACTIVATIONS = {1: "RELU", 2: "RELU1", 3: "RELU6"}
# These read stored values, or none at all, so they get no DEQUANTIZE and QUANTIZE.
_ON_STORED_VALUES = frozenset(
    """CAST DENSIFY DEQUANTIZE HYBRID_FULLY_CONNECTED IDENTITY IF QUANTIZE RANK SHAPE_EX
    WHILE ZEROS_LIKE_EX""".split()  # noqa: SIM905
)
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS")


class Decomposer(Struct, frozen=True):
    write: Callable[..., object]
    """Takes the rewriter, the outputs, and then the node's arguments by name."""
    moves: bool
    """It rounds no more often than the node, so its parts are quantized as the node is."""


DECOMPOSITIONS: dict[str, Decomposer] = {}


def decomposes(*ops: str, moves: bool = False) -> Callable[[Callable[..., None]], None]:
    return lambda write: DECOMPOSITIONS.update(dict.fromkeys(ops, Decomposer(write, moves)))


class Rewriter:
    """Each node that it adds is lowered in turn, by a rewriter of its own."""

    __slots__ = ("_later", "_nodes", "_rewrites", "node", "target")

    def __init__(
        self, target: Target, nodes: list[Node], rewrites: dict[str, None], node: Node
    ) -> None:
        self.target, self.node = target, node
        self._nodes, self._rewrites = nodes, rewrites
        self._later: list[Node] = []

    def finish(self) -> None:
        """Add the node, or its parts, and then all that was to come after it."""
        target, node = self.target, self.node
        for adapt in target.adaptations.get(node.op, ()):
            adapt(self, node)
        parts = None
        declines = target.declines.get(node.op)
        if node.op not in target.operators or (declines and declines(node)):
            if node.op not in DECOMPOSITIONS:
                raise Inexpressible(f"{target.name} has no operator for {node.origin}")
            parts = DECOMPOSITIONS[node.op]
        in_floats = not parts.moves if parts else target.qdq or node.op in target.float_only
        if in_floats and node.op not in _ON_STORED_VALUES:
            self._compute_in_floats()
        if node.activation and (parts or node.op not in target.fuses):
            self.note(Rewrite.ACTIVATION)
            self.after(ACTIVATIONS[node.activation], node.output.like(), 0, True)
            node.activation = 0
        if parts:
            self.note(Rewrite.DECOMPOSE)
            parts.write(self, node.outputs, **node.inputs, **node.attributes)
        else:
            self._nodes.append(node)
            if len(self._nodes) > MAX_NODES:
                raise Unsupported(f"needs more than {MAX_NODES:,} nodes")
        for later in reversed(self._later):
            self._lower(later)

    def _compute_in_floats(self) -> None:
        node = self.node
        source = node.inputs.get("input") or node.inputs.get("values")
        if (weights := node.inputs.get("weights")) and weights.type.is_quantized:
            require(source and source.type.is_quantized, "quantizes its input as it runs")
        if source and source.type.is_quantized and "value" in node.attributes:
            node.attributes["value"] = (node["value"] - source.zero_point) * source.scale
        if source and source.scaling and source.scaling.axis is not None:
            return  # Such weights are only ever transposed, on their way to a node.
        self.change_inputs(self._real)
        if scaling := node.attributes.pop("bias_scaling", None):
            node.inputs["bias"] = self._dequantize(node["bias"], scaling)
        for position, output in enumerate(node.outputs):
            if output.type.is_quantized:
                self.note(Rewrite.QDQ)
                self.after("QUANTIZE", output.typed(F32), position)

    def _real(self, symbol: Symbol) -> Symbol:
        return self._dequantize(symbol, symbol.scaling) if symbol.type.is_quantized else symbol

    def _dequantize(self, symbol: Symbol, scaling: Scaling | None) -> Symbol:
        self.note(Rewrite.QDQ)
        return self.before("DEQUANTIZE", symbol.typed(F32), input=symbol, scaling=scaling)

    def _make(self, op: str, outputs: list[Symbol], tested: bool, named: dict[str, Any]) -> Node:
        inputs, attributes = {}, {}
        for name, value in named.items():
            if isinstance(value, (Symbol, list)):
                inputs[name] = value
            else:
                attributes[name] = value
        node = self.node
        ill_typed = tested and node.ill_typed
        return Node(op, inputs, attributes, outputs, tested and node.tested, node.origin, ill_typed)

    def _lower(self, node: Node) -> None:
        Rewriter(self.target, self._nodes, self._rewrites, node).finish()

    def note(self, rewrite: Rewrite) -> None:
        self._rewrites[rewrite.of(self.node.origin)] = None

    def part(self, op: str, output: Symbol, /, **arguments: Any) -> Symbol:
        """Add a node that does some of the work. A list is of symbols; numbers go in tuples."""
        require(all((size or 0) >= 0 for size in output.shape or ()), "has sizes that do not fit")
        self._lower(self._make(op, [output], True, arguments))
        return output

    def before(self, op: str, output: Symbol, /, **arguments: Any) -> Symbol:
        """Add a node that only brings an operand into the form that the target takes."""
        self._lower(self._make(op, [output], False, arguments))
        return output

    def after(
        self, op: str, inner: Symbol, position: int = 0, tested: bool = False, /, **arguments: Any
    ) -> None:
        """Have the node write `inner`, from which another makes the present output."""
        outputs = self.node.outputs
        arguments["b" if "a" in arguments else "input"] = inner
        self._later.append(self._make(op, [outputs[position]], tested, arguments))
        outputs[position] = inner

    def change_inputs(self, change: Callable[[Symbol], Symbol]) -> None:
        inputs = self.node.inputs
        for name, given in inputs.items():
            if isinstance(given, list):
                inputs[name] = [each and change(each) for each in given]
            elif given:
                inputs[name] = change(given)

    def transpose_input(self, name: str, order: Sequence[int]) -> None:
        symbol = self.node[name]
        moved = _transposed(symbol, order)
        if symbol.constant:
            moved = moved.holding(symbol.values.transpose(order))
        else:
            self.before("TRANSPOSE", moved, input=symbol, permutation=integers(order))
        self.node.inputs[name] = moved

    def transpose_output(self, order: Sequence[int], position: int = 0) -> None:
        """Have the node write an output with its axes in this order."""
        back = integers(sorted(range(len(order)), key=order.__getitem__))
        inner = _transposed(self.node.outputs[position], order)
        self.after("TRANSPOSE", inner, position, permutation=back)

    def unary(self, op: str, input: Symbol, out: Symbol | None = None, **more: Any) -> Symbol:
        return self.part(op, out or input.like(), input=input, **more)

    def binary(
        self, op: str, a: Symbol, b: Symbol | float, out: Symbol | None = None, **more: Any
    ) -> Symbol:
        """A number has the type of `a`."""
        b = b if isinstance(b, Symbol) else a.number(b)
        if out is None:
            out = a.shaped(_broadcast(a, b))
            out = out.typed(B8) if op in _COMPARISONS else out
        return self.part(op, out, a=a, b=b, **more)

    def reduce(self, op: str, input: Symbol, axes: Sequence[int]) -> Symbol:
        """The reduced axes stay, with size 1."""
        shape = list(input.shape or ())
        for axis in axes if shape else ():
            shape[axis] = 1
        out = input.shaped(shape or None)
        return self.part(op, out, input=input, axes=integers(axes), keep_dims=True)

    def select(self, condition: Symbol, a: Symbol, b: Symbol, out: Symbol | None = None) -> Symbol:
        out = out or a.shaped(_broadcast(condition, a.shaped(_broadcast(a, b))))
        return self.part("SELECT", out, condition=condition, a=a, b=b, broadcasts=True)

    def reshape(self, input: Symbol, sizes: Sequence[int], out: Symbol | None = None) -> Symbol:
        return self.unary("RESHAPE", input, out or input.shaped(sizes), shape=integers(sizes))

    def transpose(self, input: Symbol, order: Sequence[int], out: Symbol | None = None) -> Symbol:
        out = out or _transposed(input, order)
        return self.unary("TRANSPOSE", input, out, permutation=integers(order))

    def slice(self, input: Symbol, axis: int, start: int, count: int) -> Symbol:
        begin, sizes = np.zeros(input.rank), input.sizes
        begin[axis], sizes[axis] = start, count
        out = input.shaped(sizes)
        return self.unary("SLICE", input, out, begin=integers(begin), size=integers(sizes))

    def join(self, inputs: list[Symbol], axis: int, out: Symbol | None = None) -> Symbol:
        if out is None:
            sizes = inputs[0].sizes
            sizes[axis] = sum(each.size(axis) for each in inputs)
            out = inputs[0].shaped(sizes)
        return self.part("CONCATENATION", out, inputs=inputs, axis=axis)


def _transposed(symbol: Symbol, order: Sequence[int]) -> Symbol:
    shape, scaling = symbol.shape, symbol.scaling
    moved = symbol.shaped([shape[a] for a in order] if shape and len(shape) == len(order) else None)
    if scaling and scaling.axis is not None:
        if scaling.block_size:
            scales = scaling.array(symbol).transpose(order).ravel().tolist()
            scaling = replace(scaling, scales=tuple(scales))
        assert scaling.axis is not None
        moved.scaling = replace(scaling, axis=order.index(scaling.axis))
    return moved


def _broadcast(a: Symbol, b: Symbol) -> Sequence[int | None] | None:
    if a.shape is None or b.shape is None:
        return None
    if a.shape == b.shape:
        return a.shape
    pairs = zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1)
    return [other if size == 1 else size for size, other in pairs][::-1]
