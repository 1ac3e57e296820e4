"""Values and quantization parameters for a call's operands."""

import math
from random import Random

import numpy as np

from nncts.fuzz.choices import Choices, Discard
from nncts.graph.model import Array
from nncts.graph.types import BF16, I64, Kind, OperandType

Range = tuple[float, float]
Quantization = tuple[float, int]

CALM_RANGES: tuple[Range, ...] = ((-1, 1), (-0.25, 0.25))
LARGE_RANGES: tuple[Range, ...] = ((-200, 200), (-1e5, 1e5), (-1e10, 1e10))
"""Past what an exponential, float16 and int32 hold. Only a probe asks for these."""
MAGNITUDES = (1, 1e3, 1e-4, 1e9, 1e-9, 1e16, 1e-18)
"""Factors for a tensor's values. The product or quotient of any two is still a normal float32."""
# Each with how often it is drawn.
_FLOAT_RANGES: dict[Range, int] = {
    (-4, 4): 6,
    (-1, 1): 5,
    (-10, 10): 4,
    (0, 8): 1,
    (-8, -1): 1,
    (-120, 120): 2,
    (-0.25, 0.25): 1,
    (-0.02, 0.02): 1,
    **dict.fromkeys(LARGE_RANGES, 0),
}
# The last has numbers that float32 cannot hold.
_INTEGER_RANGES: dict[Range, int] = {
    (-4, 4): 5,
    (-100, 100): 5,
    (-9, -1): 1,
    (-30000, 30000): 2,
    (-(2**29), 2**29): 2,
    (2**29, 2**29 + 8): 0,
}
# Past what int32 and float64 hold.
_INT64_RANGES = _INTEGER_RANGES | {(-(2**40), 2**40): 4, (-(2**60), 2**60): 4}
_SIMPLE_SCALES = (0.5, 0.25, 1.0, 0.125, 2.0, 2**-4, 2**-5, 2**-6, 2**-7, 2**-8)
_SIMPLE_REALS = (1.0, 0.0, 0.5, 2.0, -1.0, 0.25, 4.0)
_FINEST_HALF, _FINEST_BFLOAT16 = 2**-10, 2**-7


def float32(number: float) -> float:
    return float(np.float32(number))


def any_range(choices: Choices, name: str, type: OperandType) -> Range:
    ranges = _FLOAT_RANGES if type.is_float else _INT64_RANGES if type is I64 else _INTEGER_RANGES
    return choices.pick(f"{name}.range", list(ranges), list(ranges.values()))


def real_number(choices: Choices, key: str, low: float, high: float) -> float:
    simple = [number for number in _SIMPLE_REALS if low <= number <= high] or [high]

    def sample(random: Random) -> float:
        is_simple = random.random() < 0.25
        return random.choice(simple) if is_simple else float(f"{random.uniform(low, high):.2g}")

    return min(max(choices.draw(key, simple, sample), low), high)


def any_digits(choices: Choices) -> int:
    return choices.pick("values.digits", (0, 1, 3, 8), (1, 1, 2, 4))


def reals(choices: Choices, noise: Array, span: Range) -> Array:
    """On a grid: a coarse one brings zeros and equal values, and reads well. The finest
    takes every bit of float32."""
    low, high = span
    digits = any_digits(choices) - round(math.log10((high - low) / 8))
    values: Array = np.round(low + noise * (high - low), digits) + 0.0  # Adding 0 turns -0 into 0.
    return np.minimum(np.maximum(values, low), high)


def integers(noise: Array, span: Range) -> Array:
    low, high = math.ceil(span[0]), math.floor(span[1])
    if low > high:
        raise Discard("no whole number is in the range")
    values: Array = low + (noise * (high - low + 1)).astype(np.int64)
    if high - low > 2**32:  # Noise has only 32 bits, which would leave the low ones 0.
        values = np.minimum(values + (noise * 2**32).astype(np.int64) % 251, high)
    return values


def all_different(noise: Array, type: OperandType, span: Range | None) -> Array:
    """Evenly spaced stored values, in the order of the noise."""
    ranks = noise.ravel().argsort().argsort().reshape(noise.shape)
    if type.limits and (type.is_quantized or type.bits == 8):
        low, high = type.limits
        step = (high - low + 1) // noise.size
        if not step:
            raise Discard("the type has too few values")
        return low + step // 2 + ranks * step
    if not type.is_float:
        return ranks - noise.size // 3
    low_real, high_real = span or (-4, 4)
    spacing = 2.0 ** math.floor(math.log2((high_real - low_real) / noise.size))
    if spacing < (_FINEST_BFLOAT16 if type is BF16 else _FINEST_HALF) * max(
        abs(low_real), abs(high_real)
    ):
        raise Discard("half precision has too few values")
    spaced: Array = low_real + (ranks + 1) * spacing
    return spaced


def any_quantization(choices: Choices, name: str, type: OperandType) -> Quantization:
    scale = choices.draw(f"{name}.scale", _SIMPLE_SCALES, _any_scale)
    low, high = _zero_points(type)
    simple = dict.fromkeys([(low + high + 1) // 2, low, high])

    def sample(random: Random) -> int:
        return random.choice(list(simple)) if random.random() < 0.3 else random.randint(low, high)

    zero_point = choices.draw(f"{name}.zero_point", list(simple), sample)
    # A 16-bit type covers the same real range, in finer steps.
    return float32(scale / 256 ** (type.itemsize - 1)), low + (zero_point - low) % (high - low + 1)


def _any_scale(random: Random) -> float:
    if random.random() < 0.08:
        return random.choice((1.0, 1.0, 1.0, 1.5, 2.0, 3.3))
    exponent = random.uniform(-8, -1)
    return 2.0 ** round(exponent) if random.random() < 0.3 else float(f"{2**exponent:.2g}")


def _zero_points(type: OperandType) -> tuple[int, int]:
    return type.limits if type.limits and type.kind is Kind.ASYMMETRIC else (0, 0)


def fitted(
    choices: Choices,
    name: str,
    type: OperandType,
    span: Range,
    least_scale: float,
    share: float = 1,
) -> Quantization:
    """Parameters that cover this share of a real range, and 0."""
    low, high = min(span[0], 0) * share, max(span[1], 0) * share
    least, most = type.limits or (0, 1)
    symmetric = _zero_points(type) == (0, 0)
    needed = max(
        max(-low, high) / most if symmetric else (high - low) / (most - least), least_scale
    )
    if choices.flag(f"{name}.decimal_scale", 0.75):
        scale = float(f"{needed * 1.05:.2g}")
    else:
        scale = 2.0 ** math.ceil(math.log2(needed))
    if symmetric:
        return float32(scale), 0
    # Centred on the values, so that a range that starts at 0 leaves room for a missed activation.
    zero_point = round((least + most) / 2 - (low + high) / 2 / scale)
    return float32(scale), min(max(zero_point, least), most)
