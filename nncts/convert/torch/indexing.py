"""Operators that move, pick or make values."""

import math
from typing import Any

import numpy as np

from nncts.convert.lowering import Rewrite, Symbol
from nncts.convert.lowering.decompositions import REFLECT
from nncts.convert.lowering.graph import constant, require
from nncts.convert.torch.tensors import DTYPES
from nncts.convert.torch.writer import NodeWriter, TorchWriter
from nncts.graph.types import I64

_REPLACE, _ADD = range(2)
_SCATTER_REDUCTIONS = {2: "prod", 3: "amax", 4: "amin"}


def split(
    g: TorchWriter,
    input: Symbol,
    axis: int,
    outputs: list[Symbol],
    sizes: Symbol | None = None,
    **_: Any,
) -> list[Symbol]:
    length = input.size(axis)
    given = sizes.parameters if sizes else [length // len(outputs)] * len(outputs)
    given = [length - sum(given) - 1 if size == -1 else size for size in given]
    return g.ops("split_with_sizes", input, given, axis)


def sliced(g: TorchWriter, input: Symbol, places: list[range]) -> Symbol:
    """Keep these places along each axis. PyTorch slices one axis at a time, and only forwards."""
    result, backwards = input, []
    for axis, (size, kept) in enumerate(zip(input.sizes, places, strict=True)):
        if kept.step < 0:
            kept = kept[::-1]
            backwards += [axis] * (len(kept) > 1)
        if len(kept) != size:
            bounds = (kept[0], kept[-1] + 1, kept.step) if kept else (0, 0, 1)
            result = g.op("slice.Tensor", result, axis, *bounds)
    if backwards:
        return g.op("flip", result, backwards)
    return g.op("clone", input) if result is input else result


def slice_by_size(g: TorchWriter, input: Symbol, begin: Symbol, size: Symbol, **_: Any) -> Symbol:
    axes = zip(input.sizes, begin.parameters, size.parameters, strict=True)
    return sliced(
        g, input, [range(n)[at : n if count == -1 else at + count] for n, at, count in axes]
    )


def strided_slice(g: TorchWriter, input: Symbol, **named: Any) -> Symbol:
    starts, stops, steps = (named[name].parameters for name in ("begin", "end", "strides"))
    places = []
    for axis, size in enumerate(input.sizes):
        start = None if named["begin_mask"] >> axis & 1 else starts[axis]
        stop = None if named["end_mask"] >> axis & 1 else stops[axis]
        places.append(range(size)[start : stop : steps[axis]])
    shrunk = [axis for axis in range(input.rank) if named["shrink_axis_mask"] >> axis & 1]
    result = sliced(g, input, places)
    return g.op("squeeze.dims", result, shrunk) if shrunk else result


def last_axis_first(paddings: Any) -> list[int]:
    """Pairs of widths, as PyTorch lists them."""
    return [int(width) for pair in reversed(paddings) for width in pair]


def pad(g: TorchWriter, input: Symbol, paddings: Symbol, value: float = 0, **_: Any) -> Symbol:
    filler = input.number(value).values.item()
    return g.op("constant_pad_nd", input, last_axis_first(paddings.values), filler)


def reflected_axes(paddings: Symbol, mode: int) -> int:
    """How many of the last axes `pad` would reflect, after one or two others; 0 if it cannot."""
    widths = paddings.values
    counts = [len(widths) - 2, len(widths) - 1] * (mode == REFLECT)
    return next((n for n in counts if 1 <= n <= 3 and not widths[:-n].any()), 0)


def reflect(g: TorchWriter, input: Symbol, paddings: Symbol, mode: int, **_: Any) -> Symbol:
    widths = paddings.values[-reflected_axes(paddings, mode) :]
    return g.op("pad", input, last_axis_first(widths), "reflect")


def gather(g: TorchWriter, input: Symbol, indices: Symbol, axis: int, **_: Any) -> Symbol:
    axis = range(input.rank)[axis]
    g.check_indices(indices, -input.size(axis), input.size(axis))
    places = g.cast(indices, I64)
    if indices.rank > 1:
        return g.op("index.Tensor", input, [*[None] * axis, places])
    rows = g.op("index_select", input, axis, g.shaped(places, [math.prod(indices.sizes)]))
    return g.shaped(rows, input.sizes[:axis] + indices.sizes + input.sizes[axis + 1 :])


def embedding(g: TorchWriter, lookups: Symbol, values: Symbol, **_: Any) -> Symbol:
    g.check_indices(lookups, 0, values.size(0))
    table = g.shaped(values, [values.size(0), math.prod(values.sizes[1:])])
    rows = g.op("embedding", table, g.cast(lookups, I64))
    return g.shaped(rows, lookups.sizes + values.sizes[1:])


def gather_elements(g: TorchWriter, input: Symbol, indices: Symbol, axis: int, **_: Any) -> Symbol:
    g.check_indices(indices, 0, input.size(axis))
    return g.op("gather", input, axis, g.cast(indices, I64))


def _by_axis(g: TorchWriter, input: Symbol, indices: Symbol) -> list[Symbol]:
    """The last axis of `indices` holds tuples, and PyTorch takes a tensor for each member."""
    sizes = np.array(input.sizes[: indices.size(-1)])
    g.check_indices(indices, -sizes, sizes)
    places = g.cast(indices, I64)
    if places.constant:
        return [places.holding(places.values[..., axis]) for axis in range(len(sizes))]
    return [g.aside("select.int", places, -1, axis) for axis in range(len(sizes))]


def scatter_nd(
    g: TorchWriter, input: Symbol, indices: Symbol, updates: Symbol, reduction: int, **_: Any
) -> Symbol:
    places = _by_axis(g, input, indices)
    if reduction in (_REPLACE, _ADD):
        return g.op("index_put", input, places, updates, reduction == _ADD)
    # The other reductions go along one axis, so the indexed ones are merged.
    g.note(Rewrite.DECOMPOSE)
    numbers = constant(np.arange(math.prod(input.sizes)).reshape(input.sizes), I64)
    hit = g.aside("index.Tensor", numbers, places)
    flat = [g.shaped(each, [math.prod(each.sizes)]) for each in (input, hit, updates)]
    reduced = g.op("scatter_reduce.two", flat[0], 0, *flat[1:], _SCATTER_REDUCTIONS[reduction])
    return g.shaped(reduced, input.sizes)


def matrix_band_part(g: TorchWriter, input: Symbol, lower: int, upper: int, **_: Any) -> Symbol:
    band = g.op("triu", input, -lower if lower >= 0 else -input.size(-2))
    return band if upper < 0 else g.op("tril", band, upper)


def one_hot(
    g: TorchWriter, indices: Symbol, depth: int, axis: int, outputs: list[Symbol], **named: Any
) -> Symbol:
    """PyTorch's `one_hot` takes no index outside the depth."""
    g.note(Rewrite.DECOMPOSE)
    axis = range(indices.rank + 1)[axis]
    classes = g.op("arange", depth, dtype=DTYPES[indices.type])
    along = g.shaped(classes, [depth] + [1] * (indices.rank - axis))
    hits = g.op("eq.Tensor", g.op("unsqueeze", indices, axis), along)
    return g.op(
        "where.self", hits, *[outputs[0].number(named[n]) for n in ("on_value", "off_value")]
    )


def count_from(
    g: TorchWriter, start: float, limit: float, delta: float, outputs: list[Symbol]
) -> Symbol:
    return g.op("arange.start_step", start, limit, delta, dtype=DTYPES[outputs[0].type])


def fill(g: TorchWriter, shape: Symbol, value: float, outputs: list[Symbol]) -> Symbol:
    return g.op("full", shape.parameters, value, dtype=DTYPES[outputs[0].type])


def broadcast(g: TorchWriter, input: Symbol, shape: Symbol, **_: Any) -> Symbol:
    require(min(shape.parameters, default=0) >= 0, "has a negative size")
    return g.op("expand", input, shape.parameters)


def _listing(operator: str, name: str) -> NodeWriter:
    """An operator that takes the input, and a tensor of parameters as a list."""
    return lambda g, input, **named: g.op(operator, input, named[name].parameters)


ENTRIES: dict[str, NodeWriter] = {
    "BROADCAST_TO_EX": broadcast,
    "EMBEDDING_LOOKUP": embedding,
    "FILL": fill,
    "GATHER": gather,
    "GATHER_ELEMENTS": gather_elements,
    "GATHER_ND": lambda g, input, indices, **_: g.op(
        "index.Tensor", input, _by_axis(g, input, indices)
    ),
    "MATRIX_BAND_PART_EX": matrix_band_part,
    "MIRROR_PAD": reflect,
    "ONE_HOT_EX": one_hot,
    "PAD": pad,
    "PAD_V2": pad,
    "RANGE_EX": count_from,
    "RESHAPE": _listing("reshape", "shape"),
    "REVERSE": _listing("flip", "axis"),
    "SCATTER_ND": scatter_nd,
    "SLICE": slice_by_size,
    "SPLIT": split,
    "SPLIT_V_EX": split,
    "SQUEEZE": lambda g, input, axes, **_: g.op("squeeze.dims", input, list(axes)),
    "STRIDED_SLICE": strided_slice,
    "TILE": _listing("repeat", "multiples"),
    "TRANSPOSE": _listing("permute", "permutation"),
    "UNPACK_EX": lambda g, input, axis, **_: g.ops("unbind.int", input, axis),
}
