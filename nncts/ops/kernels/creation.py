"""New tensors, made from a few numbers or from another tensor's shape."""

import math

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.types import B8, F32, I32, I64, Q8_PER_CHANNEL, Q8_SYMM, Q16_ASYMM, Q16_SYMM
from nncts.ops.declaration import (
    FLOATS,
    INT,
    MOVABLE,
    NUMBER,
    NUMBERS,
    OUTPUT,
    WIDER_NUMBERS,
    Arg,
    Op,
    Rounding,
    gives,
    integers,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import creation as hints
from nncts.ops.hints import within
from nncts.ops.rules import NOT_NEGATIVE
from nncts.ops.tensor import Tensor, check_stored, limit_size


def fill(shape: Tensor, value: float, out: Operand) -> Array:
    sizes = shape.data.tolist()
    limit_size(sizes)
    check_stored(value, out.type, "value")
    return np.full(sizes, value, out.type.dtype)


def rank(input: Tensor) -> Array:
    return np.array(input.data.ndim)


def shape_of(input: Tensor) -> Array:
    return np.array(input.shape, np.int64)


def zeros_like(input: Tensor) -> Array:
    return np.zeros_like(input.data)


def count_from(start: float, limit: float, delta: float, out: Operand) -> Array:
    # In float32, as drivers count: from 0 to 0.3 by 0.1 is 3 steps there, but a little more here.
    number = np.float32 if out.type.is_float else np.float64
    steps = number(limit - start) / number(delta)
    if not 0 <= steps < math.inf:
        raise InvalidModel(f'"delta" is {delta:g}, which never leads from {start:g} to {limit:g}')
    count = math.ceil(steps) if out.type.is_float else int(-((start - limit) // delta))
    limit_size((count,))
    return start + delta * np.arange(count)


_SHAPE = integers("shape", "_", values=NOT_NEGATIVE)
_FILL = Op(
    "FILL",
    100,
    (*FLOATS, I32),
    takes(_SHAPE, scalar("value", NUMBER)),
    OUTPUT,
    fill,
    typed_by="output",
    hint=within(shape=(1, 4), value=(-100, 100)),
    level=4,
    wider=(*WIDER_NUMBERS, B8),
)

_DECLARED = (
    _FILL,
    _FILL.alias("FILL_EX", 50029, forms=takes(_SHAPE, scalar("value", None))),
    Op(
        "RANK",
        101,
        (*NUMBERS, B8, Q8_SYMM, Q8_PER_CHANNEL, Q16_SYMM, Q16_ASYMM),
        takes(ranked("input", (1, None))),
        gives(scalar("output", INT)),
        rank,
        reads_shape=True,
        level=4,
        wider=MOVABLE,
    ),
    Op(
        "SHAPE_EX",
        50026,
        (*NUMBERS, B8),
        takes(Arg("input")),
        gives(integers("output")),
        shape_of,
        reads_shape=True,
        dialect=Dialect.ONE,
        wider=MOVABLE,
    ),
    Op(
        "ZEROS_LIKE_EX",
        50031,
        (*FLOATS, I32),
        takes(Arg("input")),
        OUTPUT,
        zeros_like,
        gives_zeros=True,
        dialect=Dialect.ONE,
        wider=WIDER_NUMBERS,
    ),
    Op(
        "RANGE_EX",
        50033,
        (F32, I32),
        takes(scalar("start", None), scalar("limit", None), scalar("delta", None)),
        OUTPUT,
        count_from,
        hint=hints.count_from,
        dialect=Dialect.ONE,
        wider=(I64,),
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE, RANGE_EX=Rounding.ONCE)
