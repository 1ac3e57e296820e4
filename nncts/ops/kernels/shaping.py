"""The same values in another shape or order, or repeated."""

import math

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.types import B8, I32, I64
from nncts.ops.declaration import (
    FLOATS,
    MOVABLE,
    MOVED_OUTPUT,
    NUMBERS,
    QUANT8,
    WIDER_NUMBERS,
    Arg,
    Op,
    Rounding,
    integers,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import shaping as hints
from nncts.ops.hints import within
from nncts.ops.levels import Since, typed
from nncts.ops.rules import NOT_NEGATIVE, Axis, Between
from nncts.ops.tensor import Tensor, limit_size, require, unless_scalar


def reshape(input: Tensor, shape: Tensor) -> Array:
    sizes = shape.data.tolist()
    require(sizes.count(-1) <= 1, "shape", "holds -1 more than once")
    known = math.prod(size for size in sizes if size != -1)
    resolved = [input.data.size // known if size == -1 and known else size for size in sizes]
    if -1 in resolved or math.prod(resolved) != input.data.size:
        raise InvalidModel(f'"shape" is {sizes}, but "input" has {input.data.size} elements')
    limit_size(resolved)
    return input.data.reshape(resolved)


def squeeze(input: Tensor, axes: Tensor | None, out: Operand, beyond_standard: bool) -> Array:
    if axes is None:
        return unless_scalar(input.data.squeeze(), out, beyond_standard)
    distinct = tuple({axis % input.data.ndim for axis in axes.data.tolist()})
    for axis in distinct:
        if input.shape[axis] != 1:
            raise InvalidModel(f'"axes" names axis {axis}, of size {input.shape[axis]} and not 1')
    return unless_scalar(input.data.squeeze(distinct), out, beyond_standard)


def expand_dims(input: Tensor, axis: int) -> Array:
    limit_size((*input.shape, 1))
    return np.expand_dims(input.data, axis)


def transpose(input: Tensor, permutation: Tensor | None) -> Array:
    if permutation is None:
        return input.data.transpose()
    order = permutation.data.ravel().tolist()
    require(len(set(order)) == len(order), "permutation", "names an axis twice")
    return input.data.transpose(order)


def tile(input: Tensor, multiples: Tensor) -> Array:
    counts = multiples.data.ravel().tolist()
    shape = [size * count for size, count in zip(input.shape, counts, strict=True)]
    limit_size(shape)
    return np.tile(input.data, counts)


def broadcast_to(input: Tensor, shape: Tensor) -> Array:
    sizes = shape.data.tolist()
    limit_size(sizes)
    try:
        return np.broadcast_to(input.data, sizes)
    except ValueError:
        raise InvalidModel(
            f'"shape" is {sizes}, to which "input" of shape {list(input.shape)} does not broadcast'
        ) from None


_UP_TO_4D = ranked("input", (0, 4))
_ANY_RANK = Arg("input", rank=(1, None))

_DECLARED = (
    Op(
        "RESHAPE",
        22,
        NUMBERS,
        takes(_UP_TO_4D, integers("shape", "_", values=Between(-1))),
        MOVED_OUTPUT,
        reshape,
        hint=hints.reshape,
        also=(B8,),
        copies=True,
        level=1,
        later=[Since(6, typed(I32))],
        family="reshaping operations",
        wider=MOVABLE,
    ),
    Op(
        "SQUEEZE",
        34,
        (*FLOATS, *QUANT8),
        takes(_UP_TO_4D, integers("axes", "_", values=Axis(), omittable=True)),
        MOVED_OUTPUT,
        squeeze,
        hint=hints.squeeze,
        copies=True,
        level=2,
        family="reshaping operations",
        wider=MOVABLE,
    ),
    Op(
        "EXPAND_DIMS",
        50,
        NUMBERS,
        takes(
            ranked("input", (1, None)),
            scalar("axis", values=Axis(added=1), also=(I32,), wider=(I64,)),
        ),
        MOVED_OUTPUT,
        expand_dims,
        copies=True,
        family="reshaping operations",
        wider=MOVABLE,
    ),
    Op(
        "TRANSPOSE",
        37,
        (*FLOATS, *QUANT8),
        takes(
            _UP_TO_4D,
            integers("permutation", "rank(input)", values=Axis(negative=False), omittable=True),
        ),
        MOVED_OUTPUT,
        transpose,
        hint=hints.transpose,
        level=2,
        wider=MOVABLE,
    ),
    Op(
        "TILE",
        89,
        NUMBERS,
        takes(_ANY_RANK, integers("multiples", "rank(input)", values=NOT_NEGATIVE)),
        MOVED_OUTPUT,
        tile,
        hint=within(multiples=(1, 3)),
        wider=MOVABLE,
    ),
    Op(
        "BROADCAST_TO_EX",
        50038,
        (*FLOATS, I32),
        takes(Arg("input"), integers("shape", "_", values=NOT_NEGATIVE)),
        MOVED_OUTPUT,
        broadcast_to,
        hint=hints.broadcast,
        dialect=Dialect.ONE,
        wider=(*WIDER_NUMBERS, B8),
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
