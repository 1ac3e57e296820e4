"""The same values in another shape, joined or split; and new tensors."""

from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.numbers import real
from nncts.convert.onnx.value import Value
from nncts.errors import Unsupported
from nncts.graph.model import Operand


def distinct_axes(axes: Value, rank: int) -> list[int]:
    """NNAPI lets an axis be named twice. One out of range stays so, for the runtime to refuse."""
    return sorted({axis + rank if -rank <= axis < 0 else axis for axis in axes.parameters})


def reshape(g: Builder, input: Value, shape: Value, **_: Any) -> Value:
    if shape.data is None:
        return g.op("Reshape", input, g.indices(shape), allowzero=1)
    return g.reshape(input, shape.parameters)


def drop_axes(g: Builder, value: Value, axes: list[int], rank: int) -> Value:
    """NNAPI has no result of rank 0."""
    if not axes:
        return g.op("Identity", value)
    squeezed = g.op("Squeeze", value, axes)
    return squeezed if len(axes) < rank else g.op("Unsqueeze", squeezed, [0])


def squeeze(g: Builder, input: Value, axes: Value | None, **_: Any) -> Value:
    if axes is None:
        ones = [axis for axis, size in enumerate(input.sizes) if size == 1]
        return drop_axes(g, input, ones, input.rank)
    return drop_axes(g, input, distinct_axes(axes, input.rank), input.rank)


def expand_dims(g: Builder, input: Value, axis: int, **_: Any) -> Value:
    return g.op("Unsqueeze", input, [axis])


def transpose(g: Builder, input: Value, permutation: Value | None, **_: Any) -> Value:
    if permutation is None:
        return g.op("Transpose", input)
    return g.op("Transpose", input, perm=permutation.parameters)


def tile(g: Builder, input: Value, multiples: Value, **_: Any) -> Value:
    return g.op("Tile", input, g.indices(multiples))


def broadcast_to(g: Builder, input: Value, shape: Value, **_: Any) -> Value:
    return g.op("Expand", input, g.indices(shape))


def channel_shuffle(g: Builder, input: Value, groups: int, axis: int, **_: Any) -> Value:
    sizes = input.sizes
    members = sizes[axis] // groups
    axis %= len(sizes)
    grouped = g.reshape(input, [*sizes[:axis], groups, members, *sizes[axis + 1 :]])
    order = [*range(axis), axis + 1, axis, *range(axis + 2, len(sizes) + 1)]
    return g.reshape(g.transpose(grouped, order), sizes)


def concatenate(g: Builder, inputs: list[Value], axis: int, outputs: list[Operand]) -> Value:
    if any(input.quantization != (outputs[0].scale, outputs[0].zero_point) for input in inputs):
        inputs = [real(g, input) for input in inputs]
    return g.op("Concat", *inputs, axis=axis)


def _check_count(count: int | None, operands: list[Any]) -> None:
    if count not in (None, len(operands)):
        raise Unsupported("miscounts its operands")


def pack(g: Builder, inputs: list[Value], axis: int, count: int | None = None, **_: Any) -> Value:
    _check_count(count, inputs)
    return g.op("Concat", *[g.op("Unsqueeze", input, [axis]) for input in inputs], axis=axis)


def split(g: Builder, input: Value, axis: int, count: int, outputs: list[Operand]) -> list[Value]:
    _check_count(count, outputs)
    # Without sizes, ONNX would also split unevenly.
    sizes = [input.size(axis) // count] * count
    return g.ops("Split", [input, sizes], [""] * count, axis=axis)


def split_unevenly(
    g: Builder, input: Value, sizes: Value, axis: int, count: int, outputs: list[Operand]
) -> list[Value]:
    _check_count(count, outputs)
    given = sizes.parameters
    if -1 in given:
        given[given.index(-1)] = input.size(axis) - sum(given) - 1
    return g.ops("Split", [input, given], [""] * count, axis=axis)


def unpack(g: Builder, input: Value, count: int, axis: int, outputs: list[Operand]) -> list[Value]:
    _check_count(count, outputs)
    parts = g.ops("Split", [input, [1] * count], [""] * count, axis=axis)
    return [g.op("Squeeze", part, [axis]) for part in parts]


def fill(g: Builder, shape: Value, value: float, outputs: list[Operand]) -> Value:
    # A shape that is an input stays one, or nothing would be left to do at run time.
    return g.op("Expand", g.literal(value, outputs[0].type.dtype), g.cast(shape, "int64"))


def rank(g: Builder, input: Value, **_: Any) -> Value:
    return g.cast(g.op("Size", g.shape_of(input)), "int32")


def shape_of(g: Builder, input: Value, **_: Any) -> Value:
    return g.cast(g.shape_of(input), "int32")


def zeros_like(g: Builder, input: Value, **_: Any) -> Value:
    return g.op("Expand", g.literal(0, input.dtype), g.shape_of(input))


def count_from(
    g: Builder, start: float, limit: float, delta: float, outputs: list[Operand]
) -> Value:
    return g.op("Range", g.literal(start, outputs[0].type.dtype), limit, delta)


ENTRIES = {
    "RESHAPE": Entry(reshape),
    "SQUEEZE": Entry(squeeze),
    "EXPAND_DIMS": Entry(expand_dims),
    "TRANSPOSE": Entry(transpose),
    "TILE": Entry(tile),
    "BROADCAST_TO_EX": Entry(broadcast_to),
    "CHANNEL_SHUFFLE": Entry(channel_shuffle, decomposed=True),
    "CONCATENATION": Entry(concatenate),
    "PACK": Entry(pack, decomposed=True),
    "SPLIT": Entry(split),
    "SPLIT_V_EX": Entry(split_unevenly),
    "UNPACK_EX": Entry(unpack, decomposed=True),
    "FILL": Entry(fill),
    "RANK": Entry(rank, decomposed=True),
    "SHAPE_EX": Entry(shape_of),
    "ZEROS_LIKE_EX": Entry(zeros_like, decomposed=True),
    "RANGE_EX": Entry(count_from),
}
