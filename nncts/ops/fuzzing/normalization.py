"""Hints for `kernels.normalization`."""

from nncts.ops.hints import Call, within


def along_axis(call: Call) -> None:
    call.terms = call.shape("input")[call.number("axis")]


def local_response(call: Call) -> None:
    within(radius=(0, 5), bias=(0.5, 4), alpha=(0.05, 2), beta=(0.25, 1.5))(call)


def instance(call: Call) -> None:
    call.between("epsilon", 0.001, 1)
    call.terms = call.size("H") * call.size("W")


def batch_norm(call: Call) -> None:
    instance(call)
    call.between("variance", 0.1, 4)
    call.set_quantization("data_format", 1)
    call.set("data_format", list(b"NHWC"))
