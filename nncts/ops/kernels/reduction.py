"""Reductions along axes, and searches for the greatest and least values."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array, Operand
from nncts.graph.quantization import requantize
from nncts.graph.types import B8, BF16, I32, I64, Q16_SYMM
from nncts.ops.declaration import (
    BOOL,
    FLOATS,
    INT,
    NUMBERS,
    QUANT8,
    WIDER_NUMBERS,
    Arg,
    Op,
    Rounding,
    Types,
    gives,
    integers,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import reduction as hints
from nncts.ops.hints import Hint
from nncts.ops.rules import POSITIVE, Axis, SameAs
from nncts.ops.tensor import Tensor, require, unless_scalar

Reducer = Callable[[Tensor, tuple[int, ...], Operand], Array]
"""Reduces a tensor along distinct axes, which it keeps with size 1, for this output."""


def reduce(
    reducer: Reducer,
    input: Tensor,
    axes: Tensor,
    keep_dims: int,
    out: Operand,
    beyond_standard: bool,
) -> Array:
    distinct = tuple({axis % input.data.ndim for axis in axes.data.ravel().tolist()})
    result = reducer(input, distinct, out)
    return unless_scalar(
        result if keep_dims > 0 else result.squeeze(distinct), out, beyond_standard
    )


def _count(input: Tensor, axes: tuple[int, ...]) -> int:
    """How many values make each result, for a reduction that needs at least one."""
    count = math.prod(input.shape[axis] for axis in axes)
    require(count, "input", "is empty along an axis that is reduced")
    return count


def _fold(combine: np.ufunc, input: Tensor, axes: tuple[int, ...]) -> Array:
    """Of the stored values: floats in float64, and integers in int64, which wraps around."""
    wide = np.float64 if input.type.is_float else np.int64
    return np.asarray(combine.reduce(input.data, axes, wide, keepdims=True))


def _truth(combine: np.ufunc, input: Tensor, axes: tuple[int, ...], out: Operand) -> Array:
    return np.asarray(combine.reduce(input.data, axes, keepdims=True))


def _fold_extreme(pick: np.ufunc, input: Tensor, axes: tuple[int, ...], out: Operand) -> Array:
    _count(input, axes)
    return requantize(_fold(pick, input, axes), input.operand, out)


def _product(input: Tensor, axes: tuple[int, ...], out: Operand) -> Array:
    # In NNAPI a zero wins even over infinity.
    has_zero = np.any(input.data == 0, axes, keepdims=True)
    return np.where(has_zero, 0, _fold(np.multiply, input, axes))


def _sum(input: Tensor, axes: tuple[int, ...], out: Operand) -> Array:
    if input.type.is_quantized:
        return np.asarray(input.centered.sum(axes, keepdims=True) * input.scale)
    return _fold(np.add, input, axes)


def _mean(input: Tensor, axes: tuple[int, ...], out: Operand) -> Array:
    count = _count(input, axes)
    if input.type in QUANT8 and (input.scale, input.zero_point) == (out.scale, out.zero_point):
        # NNAPI divides the sum of the stored values as C does, dropping the fraction.
        return (_fold(np.add, input, axes) / count).astype(input.type.dtype)
    return _sum(input, axes, out) / count


def arg_extreme(
    pick: np.ufunc, input: Tensor, axis: int, out: Operand, beyond_standard: bool
) -> Array:
    """The first of equal values wins. `pick` passes over NaN.

    NNAPI starts from the first value and moves on to any that is strictly better, so a NaN wins
    if it comes first, and never otherwise.
    """
    _count(input, (axis,))
    values = input.real if input.type.is_float else input.data
    best = (values == pick.reduce(values, axis, keepdims=True)).argmax(axis)
    return unless_scalar(np.where(np.isnan(values.take(0, axis)), 0, best), out, beyond_standard)


def top_k(input: Tensor, k: int) -> tuple[Array, Array]:
    """Of equal values, the one with the larger index comes first."""
    if k > input.shape[-1]:
        raise InvalidModel(f'"k" is {k}, but the last axis of "input" has size {input.shape[-1]}')
    values = input.real if input.type.is_float else input.data
    indices = np.argsort(values, kind="stable")[..., ::-1][..., :k]
    return np.take_along_axis(input.data, indices, -1), indices


_INPUT = ranked("input", (1, 4), 1)
_ANY_RANK = Arg("input", rank=(1, None))
_AXES = integers("axes", rank=(0, 1), values=Axis(), also=INT)
_RESULT = gives(Arg("output", quantization=SameAs(), rescales=True))


def _reduction(
    name: str,
    code: int,
    types: Types,
    reducer: Reducer,
    flag: Types = BOOL,
    hint: Hint = hints.along_axes,
    **more: Any,
) -> Op:
    forms = takes(_INPUT, _AXES, scalar("keep_dims", flag))
    kernel = partial(reduce, reducer)
    return Op(name, code, types, forms, _RESULT, kernel, hint=hint, family="reductions", **more)


def _extreme(name: str, code: int, pick: np.ufunc) -> Op:
    kernel = partial(_fold_extreme, pick)
    return _reduction(
        name, code, (*FLOATS, *QUANT8), kernel, also=(I32,), wider=(*WIDER_NUMBERS, Q16_SYMM)
    )


def _search(name: str, code: int, pick: np.ufunc) -> Op:
    return Op(
        name,
        code,
        NUMBERS,
        takes(_ANY_RANK, scalar("axis", values=Axis(), also=(I32,), wider=(I64,))),
        gives(integers("output")),
        partial(arg_extreme, pick),
        hint=hints.search,
        family="ARGMAX and ARGMIN",
        wider=(*WIDER_NUMBERS, Q16_SYMM),
    )


_REDUCE_MAX = _extreme("REDUCE_MAX", 77, np.maximum)
_TOPK = Op(
    "TOPK_V2",
    90,
    NUMBERS,
    takes(_ANY_RANK, scalar("k", values=POSITIVE)),
    gives(Arg("values", quantization=SameAs()), integers("indices")),
    top_k,
    hint=hints.search,
    wider=(*WIDER_NUMBERS, Q16_SYMM),
)

_DECLARED = (
    _reduction(
        "MEAN",
        31,
        (*FLOATS, *QUANT8),
        _mean,
        flag=INT,
        hint=hints.summed,
        level=2,
        wider=(BF16, Q16_SYMM),
    ),
    _reduction("REDUCE_ALL", 75, (B8,), partial(_truth, np.logical_and)),
    _reduction("REDUCE_ANY", 76, (B8,), partial(_truth, np.logical_or)),
    _REDUCE_MAX,
    _extreme("REDUCE_MIN", 78, np.minimum),
    _reduction("REDUCE_PROD", 79, FLOATS, _product, hint=hints.product, wider=(BF16, I32, I64)),
    _reduction(
        "REDUCE_SUM", 80, FLOATS, _sum, hint=hints.summed, wider=(BF16, I32, I64, *QUANT8, Q16_SYMM)
    ),
    _search("ARGMAX", 39, np.fmax),
    _search("ARGMIN", 40, np.fmin),
    _TOPK,
    _TOPK.alias("TOPK_V2_EX", 50002),
    _REDUCE_MAX.alias(
        "TENSORFLOW_MAX_EX",
        50003,
        forms=takes(
            _INPUT,
            Arg("axes", (*INT, I32), rank=(0, 1), values=Axis()),
            optional=[[scalar("keep_dims", BOOL, default=False)]],
        ),
    ),
)
OPERATIONS = with_rounding(
    _DECLARED,
    Rounding.NONE,
    MEAN=Rounding.SUM,
    REDUCE_SUM=Rounding.SUM,
    REDUCE_PROD=Rounding.APPROXIMATE,
)
