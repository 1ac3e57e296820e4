"""A border around a tensor: constant, or mirrored."""

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.ops.declaration import (
    FLOATS,
    MOVABLE,
    MOVED_OUTPUT,
    NUMBER,
    NUMBERS,
    QUANT8,
    Arg,
    Op,
    Rounding,
    integers,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import padding as hints
from nncts.ops.levels import Since, has_zero_point
from nncts.ops.rules import NOT_NEGATIVE, OneOf
from nncts.ops.tensor import Tensor, check_stored, limit_size

_REFLECT, _SYMMETRIC = 0, 1


def _padded_shape(input: Tensor, widths: list[list[int]]) -> list[int]:
    shape = [size + sum(pair) for size, pair in zip(input.shape, widths, strict=True)]
    limit_size(shape)
    return shape


def pad(input: Tensor, paddings: Tensor, value: float | None = None) -> Array:
    """`value` is a stored one; without it, the border means zero."""
    value = input.zero_point if value is None else value
    check_stored(value, input.type, "value")
    widths = paddings.data.tolist()
    result = np.full(_padded_shape(input, widths), value, input.data.dtype)
    inside = [slice(w[0], w[0] + size) for size, w in zip(input.shape, widths, strict=True)]
    result[tuple(inside)] = input.data
    return result


def mirror_pad(input: Tensor, paddings: Tensor, mode: int) -> Array:
    widths = paddings.data.tolist()
    for axis, size in enumerate(input.shape):
        # Reflection does not repeat the edge, which leaves one value less to mirror.
        most = max(size - 1, 0) if mode == _REFLECT else size
        if max(widths[axis]) > most:
            raise InvalidModel(
                f'"paddings" is {widths[axis]} for axis {axis}, but must be at most {most}'
            )
    _padded_shape(input, widths)
    return np.pad(input.data, widths, "reflect" if mode == _REFLECT else "symmetric")


_INPUT = ranked("input", (1, 4), 1)
_PADDINGS = integers("paddings", "rank(input) 2", values=NOT_NEGATIVE)
_VALUE = scalar("value", NUMBER)
_MODE = scalar("mode", values=OneOf({_REFLECT: "reflect", _SYMMETRIC: "symmetric"}))

_DECLARED = (
    Op(
        "PAD",
        32,
        (*FLOATS, *QUANT8),
        takes(_INPUT, _PADDINGS),
        MOVED_OUTPUT,
        pad,
        level=2,
        later=[Since(3, has_zero_point)],
        family="padding operations",
        wider=MOVABLE,
    ),
    Op(
        "PAD_V2",
        69,
        (*FLOATS, *QUANT8),
        takes(_INPUT, _PADDINGS, _VALUE),
        MOVED_OUTPUT,
        pad,
        hint=hints.pad_value,
        signed_twin=False,
        family="padding operations",
        wider=MOVABLE,
    ),
    Op(
        "MIRROR_PAD",
        104,
        NUMBERS,
        takes(Arg("input", rank=(1, None)), _PADDINGS, _MODE),
        MOVED_OUTPUT,
        mirror_pad,
        hint=hints.mirror,
        level=7,
        family="padding operations",
        wider=MOVABLE,
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
