"""Picking a tensor's values by their positions."""

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.types import I32
from nncts.ops.declaration import (
    FLOATS,
    MOVABLE,
    MOVED_OUTPUT,
    NUMBERS,
    OUTPUT,
    QUANT8,
    WIDER_NUMBERS,
    Arg,
    Form,
    Op,
    Rounding,
    integers,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import indexing as hints
from nncts.ops.rules import NOT_NEGATIVE, Axis, Between
from nncts.ops.tensor import Tensor, limit_size, require, unless_scalar


def gather(input: Tensor, axis: int, indices: Tensor) -> Array:
    axis %= input.data.ndim
    size = input.shape[axis]
    outside = indices.data[(indices.data < 0) | (indices.data >= size)]
    if outside.size:
        raise InvalidModel(
            f'"indices" holds {outside[0]}, but axis {axis} of "input" has size {size}'
        )
    limit_size((*input.shape[:axis], *indices.shape, *input.shape[axis + 1 :]))
    return np.asarray(input.data.take(indices.data, axis))


def slice_by_size(input: Tensor, begin: Tensor, size: Tensor) -> Array:
    """A size of -1 reaches to the end of its axis."""
    spans = []
    for axis, length in enumerate(input.shape):
        start, count = begin.data.item(axis), size.data.item(axis)
        stop = length if count == -1 else start + count
        if not start <= stop <= length:
            raise InvalidModel(
                f'"begin" is {start} and "size" is {count} for axis {axis}, which has size {length}'
            )
        spans.append(slice(start, stop))
    return input.data[tuple(spans)]


def strided_slice(
    input: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    begin_mask: int,
    end_mask: int,
    shrink_axis_mask: int,
    out: Operand,
    beyond_standard: bool,
) -> Array:
    """Bounds count from the end and are clamped just as in Python's slices."""
    require(strides.data.all(), "strides", "holds 0")
    picks: list[slice | int] = []
    for axis, length in enumerate(input.shape):
        bit = 1 << axis
        span = slice(
            None if begin_mask & bit else begin.data.item(axis),
            None if end_mask & bit else end.data.item(axis),
            strides.data.item(axis),
        )
        picks.append(_only_position(span, length, axis) if shrink_axis_mask & bit else span)
    return unless_scalar(np.asarray(input.data[tuple(picks)]), out, beyond_standard)


def _only_position(span: slice, length: int, axis: int) -> int:
    positions = range(length)[span]
    if len(positions) != 1 or span.step < 0:
        raise InvalidModel(
            f'"shrink_axis_mask" drops axis {axis}, which needs a slice of size 1 with a positive '
            f"stride, but has size {len(positions)} and stride {span.step}"
        )
    return positions[0]


def reverse(input: Tensor, axis: Tensor) -> Array:
    return np.flip(input.data, axis.data.item())


def matrix_band_part(input: Tensor, lower: int, upper: int) -> Array:
    """Keeps so many diagonals below and above the main one; a negative count keeps them all."""
    rows, columns = input.shape[-2:]
    require(lower <= rows, "lower", "is more than the number of rows")
    require(upper <= columns, "upper", "is more than the number of columns")
    band = input.data if lower < 0 else np.triu(input.data, -lower)
    return band if upper < 0 else np.tril(band, upper)


def one_hot(
    indices: Tensor, depth: int, on_value: float, off_value: float, axis: int, out: Operand
) -> Array:
    """As in TensorFlow, an index outside the depth turns nothing on."""
    limit_size((*indices.shape, depth))
    is_on = indices.data[..., np.newaxis] == np.arange(depth)
    values = np.array([off_value, on_value], out.type.dtype)
    return np.asarray(np.moveaxis(values[is_on.astype(np.intp)], -1, axis))


def _per_axis(name: str, values: Between | None = None) -> Arg:
    return integers(name, "rank(input)", values=values)


def _reversal(axis: Axis) -> list[Form]:
    return takes(Arg("input", rank=(1, 8)), integers("axis", "1", values=axis))


_INPUT = Arg("input", rank=(1, None))
_AXIS = scalar("axis", values=Axis())
_INDICES = integers("indices")
_GATHER = Op(
    "GATHER",
    51,
    NUMBERS,
    takes(_INPUT, _AXIS, _INDICES),
    MOVED_OUTPUT,
    gather,
    hint=hints.gather,
    family="gathering operations",
    wider=MOVABLE,
)
_REVERSE = Op(
    "REVERSE",
    105,
    NUMBERS,
    _reversal(Axis(negative=False)),
    MOVED_OUTPUT,
    reverse,
    level=7,
    wider=MOVABLE,
)

_DECLARED = (
    _GATHER,
    _GATHER.alias("GATHER_EX", 50001, forms=takes(_INPUT, _INDICES, _AXIS)),
    Op(
        "SLICE",
        86,
        NUMBERS,
        takes(_INPUT, _per_axis("begin", NOT_NEGATIVE), _per_axis("size", Between(-1))),
        MOVED_OUTPUT,
        slice_by_size,
        hint=hints.slice_by_size,
        family="slicing operations",
        wider=MOVABLE,
    ),
    Op(
        "STRIDED_SLICE",
        35,
        (*FLOATS, *QUANT8),
        takes(
            ranked("input", (1, 4), 1),
            *map(_per_axis, ("begin", "end", "strides")),
            *map(scalar, ("begin_mask", "end_mask", "shrink_axis_mask")),
        ),
        MOVED_OUTPUT,
        strided_slice,
        hint=hints.strided_slice,
        level=2,
        family="slicing operations",
        wider=MOVABLE,
    ),
    _REVERSE,
    _REVERSE.alias("REVERSE_EX", 50028, forms=_reversal(Axis())),
    Op(
        "MATRIX_BAND_PART_EX",
        50036,
        (*FLOATS, I32),
        takes(Arg("input", rank=(2, None)), scalar("lower", (I32,)), scalar("upper", (I32,))),
        OUTPUT,
        matrix_band_part,
        dialect=Dialect.ONE,
        wider=WIDER_NUMBERS,
    ),
    Op(
        "ONE_HOT_EX",
        50023,
        (*FLOATS, I32),
        takes(
            _INDICES,
            scalar("depth", (I32,), NOT_NEGATIVE),
            scalar("on_value", None),
            scalar("off_value", None),
            scalar("axis", values=Axis("indices", added=1)),
        ),
        OUTPUT,
        one_hot,
        typed_by="on_value",
        dialect=Dialect.ONE,
        wider=WIDER_NUMBERS,
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
