"""Hints for `kernels.roi`."""

from nncts.ops.fuzzing.boxes import any_boxes, hint_batches
from nncts.ops.fuzzing.resize import hint_interpolation
from nncts.ops.hints import Call


def pooled_regions(call: Call) -> None:
    extents = []
    for dimension, name in ("H", "stride_height"), ("W", "stride_width"):
        # Powers of two, so that a box's place in the feature map is exact.
        call.set(name, call.pick(name, (1, 2, 4, 0.5)))
        extents.append(call.size(dimension, most=16) * call.number(name))
    call.set("boxes", any_boxes(call, [call.size("R", most=4)], *extents))
    hint_batches(call, call.size("N"))


def align(call: Call) -> None:
    pooled_regions(call)
    hint_interpolation(call)


def heatmap(call: Call) -> None:
    call.size("S", least=2)
    call.distinct("heatmaps")
    call.set("boxes", any_boxes(call, [call.size("R")], 16, 16))
