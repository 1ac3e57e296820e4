"""Functions of one tensor, element by element, and changes of type."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.quantization import saturate
from nncts.graph.types import (
    B8,
    I32,
    Q8,
    Q8_PER_CHANNEL,
    Q8_SIGNED,
    Q8_SYMM,
    Q16_ASYMM,
    Q16_SYMM,
    OperandType,
)
from nncts.ops.declaration import FLOATS, OUTPUT, QUANT8, Arg, Op, Types, gives, takes
from nncts.ops.hints import Hint, exact, within
from nncts.ops.tensor import Tensor

Function = Callable[[Array], Array]


def apply(function: Function, input: Tensor) -> Array:
    return function(input.real)


def _reciprocal_root(values: Array) -> Array:
    result: Array = 1 / np.sqrt(values)
    return result


def real_values(input: Tensor) -> Array:
    """QUANTIZE and DEQUANTIZE keep the numbers meant; the output's type says how to store them."""
    return input.real


def cast(input: Tensor, out: Operand) -> Array:
    """Blind to scale and zero point. A fraction is dropped, and what does not fit saturates."""
    if out.type is input.type or out.type.is_float:
        return input.data
    return saturate(np.trunc(np.nan_to_num(input.data.astype(np.float64))), out)


_ANY_RANK = takes(Arg("input", rank=(1, None)))
_UP_TO_4D = takes(Arg("input", rank=(0, 4)))


def _function(
    name: str, code: int, function: Function, types: Types = FLOATS, hint: Hint | None = None
) -> Op:
    return Op(name, code, types, _ANY_RANK, OUTPUT, partial(apply, function), hint=hint)


_ABOVE_ZERO = within(input=(0.05, 20))
_CONVERTIBLE = (*FLOATS, I32, Q8)
_CASTS: dict[OperandType, Types] = {
    **dict.fromkeys(_CONVERTIBLE, _CONVERTIBLE),
    **{type: (type,) for type in (B8, Q8_SIGNED, Q8_SYMM, Q16_ASYMM, Q16_SYMM)},
}
_CAST = Op(
    "CAST",
    45,
    tuple(_CASTS),
    _ANY_RANK,
    gives(Arg("output", _CASTS)),
    cast,
    copies=True,
    signed_twin=False,
)

OPERATIONS = (
    _function("ABS", 38, np.abs, (*FLOATS, I32)),
    _function("EXP", 49, np.exp),
    Op("FLOOR", 8, FLOATS, _UP_TO_4D, OUTPUT, partial(apply, np.floor), hint=exact),
    _function("LOG", 60, np.log, hint=_ABOVE_ZERO),
    _function("NEG", 67, np.negative, (*FLOATS, I32)),
    _function("RSQRT", 83, _reciprocal_root, (*FLOATS, *QUANT8), _ABOVE_ZERO),
    _function("SIN", 85, np.sin),
    _function("SQRT", 88, np.sqrt, hint=within(input=(0, 50))),
    replace(_function("COS_EX", 50032, np.cos), dialect=Dialect.ONE),
    replace(
        _function("ROUND_EX", 50027, np.rint, hint=exact), dialect=Dialect.ONE
    ),  # Halves go to the even neighbour.
    _CAST,
    _CAST.alias("CAST_EX", 50000),
    Op("QUANTIZE", 72, FLOATS, _ANY_RANK, gives(Arg("output", QUANT8)), real_values),
    Op(
        "DEQUANTIZE",
        6,
        (*QUANT8, Q8_SYMM, Q8_PER_CHANNEL),
        _UP_TO_4D,
        gives(Arg("output", FLOATS)),
        real_values,
    ),
)
