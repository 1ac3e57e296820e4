"""Exponential, reciprocal and inverse square root in 32-bit fixed point.

Each takes the steps that NNAPI's CPU reference takes, since those decide how near ties fall.
Qm.n is a signed number with m whole and n fraction bits.
"""

import math

import numpy as np

from nncts.graph.model import Array
from nncts.ops.fixed_point import multiply_q31, shift_rounding, shift_saturating

ONE = 2**31 - 1
"""As near to 1 as Q0.31 comes."""


def _fixed(value: float, fraction_bits: int = 31) -> int:
    return round(value * (1 << fraction_bits))


def exp_of_negative(values: Array, whole_bits: int) -> Array:
    """e**x in Q0.31, for x <= 0 with at most 5 whole bits."""
    quarter = 1 << (29 - whole_bits)
    rest = (values & (quarter - 1)) - quarter
    result = _exp_of_last_quarter(rest << whole_bits)
    quarters = (rest - values) // quarter
    for bit in range(whole_bits + 2):
        smaller = multiply_q31(result, _fixed(math.exp(-(1 << bit) / 4)))
        result = np.where(quarters & (1 << bit), smaller, result)
    return np.where(values == 0, ONE, result)


def _exp_of_last_quarter(values: Array) -> Array:
    """e**x from -1/4 to 0, by the Taylor series of degree 4 around -1/8."""
    x = values + _fixed(1 / 8)
    square = multiply_q31(x, x)
    cube, fourth = multiply_q31(square, x), multiply_q31(square, square)
    higher = multiply_q31(shift_rounding(fourth, 2) + cube, _fixed(1 / 3)) + square
    center = _fixed(math.exp(-1 / 8))
    return center + multiply_q31(x + shift_rounding(higher, 1), center)


def _two_over_one_plus(values: Array) -> Array:
    """2 / (1 + x) in Q2.29, for x from 0 to 1, by Newton's method."""
    divisor = (values + 2**31) >> 1
    guess = _fixed(48 / 17, 29) + multiply_q31(divisor, _fixed(-32 / 17, 29))
    for _ in range(3):
        error = 2**29 - multiply_q31(divisor, guess)
        guess += multiply_q31(guess, error) << 2
    return guess


def one_over_one_plus(values: Array) -> Array:
    """1 / (1 + x) in Q0.31, for x from 0 to 1."""
    return shift_saturating(_two_over_one_plus(values), 1)


def logistic_q4(values: Array) -> Array:
    """From Q4.27 to Q0.31."""
    upper = one_over_one_plus(exp_of_negative(-np.abs(values), 4))
    return np.where(values == 0, 2**30, np.where(values > 0, upper, ONE - upper))


def tanh_q4(values: Array) -> Array:
    """From Q4.27 to Q0.31."""
    # Read with 5 whole bits, the same integers are twice as much: this is e**(-2|x|).
    decay = exp_of_negative(-np.abs(values), 5)
    result: Array = np.sign(values) * shift_saturating(_two_over_one_plus(decay) - 2**29, 2)
    return result


def inverse_root(squares: Array) -> tuple[Array, Array]:
    """1 / sqrt(x) for whole numbers, as a Q0.31 mantissa and a right shift. 0 counts as 1."""
    # Powers of 4 bring the squares to 28 or 29 bits, where Newton's method converges from 1.
    pairs = (29 - np.frexp(squares)[1].astype(np.int64)) >> 1
    normal = (squares << np.maximum(2 * pairs, 0)) >> np.maximum(-2 * pairs, 0)
    half = shift_rounding(normal >> 1, 1)
    guess: Array = np.full_like(half, 2**28)
    for _ in range(5):
        cube = shift_saturating(multiply_q31(multiply_q31(guess, guess), guess), 6)
        guess = (multiply_q31(guess, _fixed(1.5, 28)) - multiply_q31(half, cube)) << 3
    inverse = multiply_q31(guess, _fixed(math.sqrt(0.5))) << np.maximum(pairs - 11, 0)
    return np.where(squares > 1, inverse, ONE), np.maximum(11 - pairs, 0)
