"""Sparse tensors. The runtime works out where each value goes, and puts it there."""

import math
from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.value import Value
from nncts.errors import Unsupported

_DENSE = 0


def _count_to(g: Builder, limit: int) -> Value:
    return g.op("Range", g.literal(0, "int32"), limit, 1)


def _parents(g: Builder, segments: Value, children: int) -> Value:
    """For each child, how many segments end at or before it."""
    ends = g.op("Slice", segments, [1], [segments.size(0)])
    zeros = g.op("Expand", g.literal(0, "int32"), [children + 1])
    ones = g.op("Expand", g.literal(1, "int32"), [segments.size(0) - 1])
    ending = g.op("ScatterElements", zeros, ends, ones, reduction="add")
    return g.op("Slice", g.op("CumSum", ending, 0), [0], [children])


def densify(
    g: Builder,
    input: Value,
    traversal_order: Value,
    block_map: Value | None,
    formats: Value,
    dimensions: Value,
    levels: list[Value | None],
    **_: Any,
) -> Value:
    order, sizes = traversal_order.parameters, dimensions.parameters
    blocked = [] if block_map is None else block_map.parameters
    rank = len(order) - len(blocked)
    in_range = sorted(order) == list(range(len(order))) and max(blocked, default=-1) < rank
    if not in_range or len(levels) != 2 * len(order):
        raise Unsupported("has an invalid order of traversal")

    # Where each stored value lies in the dense tensor whose axes are in the order of traversal.
    places = g.literal([0], "int32")
    for level, (format, size) in enumerate(zip(formats.parameters, sizes, strict=True)):
        starts = g.op("Mul", places, size)
        segments, indices = levels[2 * level : 2 * level + 2]
        if format == _DENSE:
            places = g.reshape(g.op("Add", g.reshape(starts, [-1, 1]), _count_to(g, size)), [-1])
        elif segments is None or indices is None:
            raise Unsupported("omits a part of a compressed dimension")
        else:
            inherited = g.op("Gather", starts, _parents(g, segments, indices.size(0)))
            places = g.op("Add", inherited, indices)
    blank = g.op("Expand", g.literal(input.quantization[1], input.dtype), [math.prod(sizes)])
    traversed = g.reshape(g.op("ScatterElements", blank, places, input), sizes)

    # An axis of the output is an axis of blocks and then, if it has one, its axis within a block.
    owners = [axis if axis < rank else blocked[axis - rank] for axis in order]
    by_owner = sorted(range(len(order)), key=lambda level: (owners[level], order[level]))
    shape = [1] * rank
    for owner, size in zip(owners, sizes, strict=True):
        shape[owner] *= size
    return g.reshape(g.transpose(traversed, by_owner), shape)


ENTRIES = {"DENSIFY": Entry(densify, decomposed=True)}
