"""What sets a case apart from the plainest use of its operations, for `--sample` to choose by."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, product

import numpy as np

from nncts.graph.case import Case
from nncts.graph.info import form_digests
from nncts.graph.model import Array, Graph, Operand, Operation
from nncts.graph.types import F32, Role
from nncts.ops.declaration import Rounding
from nncts.ops.registry import operations

_LENGTHS = 4, 16, 64, 256
"""Past each, a kernel may take another path: a vector, a tile, or a wider index."""
_MAGNITUDES = 2**7, 2**15, 2**24
"""Past each, some narrower type or an exponential no longer holds a value."""


@np.errstate(all="ignore")
def forms(case: Case) -> tuple[int, ...]:
    """Nothing for a case that gives no values, which shows the least."""
    main = case.model.main
    if not all(operand.size for operand in case.expected[-1:]):
        return ()
    given = dict(zip(main.inputs + main.outputs, case.inputs + case.expected, strict=True))
    found: list[object] = []
    for graph in case.model.graphs:
        operands = list(graph.operands)
        if graph is main:
            operands = [given.get(index, operand) for index, operand in enumerate(operands)]
        tested = [operation for operation in graph.operations if not operation.helper]
        if len(tested) > 1:
            found += _of_wiring(graph, tested)
        elif tested:
            found += _of_one(tested[0], operands)
    return form_digests(found)


def _of_one(operation: Operation, operands: list[Operand]) -> list[object]:
    op = operations().get(operation.type)
    name = (op and op.same_as) or operation.type
    calls = [(name, form) for form in _of_call(operation, operands)]
    if op and op.rounding is Rounding.NONE:
        return [*calls]
    # What computes, and does not only move values, has other code for each kind of number.
    types = [operands[index].type for index in operation.inputs[:1]]
    return [*calls, *product(calls, [(type.is_float, type.is_quantized) for type in types])]


def _of_call(operation: Operation, operands: list[Operand]) -> Iterator[object]:
    inputs = [operands[index] for index in operation.inputs]
    outputs = [operands[index] for index in operation.outputs]
    yield "operands", len(inputs), len(outputs)
    for place, operand in enumerate(inputs):
        # A recurrent layer's many weights, or the parts of a join, are all read by the same code.
        is_data = operand.type.is_tensor and operand.role is not Role.OMITTED
        yield from ((min(place, 2) if is_data else place, form) for form in _of_operand(operand))
    # Two arguments that are mixed up show only if they differ.
    for place, (one, other) in enumerate(pairwise(inputs)):
        if one.type is other.type and not one.type.is_tensor and one.data != other.data:
            yield place, "differs from the next"
    data = [o for o in inputs[:2] + outputs[:1] if o.type.is_tensor]
    for (first, one), (second, other) in combinations(enumerate(data), 2):
        if one.type is other.type:
            if one.size != other.size:
                yield first, second, "smaller" if one.size < other.size else "larger"
            if one.scale != other.scale:
                yield first, second, "rescaled"
    for output in outputs[:1]:
        if (values := output.value) is not None:
            # Wrong indexing shows only where the values differ.
            distinct = len(np.unique(values.ravel()[:4096]))
            yield from (("distinct results", many) for many in _LENGTHS if distinct > many)


def _of_operand(operand: Operand) -> Iterator[object]:
    values, shape = operand.value, operand.shape
    if operand.role is Role.OMITTED:
        yield "omitted"
    elif not operand.type.is_tensor:
        if values is not None and values.size == 1 and (value := values.item()):
            yield int(value) if value in (1, 2, 3) else "negative" if value < 0 else "other"
    else:
        yield "rank", len(shape)
        yield from (("longer than", most) for most in _LENGTHS if max(shape, default=0) > most)
        facts = {
            "batches": len(shape) > 1 and shape[0] > 1,
            "constant": operand.role is Role.CONSTANT,
            "zero point": operand.zero_point not in (0, 128),
        }
        yield from (fact for fact, holds in facts.items() if holds)
        if values is not None and values.size:
            yield from _of_values(operand, values)


def _of_values(operand: Operand, values: Array) -> Iterator[object]:
    numbers = values.astype(np.float64) - operand.zero_point
    finite = numbers[np.isfinite(numbers)]
    yield from (("past", most) for most in _MAGNITUDES if np.abs(finite).max(initial=0) > most)
    facts = {
        "negative": (numbers < 0).any(),
        "not finite": finite.size < numbers.size,
        "needs float32": operand.type is F32 and (finite.astype(np.float16) != finite).any(),
    }
    yield from (fact for fact, holds in facts.items() if holds)


def _of_wiring(graph: Graph, tested: Sequence[Operation]) -> Iterator[object]:
    """What an optimizer matches: neighbours, and values that something else needs too."""
    producers = {index: operation for operation in tested for index in operation.outputs}
    readers = Counter(index for operation in tested for index in set(operation.inputs))
    for operation in tested:
        for index in operation.inputs:
            if producer := producers.get(index):
                pair = producer.type, operation.type
                yield pair
                yield *pair, readers[index] > 1, index in graph.outputs
                yield *pair, _broadcasts(graph, operation, index)
                yield from ((producers[i].type, *pair) for i in producer.inputs if i in producers)


def _broadcasts(graph: Graph, operation: Operation, index: int) -> list[list[int]]:
    """For the other tensor that the operation reads, how its axes compare with this one's."""
    shape = graph.operands[index].shape[::-1]
    others = (graph.operands[other] for other in operation.inputs[:2] if other != index)
    return [
        [(a > b) - (a < b) for a, b in zip(other.shape[::-1], shape, strict=False)]
        for other in others
        if other.type is graph.operands[index].type
    ]
