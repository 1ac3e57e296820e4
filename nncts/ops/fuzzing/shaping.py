"""Hints for `kernels.shaping`."""

import math

from nncts.ops.hints import Call, divisors


def reshape(call: Call) -> None:
    sizes = [math.prod(call.shape("input"))]
    for axis in range(1, call.integer("shape.rank", 1, 4)):
        size = call.pick(f"shape.{axis}", divisors(sizes[0]))
        sizes = [sizes[0] // size, *sizes[1:], size]
    if call.flag("inferred"):
        sizes[call.integer("inferred_axis", 0, len(sizes) - 1)] = -1
    call.set("shape", sizes)


def squeeze(call: Call) -> None:
    shape = call.shape("input")
    call.require(1 in shape)
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes = [axis for axis in ones if call.flag(f"squeezes.{axis}")]
    if axes:
        call.set("axes", [axis - len(shape) * call.flag(f"from_end.{axis}") for axis in axes])
    else:
        call.omit("axes")


def transpose(call: Call) -> None:
    call.omit("permutation", call.pick("reverses", (False, False, False, True)))
    axes = list(range(len(call.shape("input"))))
    order = [
        axes.pop(call.integer(f"permutation.{at}", 0, len(axes) - 1)) for at in range(len(axes))
    ]
    call.set("permutation", order)


def broadcast(call: Call) -> None:
    sizes = [1] * call.integer("added", 0, 1) + list(call.shape("input"))
    call.set("shape", [call.size(f"shape.{i}") if n == 1 else n for i, n in enumerate(sizes)])
