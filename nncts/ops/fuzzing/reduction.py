"""Hints for `kernels.reduction`."""

import math

import numpy as np

from nncts.ops.hints import Call


def along_axes(call: Call) -> None:
    call.set_shape("axes", [call.integer("axes.count", 1, len(call.shape("input")))])
    call.between("keep_dims", 0, 1)


def summed(call: Call) -> None:
    along_axes(call)
    shape = call.shape("input")
    axes = {axis % len(shape) for axis in call.tensor("axes").data.tolist()}
    call.terms = math.prod(shape[axis] for axis in axes)


def product(call: Call) -> None:
    """No partial product may overflow, even in float16."""
    summed(call)
    bound = min(2 ** (14 / call.terms), 4)
    call.between("input", -bound if call.flag("input.signed") else 1 / bound, bound)


def search(call: Call) -> None:
    """Of equal values the first wins, but runtimes differ on their order among the top k."""
    if call.takes("k") or not (call.is_computed("input") or call.flag("ties")):
        call.distinct("input")
        call.between("k", 1, call.shape("input")[-1])
    elif call.is_computed("input") and call.shape("input")[axis := call.number("axis")] > 1:
        # Rounding would decide between computed values that are close.
        input = call.tensor("input")
        values = np.sort(input.real.astype(np.float64), axis)
        gaps = np.diff(values, axis=axis).take([0, -1], axis)
        call.require(gaps.min() > max(0.02 * np.abs(values).max(), 0.02, 4 * input.scale))
