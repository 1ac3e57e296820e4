"""Writes calls of ATen's operators into an FX graph."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # It registers `quantized_decomposed`.

from nncts.convert.lowering import Lowered, LoweredGraph, Node, Rewrite, Symbol
from nncts.convert.lowering.graph import Inexpressible, require
from nncts.convert.torch.tensors import DTYPES, to_tensor
from nncts.errors import Unsupported
from nncts.graph.types import (
    B8,
    BF16,
    F8_E4M3,
    F8_E5M2,
    F16,
    F32,
    I8,
    I32,
    I64,
    Q16_ASYMM,
    Q16_SYMM,
    U8,
    OperandType,
)

NodeWriter = Callable[..., Symbol | Sequence[Symbol]]
"""Takes the writer and, by name, a node's arguments and `outputs`. Gives the results."""

TESTS = "nncts_tests"
"""In a call's `meta["custom"]`, which PyTorch's passes hand on: the operation under test whose work
it does, or an empty string if it only prepares an operand or a result."""

_TYPES = {
    DTYPES[type]: type
    for type in (F32, F16, BF16, F8_E4M3, F8_E5M2, B8, I8, U8, I32, I64, Q16_SYMM, Q16_ASYMM)
}
_FACTORIES = ("arange", "full")
# What PyTorch's checks of shapes and arguments raise.
_REFUSALS = (AssertionError, IndexError, OverflowError, RuntimeError, ValueError)


class TorchWriter:
    """Each call is also made on meta tensors, as `torch.export` would make it. That gives the
    shapes, which a program must fix, and runs no kernel."""

    def __init__(self, lowered: Lowered, entries: Mapping[str, NodeWriter]) -> None:
        self.lowered, self.entries = lowered, entries
        self.root, self.graph = torch.nn.Module(), torch.fx.Graph()
        self.nodes: dict[Symbol, Any] = {}
        self.constants: list[Symbol] = []
        self.tested: set[str] = set()
        self.ill_typed = False
        self.breaks_rules = False
        """PyTorch demands an error of the program, but only once it runs."""
        self._origin = self._tests = ""

    def add_input(self, symbol: Symbol) -> None:
        inputs = self.graph.find_nodes(op="placeholder")
        with self.graph.inserting_after(inputs[-1]) if inputs else self.graph.inserting_before():
            node = self.nodes[symbol] = self.graph.placeholder(f"input_{len(inputs)}")
        node.meta["val"] = _meta(symbol)

    def pass_in(self, constant: Symbol) -> None:
        """A nested graph can hold no buffer, so it takes each constant as a further input."""
        earlier = self.nodes.get(constant)
        self.add_input(constant)
        if earlier is not None:
            earlier.replace_all_uses_with(self.nodes[constant])
            self.graph.erase_node(earlier)

    def module(self) -> Any:
        for node in self.graph.nodes:
            node.meta.pop("val", None)  # Export would take it for a fake tensor of its own.
        return torch.fx.GraphModule(self.root, self.graph)

    def write(self, graph: LoweredGraph) -> None:
        at_work = _at_work(graph)
        for node in graph.nodes:
            self._origin, self._tests = node.origin, node.origin * (node in at_work)
            self.tested.update(filter(None, [self._tests]))
            self.ill_typed |= node.ill_typed
            try:
                entry = self.entries[node.op]
                written = entry(self, outputs=node.outputs, **node.inputs, **node.attributes)
                results = [written] if isinstance(written, Symbol) else written
                for place, output in enumerate(node.outputs):
                    result = self.cast(results[place], output.type)
                    self.nodes[output], output.shape = self.node(result), result.shape
            except Unsupported as refusal:
                raise Inexpressible.of(refusal, "PyTorch", node.origin) from None

    def node(self, symbol: Symbol) -> Any:
        """A constant becomes a buffer when it is first read."""
        if symbol not in self.nodes:
            name = f"constant_{len(self.constants)}"
            values = symbol.values if symbol.type.bits >= 8 else symbol.values.astype("int8")
            self.root.register_buffer(name, to_tensor(values))
            self.constants.append(symbol)
            self.nodes[symbol] = self.graph.get_attr(name)
            self.nodes[symbol].meta["val"] = _meta(symbol)
        return self.nodes[symbol]

    def note(self, rewrite: Rewrite) -> None:
        self.lowered.rewrites[rewrite.of(self._origin)] = None

    def op(self, name: str, *arguments: Any, **keywords: Any) -> Symbol:
        return self.ops(name, *arguments, **keywords)[0]

    def ops(self, name: str, *arguments: Any, **keywords: Any) -> list[Symbol]:
        """Call an operator, named as `add.Tensor` or `namespace::name`, for all of its results."""
        namespace, _, name = name.rpartition("::")
        path = [namespace or "aten", *name.split("."), "default"][:3]
        target = reduce(getattr, path, torch.ops)
        given = torch.fx.node.map_aggregate(
            arguments, lambda each: self.node(each) if isinstance(each, Symbol) else each
        )
        metas = torch.fx.map_arg(given, lambda node: node.meta["val"])
        on_meta = {"device": "meta"} if name.startswith(_FACTORIES) else {}
        try:
            value = target(*metas, **keywords, **on_meta)
        except _REFUSALS as error:
            words = str(error).strip().partition("\n")[0]
            raise Unsupported(f"is refused by {target}: {words}") from None
        return self.call(target, given, keywords, value)

    def call(self, target: Any, given: Any, keywords: dict[str, Any], value: Any) -> list[Symbol]:
        """`value` is a meta tensor for the result, or a sequence of them."""
        node = self.graph.call_function(target, given, keywords)
        node.meta.update(val=value, custom={TESTS: self._tests})
        if not isinstance(value, torch.Tensor):
            parts = enumerate(value)
            return [self.call(operator.getitem, (node, n), {}, each)[0] for n, each in parts]
        result = Symbol(_TYPES[value.dtype], tuple(value.shape))
        self.nodes[result] = node
        return [result]

    def aside(self, name: str, *arguments: Any, **keywords: Any) -> Symbol:
        """A call that does none of the operation's work, so that no delegate need take it."""
        result = self.op(name, *arguments, **keywords)
        self.nodes[result].meta["custom"] = {TESTS: ""}
        return result

    def cast(self, symbol: Symbol, type: OperandType) -> Symbol:
        if DTYPES[symbol.type] is DTYPES[type]:
            return symbol
        if symbol.constant:
            return symbol.typed(type).holding(symbol.values.astype(type.dtype))
        # PyTorch's indices are int64.
        call = self.aside if I64 in (symbol.type, type) else self.op
        return call("_to_copy", symbol, dtype=DTYPES[type])

    def shaped(self, symbol: Symbol, sizes: Sequence[int]) -> Symbol:
        """The same values, in the shape that an operator needs."""
        if symbol.sizes == list(sizes):
            return symbol
        if symbol.constant:
            return symbol.holding(symbol.values.reshape(sizes))
        return self.aside("reshape", symbol, list(sizes))

    def check_indices(self, indices: Symbol, low: Any, high: Any) -> None:
        if indices.data is not None:
            self.breaks_rules |= bool(((indices.data < low) | (indices.data >= high)).any())


def _meta(symbol: Symbol) -> Any:
    require(math.prod(symbol.sizes) < 2**62, "is too large")
    return torch.empty(symbol.sizes, dtype=DTYPES[symbol.type], device="meta")


def _at_work(graph: LoweredGraph) -> set[Node]:
    """The nodes under test, with their DEQUANTIZE and QUANTIZE: a delegate that leaves those to
    the CPU has computed no quantized operation."""
    tested = [node for node in graph.nodes if node.tested]
    written = {output for node in tested for output in node.outputs}
    read = {
        symbol
        for node in tested
        for given in node.inputs.values()
        for symbol in (given if isinstance(given, list) else [given])
    }
    origins = {node.origin for node in tested}
    return set(tested) | {
        node
        for node in graph.nodes
        if (node.op == "DEQUANTIZE" and node.output in read and node.origin in origins)
        or (node.op == "QUANTIZE" and node["input"] in written and node.origin in origins)
    }
