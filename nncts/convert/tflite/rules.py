"""What TFLite's kernels require of their operands. Asked only of a model that NNAPI forbids.

A rule that is missing here costs a test. A rule that TFLite lacks would blame a sound driver.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from nncts.convert.lowering import Symbol
from nncts.convert.tflite.writer import Operator, OperatorGraph
from nncts.errors import Unsupported

Requirement = Callable[..., object]
"""Takes the operator and its inputs, and says whether they keep to the rule."""
_REQUIREMENTS: dict[str, list[Requirement]] = {}
# How far a bias's scale may be from the product that it should be, in steps of the output.
_BIAS_SCALE_SLACK = 0.02


def breaks_rules(graphs: Iterable[OperatorGraph], variables: set[Symbol]) -> bool:
    # A kernel replaces the shape that an output declares, so what reads one cannot be judged.
    operators = [
        operator
        for graph in graphs
        for operator in graph.operators
        if set(graph.outputs).difference(graph.inputs, variables).isdisjoint(operator.inputs)
    ]
    for operator in operators:
        for holds in _REQUIREMENTS.get(operator.name, ()):
            # What is known only at run time, or has another fault, proves nothing by this rule.
            with suppress(Unsupported, ArithmeticError, LookupError, ValueError):
                if operator.custom_options is None and not holds(operator, *operator.inputs):
                    return True
    return False


def _require(names: str, *requirements: Requirement) -> None:
    for name in names.split():
        _REQUIREMENTS.setdefault(name, []).extend(requirements)


def _broadcast(op: Operator, *inputs: Symbol) -> bool:
    shapes = [each.sizes[::-1] for each in inputs]
    axes = range(max(map(len, shapes)))
    return all(len({s[axis] for s in shapes if axis < len(s)} - {1}) <= 1 for axis in axes)


def _axes(axes: Iterable[int], rank: int) -> bool:
    return all(-rank <= axis < rank for axis in axes)


def _within(indices: Symbol, size: int) -> bool:
    return all(0 <= index < size for index in indices.parameters)


def _moves_on(op: Operator, *_: Any) -> bool:
    return all(n > 0 for name, n in op.options.items() if name.startswith(("stride", "dilation")))


def _bias_fits(op: Operator, input: Symbol, weights: Symbol, bias: Symbol | None = None) -> bool:
    if bias is None:
        return True
    if math.prod(bias.sizes) != weights.size(3 if op.name == "DEPTHWISE_CONV_2D" else 0):
        return False
    if not input.type.is_quantized or weights.scaling is None or weights.scaling.axis is not None:
        return True
    off = abs(input.scale * weights.scale - bias.scale) / op.outputs[0].scale
    return off <= _BIAS_SCALE_SLACK or input.type.dtype != "uint8"


def _reshapes(op: Operator, input: Symbol, shape: Symbol) -> bool:
    count, sizes = math.prod(input.sizes), shape.parameters
    if -1 not in sizes:
        return math.prod(sizes) == count
    return sizes.count(-1) == 1 and count % math.prod(sizes) == 0


def _joins(op: Operator, *inputs: Symbol) -> bool:
    axis, rank = op.options["axis"], inputs[0].rank
    others = {(*each.sizes[:axis], *each.sizes[axis:][1:]) for each in inputs}
    return _axes([axis], rank or 1) and len(others) == 1


def _slices(op: Operator, input: Symbol, begin: Symbol, size: Symbol) -> bool:
    spans = zip(begin.parameters, size.parameters, input.sizes, strict=True)
    return all(n == -1 or (n >= 0 and start + n <= whole) for start, n, whole in spans)


def _mirrors(op: Operator, input: Symbol, paddings: Symbol) -> bool:
    edge = 1 - op.options["mode"]
    return bool((paddings.values.max(axis=1) <= np.maximum(np.array(input.sizes) - edge, 0)).all())


def _tiles_space(op: Operator, input: Symbol, block: Symbol, paddings: Symbol) -> bool:
    return not ((input.sizes[1:3] + paddings.values.sum(axis=1)) % block.values).any()


def _multiplies(op: Operator, a: Symbol, b: Symbol) -> bool:
    return a.size(-2 if op.options["adjX"] else -1) == b.size(-1 if op.options["adjY"] else -2)


def _selects(op: Operator, condition: Symbol, a: Symbol, b: Symbol) -> bool:
    return a.sizes == b.sizes or all(math.prod(each.sizes) == 1 for each in (a, b))


def _rnn(first: int) -> Requirement:
    return lambda op, *x: x[first].size(0) == x[first + 1].size(0) == x[first + 2].size(0)


def _lstm(first: int) -> Requirement:
    """The input gate has both its weights or neither, and the peepholes go together."""

    def holds(op: Operator, *inputs: Symbol | None) -> bool:
        if "kernelType" in op.options:
            return True
        has = [each is not None for each in inputs[first:]]
        gate, peepholes = has[0], {has[9], has[10], has[8] if has[0] else has[9]}
        return gate == has[4] == has[11] and len(peepholes) == 1

    return holds


_COMPARISONS = "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"
_ARITHMETIC = "ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW SQUARED_DIFFERENCE"
_POOLS = "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D"
_RESIZES = "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"

# fmt: off
_require(f"{_ARITHMETIC} {_COMPARISONS} LOGICAL_AND LOGICAL_OR PRELU SELECT_V2", _broadcast)
_require(f"{_ARITHMETIC} {_COMPARISONS}", lambda op, a, b: a.type.dtype == b.type.dtype)
_require("ABS COS HARD_SWISH LOG RSQRT SIN SQRT", lambda op, x: x.type is op.outputs[0].type)
_require("LOGISTIC", lambda op, x: not x.type.is_quantized or op.outputs[0].scale == 1 / 256)
_require("SELECT", _selects)

_require(f"{_POOLS} {_RESIZES} CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE SPACE_TO_DEPTH",
    lambda op, x, *_: x.rank == 4)
_require(f"{_POOLS} CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV", _moves_on)
_require("CONV_2D DEPTHWISE_CONV_2D", lambda op, x, filter, _: filter.rank == 4)
_require("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", _bias_fits)
_require("CONV_2D", lambda op, x, filter, _: x.size(3) % filter.size(3) == 0)
_require("DEPTHWISE_CONV_2D", lambda op, x, f, _: f.size(0) == 1 and f.size(3) % x.size(3) == 0)
_require("TRANSPOSE_CONV",
    lambda op, shape, filter, x, *_: x.rank == filter.rank == 4 and x.size(3) == filter.size(3),
    lambda op, shape, filter, x, *bias: _bias_fits(op, x, filter, *bias))
_require("FULLY_CONNECTED", lambda op, x, weights, _: weights.rank == 2)
_require("BATCH_MATMUL", _multiplies, lambda op, a, b: _broadcast(
    op, a.shaped(a.sizes[:-2]), b.shaped(b.sizes[:-2])))
_require("CONV_3D", _moves_on, lambda op, x, filter, bias: x.size(4) == filter.size(3)
    and (bias is None or math.prod(bias.sizes) == filter.size(4)))
_require("RESIZE_BILINEAR",
    lambda op, x, size: min(size.parameters) > 0 and not all(op.options.values()))

_require("MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM REVERSE_V2",
    lambda op, x, axes: not x.rank or _axes(axes.parameters, x.rank))
_require("ARG_MAX ARG_MIN",
    lambda op, x, axis: _axes(axis.parameters, x.rank) and x.size(*axis.parameters))
_require("TOPK_V2", lambda op, x, k: k.values <= x.size(-1))

_require("RESHAPE", _reshapes)
_require("SQUEEZE", lambda op, x: _axes(op.options["squeezeDims"], x.rank)
    and all(x.size(axis) == 1 for axis in op.options["squeezeDims"]))
_require("EXPAND_DIMS", lambda op, x, axis: _axes(axis.parameters, x.rank + 1))
_require("TRANSPOSE TILE", lambda op, x, each: each.size(0) == x.rank)
_require("TRANSPOSE", lambda op, x, order: _axes(order.parameters, x.rank))
_require("BROADCAST_TO", lambda op, x, shape: x.rank <= shape.size(0) and all(
    n in (1, m) for n, m in zip(x.sizes[::-1], shape.parameters[::-1], strict=False)))
_require("CONCATENATION", _joins)
_require("PACK", lambda op, *xs: all(
    x.sizes == xs[0].sizes and x.scaling == op.outputs[0].scaling for x in xs))
_require("UNPACK", lambda op, x: _axes([op.options["axis"]], x.rank)
    and x.size(op.options["axis"]) == op.options["num"])
_require("SPLIT", lambda op, axis, x: _axes(axis.parameters, x.rank)
    and x.size(*axis.parameters) % op.options["numSplits"] == 0)
_require("SPLIT_V", lambda op, x, sizes, axis: _axes(axis.parameters, x.rank)
    and (-1 in sizes.parameters or sum(sizes.parameters) == x.size(*axis.parameters)))
_require("SLICE", _slices)
_require("STRIDED_SLICE", lambda op, x, begin, end, strides: all(strides.parameters))
_require("GATHER", lambda op, x, indices: _axes([op.options["axis"]], x.rank)
    and _within(indices, x.size(op.options["axis"])))
_require("GATHER_ND", lambda op, x, indices: indices.size(-1) <= x.rank)
_require("CUMSUM", lambda op, x, axis: _axes(axis.parameters, x.rank))
_require("EMBEDDING_LOOKUP", lambda op, lookups, values: _within(lookups, values.size(0)))
_require("PAD PADV2 MIRROR_PAD", lambda op, x, paddings, *_: paddings.size(0) == x.rank)
_require("PAD PADV2", lambda op, x, paddings, *_: min(paddings.parameters) >= 0)
_require("MIRROR_PAD", _mirrors)
_require("SPACE_TO_DEPTH", lambda op, x: not any(n % op.options["blockSize"] for n in x.sizes[1:3]))
_require("DEPTH_TO_SPACE", lambda op, x: x.size(3) % op.options["blockSize"] ** 2 == 0)
_require("SPACE_TO_BATCH_ND", _tiles_space)
_require("BATCH_TO_SPACE_ND", lambda op, x, block, _: x.size(0) % math.prod(block.parameters) == 0)
_require("ONE_HOT", lambda op, indices, *_: -1 <= op.options["axis"] <= indices.rank)
_require("FILL", lambda op, shape, _: min(shape.parameters) >= 0)
_require("RANGE", lambda op, start, limit, delta: delta.values != 0)

_require("IF", lambda op, condition, *_: math.prod(condition.sizes) == 1)
_require("LSH_PROJECTION", lambda op, seeds, *_: seeds.rank == 2 and seeds.size(1) <= 32)
_require("SVDF", lambda op, x, features, times, bias, _: bias is None
    or bias.size(0) == features.size(0) // op.options["rank"])
_require("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN", _rnn(1))
_require("BIDIRECTIONAL_SEQUENCE_RNN", _rnn(5), lambda op, *x: (x[10] is None) == (x[11] is None))
_require("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM", _lstm(1))
_require("BIDIRECTIONAL_SEQUENCE_LSTM", _lstm(18))
# fmt: on
