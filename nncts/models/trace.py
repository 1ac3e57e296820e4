"""Runs a model on its references node by node, and keeps every value."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.backends.references.chain import Origin, References
from nncts.convert.native.files import OPAQUE, Dimensions, ModelSignature
from nncts.convert.native.formats import format_of
from nncts.convert.native.operators import (
    KEEPS_STATE,
    RANDOM,
    READS_SHAPE,
    divides_by_zero,
    is_random,
    open_result,
)
from nncts.errors import Rejected, Unsupported
from nncts.graph.model import MAX_ELEMENTS, MAX_NESTING, Graph, Model, Operand, Operation
from nncts.graph.types import Role
from nncts.models.inputs import stand_in

COPY = "copy"
"""The type of an operation that hands a branch's output on as the result of its If."""
_LONGEST_REASON = 300


class Node(Struct, array_like=True):
    """What is known of one operation."""

    name: str
    scope: int
    """0 in the model's own graph, and another number in each body of an If or a Loop."""
    origin: Origin = Origin.OWN
    declined: str = ""
    """Why it has no expected values. If none were computed, seeded ones stand in."""
    branch: tuple[int, ...] = ()
    """For an If: the nodes of the branch that it took."""
    copies: tuple[Operation, ...] = ()


class Trace(Struct):
    """The nodes of the bodies that ran stand in the main graph too, before their If or Loop."""

    model: Model
    nodes: list[Node]
    values: list[Any]
    fixed: set[int]
    """The operands that follow from constants and shapes alone, which a compiler works out."""
    sound_nodes: int = 0
    """How many nodes ran before one failed on its values or gave NaN. A sign of valid inputs."""

    @property
    def is_sound(self) -> bool:
        return self.sound_nodes == len(self.nodes)

    def is_folded(self, at: int) -> bool:
        return self.fixed.issuperset(self.model.main.operations[at].outputs)


def trace(
    signature: ModelSignature,
    inputs: Sequence[Any],
    references: References,
    deaths: Mapping[str, Sequence[str]] = {},
    on_node: Callable[[str], None] = lambda name: None,
) -> Trace:
    """`deaths` has, by a node's name, how each reference so far has died on it.

    `on_node` gets each node's name before a reference computes it, and an empty one after.
    """
    tracer = _Tracer(signature.model, references, deaths, on_node)
    places = tracer.run(signature, inputs, (), "", 0)
    main = signature.model.main
    graph = Graph(
        tuple(tracer.operands),
        tuple(tracer.operations),
        tuple(places[index] for index in main.inputs),
        tuple(places[index] for index in main.outputs),
    )
    sound = min(tracer.unsound, default=len(tracer.nodes))
    return Trace(
        replace(signature.model, main=graph), tracer.nodes, tracer.values, tracer.fixed, sound
    )


class _Tracer:
    def __init__(
        self,
        model: Model,
        references: References,
        deaths: Mapping[str, Sequence[str]],
        on_node: Callable[[str], None],
    ) -> None:
        self.operands: list[Operand] = []
        self.operations: list[Operation] = []
        self.values: list[Any] = []
        self.nodes: list[Node] = []
        self.fixed: set[int] = set()
        self.unsound: list[int] = []
        self._references, self._deaths, self._on_node = references, deaths, on_node
        self._format, self._scopes = format_of(model), 0
        # It sees the operands as they are added and fitted.
        growing: Any = self.operands
        self._model = replace(model, main=Graph(growing, (), (), ()))

    def run(
        self,
        signature: ModelSignature,
        inputs: Sequence[Any],
        outer: Sequence[int],
        prefix: str,
        depth: int,
    ) -> dict[int, int]:
        """Adds a graph, whose last inputs are the `outer` operands. Gives its operands' places."""
        graph, scope = signature.model.main, self._scopes
        self._scopes += 1
        places = dict(zip(reversed(graph.inputs), reversed(outer), strict=False))
        given = dict(zip(graph.inputs, inputs, strict=True))
        for index, operand in enumerate(graph.operands):
            if index not in places:
                place = places[index] = len(self.operands)
                self.operands.append(operand)
                self.values.append(operand.value)
                if operand.role is Role.CONSTANT:
                    self.fixed.add(place)
                elif index in given:
                    self._set(place, given[index])
        for name, operation in zip(signature.node_names, graph.operations, strict=True):
            reads, writes = (
                [places[i] for i in each] for each in (operation.inputs, operation.outputs)
            )
            declared = [signature.declared.get(index) for index in operation.outputs]
            moved = replace(operation, inputs=tuple(reads), outputs=tuple(writes))
            self._add(moved, Node(prefix + name, scope), declared, depth)
        return places

    def _set(self, index: int, value: Any) -> None:
        self.values[index] = value
        if isinstance(value, np.ndarray):
            self.operands[index] = self._format.fitted(self.operands[index], value)

    def _add(
        self, operation: Operation, node: Node, declared: Sequence[Dimensions | None], depth: int
    ) -> None:
        inputs = [self.values[index] for index in operation.inputs]
        try:
            results = self._compute(operation, node, inputs, depth)
            if operation.type in READS_SHAPE or self.fixed.issuperset(operation.inputs):
                self.fixed.update(operation.outputs)
        except (Unsupported, Rejected) as refusal:
            node.declined = " ".join(str(refusal).split())[:_LONGEST_REASON]
            if isinstance(refusal, Rejected):
                node.declined = f"its reference fails on these inputs: {node.declined}"
                self.unsound.append(len(self.nodes))
            results = [
                stand_in(self.operands[index], sizes, inputs)
                for index, sizes in zip(operation.outputs, declared, strict=True)
            ]
        for index, result in zip(operation.outputs, results, strict=True):
            self._set(index, result)
            if self.operands[index].type.is_float and result is not None and np.isnan(result).any():
                self.unsound.append(len(self.nodes))
        self.operations.append(operation)
        self.nodes.append(node)

    def _compute(
        self, operation: Operation, node: Node, inputs: Sequence[Any], depth: int
    ) -> Sequence[Any]:
        if is_random(operation, inputs):
            raise Unsupported("its results are random")
        if operation.type in KEEPS_STATE:
            raise Unsupported("its results depend on state that earlier runs leave")
        for index, value in zip(operation.inputs, inputs, strict=True):
            if value is None and (
                self.operands[index].type is OPAQUE or self.operands[index].role is Role.INPUT
            ):
                raise Unsupported(
                    f'nothing gives a value for its input "{self.operands[index].name}"'
                )
        if divides_by_zero(operation, inputs):
            raise Rejected("it divides an integer by zero")
        body = self._format.body(self._model, operation, inputs) if depth < MAX_NESTING else None
        if body is not None:
            signature, values, is_whole = body
            first, scope = len(self.nodes), self._scopes
            places = self.run(signature, values, operation.inputs, f"{node.name}/", depth + 1)
            inner = range(first, len(self.nodes))
            if declined := next((self.nodes[at] for at in inner if self.nodes[at].declined), None):
                raise Unsupported(f"it holds {declined.name}: {declined.declined}")
            if is_whole:
                results = [places[index] for index in signature.model.main.outputs]
                node.branch = tuple(at for at in inner if self.nodes[at].scope == scope)
                pairs = zip(results, operation.outputs, strict=True)
                node.copies = tuple(Operation(COPY, (read,), (write,)) for read, write in pairs)
                return [self.values[index] for index in results]
        if held := self._format.called(self._model, operation) & (RANDOM | KEEPS_STATE):
            raise Unsupported(f"it holds {min(held)}, whose results its inputs do not decide")
        self._on_node(node.name)
        try:
            found = self._references.first(
                self._model, operation, inputs, self._deaths.get(node.name, ())
            )
        finally:
            self._on_node("")
        node.origin, computed = found.origin, found.results
        if found.disputed:
            self.unsound.append(len(self.nodes))
        if len(computed) != len(operation.outputs):
            raise Rejected(f"it gives {len(computed)} results for {len(operation.outputs)} outputs")
        if any(
            isinstance(result, np.ndarray) and result.size > MAX_ELEMENTS for result in computed
        ):
            raise Unsupported(f"its result is past the limit of {MAX_ELEMENTS:,} elements")
        node.declined = open_result(operation, inputs, computed)
        return computed
