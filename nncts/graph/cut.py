"""Cuts some operations out of a graph whose values are known, as a case of their own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.graph.case import Case
from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import Role


class Wiring:
    """Which operation writes each operand, and which read it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.writers = {i: at for at, each in enumerate(graph.operations) for i in each.outputs}
        self.readers: dict[int, set[int]] = defaultdict(set)
        for at, operation in enumerate(graph.operations):
            for index in operation.inputs:
                self.readers[index].add(at)

    def producers(self, at: int) -> list[int]:
        inputs = self.graph.operations[at].inputs
        return list(dict.fromkeys(self.writers[i] for i in inputs if i in self.writers))

    def consumers(self, at: int) -> list[int]:
        return sorted(
            {r for index in self.graph.operations[at].outputs for r in self.readers[index]}
        )

    def outputs(self, part: Collection[int]) -> list[int]:
        """The part's results that it does not keep to itself. A runtime can fuse only the rest."""
        inside = set(part)
        return [
            index
            for at in part
            for index in self.graph.operations[at].outputs
            if self.graph.operands[index].role is Role.OUTPUT
            or not (self.readers[index] and self.readers[index] <= inside)
        ]

    def components(self, part: Collection[int]) -> list[list[int]]:
        """The part in pieces that share no tensor, other than constants."""
        operands, left, pieces = self.graph.operands, set(part), []
        while left:
            piece = [min(left)]
            left.remove(piece[0])
            for at in piece:
                operation = self.graph.operations[at]
                for index in operation.inputs + operation.outputs:
                    if operands[index].role is not Role.CONSTANT:
                        joined = left & {*self.readers[index], self.writers.get(index)}
                        left -= joined
                        piece += joined
            pieces.append(sorted(piece))
        return pieces


def cut_out(
    model: Model,
    values: Sequence[Any] | Mapping[int, Any],
    operations: Sequence[Operation],
    outputs: Sequence[int],
    fixed: Collection[int] = (),
) -> Case:
    """What the operations read from outside becomes an input; a `fixed` operand, a constant.

    `values` has those, and each output's expected values or None. Constants are not copied.
    """
    written = {index for operation in operations for index in operation.outputs}
    used = dict.fromkeys(i for each in operations for i in each.inputs + each.outputs)
    places = {index: place for place, index in enumerate(used)}
    operands, inputs = [], {}
    for index in used:
        operand = model.main.operands[index]
        if index in written:
            operand = replace(operand, role=Role.OUTPUT if index in outputs else Role.INTERNAL)
        elif operand.role is Role.INPUT and values[index] is None:
            inputs[places[index]] = operand
        elif operand.data is None and isinstance(values[index], np.ndarray):
            role = Role.CONSTANT if index in fixed else Role.INPUT
            operand = _holding(replace(operand, role=role), values[index])
            if role is Role.INPUT:
                inputs[places[index]], operand = operand, replace(operand, data=None)
        operands.append(operand)
    expected = []
    for index in outputs:
        expected.append(_holding(operands[places[index]], values[index]))
        operands[places[index]] = replace(expected[-1], data=None)

    def moved(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple([places[index] for index in indices])

    kept = [replace(o, inputs=moved(o.inputs), outputs=moved(o.outputs)) for o in operations]
    main = Graph(tuple(operands), tuple(kept), tuple(inputs), moved(outputs))
    return Case("", replace(model, main=main), tuple(inputs.values()), tuple(expected))


def _holding(operand: Operand, values: Array | None) -> Operand:
    if values is None:
        return operand
    return replace(operand, shape=values.shape, data=values.tobytes())


class Crop(Struct, frozen=True, array_like=True):
    """Keeps a run of each axis that has a certain size, since such axes mostly belong together."""

    size: int
    start: int
    length: int
    constants: bool
    """Those of constants too, not only of inputs."""

    def __call__(self, operand: Operand) -> Operand:
        values = operand.value
        if values is None or (operand.role is Role.CONSTANT and not self.constants):
            return operand
        run = slice(self.start, self.start + self.length)
        if operand.channel_scales and operand.shape[operand.channel_axis] == self.size:
            operand = replace(operand, channel_scales=operand.channel_scales[run])
        kept = tuple(run if size == self.size else slice(None) for size in operand.shape)
        return _holding(operand, values[(*kept, ...)])


def cropped(case: Case, crops: Iterable[Crop]) -> tuple[Model, list[Array | None]]:
    """The case's model and inputs after the crops. Its results have unknown sizes."""
    main, inputs = case.model.main, list(case.inputs)
    operands = list(main.operands)
    for crop in crops:
        operands, inputs = list(map(crop, operands)), list(map(crop, inputs))
    for index, operand in zip(main.inputs, inputs, strict=True):
        operands[index] = replace(operand, data=None)
    for index in {index for operation in main.operations for index in operation.outputs}:
        operands[index] = replace(operands[index], shape=(0,) * len(operands[index].shape))
    model = replace(case.model, main=replace(main, operands=tuple(operands)))
    return model, [operand.value for operand in inputs]
