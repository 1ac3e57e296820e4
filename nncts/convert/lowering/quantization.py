"""Decompositions of quantization that a target has no operator for."""

import math

import numpy as np

from nncts.convert.lowering.decompositions import Results, require_float32
from nncts.convert.lowering.graph import Scaling, Symbol, constant
from nncts.convert.lowering.rewriter import Rewriter, decomposes
from nncts.graph.types import F32
from nncts.ops.kernels.matrix import InputQuantization


@decomposes("DEQUANTIZE")
def dequantize(
    r: Rewriter, outputs: Results, input: Symbol, scaling: Scaling | None = None
) -> None:
    """For blocks, float8 and biases, none of which has a zero point."""
    scaling = scaling or input.scaling or Scaling((1.0,))
    scales = scaling.array(input)
    if scaling.axis is not None and scaling.block_size:
        blocks = np.arange(input.size(scaling.axis)) // scaling.block_size
        scales = scales.take(blocks, scaling.axis)
    require_float32(outputs[0])
    r.binary("MUL", r.unary("CAST", input, input.typed(F32)), constant(scales, F32), outputs[0])


@decomposes("QUANTIZE")
def quantize_to_float8(r: Rewriter, outputs: Results, input: Symbol) -> None:
    require_float32(input)
    r.unary("CAST", r.binary("DIV", input, outputs[0].scale or 1), outputs[0])


def _round_half_away(r: Rewriter, values: Symbol) -> Symbol:
    """Adding a half first would send the float just under it to 1."""
    size = r.unary("ABS", values)
    whole = r.unary("FLOOR", size)
    up = r.unary("FLOOR", r.binary("MUL", r.binary("SUB", size, whole), 2))
    return r.binary("MUL", r.binary("ADD", whole, up), r.unary("SIGN", values))


def _one_for_zero(r: Rewriter, values: Symbol) -> Symbol:
    return r.select(r.binary("EQUAL", values, 0), values.number(1), values)


def _symmetric(r: Rewriter, rows: Symbol) -> Symbol:
    peaks = r.reduce("REDUCE_MAX", r.unary("ABS", rows), [1])
    inverse = r.binary("DIV", rows.number(127), _one_for_zero(r, peaks))
    steps = _round_half_away(r, r.binary("MUL", rows, inverse))
    return r.binary("MUL", steps, r.binary("DIV", peaks, 127))


def _asymmetric(r: Rewriter, rows: Symbol, by_row: bool) -> Symbol:
    def steps_in(values: Symbol) -> Symbol:
        steps = r.binary("DIV", values, scale)
        return _round_half_away(r, steps) if by_row else r.unary("ROUND_EX", steps)

    axes = [1] if by_row else [0, 1]
    low = r.binary("MINIMUM", r.reduce("REDUCE_MIN", rows, axes), 0)
    high = r.binary("MAXIMUM", r.reduce("REDUCE_MAX", rows, axes), 0)
    scale = _one_for_zero(r, r.binary("DIV", r.binary("SUB", high, low), 255))
    least = steps_in(low)
    stored = r.unary("CLAMP", r.binary("SUB", steps_in(rows), least), min=0, max=255)
    return r.binary("MUL", r.binary("ADD", stored, least), scale)


@decomposes("HYBRID_FULLY_CONNECTED")
def fully_connected(
    r: Rewriter, outputs: Results, input: Symbol, weights: Symbol, bias: Symbol, rounding: int
) -> None:
    """The input is rounded as it would be stored, and the product is one of floats."""
    if rounding != InputQuantization.NONE:
        require_float32(input)
        depth = weights.size(1)
        input = r.reshape(input, [math.prod(input.sizes) // depth, depth])
        if rounding == InputQuantization.SYMMETRIC:
            input = _symmetric(r, input)
        else:
            input = _asymmetric(r, input, rounding == InputQuantization.ASYMMETRIC)
    real = r.before("DEQUANTIZE", weights.typed(input.type), input=weights)
    r.unary("FULLY_CONNECTED", input, outputs[0], weights=real, bias=bias)
