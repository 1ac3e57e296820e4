"""Reductions along axes, and searches for the greatest and least values."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.graph.types import B8, I32
from nncts.ops.declaration import (
    BOOL,
    FLOATS,
    INT,
    MOVED_OUTPUT,
    NUMBERS,
    QUANT8,
    Arg,
    Op,
    Types,
    gives,
    scalar,
    takes,
)
from nncts.ops.hints import Call
from nncts.ops.rules import POSITIVE, Axis, SameAs
from nncts.ops.tensor import Tensor, require

Reducer = Callable[[Tensor, tuple[int, ...]], Array]
"""Reduces a tensor along distinct axes, which it keeps with size 1."""


def reduce(reducer: Reducer, input: Tensor, axes: Tensor, keep_dims: int) -> Array:
    distinct = tuple({axis % input.data.ndim for axis in axes.data.ravel().tolist()})
    result = reducer(input, distinct)
    return np.atleast_1d(result if keep_dims > 0 else result.squeeze(distinct))


def _count(input: Tensor, axes: tuple[int, ...]) -> int:
    """How many values make each result, for a reduction that needs at least one."""
    count = math.prod(input.shape[axis] for axis in axes)
    require(count, "input", "is empty along an axis that is reduced")
    return count


def _fold(combine: np.ufunc, input: Tensor, axes: tuple[int, ...]) -> Array:
    if combine.identity is None:
        _count(input, axes)
    wide = np.float64 if input.type.is_float else None
    return np.asarray(combine.reduce(input.data, axes, wide, keepdims=True))


def _product(input: Tensor, axes: tuple[int, ...]) -> Array:
    # In NNAPI a zero wins even over infinity.
    has_zero = np.any(input.data == 0, axes, keepdims=True)
    return np.where(has_zero, 0, _fold(np.multiply, input, axes))


def _mean(input: Tensor, axes: tuple[int, ...]) -> Array:
    mean = _fold(np.add, input, axes) / _count(input, axes)
    # NNAPI divides the sum of the stored values as C does, dropping the fraction.
    return mean.astype(input.type.dtype)


def arg_extreme(find: Callable[[Array, int], Array], input: Tensor, axis: int) -> Array:
    """The first of equal values wins."""
    _count(input, (axis,))
    return np.atleast_1d(find(input.data, axis))


def top_k(input: Tensor, k: int) -> tuple[Array, Array]:
    """Of equal values, the one with the larger index comes first."""
    if k > input.shape[-1]:
        raise InvalidModel(f'"k" is {k}, but the last axis of "input" has size {input.shape[-1]}')
    # NumPy partitions 32-bit values far faster than shorter ones.
    data = input.data.astype(np.float32) if input.type.itemsize < 4 else input.data
    # Only the k greatest, and any that equal the least of those, need sorting.
    least = np.partition(data, -k)[..., -k, None]
    count = (~(data < least)).sum(axis=-1).max(initial=k)
    places = np.sort(np.argpartition(data, -count)[..., -count:])
    order = np.argsort(np.take_along_axis(data, places, -1), kind="stable")
    indices = np.take_along_axis(places, order[..., ::-1][..., :k], -1)
    return np.take_along_axis(input.data, indices, -1), indices


def _hint_axes(call: Call) -> None:
    call.set_shape("axes", [call.integer("axes.count", 1, len(call.shape("input")))])
    call.between("keep_dims", 0, 1)


def _hint_sum(call: Call) -> None:
    _hint_axes(call)
    shape = call.shape("input")
    axes = {axis % len(shape) for axis in call.tensor("axes").data.tolist()}
    call.terms = math.prod(shape[axis] for axis in axes)


def _hint_product(call: Call) -> None:
    """No partial product may overflow, even in float16."""
    _hint_sum(call)
    bound = min(2 ** (14 / call.terms), 4)
    call.between("input", -bound if call.flag("input.signed") else 1 / bound, bound)


def _hint_search(call: Call) -> None:
    """Runtimes differ on which of equal values wins; `specs/` has the ties that NNAPI defines."""
    call.distinct("input")
    call.between("k", 1, call.shape("input")[-1])


_INPUT = Arg("input", rank=(1, 4))
_ANY_RANK = Arg("input", rank=(1, None))
_AXES = Arg("axes", (I32,), rank=(0, 1), values=Axis(), also=INT)


def _reduction(name: str, code: int, types: Types, reducer: Reducer, flag: Types = BOOL) -> Op:
    forms = takes(_INPUT, _AXES, scalar("keep_dims", flag))
    return Op(name, code, types, forms, MOVED_OUTPUT, partial(reduce, reducer), hint=_hint_axes)


def _extreme(name: str, code: int, pick: np.ufunc) -> Op:
    return replace(_reduction(name, code, (*FLOATS, *QUANT8), partial(_fold, pick)), also=(I32,))


def _search(name: str, code: int, find: Callable[[Array, int], Array]) -> Op:
    forms = takes(_ANY_RANK, scalar("axis", values=Axis(), also=(I32,)))
    place = gives(Arg("output", (I32,)))
    return Op(name, code, NUMBERS, forms, place, partial(arg_extreme, find), hint=_hint_search)


_REDUCE_MAX = _extreme("REDUCE_MAX", 77, np.maximum)
_TOPK = Op(
    "TOPK_V2",
    90,
    NUMBERS,
    takes(_ANY_RANK, scalar("k", values=POSITIVE)),
    gives(Arg("values", quantization=SameAs()), Arg("indices", (I32,))),
    top_k,
    hint=_hint_search,
)

OPERATIONS = (
    replace(_reduction("MEAN", 31, (*FLOATS, *QUANT8), _mean, flag=INT), hint=_hint_sum),
    _reduction("REDUCE_ALL", 75, (B8,), partial(_fold, np.logical_and)),
    _reduction("REDUCE_ANY", 76, (B8,), partial(_fold, np.logical_or)),
    _REDUCE_MAX,
    _extreme("REDUCE_MIN", 78, np.minimum),
    replace(_reduction("REDUCE_PROD", 79, FLOATS, _product), hint=_hint_product),
    replace(_reduction("REDUCE_SUM", 80, FLOATS, partial(_fold, np.add)), hint=_hint_sum),
    _search("ARGMAX", 39, np.argmax),
    _search("ARGMIN", 40, np.argmin),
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
