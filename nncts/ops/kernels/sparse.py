"""Sparse tensors."""

import math

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.graph.types import B8, I32, Q8_SYMM, Q16_ASYMM, Q16_SYMM
from nncts.ops.declaration import (
    FLOATS,
    MOVED_OUTPUT,
    QUANT8,
    Arg,
    Op,
    Rounding,
    takes,
    with_rounding,
)
from nncts.ops.levels import EXPERIMENTAL
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, OneOf
from nncts.ops.tensor import Tensor, limit_size, require

DENSE, COMPRESSED = 0, 1


def _compressed_level(
    places: Array, size: int, segments: Tensor | None, indices: Tensor | None
) -> Array:
    """The places one level down: `segments` gives each parent its span of `indices`."""
    if segments is None:
        raise InvalidModel('"levels" omits the segments of a compressed dimension')
    children = np.empty(0, np.int32) if indices is None else indices.data
    bounds = segments.data.astype(np.int64)
    require(len(bounds) == len(places) + 1, "levels", "needs a segment for each parent entry")
    counts = np.diff(bounds)
    rising = bounds[0] == 0 and (counts >= 0).all() and bounds[-1] == len(children)
    require(rising, "levels", "needs segments that rise from 0 to the number of indices")
    inside = ((children >= 0) & (children < size)).all()
    require(inside, "levels", "holds an index outside its dimension")
    return np.asarray(places.repeat(counts) * size + children)


def densify(
    input: Tensor,
    traversal_order: Tensor,
    block_map: Tensor | None,
    formats: Tensor,
    dimensions: Tensor,
    levels: list[Tensor | None],
) -> Array:
    """`levels` has the segments and the indices of each dimension, in the order of traversal."""
    order, sizes = traversal_order.data.tolist(), dimensions.data.tolist()
    blocked = [] if block_map is None else block_map.data.tolist()
    rank = len(order) - len(blocked)
    require(len(levels) == 2 * len(order), "levels", "needs two operands for each dimension")
    rising = blocked == sorted(set(blocked)) and all(axis < rank for axis in blocked)
    require(rising, "block_map", "must hold axes of the output, in ascending order")
    permutes = sorted(order[:rank]) + sorted(order[rank:]) == list(range(len(order)))
    require(permutes, "traversal_order", "must list each axis once, and then each block axis once")
    limit_size(sizes)

    # Where each stored value lies in the dense tensor whose axes are in the order of traversal.
    places = np.zeros(1, np.int64)
    for level, size in enumerate(sizes):
        if formats.data[level] == DENSE:
            limit_size((len(places), size))
            places = (places[:, None] * size + np.arange(size)).ravel()
        else:
            places = _compressed_level(places, size, *levels[2 * level : 2 * level + 2])
    require(input.shape == places.shape, "input", "needs a value for each entry of the last level")
    traversed = np.full(sizes, input.zero_point, input.data.dtype)
    traversed.put(places, input.data)

    # Each axis of the output is an axis of blocks and then, if it has one, its axis within a block.
    groups = [[order.index(axis)] for axis in range(rank)]
    for block_axis, axis in enumerate(blocked, start=rank):
        groups[axis].append(order.index(block_axis))
    shape = [math.prod(sizes[level] for level in group) for group in groups]
    return traversed.transpose([level for group in groups for level in group]).reshape(shape)


_DECLARED = (
    Op(
        "DENSIFY",
        20000,
        (*FLOATS, *QUANT8, Q8_SYMM, Q16_SYMM, Q16_ASYMM, I32, B8),
        takes(
            Arg("input", shape="_"),
            Arg("traversal_order", (I32,), "L"),
            Arg("block_map", (I32,), "_", values=NOT_NEGATIVE, omittable=True),
            Arg("formats", (I32,), "L", values=OneOf({DENSE: "dense", COMPRESSED: "compressed"})),
            Arg("dimensions", (I32,), "L", values=POSITIVE),
            Arg("levels", (I32,), "_", omittable=True, repeated=True, least=2),
        ),
        MOVED_OUTPUT,
        densify,
        not_fuzzed="its index tensors must describe one sparse tensor together",
        copies=True,
        level=EXPERIMENTAL,
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
