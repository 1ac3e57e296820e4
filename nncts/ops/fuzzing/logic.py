"""Hints for `kernels.logic`."""

import math

import numpy as np

from nncts.ops.hints import Call


def relation(call: Call) -> None:
    """Rounding would decide a near tie across two scales, or with a computed float."""
    a, b = call.tensor("a"), call.tensor("b")
    both_exact = all(math.frexp(side.scale)[0] == 0.5 for side in (a, b))
    if a.scale != b.scale and not both_exact:
        call.require(not (np.abs(a.real - b.real) < 1e-5 * np.abs(a.real)).any())
    elif a.type.is_float and (call.is_computed("a") or call.is_computed("b")):
        call.require(not np.isclose(a.real, b.real, rtol=0.005, atol=0.005).any())
