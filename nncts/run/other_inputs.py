"""Other inputs for a case: other data, under which the model stays valid and keeps its shapes.

Working back from the outputs, each operand gets the least freedom that any of its readers allows.
An index, a shape or a loop's condition has none, and nor has anything that it is computed from.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from nncts.convert.native.operators import free_inputs
from nncts.errors import InvalidModel
from nncts.graph.case import Case
from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import Kind, OperandType
from nncts.ops.declaration import Arg, Freedom
from nncts.ops.decode import decode

VARIANTS = 4


def other_inputs(case: Case) -> Iterator[list[Array | None]]:
    """Up to VARIANTS sets of fresh arrays, each further from the case's own. None comes if no input
    may change. A variant may happen to give the same outputs, which only running it shows."""
    main = case.model.main
    freedoms = _Analysis(case.model).of_inputs(0, (Freedom.FREE,) * len(main.outputs))
    seen = [[operand.data for operand in case.inputs]]
    for variant in range(VARIANTS):
        inputs = [
            _varied(operand, freedom, variant, position)
            for position, (operand, freedom) in enumerate(zip(case.inputs, freedoms, strict=True))
        ]
        content = [None if values is None else values.tobytes() for values in inputs]
        if content not in seen:
            seen.append(content)
            yield inputs


def with_other_constants(model: Model) -> Model:
    """The model with other weights in its main graph. A native one stays as its file has it."""
    if model.native:
        return model
    main = model.main
    freedoms = _Analysis(model).of_operands(main, (Freedom.FREE,) * len(main.outputs))
    operands = tuple(
        operand
        if freedom is not Freedom.FREE or (values := _varied(operand, freedom, 0, 0)) is None
        else replace(operand, data=values.tobytes())
        for operand, freedom in zip(main.operands, freedoms, strict=True)
    )
    return replace(model, main=replace(main, operands=operands))


@np.errstate(all="ignore")
def _varied(operand: Operand, freedom: Freedom, variant: int, position: int) -> Array | None:
    values, type = operand.value, operand.type
    if values is None:
        return None
    if freedom is Freedom.HALVED and type.is_float:
        return np.array(values.astype(np.float64) / 2, values.dtype)
    if freedom is not Freedom.FREE or not type.is_tensor or not values.size:
        return values.copy()
    numbers = values.ravel().astype(np.float64)
    if type.kind is Kind.BOOL:
        flags = (numbers == 0, np.ones_like(numbers), np.zeros_like(numbers), numbers * position)
        numbers = flags[variant]
    elif type.limits is None:
        numbers = _other_numbers(numbers, variant, position, reach=3)
    else:
        low, high = type.limits
        reach = (high - low) / 2 if type.is_quantized and type.bits <= 16 else 7
        steps = _other_numbers(numbers - operand.zero_point, variant, position, reach)
        # Away from zero, so that what was not zero does not become it.
        numbers = np.clip(np.sign(steps) * np.ceil(np.abs(steps)) + operand.zero_point, low, high)
    return numbers.astype(values.dtype).reshape(values.shape)


def _other_numbers(numbers: Array, variant: int, position: int, reach: float) -> Array:
    """The factors are odd ones, so as not to hit on another case's data."""
    if variant == 0:  # It keeps the signs and the range, and so the domain of a root or logarithm.
        return np.roll(numbers, 1 + position) * 0.61
    if variant == 1:  # For what depends only on order, or is flat on one side.
        return numbers * -0.83
    if variant == 2:  # For data that is all zeros, or tiny.
        return reach * np.sin(np.arange(1, numbers.size + 1) * 2.4 + position)
    return np.full_like(numbers, reach * 0.9)  # For tests of equality.


class _Analysis:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._known: dict[tuple[int, tuple[Freedom, ...]], list[Freedom]] = {}

    def of_inputs(self, number: int, of_outputs: tuple[Freedom, ...]) -> list[Freedom]:
        """The freedom of each input of the model's graph of that number."""
        key, graph = (number, of_outputs), self._model.graphs[number]
        if key not in self._known:
            self._known[key] = [Freedom.FIXED] * len(graph.inputs)  # For a graph within itself.
            freedoms = self.of_operands(graph, of_outputs)
            self._known[key] = [freedoms[index] for index in graph.inputs]
        return self._known[key]

    def of_operands(self, graph: Graph, of_outputs: tuple[Freedom, ...]) -> list[Freedom]:
        freedoms = [Freedom.FREE] * len(graph.operands)
        _restrict(freedoms, graph.outputs, of_outputs)
        for operation in reversed(graph.operations):
            results = tuple(freedoms[index] for index in operation.outputs)
            _restrict(freedoms, operation.inputs, self._allowed(graph, operation, results))
        return freedoms

    def _allowed(
        self, graph: Graph, operation: Operation, results: tuple[Freedom, ...]
    ) -> Sequence[Freedom]:
        """What an operation allows each of its inputs, given what its results are allowed."""
        name, operands = operation.type, [graph.operands[index] for index in operation.inputs]
        least = min(results, default=Freedom.FREE)
        if name == "IF":
            return self._in_branches(operands, results)
        if name == "WHILE":
            return self._in_loop(operands, results)
        if operation.helper and name == "ADD":  # It adds zero.
            return [least] * len(operands)
        allowed = _native if self._model.native else _declared
        return allowed(graph, operation, least is Freedom.FREE)

    def _in_branches(
        self, operands: Sequence[Operand], results: tuple[Freedom, ...]
    ) -> list[Freedom]:
        branches = [self._of_subgraph(operand, results) for operand in operands[1:3]]
        return [Freedom.FIXED] * 3 + [min(each) for each in zip(*branches, strict=False)]

    def _in_loop(self, operands: Sequence[Operand], results: tuple[Freedom, ...]) -> list[Freedom]:
        if len(operands) < 2:
            return []
        carried = list(self._of_subgraph(operands[0], ()))
        carried[: len(results)] = map(min, carried, results)
        # What the condition reads in one round comes from the body in the round before.
        while True:
            narrowed = list(map(min, carried, self._of_subgraph(operands[1], tuple(carried))))
            if narrowed == carried:
                return [Freedom.FIXED] * 2 + carried
            carried = narrowed

    def _of_subgraph(self, operand: Operand, of_outputs: tuple[Freedom, ...]) -> list[Freedom]:
        return (
            self.of_inputs(operand.subgraph + 1, of_outputs) if operand.role == "subgraph" else []
        )


def _restrict(freedoms: list[Freedom], indices: Sequence[int], allowed: Sequence[Freedom]) -> None:
    """An operand past the end of `allowed` is fixed."""
    for position, index in enumerate(indices):
        most = allowed[position] if position < len(allowed) else Freedom.FIXED
        freedoms[index] = min(freedoms[index], most)


def _native(graph: Graph, operation: Operation, results_are_free: bool) -> list[Freedom]:
    free = free_inputs(graph, operation, results_are_free)
    return [Freedom.FREE if is_free else Freedom.FIXED for is_free in free]


def _declared(graph: Graph, operation: Operation, results_are_free: bool) -> list[Freedom]:
    try:
        signature = decode(graph, operation)
    except InvalidModel:
        return []
    if not (results_are_free or signature.op.reads_shape):
        return []
    pairs = signature.paired(operation.inputs)
    return [_of_argument(arg, graph.operands[index].type) for arg, index in pairs]


def _of_argument(arg: Arg, type: OperandType) -> Freedom:
    # Plain integers are data only where they have the operation's own type, as in an int32 ADD.
    is_index = type.kind is Kind.INTEGER and arg.types is not None
    if arg.scalar or arg.values is not None or is_index or (arg.divisor and not type.is_float):
        return Freedom.FIXED
    return arg.freedom
