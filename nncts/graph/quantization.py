"""Quantization parameters: their rules, and stored values to and from real numbers."""

import math

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.graph.types import B8, F8_E4M3, F8_E5M2, I32, I64, Kind


def scales(operand: Operand, rank: int) -> Array | np.float32:
    """The operand's scale, or those of its channels or blocks, to broadcast against its values."""
    if not operand.channel_scales:
        return np.float32(operand.scale)
    if operand.block_size:
        axis = operand.channel_axis
        blocks = np.array(operand.channel_scales, np.float32).reshape(block_counts(operand))
        return blocks.take(np.arange(operand.shape[axis]) // operand.block_size, axis)
    shape = [-1 if axis == operand.channel_axis else 1 for axis in range(rank)]
    return np.array(operand.channel_scales, np.float32).reshape(shape)


def block_counts(operand: Operand) -> list[int]:
    """The shape of the scales of an operand quantized per block. A last block may be short."""
    counts = list(operand.shape)
    counts[operand.channel_axis] = -(-counts[operand.channel_axis] // operand.block_size)
    return counts


def dequantize(stored: Array, operand: Operand) -> Array:
    return (stored.astype(np.float32) - operand.zero_point) * scales(operand, stored.ndim)


def round_half_away(values: Array) -> Array:
    # np.round would send 2.5 to 2; adding 0.5 would send the float just under 0.5 to 1.
    whole = np.trunc(values)
    rounded: Array = whole + np.trunc((values - whole) * 2)
    return rounded


def saturate(values: Array, operand: Operand) -> Array:
    """Whole numbers, clamped to the range of the operand's type and stored in it."""
    low, high = operand.type.limits or (0, 1)
    if operand.type.bits == 64:  # No float is the greatest int64.
        return np.where(values >= high, high, np.maximum(values, low).astype(operand.type.dtype))
    return np.asarray(np.minimum(np.maximum(values, low), high), operand.type.dtype)


def quantize(real: Array, operand: Operand) -> Array:
    # Bounded first, because infinity has no fraction to round. NaN saturates, as in NNAPI.
    steps = np.maximum(np.fmin(real / scales(operand, real.ndim), 2.0**31), -(2.0**31))
    return saturate(round_half_away(steps) + operand.zero_point, operand)


def requantize(stored: Array, operand: Operand, out: Operand) -> Array:
    """An operand's stored values, as `out`, which has the same type, would store them."""
    same = (operand.scale, operand.zero_point) == (out.scale, out.zero_point)
    if same or not out.type.is_quantized:
        return stored
    # Unlike in `quantize`, NNAPI adds the zero point before it rounds.
    steps = dequantize(stored, operand).astype(np.float64) / out.scale + out.zero_point
    return saturate(round_half_away(np.clip(steps, -(2.0**31), 2.0**31)), out)


def quantization_fault(operand: Operand) -> str | None:
    """What is wrong with the operand's quantization parameters, if anything."""
    type, scale, zero_point = operand.type, operand.scale, operand.zero_point
    if type.kind in (Kind.PER_CHANNEL, Kind.PER_BLOCK):
        return _per_channel_fault(operand)
    if not type.is_quantized:
        # Integers carry a scale as the bias of a quantized operation, and float8 for QUANTIZE.
        if type in (I32, I64, F8_E4M3, F8_E5M2) and scale >= 0 and not zero_point:
            return None
        # ONE's specs give some boolean tensors a scale of 1, which changes nothing.
        if type is B8 and scale == 1 and not zero_point:
            return None
        if scale or zero_point:
            return f"has scale {scale:g} and zero point {zero_point}, but {type} takes neither"
        return None
    if not 0 < scale < math.inf:
        return f"has scale {scale:g}, but {type} needs a positive one"
    low, high = type.limits if type.limits and type.kind is Kind.ASYMMETRIC else (0, 0)
    if not low <= zero_point <= high:
        needed = f"one from {low} to {high}" if high else "0"
        return f"has zero point {zero_point}, but {type} needs {needed}"
    return None


def _per_channel_fault(operand: Operand) -> str | None:
    axis, channel_scales = operand.channel_axis, operand.channel_scales
    unit = "block" if operand.type.kind is Kind.PER_BLOCK else "channel"
    if operand.scale or operand.zero_point:
        return f"is quantized per {unit}, so its own scale and zero point must be 0"
    if not 0 <= axis < len(operand.shape):
        return f"has channel dimension {axis}, but its shape is {list(operand.shape)}"
    if (unit == "block") != bool(operand.block_size):
        return f"has block size {operand.block_size}, but is quantized per {unit}"
    count = math.prod(block_counts(operand)) if operand.block_size else operand.shape[axis]
    if len(channel_scales) != count:
        return f"has {len(channel_scales)} {unit} scales for {count} {unit}s"
    if not all(0 < scale < math.inf for scale in channel_scales):
        return f"has a {unit} scale that is not positive"
    return None
