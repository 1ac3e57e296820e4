"""Convolution and pooling in one and three dimensions, as 2D ones with channels last."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.convert.lowering.decompositions import Results, require_float32
from nncts.convert.lowering.graph import Symbol, constant, integers, require
from nncts.convert.lowering.resolving import padding_of, products_of
from nncts.convert.lowering.rewriter import Rewriter, decomposes
from nncts.convert.lowering.target import Rewrite
from nncts.graph.types import F32, I32
from nncts.ops.kernels.windows_nd import rounded_up
from nncts.ops.window import SAME, VALID, Span, Window

Spans = tuple[Span, ...]


def _with_one_row(r: Rewriter, symbol: Symbol) -> Symbol:
    first, *rest = symbol.sizes
    if symbol.constant:
        return symbol.holding(symbol.values[:, None])
    sizes = [first, 1, *rest]
    return r.before("RESHAPE", symbol.shaped(sizes), input=symbol, shape=integers(sizes))


@decomposes("CONV_1D", moves=True)
def convolve_row(
    r: Rewriter, outputs: Results, input: Symbol, filter: Symbol, spans: Spans, **named: Any
) -> None:
    sizes = [input.size(0), spans[0].positions, filter.size(0)]
    if named["bias"] is None:
        quantized = input.type.is_quantized
        named["bias"] = bias = constant(np.zeros(sizes[-1]), I32 if quantized else input.type)
        bias.scaling = named["bias_scaling"] = products_of(input, filter) if quantized else None
    spans = (Span(1), *spans)
    image, taps = _with_one_row(r, input), _with_one_row(r, filter)
    row = outputs[0].shaped([sizes[0], 1, *sizes[1:]])
    r.unary("CONV_2D", image, row, filter=taps, spans=spans, padding=padding_of(spans), **named)
    r.before("RESHAPE", outputs[0], input=row, shape=integers(sizes))


@decomposes("CONV_3D")
def convolve_groups(
    r: Rewriter, outputs: Results, input: Symbol, filter: Symbol, groups: int, **named: Any
) -> None:
    """For a target without groups."""
    depth, width, bias = filter.size(-1), filter.size(0) // groups, named.pop("bias")
    sizes = [input.size(0), *Window(named["spans"]).positions, width]
    results = [
        r.part(
            "CONV_3D",
            outputs[0].shaped(sizes),
            input=r.slice(input, 4, group * depth, depth),
            filter=r.slice(filter, 0, group * width, width),
            bias=bias and r.slice(bias, 0, group * width, width),
            groups=1,
            spans=named["spans"],
        )
        for group in range(groups)
    ]
    r.join(results, 4, outputs[0])


def _pool(r: Rewriter, op: str, input: Symbol, spans: Spans, out: Symbol) -> Symbol:
    """A pool over a box is one over its last two axes, and then one over its first."""

    def over(image: Symbol, rows: Span, columns: Span, batches: int) -> Symbol:
        image = r.reshape(image, [batches, rows.size, columns.size, channels])
        pooled = image.shaped([batches, rows.positions, columns.positions, channels])
        return r.unary(
            op, image, pooled, spans=(rows, columns), padding=padding_of((rows, columns))
        )

    require(all(span.extent == span.taps for span in spans), "is dilated")
    spans = tuple([replace(span, dilation=1) for span in spans])
    batches, channels, positions = input.size(0), input.size(-1), Window(spans).positions
    if len(spans) == 1:
        pooled = over(input, Span(1), spans[0], batches)
    else:
        planes = over(input, spans[1], spans[2], batches * spans[0].size)
        pooled = over(planes, spans[0], Span(math.prod(positions[1:])), batches)
    return r.reshape(pooled, [batches, *positions, channels], out)


def _moving(spans: Spans, ceil_mode: bool) -> Spans:
    return rounded_up(Window(spans)).spans if ceil_mode else spans


@decomposes("MAX_POOL_1D", "MAX_POOL_3D", moves=True)
def max_pool(r: Rewriter, outputs: Results, input: Symbol, spans: Spans, ceil_mode: bool) -> None:
    _pool(r, "MAX_POOL_2D", input, _moving(spans, ceil_mode), outputs[0])


@decomposes("AVERAGE_POOL_1D", "AVERAGE_POOL_3D")
def average_pool(r: Rewriter, outputs: Results, input: Symbol, spans: Spans, **flags: bool) -> None:
    """Where no named padding fits, zeros are pooled too, and each mean is then put right."""
    moving = _moving(spans, flags["ceil_mode"])
    padding = padding_of(moving)
    if padding == VALID or (padding == SAME and not flags["count_include_pad"]):
        _pool(r, "AVERAGE_POOL_2D", input, moving, outputs[0])
        return
    require_float32(input)
    factors = np.ones(())
    for given, span in zip(spans, moving, strict=True):
        counted = slice(0, given.padded) if flags["count_include_pad"] else span.inside
        starts = np.arange(span.positions) * span.stride
        counts = np.minimum(starts + span.taps, counted.stop) - np.maximum(starts, counted.start)
        factors = np.multiply.outer(factors, span.taps / np.maximum(counts, 1))
    batches, channels = input.size(0), input.size(-1)
    padded = input.shaped([batches, *[span.padded for span in moving], channels])
    widths = integers([(0, 0), *[(span.before, span.after) for span in moving], (0, 0)])
    r.note(Rewrite.PAD_INPUT)
    r.before("PAD", padded, input=input, paddings=widths)
    bare = tuple([replace(span, size=span.padded, before=0, after=0) for span in moving])
    means = _pool(
        r, "AVERAGE_POOL_2D", padded, bare, input.shaped([batches, *factors.shape, channels])
    )
    r.binary("MUL", means, constant(factors[..., None], F32), outputs[0])
