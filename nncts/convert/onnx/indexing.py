"""Operators that move, pick or make values."""

from typing import Any

from nncts.convert.lowering import Rewrite, Symbol
from nncts.convert.lowering.graph import require
from nncts.convert.onnx.writer import NodeWriter, OnnxWriter
from nncts.graph.types import B8, I32, I64
from nncts.ops.kernels.scatter import SCATTER_REDUCTIONS

# Slice clamps its bounds, so these reach the ends of any axis.
_PAST_LAST, _BEFORE_FIRST = 2**63 - 1, -(2**63)


def reshape(g: OnnxWriter, input: Symbol, shape: Symbol, **_: Any) -> Symbol:
    may_be_empty = shape.data is None or 0 in shape.parameters
    return g.op("Reshape", input, g.indices(shape), allowzero=int(may_be_empty))


def squeeze(g: OnnxWriter, input: Symbol, axes: tuple[int, ...], **_: Any) -> Symbol:
    return g.op("Squeeze", input, list(axes)) if axes else g.op("Identity", input)


def split(
    g: OnnxWriter,
    input: Symbol,
    axis: int,
    outputs: list[Symbol],
    sizes: Symbol | None = None,
    **_: Any,
) -> list[Symbol]:
    # Without sizes, ONNX would also split unevenly.
    given = sizes.parameters if sizes else [input.size(axis) // len(outputs)] * len(outputs)
    if -1 in given:
        given[given.index(-1)] = input.size(axis) - sum(given) - 1
    return g.ops("Split", [input, given], [None] * len(outputs), axis=axis)


def hashtable_lookup(
    g: OnnxWriter,
    lookups: Symbol,
    keys: Symbol,
    values: Symbol,
    value: float,
    outputs: list[Symbol],
) -> list[Symbol]:
    g.note(Rewrite.DECOMPOSE)
    matches = g.cast(g.op("Equal", g.op("Unsqueeze", lookups, [1]), keys, type=B8), I32)
    hits = g.op("ReduceMax", matches, [1], keepdims=0)
    rows = g.op("Gather", values, g.op("ArgMax", matches, type=I64, axis=1, keepdims=0))
    by_row = g.op("Unsqueeze", g.cast(hits, B8), list(range(1, values.rank)))
    return [g.where(by_row, rows, g.literal(value, values.type)), g.cast(hits, outputs[1].type)]


def slice_by_size(g: OnnxWriter, input: Symbol, begin: Symbol, size: Symbol, **_: Any) -> Symbol:
    if begin.data is not None and size.data is not None:
        pairs = zip(begin.parameters, size.parameters, strict=True)
        ends = [_PAST_LAST if count == -1 else start + count for start, count in pairs]
        return g.op("Slice", input, begin.parameters, ends)
    starts, counts = g.indices(begin), g.indices(size)
    to_end = g.op("Equal", counts, -1, type=B8)
    stops = g.where(to_end, g.literal(_PAST_LAST), g.op("Add", starts, counts))
    return g.op("Slice", input, starts, stops)


def strided_slice(g: OnnxWriter, input: Symbol, **named: Any) -> Symbol:
    starts, stops, steps = (named[name].parameters for name in ("begin", "end", "strides"))
    axes = list(range(input.rank))
    for axis in axes:
        first, beyond = (-1, _BEFORE_FIRST) if steps[axis] < 0 else (0, _PAST_LAST)
        if named["begin_mask"] >> axis & 1:
            starts[axis] = first
        if named["end_mask"] >> axis & 1:
            stops[axis] = beyond
        if steps[axis] < 0:
            # Going backwards, ONNX would move a start that lies before the axis onto it.
            size = input.size(axis)
            stops[axis] = size if starts[axis] < -size else min(stops[axis], size)
    shrunk = [axis for axis in axes if named["shrink_axis_mask"] >> axis & 1]
    sliced = g.op("Slice", input, starts, stops, axes, steps)
    return g.op("Squeeze", sliced, shrunk) if shrunk else sliced


def reverse(g: OnnxWriter, input: Symbol, axis: Symbol, **_: Any) -> Symbol:
    return g.op("Slice", input, [-1], [_BEFORE_FIRST], axis.parameters, [-1])


def _pads(g: OnnxWriter, paddings: Symbol) -> Symbol:
    """ONNX lists every axis's start, and then every axis's end."""
    if paddings.data is None:
        return g.op("Reshape", g.op("Transpose", g.indices(paddings), perm=(1, 0)), [-1])
    return g.literal(paddings.data.T.ravel().tolist())


def pad(g: OnnxWriter, input: Symbol, paddings: Symbol, value: float = 0, **_: Any) -> Symbol:
    return g.op("Pad", input, _pads(g, paddings), input.number(value))


def matrix_band_part(g: OnnxWriter, input: Symbol, lower: int, upper: int, **_: Any) -> Symbol:
    g.note(Rewrite.DECOMPOSE)
    band = g.op("Identity", input)
    if lower >= 0:
        band = g.op("Trilu", band, g.literal(-lower), upper=1)
    return band if upper < 0 else g.op("Trilu", band, g.literal(upper), upper=0)


def one_hot(
    g: OnnxWriter, indices: Symbol, depth: int, axis: int, outputs: list[Symbol], **named: Any
) -> Symbol:
    require(depth, "has a depth of 0")
    require(indices.shape != (), "has indices of rank 0")
    g.note(Rewrite.DECOMPOSE)
    # ONNX would count a negative index from the end; at the depth, it turns nothing on.
    places = g.where(g.op("Less", indices, 0, type=B8), g.literal(depth), g.cast(indices, I64))
    values = g.literal([named["off_value"], named["on_value"]], outputs[0].type)
    return g.op("OneHot", places, depth, values, type=values.type, axis=axis)


def fill(g: OnnxWriter, shape: Symbol, value: float, outputs: list[Symbol]) -> Symbol:
    # A shape that is an input stays one, or nothing would be left to do at run time.
    return g.op(
        "Expand", outputs[0].number(value), shape if shape.type is I64 else g.cast(shape, I64)
    )


def count_from(
    g: OnnxWriter, start: float, limit: float, delta: float, outputs: list[Symbol]
) -> Symbol:
    return g.op("Range", outputs[0].number(start), limit, delta)


def gather_nd(g: OnnxWriter, input: Symbol, indices: Symbol, batch_dims: int, **_: Any) -> Symbol:
    # ONNX's own shape inference would crash.
    require(batch_dims >= 0, "has a negative count of batch axes")
    return g.op("GatherND", input, g.as_type(indices, I64), batch_dims=batch_dims)


def scatter_nd(g: OnnxWriter, input: Symbol, indices: Symbol, **named: Any) -> Symbol:
    reduction = list(SCATTER_REDUCTIONS)[named["reduction"]]
    return g.op("ScatterND", input, g.as_type(indices, I64), named["updates"], reduction=reduction)


ENTRIES: dict[str, NodeWriter] = {
    "BROADCAST_TO_EX": lambda g, input, shape, **_: g.op("Expand", input, g.indices(shape)),
    "FILL": fill,
    "GATHER_ND": gather_nd,
    "HASHTABLE_LOOKUP": hashtable_lookup,
    "MATRIX_BAND_PART_EX": matrix_band_part,
    "MIRROR_PAD": lambda g, input, paddings, **_: g.op(
        "Pad", input, _pads(g, paddings), mode="reflect"
    ),
    "ONE_HOT_EX": one_hot,
    "PAD": pad,
    "PAD_V2": pad,
    "RANGE_EX": count_from,
    "RESHAPE": reshape,
    "REVERSE": reverse,
    "SCATTER_ND": scatter_nd,
    "SLICE": slice_by_size,
    "SPLIT": split,
    "SPLIT_V_EX": split,
    "SQUEEZE": squeeze,
    "STRIDED_SLICE": strided_slice,
    "TILE": lambda g, input, multiples, **_: g.op("Tile", input, g.indices(multiples)),
    "TRANSPOSE": lambda g, input, permutation, **_: g.op(
        "Transpose", input, perm=tuple(permutation.parameters)
    ),
    "ZEROS_LIKE_EX": lambda g, input, **_: g.op("Expand", input.number(0), g.shape_of(input)),
}
