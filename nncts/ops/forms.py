"""What sets a case apart from the plainest use of its operations, for `--sample` to choose by."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nncts.graph.case import Case
from nncts.graph.info import form_digests
from nncts.graph.model import Array, Graph, Operand, Operation
from nncts.graph.types import F32, Role

_LONG_AXIS = 16
"""Past a vector register, so that a kernel runs its main loop and its tail."""
_MANY_VALUES = 4, 16, 64


def forms(case: Case) -> tuple[int, ...]:
    main = case.model.main
    given = dict(zip(main.inputs + main.outputs, case.inputs + case.expected, strict=True))
    found: list[object] = []
    for graph in case.model.graphs:
        operands = list(graph.operands)
        if graph is main:
            operands = [given.get(index, operand) for index, operand in enumerate(operands)]
        for operation in graph.operations:
            if not operation.helper:
                found += [(operation.type, form) for form in _of_call(operation, operands)]
        found += _of_wiring(graph)
    return form_digests(found)


def _of_call(operation: Operation, operands: list[Operand]) -> Iterator[object]:
    inputs = [operands[index] for index in operation.inputs]
    outputs = [operands[index] for index in operation.outputs]
    yield "operands", len(inputs), len(outputs)
    for place, operand in enumerate(inputs):
        yield from ((place, form) for form in _of_operand(operand))
    data = [o for o in inputs + outputs if o.type.is_tensor and o.type is outputs[0].type]
    if len({operand.shape for operand in data[:-1]}) > 1:
        yield "inputs of different shapes"
    if len({(operand.scale, operand.zero_point) for operand in data}) > 1:
        yield "requantizes"
    if outputs and (values := outputs[0].value) is not None:
        # Wrong indexing shows only where the values differ.
        distinct = len(np.unique(values.ravel()[:4096]))
        yield from (("distinct results", many) for many in _MANY_VALUES if distinct >= many)


def _of_operand(operand: Operand) -> Iterator[object]:
    values = operand.value
    if operand.role is Role.OMITTED:
        yield "omitted"
    elif not operand.type.is_tensor:
        if values is not None and values.size == 1:
            yield from _of_argument(values.item())
    else:
        shape = operand.shape
        yield "rank", len(shape)
        if len(shape) > 1 and shape[0] > 1:
            yield "batches"
        if 0 in shape:
            yield "empty"
        if max(shape, default=0) > _LONG_AXIS:
            yield "long axis"
        if operand.role is Role.CONSTANT:
            yield "constant"
        if values is not None and values.size:
            yield from _of_values(operand, values)


def _of_argument(value: float) -> Iterator[object]:
    """0 and 1 are the plain values of flags, paddings, strides and factors."""
    if value not in (0, 1):
        yield "unusual"
    if value:
        yield int(value) if value in (1, 2, 3) else "negative" if value < 0 else "other"


@np.errstate(all="ignore")
def _of_values(operand: Operand, values: Array) -> Iterator[str]:
    numbers = values.astype(np.float64)
    if (numbers < operand.zero_point).any():
        yield "negative"
    if not np.isfinite(numbers).all():
        yield "not finite"
    elif operand.type is F32 and (values.astype(np.float16) != values).any():
        yield "needs float32"
    if operand.type.is_float and np.abs(numbers).max() > 100:
        yield "large"


def _of_wiring(graph: Graph) -> Iterator[object]:
    """What an optimizer matches: neighbours, and values that something else needs too."""
    tested = [operation for operation in graph.operations if not operation.helper]
    producers = {index: operation for operation in tested for index in operation.outputs}
    uses = Counter(index for operation in tested for index in set(operation.inputs))
    uses.update(graph.outputs)
    for operation in tested:
        for index in operation.inputs:
            if producer := producers.get(index):
                yield producer.type, operation.type
                yield producer.type, operation.type, uses[index] > 1
