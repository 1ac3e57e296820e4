"""Picking values by their positions, and padding."""

from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.shaping import drop_axes
from nncts.convert.onnx.value import Value
from nncts.errors import Unsupported
from nncts.graph.model import Operand

# Slice clamps its bounds, so these reach the ends of any axis.
_PAST_LAST, _BEFORE_FIRST = 2**63 - 1, -(2**63)
_REFLECT, _SYMMETRIC = 0, 1


def gather(g: Builder, input: Value, axis: int, indices: Value, **_: Any) -> Value:
    return g.op("Gather", input, indices, axis=axis)


def embedding_lookup(g: Builder, lookups: Value, values: Value, **_: Any) -> Value:
    return g.op("Gather", values, lookups)


def hashtable_lookup(
    g: Builder, lookups: Value, keys: Value, values: Value, **_: Any
) -> list[Value]:
    same = g.op("Equal", g.op("Unsqueeze", lookups, [1]), keys, dtype="bool")
    matches = g.cast(same, "int32")
    hits = g.op("ReduceMax", matches, [1], keepdims=0)
    rows = g.op("Gather", values, g.op("ArgMax", matches, dtype="int64", axis=1, keepdims=0))
    by_row = g.op("Unsqueeze", g.cast(hits, "bool"), list(range(1, values.rank)))
    return [g.where(by_row, rows, g.literal(0, values.dtype)), g.cast(hits, "uint8")]


def slice_by_size(g: Builder, input: Value, begin: Value, size: Value, **_: Any) -> Value:
    if begin.data is not None and size.data is not None:
        pairs = zip(begin.parameters, size.parameters, strict=True)
        ends = [_PAST_LAST if count == -1 else start + count for start, count in pairs]
        return g.op("Slice", input, begin.parameters, ends)
    starts, counts = g.indices(begin), g.indices(size)
    to_end = g.op("Equal", counts, -1, dtype="bool")
    stops = g.where(to_end, g.literal(_PAST_LAST), g.op("Add", starts, counts))
    return g.op("Slice", input, starts, stops)


def strided_slice(
    g: Builder,
    input: Value,
    begin: Value,
    end: Value,
    strides: Value,
    begin_mask: int,
    end_mask: int,
    shrink_axis_mask: int,
    **_: Any,
) -> Value:
    starts, stops, steps = begin.parameters, end.parameters, strides.parameters
    axes = list(range(input.rank))
    for axis in axes:
        first, beyond = (-1, _BEFORE_FIRST) if steps[axis] < 0 else (0, _PAST_LAST)
        if begin_mask >> axis & 1:
            starts[axis] = first
        if end_mask >> axis & 1:
            stops[axis] = beyond
        if steps[axis] < 0:
            # Going backwards, ONNX would move a start that lies before the axis onto it.
            size = input.size(axis)
            stops[axis] = size if starts[axis] < -size else min(stops[axis], size)
    shrunk = [axis for axis in axes if shrink_axis_mask >> axis & 1]
    if any(steps[axis] < 0 for axis in shrunk):
        raise Unsupported("drops an axis that it walks backwards")
    sliced = g.op("Slice", input, starts, stops, axes, steps)
    return drop_axes(g, sliced, shrunk, len(axes)) if shrunk else sliced


def flip(g: Builder, value: Value, axis: int, start: int = -1, stop: int = _BEFORE_FIRST) -> Value:
    return g.op("Slice", value, [start], [stop], [axis], [-1])


def reverse(g: Builder, input: Value, axis: Value, **_: Any) -> Value:
    (only,) = axis.parameters
    return flip(g, input, only)


def pad(g: Builder, input: Value, paddings: Value, value: float | None = None, **_: Any) -> Value:
    limits = None if input.operand is None else input.operand.type.limits
    if value is None:
        value = input.quantization[1]
    elif limits and not limits[0] <= value <= limits[1]:
        raise Unsupported("pads with a value that its type cannot hold")
    return g.op("Pad", input, _pads(g, paddings), value)


def _pads(g: Builder, paddings: Value) -> Value:
    """ONNX lists every axis's start, and then every axis's end."""
    if paddings.data is None:
        return g.reshape(g.transpose(g.indices(paddings), (1, 0)), [-1])
    return g.literal([pair[side] for side in (0, 1) for pair in paddings.pairs])


def mirror_pad(g: Builder, input: Value, paddings: Value, mode: int, **_: Any) -> Value:
    if mode == _REFLECT:
        return g.op("Pad", input, _pads(g, paddings), mode="reflect")
    widths = paddings.pairs
    if mode != _SYMMETRIC or len(widths) != input.rank or any(min(pair) < 0 for pair in widths):
        raise Unsupported("has invalid arguments")
    g.note("MIRROR_PAD decomposed")
    for axis, (before, after) in enumerate(widths):
        head = [flip(g, input, axis, start=before - 1)] if before else []
        tail = [flip(g, input, axis, stop=-after - 1)] if after else []
        input = g.op("Concat", *head, input, *tail, axis=axis)
    return input


def matrix_band_part(g: Builder, input: Value, lower: int, upper: int, **_: Any) -> Value:
    band = g.op("Identity", input)
    if lower >= 0:
        band = g.op("Trilu", band, g.literal(-lower), upper=1)
    return band if upper < 0 else g.op("Trilu", band, g.literal(upper), upper=0)


def one_hot(
    g: Builder,
    indices: Value,
    depth: int,
    on_value: float,
    off_value: float,
    axis: int,
    outputs: list[Operand],
) -> Value:
    if depth == 0:
        raise Unsupported("has a depth of 0")
    # ONNX would count a negative index from the end; at the depth, it turns nothing on.
    negative = g.op("Less", indices, 0, dtype="bool")
    places = g.where(negative, g.literal(depth), g.cast(indices, "int64"))
    values = g.literal([off_value, on_value], outputs[0].type.dtype)
    return g.op("OneHot", places, depth, values, dtype=values.dtype, axis=axis)


ENTRIES = {
    "GATHER": Entry(gather),
    "EMBEDDING_LOOKUP": Entry(embedding_lookup),
    "HASHTABLE_LOOKUP": Entry(hashtable_lookup, decomposed=True),
    "SLICE": Entry(slice_by_size),
    "STRIDED_SLICE": Entry(strided_slice),
    "REVERSE": Entry(reverse),
    "PAD": Entry(pad),
    "PAD_V2": Entry(pad),
    "MIRROR_PAD": Entry(mirror_pad),
    "MATRIX_BAND_PART_EX": Entry(matrix_band_part, decomposed=True),
    "ONE_HOT_EX": Entry(one_hot, decomposed=True),
}
