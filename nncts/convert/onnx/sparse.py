"""Sparse tensors. The runtime works out where each value goes, and puts it there."""

import math
from typing import Any

from nncts.convert.lowering import Rewrite, Symbol
from nncts.convert.onnx.writer import OnnxWriter
from nncts.graph.types import I32
from nncts.ops.kernels.sparse import DENSE


def _count_to(g: OnnxWriter, limit: int) -> Symbol:
    return g.op("Range", g.literal(0, I32), limit, 1)


def _parents(g: OnnxWriter, segments: Symbol, children: int) -> Symbol:
    """For each child, how many segments end at or before it."""
    ends = g.op("Slice", segments, [1], [segments.size(0)])
    zeros = g.op("Expand", g.literal(0, I32), [children + 1])
    ones = g.op("Expand", g.literal(1, I32), [segments.size(0) - 1])
    ending = g.op("ScatterElements", zeros, ends, ones, reduction="add")
    return g.op("Slice", g.op("CumSum", ending, 0), [0], [children])


def densify(
    g: OnnxWriter,
    input: Symbol,
    traversal_order: Symbol,
    block_map: Symbol | None,
    formats: Symbol,
    dimensions: Symbol,
    levels: list[Any],
    **_: Any,
) -> Symbol:
    order, sizes = traversal_order.parameters, dimensions.parameters
    blocked = [] if block_map is None else block_map.parameters
    rank = len(order) - len(blocked)
    g.note(Rewrite.DECOMPOSE)

    # Where each stored value lies in the dense tensor whose axes are in the order of traversal.
    places = g.literal([0], I32)
    for level, (format, size) in enumerate(zip(formats.parameters, sizes, strict=True)):
        starts = g.op("Mul", places, size)
        segments, indices = levels[2 * level : 2 * level + 2]
        if format == DENSE:
            places = g.op(
                "Reshape", g.op("Add", g.op("Reshape", starts, [-1, 1]), _count_to(g, size)), [-1]
            )
        else:
            inherited = g.op("Gather", starts, _parents(g, segments, indices.size(0)))
            places = g.op("Add", inherited, indices)
    blank = g.op("Expand", g.literal(input.zero_point, input.type), [math.prod(sizes)])
    traversed = g.op("Reshape", g.op("ScatterElements", blank, places, input), sizes)

    # An axis of the output is an axis of blocks and then, if it has one, its axis within a block.
    owners = [axis if axis < rank else blocked[axis - rank] for axis in order]
    by_owner = sorted(range(len(order)), key=lambda level: (owners[level], order[level]))
    shape = [1] * rank
    for owner, size in zip(owners, sizes, strict=True):
        shape[owner] *= size
    return g.op("Reshape", g.op("Transpose", traversed, perm=tuple(by_owner)), shape)
