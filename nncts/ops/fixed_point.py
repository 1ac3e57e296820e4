"""The integer arithmetic of NNAPI's CPU reference. Arrays are int64 that hold int32 values."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct

from nncts.graph.model import Array, Operand

ACTIVATION_RANGES = ((-math.inf, math.inf), (0.0, math.inf), (-1.0, 1.0), (0.0, 6.0))
"""By fused activation code."""


def split_multiplier(factor: float) -> tuple[int, int]:
    """A positive factor as a Q0.31 mantissa and a power of two."""
    # Any larger factor saturates just the same.
    fraction, exponent = math.frexp(min(factor, 2**31 - 1))
    mantissa = math.floor(fraction * 2**31 + 0.5)
    if mantissa == 2**31:
        mantissa, exponent = mantissa // 2, exponent + 1
    return (0, 0) if exponent < -31 else (mantissa, exponent)


@lru_cache(maxsize=16)
def _split_each(factors: tuple[float, ...]) -> Array:
    return np.array([split_multiplier(factor) for factor in factors], np.int64).T.copy()


class Width(Struct, frozen=True):
    """Signed fixed-point numbers of one size, which whole and fraction bits share."""

    bits: int
    """Without the sign."""

    @property
    def one(self) -> int:
        """As near to 1 as a number without whole bits comes."""
        return (1 << self.bits) - 1

    def constant(self, value: float, whole_bits: int = 0) -> int:
        return round(math.ldexp(value, self.bits - whole_bits))

    def multiply(self, a: Array, b: Array | int) -> Array:
        """The product, with halves rounded up. Its whole bits are those of both factors."""
        product: Array = a * b
        product += 1 << (self.bits - 1)
        product >>= self.bits
        return product

    def saturate(self, values: Array) -> Array:
        one = self.one
        saturated: Array = np.minimum(np.maximum(values, -one - 1), one)
        return saturated


Q15, Q31 = Width(15), Width(31)


def shift_rounding(values: Array, bits: Any) -> Array:
    """Divide by 2**bits, with halves rounded away from zero."""
    half = (1 << bits) >> 1
    shifted: Array = values >> 63  # -1 where negative, which turns a half towards minus infinity.
    if isinstance(bits, np.ndarray) or not bits:
        shifted *= bits > 0
    shifted += values
    shifted += half
    shifted >>= bits
    return shifted


def rescale(values: Array, factor: float | Array) -> Array:
    """Multiply by a real factor, or by one for each channel of the last axis, rounding twice."""
    mantissa: Any
    if isinstance(factor, np.ndarray):
        mantissa, exponent = _split_each(tuple(factor.tolist()))
        left, right = np.maximum(exponent, 0), np.maximum(-exponent, 0)
        grows = left.any()
    else:
        mantissa, exponent = split_multiplier(factor)
        left, right = max(exponent, 0), max(-exponent, 0)
        grows = left > 0
    if grows:
        values = Q31.saturate(values << left)
    return shift_rounding(Q31.multiply(values, mantissa), right)


def stored_range(activation: int, out: Operand) -> tuple[int, int]:
    """The stored values that a quantized output may take under a fused activation."""
    low, high = out.type.limits or (0, 1)
    if activation:
        least, most = (_steps(bound, out) for bound in ACTIVATION_RANGES[activation])
        low, high = int(max(low, least)), int(min(high, most))
    return low, high


def _steps(bound: float, out: Operand) -> float:
    steps = abs(float(np.float32(bound) / np.float32(out.scale)))
    return out.zero_point + math.copysign(np.floor(steps + 0.5), bound)


def finish(centered: Array, out: Operand, activation: int = 0) -> Array:
    """Integers in the output's scale, as stored values: zero point, activation and saturation."""
    low, high = stored_range(activation, out)
    stored = np.asarray(centered + out.zero_point)
    np.minimum(np.maximum(stored, low, out=stored), high, out=stored)
    return stored.astype(out.type.dtype)


def activate(real: Array, activation: int) -> Array:
    """A fused activation, on real numbers."""
    if not activation:
        return real
    low, high = ACTIVATION_RANGES[activation]
    clamped: Array = np.minimum(np.maximum(real, low), high)
    return clamped
