"""The other ways in which Android's CTS runs a case."""

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel
from nncts.graph.case import Case
from nncts.graph.model import Graph, Operand
from nncts.graph.types import Q8, Q8_SIGNED
from nncts.ops.decode import decode
from nncts.results.records import Mode


def in_mode(case: Case, mode: Mode) -> Case | None:
    """The case as the mode runs it, or None if the mode does not apply to it."""
    if mode is Mode.PLAIN:
        return case
    if case.expect_failure:
        return None
    if case.model.native and (mode is Mode.SIGNED or _keeps_state(case.model.main)):
        return None
    if mode is Mode.UNKNOWN_SHAPES:
        return _with_unknown_shapes(case)
    if mode is Mode.SIGNED:
        return _signed(case)
    return case


def _keeps_state(graph: Graph) -> bool:
    """Whether a node reads a tensor that nothing writes, as TFLite's LSTM does its variables."""
    written = {index for operation in graph.operations for index in operation.outputs}
    return any(o.role == "internal" and at not in written for at, o in enumerate(graph.operands))


def _with_unknown_shapes(case: Case) -> Case | None:
    if not (case.allows_unknown_shapes and all(output.shape for output in case.expected)):
        return None
    main = case.model.main
    operands = list(main.operands)
    for index in main.outputs:
        operands[index] = replace(operands[index], shape=(0,) * len(operands[index].shape))
    return replace(case, model=replace(case.model, main=replace(main, operands=tuple(operands))))


def _signed(case: Case) -> Case | None:
    if not any(operand.type is Q8 for graph in case.model.graphs for operand in graph.operands):
        return None
    main, *referenced = (replace(g, operands=_shifted(g.operands)) for g in case.model.graphs)
    if not all(map(_is_coupled, (main, *referenced))):
        return None
    model = replace(case.model, main=main, referenced=tuple(referenced))
    return replace(
        case, model=model, inputs=_shifted(case.inputs), expected=_shifted(case.expected)
    )


def _shifted(operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
    def shift(operand: Operand) -> Operand:
        data = operand.data and (np.frombuffer(operand.data, np.uint8) ^ 0x80).tobytes()
        return replace(operand, type=Q8_SIGNED, zero_point=operand.zero_point - 128, data=data)

    return tuple(shift(operand) if operand.type is Q8 else operand for operand in operands)


def _is_coupled(graph: Graph) -> bool:
    """Whether NNAPI promises that the signed form of this graph computes the same."""
    try:
        signatures = [decode(graph, operation) for operation in graph.operations]
    except InvalidModel:
        return False
    return all(
        s.op.standard and s.op.signed_twin and not (s.type_faults or s.departures)
        for s in signatures
    )
