"""A TFLite model in the making."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from nncts.convert.lowering import Lowered, LoweredGraph, Node, Rewrite, Symbol, integers
from nncts.convert.lowering.graph import Inexpressible
from nncts.convert.outline import Limit
from nncts.errors import Unsupported


class Operator(Struct, eq=False):
    name: str
    """A builtin operator's, or a custom one's if there are `custom_options`."""
    inputs: Sequence[Symbol | None]
    outputs: Sequence[Symbol]
    table: str = ""
    """The schema's name for its options, such as "Gather" for GatherOptions."""
    options: dict[str, Any] = {}
    tested: bool = False
    ill_typed: bool = False
    limit: Limit | None = None
    custom_options: bytes | None = None
    intermediates: Sequence[Symbol] = ()
    block_scales: Symbol | None = None
    """Of its weights. No operator reads them: the description of the weights names them."""


class OperatorGraph(Struct):
    inputs: list[Symbol]
    outputs: list[Symbol]
    operators: list[Operator]


OperatorWriter = Callable[["TFLiteWriter", Node], object]
"""Adds the operators for one node."""


class TFLiteWriter:
    _node: Node
    _operators: list[Operator]

    def __init__(self, lowered: Lowered, entries: Mapping[str, OperatorWriter]) -> None:
        self._lowered, self._entries = lowered, entries
        self.graphs: list[OperatorGraph] = []
        self.variables: set[Symbol] = set()
        self.sparsity: dict[Symbol, Any] = {}
        """The schema's description of each sparse constant."""
        self._write(lowered.main)

    def _write(self, graph: LoweredGraph) -> None:
        self._operators = []
        self.graphs.append(OperatorGraph(graph.inputs, graph.outputs.copy(), self._operators))
        for self._node in graph.nodes:
            try:
                self._entries[self._node.op](self, self._node)
            except Unsupported as refusal:
                raise Inexpressible.of(refusal, "TFLite", self._node.origin) from None

    def subgraph(self, graph: LoweredGraph) -> int:
        """Write a graph of IF or WHILE, and give its index in the file."""
        index, node, operators = len(self.graphs), self._node, self._operators
        self._write(graph)
        self._node, self._operators = node, operators
        return index

    def note(self, rewrite: Rewrite) -> None:
        self._lowered.rewrites[rewrite.of(self._node.origin)] = None

    def compute(
        self,
        name: str,
        inputs: Sequence[Symbol | None],
        table: str = "",
        outputs: Sequence[Symbol] | None = None,
        **options: Any,
    ) -> Operator:
        """Add an operator that does the node's work. By default it writes the node's outputs."""
        node = self._node
        written = node.outputs if outputs is None else outputs
        operator = Operator(name, inputs, written, table, options, node.tested, node.ill_typed)
        self._operators.append(operator)
        return operator

    def move(
        self, name: str, inputs: Sequence[Symbol], result: Symbol, table: str = "", **options: Any
    ) -> Symbol:
        """Add an operator that only brings a value into, or out of, the form that TFLite has."""
        self._operators.append(Operator(name, inputs, [result], table, options))
        return result


def builtin(name: str, *arguments: str, table: str = "", **fields: str) -> OperatorWriter:
    """The entry for a node that is one operator.

    `arguments` are its inputs, of which a number becomes a constant. `fields` gives the argument
    for each field of its table of options.
    """

    def write(w: TFLiteWriter, node: Node) -> None:
        inputs = []
        for argument in arguments:
            given = node[argument]
            if isinstance(given, float):
                given = node.output.number(given)
            inputs.append(integers(given) if isinstance(given, (int, tuple)) else given)
        w.compute(name, inputs, table, **{field: node[arg] for field, arg in fields.items()})

    return write
