"""Convolutions and pools that a target lacks: 1D and 3D ones as 2D ones, and padded averages."""

import math
from collections.abc import Sequence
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


def moving(spans: Spans, ceil_mode: bool) -> Spans:
    return rounded_up(Window(spans)).spans if ceil_mode else spans


@decomposes("MAX_POOL_1D", "MAX_POOL_3D", moves=True)
def max_pool(r: Rewriter, outputs: Results, input: Symbol, spans: Spans, ceil_mode: bool) -> None:
    _pool(r, "MAX_POOL_2D", input, moving(spans, ceil_mode), outputs[0])


def _average(r: Rewriter, input: Symbol, spans: Spans, out: Symbol) -> Symbol:
    op = f"AVERAGE_POOL_{len(spans)}D"
    if op in r.target.operators:
        return r.unary(op, input, out, spans=spans, padding=VALID)
    return _pool(r, "AVERAGE_POOL_2D", input, spans, out)


@decomposes("AVERAGE_POOL_1D", "AVERAGE_POOL_2D", "AVERAGE_POOL_3D")
def average_pool(r: Rewriter, outputs: Results, input: Symbol, spans: Spans, **flags: Any) -> None:
    """Where the target's padding does not fit, zeros are pooled too, and each mean is put right."""

    def laid_out(batches: Any, plane: Sequence[Any], channels: Any) -> list[Any]:
        return [batches, channels, *plane] if first else [batches, *plane, channels]

    moved, counts_padding = (
        moving(spans, flags.get("ceil_mode", False)),
        flags.get("count_include_pad"),
    )
    first, padding = r.target.channels_first, padding_of(moved)
    if not first and (padding == VALID or (padding == SAME and not counts_padding)):
        _pool(r, "AVERAGE_POOL_2D", input, moved, outputs[0])
        return
    require_float32(input)
    factors = np.ones(())
    for given, span in zip(spans, moved, strict=True):
        counted = slice(0, given.padded) if counts_padding else span.inside
        starts = np.arange(span.positions) * span.stride
        counts = np.minimum(starts + span.taps, counted.stop) - np.maximum(starts, counted.start)
        factors = np.multiply.outer(factors, span.taps / np.maximum(counts, 1))
    batches, channels = input.size(0), input.size(1 if first else -1)
    padded = input.shaped(laid_out(batches, [span.padded for span in moved], channels))
    widths = integers(laid_out((0, 0), [(span.before, span.after) for span in moved], (0, 0)))
    r.note(Rewrite.PAD_INPUT)
    r.before("PAD", padded, input=input, paddings=widths)
    bare = tuple([replace(span, size=span.padded, before=0, after=0) for span in moved])
    means = _average(r, padded, bare, input.shaped(laid_out(batches, factors.shape, channels)))
    r.binary("MUL", means, constant(factors if first else factors[..., None], F32), outputs[0])
