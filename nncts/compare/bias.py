"""A steady bias in rounding, which keeps every element within its bound."""

from collections.abc import Sequence

import numpy as np

from nncts.compare.mismatch import Mismatch
from nncts.compare.outputs import tolerance_for
from nncts.compare.tolerances import Rule
from nncts.graph.case import Case
from nncts.graph.model import Array

_LEAST_ELEMENTS, _LEAST_VALUES = 256, 32
_MOST_BIAS = 0.3
"""In steps. Cutting off gives 0.5, and another way to break ties at most 0.25."""
_SIGMAS = 4


def steady_bias(
    case: Case, outputs: Sequence[Array], rules: Sequence[Rule]
) -> tuple[Mismatch, ...]:
    """For one operation with bounds, whose outputs are within them."""
    model = case.model
    if not case.bounds or model.native or model.referenced or len(model.main.operations) > 1:
        return ()
    found = []
    for index, (operand, actual) in enumerate(zip(case.expected, outputs, strict=True)):
        expected, limits = operand.value, operand.type.limits
        if expected is None or limits is None or not operand.type.is_quantized:
            continue
        bound = tolerance_for(case, operand, rules)
        if isinstance(bound, Rule) or bound.max(initial=0) > 1:
            continue
        # A clamped value was never rounded.
        free = (expected > expected.min(initial=limits[1])) & (
            expected < expected.max(initial=limits[0])
        )
        wanted = expected[free].astype(np.float64)
        if wanted.size < _LEAST_ELEMENTS or np.unique(wanted).size < _LEAST_VALUES:
            continue
        errors = actual[free] - wanted
        outwards = errors * np.sign(wanted - operand.zero_point)
        for signed, ways in (errors, ("down", "up")), (outwards, ("to zero", "away from zero")):
            mean = float(signed.mean())
            if abs(mean) > _MOST_BIAS + _SIGMAS * signed.std() / np.sqrt(signed.size):
                amount = f"{ways[mean > 0]}, by {abs(mean):.2f} steps over {signed.size:,} elements"
                message = f'output {index} "{operand.name}" is biased {amount}'
                found.append(Mismatch("bias", message, index))
                break
    return tuple(found)
