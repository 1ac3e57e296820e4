"""Reductions along axes, and searches for the greatest and least values."""

from functools import partial
from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.indexing import flip
from nncts.convert.onnx.numbers import real
from nncts.convert.onnx.shaping import distinct_axes
from nncts.convert.onnx.value import Value


def reduce(kind: str, g: Builder, input: Value, axes: Value, keep_dims: int, **_: Any) -> Value:
    distinct = distinct_axes(axes, input.rank)
    keep = keep_dims > 0
    result = g.op(kind, real(g, input), distinct, keepdims=keep, noop_with_empty_axes=not distinct)
    # NNAPI has no result of rank 0.
    return result if keep or len(distinct) < input.rank else g.op("Unsqueeze", result, [0])


def search(kind: str, g: Builder, input: Value, axis: int, **_: Any) -> Value:
    found = g.op(kind, input, dtype="int64", axis=axis, keepdims=input.rank == 1)
    return g.cast(found, "int32")


def top_k(g: Builder, input: Value, k: int, **_: Any) -> list[Value]:
    """Of equal values ONNX prefers the first and NNAPI the last, so the rows are reversed."""
    values, places = g.ops("TopK", [flip(g, input, -1), [k]], ["", "int64"])
    last = g.op("Sub", g.shape_of(input, start=-1), 1)
    return [values, g.cast(g.op("Sub", last, places), "int32")]


ENTRIES = {
    "MEAN": Entry(partial(reduce, "ReduceMean")),
    "REDUCE_ALL": Entry(partial(reduce, "ReduceMin")),
    "REDUCE_ANY": Entry(partial(reduce, "ReduceMax")),
    "REDUCE_MAX": Entry(partial(reduce, "ReduceMax")),
    "REDUCE_MIN": Entry(partial(reduce, "ReduceMin")),
    "REDUCE_PROD": Entry(partial(reduce, "ReduceProd")),
    "REDUCE_SUM": Entry(partial(reduce, "ReduceSum")),
    "ARGMAX": Entry(partial(search, "ArgMax")),
    "ARGMIN": Entry(partial(search, "ArgMin")),
    "TOPK_V2": Entry(top_k, decomposed=True),
}
