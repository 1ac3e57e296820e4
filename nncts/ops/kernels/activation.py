"""Activation functions."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.ops.declaration import FLOAT, FLOATS, QUANT8, Arg, Op, gives, scalar, takes
from nncts.ops.fixed_functions import logistic_q4, tanh_q4
from nncts.ops.fixed_point import (
    activate,
    finish,
    rescale,
    shift_rounding,
    shift_saturating,
    split_multiplier,
)
from nncts.ops.kernels.normalization import MINUS_ONE_TO_ONE, ZERO_TO_ONE
from nncts.ops.rules import SameAs
from nncts.ops.tensor import Tensor, require


def clamp(activation: int, input: Tensor, out: Operand) -> Array:
    if input.type.is_quantized:
        return finish(input.centered, out, activation)
    return activate(input.real, activation)


@lru_cache(maxsize=64)
def _table(function: Callable[[Array], Array], scale: float, fraction_bits: int) -> Array:
    """A fixed-point function of each 8-bit value less its zero point, from -255 up."""
    values = function(rescale(np.arange(-255, 256), scale * 2**27))
    return shift_rounding(values, 31 - fraction_bits)


def logistic(input: Tensor, out: Operand) -> Array:
    if input.type.is_quantized:
        return finish(_table(logistic_q4, input.scale, 8)[input.centered + 255], out)
    result: Array = 1 / (1 + np.exp(-input.real))
    return result


def tanh(input: Tensor, out: Operand) -> Array:
    if input.type.is_quantized:
        return finish(_table(tanh_q4, input.scale, 7)[input.centered + 255], out)
    result: Array = np.tanh(input.real)
    return result


def elu(input: Tensor, alpha: float) -> Array:
    x = input.real
    return np.where(x < 0, alpha * np.expm1(x), x)


def hard_swish(input: Tensor, out: Operand) -> Array:
    if input.type.is_quantized:
        return finish(_hard_swish_steps(input, out), out)
    x = input.real
    result: Array = x * (np.minimum(np.maximum(x + 3, 0), 6) / 6)
    return result


def _split_q15(factor: np.float32) -> tuple[int, int]:
    mantissa, exponent = split_multiplier(float(factor))
    return min((mantissa + 2**15) >> 16, 2**15 - 1), exponent


def _multiply_q15(values: Array, mantissa: int) -> Array:
    product: Array = (values * mantissa + 2**14) >> 15
    return product


def _hard_swish_steps(input: Tensor, out: Operand) -> Array:
    """In the output's scale, by 16-bit arithmetic on the input with 7 more bits."""
    x, step = input.centered << 7, np.float32(input.scale / 128)
    to_output, output_exponent = _split_q15(step / np.float32(out.scale))
    require(output_exponent <= 0, "output", "needs a scale above 1/128 of the input's")
    # x / 3 in Q0.15, which saturates just where the gate does.
    to_third, exponent = _split_q15(step / np.float32(3 / 2**15))
    if exponent > 0:
        third = _multiply_q15(shift_saturating(x, exponent - 1, 16), to_third)
        third = shift_saturating(third, 1, 16)
    else:
        third = shift_rounding(_multiply_q15(x, to_third), -exponent)
    gated = ((third + 2**15) >> 1) * _multiply_q15(x, to_output)
    return shift_rounding(np.sign(gated) * (np.abs(gated) >> 15), -output_exponent)


_TYPES = (*FLOATS, *QUANT8)
_UP_TO_4D = takes(Arg("input", rank=(0, 4)))
_CLAMPED = gives(Arg("output", quantization=SameAs()))
_RESULT = gives(Arg("output"))

OPERATIONS = (
    Op("RELU", 19, _TYPES, _UP_TO_4D, _CLAMPED, partial(clamp, 1)),
    Op("RELU1", 20, _TYPES, _UP_TO_4D, _CLAMPED, partial(clamp, 2)),
    Op("RELU6", 21, _TYPES, _UP_TO_4D, _CLAMPED, partial(clamp, 3)),
    Op("LOGISTIC", 14, _TYPES, _UP_TO_4D, gives(Arg("output", quantization=ZERO_TO_ONE)), logistic),
    Op("TANH", 28, _TYPES, _UP_TO_4D, gives(Arg("output", quantization=MINUS_ONE_TO_ONE)), tanh),
    Op("ELU", 98, FLOATS, takes(Arg("input"), scalar("alpha", FLOAT)), _RESULT, elu),
    Op("HARD_SWISH", 99, _TYPES, takes(Arg("input")), _RESULT, hard_swish),
)
