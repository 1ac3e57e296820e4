"""Hints for `kernels.sampling`."""

from nncts.ops.hints import Call


def uniform(call: Call) -> None:
    call.set_shape("shape", [call.integer("rank", 1, 4)])
    call.between("shape", 1, 4)
