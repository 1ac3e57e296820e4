"""Several tensors into one, and one into several."""

from functools import partial
from itertools import accumulate

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.types import I32, I64
from nncts.ops.declaration import (
    FLOATS,
    MOVABLE,
    NUMBERS,
    OUTPUT,
    QUANT8,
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
from nncts.ops.fuzzing import joining as hints
from nncts.ops.hints import divisors
from nncts.ops.levels import Since, rescales_inputs
from nncts.ops.rules import POSITIVE, Axis, Between, SameAs
from nncts.ops.tensor import Tensor, limit_size, require


def concatenate(inputs: list[Tensor], axis: int) -> Array:
    first = inputs[0].shape
    before, after = first[:axis], first[axis + 1 :]
    for shape in (input.shape for input in inputs):
        if len(shape) != len(first) or (shape[:axis], shape[axis + 1 :]) != (before, after):
            raise InvalidModel(
                f'"inputs" have shapes {list(first)} and {list(shape)}, '
                f"but may differ only along axis {axis}"
            )
    limit_size((*before, sum(input.shape[axis] for input in inputs), *after))
    # Real numbers, since each input may have a quantization of its own.
    return np.concatenate([input.real for input in inputs], axis)


def _check_count(count: int, actual: int, counted: str) -> None:
    if count != actual:
        raise InvalidModel(f'"count" is {count}, but there are {actual} {counted}')


def pack(inputs: list[Tensor], axis: int, count: int | None = None) -> Array:
    if count is not None:
        _check_count(count, len(inputs), "inputs")
    limit_size((len(inputs), *inputs[0].shape))
    return np.stack([input.data for input in inputs], axis)


def unpack(input: Tensor, count: int, axis: int, outputs: list[Operand]) -> list[Array]:
    _check_count(count, len(outputs), "outputs")
    _check_count(count, input.shape[axis], f'slices of "input" along axis {axis}')
    return list(np.moveaxis(input.data, axis, 0))


def split(input: Tensor, axis: int, count: int, outputs: list[Operand]) -> list[Array]:
    _check_count(count, len(outputs), "outputs")
    if input.shape[axis] % count:
        raise InvalidModel(f'"count" is {count}, which does not divide size {input.shape[axis]}')
    return np.split(input.data, count, axis)


def split_unevenly(
    input: Tensor, sizes: Tensor, axis: int, count: int, outputs: list[Operand]
) -> list[Array]:
    """One of the sizes may be -1, for what the others leave."""
    given, total = sizes.data.tolist(), input.shape[axis]
    _check_count(count, len(outputs), "outputs")
    _check_count(count, len(given), "sizes")
    require(given.count(-1) <= 1, "sizes", "holds -1 more than once")
    rest = total - sum(size for size in given if size != -1)
    if rest < 0 or (rest and -1 not in given):
        raise InvalidModel(f'"sizes" is {given}, but must add up to {total}')
    ends = list(accumulate(rest if size == -1 else size for size in given))
    return np.split(input.data, ends[:-1], axis)


_INPUT = Arg("input", rank=(1, None))
_COUNT = scalar("count", values=POSITIVE)
_AXIS = scalar("axis", values=Axis())
_SPLIT_AXIS = scalar("axis", values=Axis(), also=(I32,), wider=(I64,))
_PARTS = gives(Arg("outputs", quantization=SameAs(), repeated=True))
_ALIKE = ranked(
    "inputs", (1, None), shaped_as="inputs", quantization=SameAs("inputs"), repeated=True
)
_PACK = Op(
    "PACK",
    103,
    NUMBERS,
    takes(scalar("axis", values=Axis("inputs", added=1, negative=False)), _ALIKE),
    gives(Arg("output", quantization=SameAs("inputs"))),
    pack,
    typed_by="inputs",
    hint=hints.pack,
    copies=True,
    level=6,
    wider=MOVABLE,
)

_DECLARED = (
    Op(
        "CONCATENATION",
        2,
        (*FLOATS, *QUANT8),
        takes(
            ranked("inputs", (1, 4), 1, repeated=True),
            scalar("axis", values=Axis("inputs", negative=False)),
        ),
        OUTPUT,
        concatenate,
        hint=hints.concatenate,
        copies=True,
        level=1,
        later=[Since(3, rescales_inputs)],
        wider=MOVABLE,
    ),
    _PACK,
    _PACK.alias(
        "PACK_EX", 50013, forms=takes(_ALIKE, _COUNT, scalar("axis", values=Axis("inputs", 1)))
    ),
    Op(
        "SPLIT",
        87,
        NUMBERS,
        takes(_INPUT, _SPLIT_AXIS, _COUNT),
        _PARTS,
        split,
        copies=True,
        hint=partial(hints.split, divisors),
        wider=MOVABLE,
    ),
    Op(
        "UNPACK_EX",
        50014,
        NUMBERS,
        takes(_INPUT, _COUNT, _AXIS),
        _PARTS,
        unpack,
        copies=True,
        hint=partial(hints.split, lambda size: [size]),
        dialect=Dialect.ONE,
        wider=MOVABLE,
    ),
    Op(
        "SPLIT_V_EX",
        50041,
        NUMBERS,
        takes(
            _INPUT,
            integers("sizes", "_", values=Between(-1)),
            scalar("axis", (I32,), Axis()),
            _COUNT,
        ),
        _PARTS,
        split_unevenly,
        hint=partial(hints.split, lambda size: range(1, size + 1)),
        copies=True,
        dialect=Dialect.ONE,
        wider=MOVABLE,
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
