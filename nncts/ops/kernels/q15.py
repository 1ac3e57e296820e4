"""Tanh and the logistic function in 16-bit fixed point, rounded at each step as NNAPI's are.

Arrays are int64 that hold int16 values. A number with `n` integer bits has 15 - n fraction bits;
results have no integer bits.
"""

import math

import numpy as np

from nncts.graph.model import Array
from nncts.ops.fixed_point import shift_rounding, shift_saturating

ONE = 2**15 - 1


def saturate16(values: Array) -> Array:
    return shift_saturating(values, 0, width=16)


def multiply_q15(a: Array, b: Array | int) -> Array:
    """The product, whose integer bits are those of both factors together."""
    product: Array = a * b + 2**14
    return product >> 15


def _constant(value: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(value, 15 - integer_bits))


def _exp_of_minus(size: Array, integer_bits: int) -> Array:
    """exp(-size), as a series for the last quarter, times a factor for each higher bit."""
    quarter = _constant(1 / 4, integer_bits)
    quarters, part = np.divmod(size - 1, quarter)
    x = _constant(1 / 8) - ((part + 1) << integer_bits)
    square = multiply_q15(x, x)
    tail = shift_rounding(multiply_q15(square, square), 2) + multiply_q15(square, x)
    series = x + shift_rounding(multiply_q15(tail, _constant(1 / 3)) + square, 1)
    center = _constant(math.exp(-1 / 8))
    result = saturate16(center + multiply_q15(series, center))
    for bit in range(integer_bits + 2):
        factor = _constant(math.exp(-(2**bit) / 4))
        result = np.where(quarters >> bit & 1, multiply_q15(result, factor), result)
    return result


def _two_over_one_plus(fraction: Array) -> Array:
    """By three Newton steps. The result has two integer bits."""
    half_sum = (fraction + ONE + 1) >> 1
    estimate = _constant(48 / 17, 2) + multiply_q15(half_sum, _constant(-32 / 17, 2))
    for _ in range(3):
        error = _constant(1, 2) - multiply_q15(half_sum, estimate)
        estimate = estimate + (multiply_q15(estimate, error) << 2)
    return estimate


def logistic(values: Array, integer_bits: int) -> Array:
    upper = saturate16(_two_over_one_plus(_exp_of_minus(np.abs(values), integer_bits)) << 1)
    return np.where(values == 0, _constant(1 / 2), np.where(values > 0, upper, ONE - upper))


def tanh(values: Array, integer_bits: int) -> Array:
    # Reading the values with one more integer bit doubles them.
    ratio = _two_over_one_plus(_exp_of_minus(np.abs(values), integer_bits + 1))
    return np.asarray(np.sign(values) * saturate16((ratio - _constant(1, 2)) << 2))
