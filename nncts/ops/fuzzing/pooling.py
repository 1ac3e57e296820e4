"""Hints for `kernels.pooling`."""

from nncts.graph.types import F16
from nncts.ops.fuzzing.window import any_taps, hint_window
from nncts.ops.hints import Call

_LARGEST_HALF_ROOT = 240
"""Its square fits float16, with room for the errors of earlier operations."""


def average(call: Call) -> None:
    taps = any_taps(call)
    if call.pick("window", ("small", "small", "small", "whole image")) == "whole image":
        taps = call.size("H"), call.size("W")
    for name, count in zip(("filter_height", "filter_width"), taps, strict=True):
        call.set(name, count)
    call.terms = taps[0] * taps[1]
    hint_window(call, taps)


def root_mean_square(call: Call) -> None:
    """ONNX and PyTorch get the squares as a tensor of the call's type, so they must fit it."""
    average(call)
    if call.type is F16 and call.is_given("input"):
        call.require((abs(call.tensor("input").data) <= _LARGEST_HALF_ROOT).all())


def maximum(call: Call) -> None:
    average(call)
    call.terms = 1
