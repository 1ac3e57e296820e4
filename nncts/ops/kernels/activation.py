"""Activation functions."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.graph.types import BF16, Q8, Q16_SYMM
from nncts.ops.declaration import (
    FLOAT,
    FLOATS,
    QUANT8,
    Arg,
    Op,
    Rounding,
    gives,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fixed_functions import fixed_logistic, fixed_tanh
from nncts.ops.fixed_point import (
    Q15,
    Q31,
    Width,
    activate,
    finish,
    rescale,
    shift_rounding,
    split_multiplier,
    stored_range,
)
from nncts.ops.kernels.normalization import MINUS_ONE_TO_ONE, ZERO_TO_ONE
from nncts.ops.levels import Since, typed
from nncts.ops.rules import SameAs
from nncts.ops.tensor import Tensor, require

_CENTERED = np.arange(-255, 256)
"""All that an 8-bit value less its zero point can be."""


def clamp(activation: int, input: Tensor, out: Operand) -> Array:
    if input.type.is_quantized:
        low, high = stored_range(activation, out)
        return np.asarray(np.minimum(np.maximum(input.data, low), high))
    return activate(input.real, activation)


@lru_cache(maxsize=64)
def _table(function: Callable[[Width, Array, int], Array], scale: float, bits: int) -> Array:
    """A function of each of `_CENTERED`, with so many fraction bits."""
    return shift_rounding(function(Q31, rescale(_CENTERED, scale * 2**27), 4), 31 - bits)


def _look_up(table: Array, input: Tensor, out: Operand) -> Array:
    """`table` has a result, in the output's scale, for each of `_CENTERED`."""
    places = np.add(input.data, 255 - input.zero_point, dtype=np.intp)
    return np.asarray(finish(table, out).take(places))


def logistic(input: Tensor, out: Operand) -> Array:
    if input.type in QUANT8:
        return _look_up(_table(fixed_logistic, input.scale, 8), input, out)
    result: Array = 1 / (1 + np.exp(-input.real))
    return result


def tanh(input: Tensor, out: Operand) -> Array:
    if input.type in QUANT8:
        return _look_up(_table(fixed_tanh, input.scale, 7), input, out)
    result: Array = np.tanh(input.real)
    return result


def elu(input: Tensor, alpha: float) -> Array:
    x = input.real
    return np.where(x < 0, alpha * np.expm1(x), x)


def hard_swish(input: Tensor, out: Operand) -> Array:
    if input.type.is_quantized:
        return _look_up(_hard_swish_table(input.scale, out.scale), input, out)
    x = input.real
    result: Array = x * (np.minimum(np.maximum(x + 3, 0), 6) / 6)
    return result


def _split_q15(factor: np.float32) -> tuple[int, int]:
    mantissa, exponent = split_multiplier(float(factor))
    return min((mantissa + 2**15) >> 16, 2**15 - 1), exponent


def _hard_swish_table(scale: float, output_scale: float) -> Array:
    """In the output's scale, by 16-bit arithmetic on the input with 7 more bits."""
    x, step = _CENTERED << 7, np.float32(scale / 128)
    to_output, output_exponent = _split_q15(step / np.float32(output_scale))
    require(output_exponent <= 0, "output", "needs a scale above 1/128 of the input's")
    # x / 3 in Q0.15, which saturates just where the gate does.
    to_third, exponent = _split_q15(step / np.float32(3 / 2**15))
    if exponent > 0:
        third = Q15.multiply(Q15.saturate(x << (exponent - 1)), to_third)
        third = Q15.saturate(third << 1)
    else:
        third = shift_rounding(Q15.multiply(x, to_third), -exponent)
    gated = ((third + 2**15) >> 1) * Q15.multiply(x, to_output)
    return shift_rounding(np.sign(gated) * (np.abs(gated) >> 15), -output_exponent)


_TYPES = (*FLOATS, *QUANT8)
_UP_TO_4D = takes(ranked("input", (0, 4)))
_CLAMPED = gives(Arg("output", quantization=SameAs()))
_RESULT = gives(Arg("output"))

_DECLARED = (
    Op(
        "RELU",
        19,
        _TYPES,
        _UP_TO_4D,
        _CLAMPED,
        partial(clamp, 1),
        level=1,
        family="activations",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "RELU1",
        20,
        _TYPES,
        _UP_TO_4D,
        _CLAMPED,
        partial(clamp, 2),
        level=1,
        family="activations",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "RELU6",
        21,
        _TYPES,
        _UP_TO_4D,
        _CLAMPED,
        partial(clamp, 3),
        level=1,
        family="activations",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "LOGISTIC",
        14,
        _TYPES,
        _UP_TO_4D,
        gives(Arg("output", quantization=ZERO_TO_ONE)),
        logistic,
        level=1,
        family="activations",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "TANH",
        28,
        _TYPES,
        _UP_TO_4D,
        gives(Arg("output", quantization=MINUS_ONE_TO_ONE)),
        tanh,
        level=1,
        later=[Since(3, typed(Q8))],
        family="activations",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "ELU",
        98,
        FLOATS,
        takes(Arg("input"), scalar("alpha", FLOAT)),
        _RESULT,
        elu,
        level=4,
        family="activations",
        wider=(BF16,),
    ),
    Op(
        "HARD_SWISH",
        99,
        _TYPES,
        takes(Arg("input")),
        _RESULT,
        hard_swish,
        level=4,
        family="activations",
        wider=(BF16,),
    ),
)
OPERATIONS = with_rounding(
    _DECLARED, Rounding.APPROXIMATE, RELU=Rounding.NONE, RELU1=Rounding.NONE, RELU6=Rounding.NONE
)
