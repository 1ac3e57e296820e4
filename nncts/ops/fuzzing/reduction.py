"""Hints for `kernels.reduction`."""

import math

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
    """Runtimes differ on which of equal values wins; `specs/` has the ties that NNAPI defines."""
    call.distinct("input")
    call.between("k", 1, call.shape("input")[-1])
