"""The exponential and its kin, and the inverse square root, in fixed point.

Each takes the steps that NNAPI's CPU reference takes, since those decide how near ties fall.
A number has no whole bits unless it is said to.
"""

import math

import numpy as np

from nncts.graph.model import Array
from nncts.ops.fixed_point import Q31, Width, shift_rounding


def exp_of_negative(width: Width, values: Array, whole_bits: int) -> Array:
    """e**x for x <= 0: a series for the last quarter, times a factor for each higher bit."""
    quarter = width.constant(1 / 4, whole_bits)
    rest = (values & (quarter - 1)) - quarter
    result = _exp_of_last_quarter(width, rest << whole_bits)
    quarters = (rest - values) // quarter
    for bit in range(whole_bits + 2):
        smaller = width.multiply(result, width.constant(math.exp(-(1 << bit) / 4)))
        result = np.where(quarters & (1 << bit), smaller, result)
    return np.where(values == 0, width.one, result)


def _exp_of_last_quarter(width: Width, values: Array) -> Array:
    """e**x from -1/4 to 0, by the Taylor series of degree 4 around -1/8."""
    x = values + width.constant(1 / 8)
    square = width.multiply(x, x)
    cube, fourth = width.multiply(square, x), width.multiply(square, square)
    higher = width.multiply(shift_rounding(fourth, 2) + cube, width.constant(1 / 3)) + square
    center = width.constant(math.exp(-1 / 8))
    return width.saturate(center + width.multiply(x + shift_rounding(higher, 1), center))


def _two_over_one_plus(width: Width, values: Array) -> Array:
    """2 / (1 + x) with two whole bits, for x from 0 to 1, by Newton's method."""
    divisor = (values + width.constant(1)) >> 1
    guess = width.constant(48 / 17, 2) + width.multiply(divisor, width.constant(-32 / 17, 2))
    for _ in range(3):
        error = width.constant(1, 2) - width.multiply(divisor, guess)
        guess += width.multiply(guess, error) << 2
    return guess


def one_over_one_plus(width: Width, values: Array) -> Array:
    """1 / (1 + x), for x from 0 to 1."""
    return width.saturate(_two_over_one_plus(width, values) << 1)


def fixed_logistic(width: Width, values: Array, whole_bits: int) -> Array:
    upper = one_over_one_plus(width, exp_of_negative(width, -np.abs(values), whole_bits))
    either = np.where(values > 0, upper, width.one - upper)
    return np.where(values == 0, width.constant(1 / 2), either)


def fixed_tanh(width: Width, values: Array, whole_bits: int) -> Array:
    # Read with one more whole bit, the same integers are twice as much: this is e**(-2|x|).
    decay = exp_of_negative(width, -np.abs(values), whole_bits + 1)
    size = width.saturate((_two_over_one_plus(width, decay) - width.constant(1, 2)) << 2)
    result: Array = np.sign(values) * size
    return result


def inverse_root(squares: Array) -> tuple[Array, Array]:
    """1 / sqrt(x) for whole numbers, as a Q0.31 mantissa and a right shift. 0 counts as 1."""
    # Powers of 4 bring the squares to 28 or 29 bits, where Newton's method converges from 1.
    pairs = (29 - np.frexp(squares)[1].astype(np.int64)) >> 1
    normal = (squares << np.maximum(2 * pairs, 0)) >> np.maximum(-2 * pairs, 0)
    half = shift_rounding(normal >> 1, 1)
    guess: Array = np.full_like(half, 2**28)
    for _ in range(5):
        cube = Q31.saturate(Q31.multiply(Q31.multiply(guess, guess), guess) << 6)
        guess = (Q31.multiply(guess, Q31.constant(1.5, 3)) - Q31.multiply(half, cube)) << 3
    inverse = Q31.multiply(guess, Q31.constant(math.sqrt(0.5))) << np.maximum(pairs - 11, 0)
    return np.where(squares > 1, inverse, Q31.one), np.maximum(11 - pairs, 0)
