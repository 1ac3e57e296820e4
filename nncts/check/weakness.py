"""Cases that a driver could pass without computing anything."""

import numpy as np
from msgspec.structs import replace

from nncts.compare.outputs import compare
from nncts.graph.case import Case
from nncts.graph.model import Array, Operand
from nncts.ops.registry import lookup


def weakness(case: Case) -> str:
    """What would pass the case without earning it, or an empty string."""
    compared = [output for output in case.expected if output.data is not None]
    if not compared and not case.distribution_tolerance:
        return "all of its outputs are ignored"
    if not any(output.size for output in compared):
        return ""
    graphs = case.model.graphs
    ops = [lookup(op.type) for graph in graphs for op in graph.operations if not op.helper]
    if not any(op.gives_zeros for op in ops):
        # Zero as it is stored, and zero as it is meant.
        for as_meant in False, True:
            zeros = [np.full(o.shape, o.zero_point * as_meant, o.type.dtype) for o in case.expected]
            if not compare(case, zeros).mismatches:
                return "all zeros would pass"
    if not all(op.copies for op in ops) and all(_is_a_copy(case, output) for output in compared):
        return "a copy of an input would pass"
    return ""


def _is_a_copy(case: Case, output: Operand) -> bool:
    alone = replace(case, expected=(output,))
    copies: list[Array] = [
        value.reshape(output.shape)
        for given in case.inputs
        if (value := given.value) is not None and value.size == output.size
    ]
    return not output.size or any(not compare(alone, [copy]).mismatches for copy in copies)
