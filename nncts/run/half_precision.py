"""Cases for a device that has no float32."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from nncts.compare.outputs import compare
from nncts.errors import InvalidModel, LoopTimeout, TooLarge, UnknownOperation, Unsupported
from nncts.graph.case import Case
from nncts.graph.model import Operand
from nncts.graph.types import F32
from nncts.ops.interpreter import interpret

_LARGEST = float(np.finfo(np.float16).max)


def in_half_precision(case: Case, gets_bounds: bool) -> Case:
    """The case as a relaxed one. Raises Unsupported if float16 itself would fail it.

    With `gets_bounds`, they will be worked out for float16, and so allow for its rounding.
    """
    operands = [operand for graph in case.model.graphs for operand in graph.operands]
    if case.model.relaxed or not any(operand.type is F32 for operand in operands):
        return case
    # Any bounds that it has are for float32.
    case = replace(case, model=replace(case.model, relaxed=True), bounds=())
    if case.expect_failure:
        return case
    if any(map(_overflows, (*operands, *case.inputs, *case.expected))):
        raise Unsupported("its values are beyond the range of float16")
    if not (gets_bounds or case.model.native) and _is_lost_by_rounding(case):
        raise Unsupported("it needs float32: rounding its values to float16 changes the result")
    return case


def _overflows(operand: Operand) -> bool:
    if operand.type is not F32 or (values := operand.value) is None:
        return False
    return bool((np.isfinite(values) & (np.abs(values) > _LARGEST)).any())


def _rounded(operands: Iterable[Operand]) -> tuple[Operand, ...]:
    return tuple(
        replace(each, data=values.astype(np.float16).astype(np.float32).tobytes())
        if each.type is F32 and (values := each.value) is not None
        else each
        for each in operands
    )


def _is_lost_by_rounding(case: Case) -> bool:
    main, *others = (replace(g, operands=_rounded(g.operands)) for g in case.model.graphs)
    model = replace(case.model, main=main, referenced=tuple(others))
    try:
        outputs = interpret(model, [operand.value for operand in _rounded(case.inputs)])
    except (InvalidModel, LoopTimeout, TooLarge, UnknownOperation):
        return False
    return bool(compare(case, outputs).mismatches)
