"""TFLite as a target: the operator for each node."""

from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import Padding, TensorType
from flatbuffers import flexbuffers

from nncts.convert.converted import Converted, Written
from nncts.convert.lowering import (
    Lowered,
    Node,
    Rewrite,
    Scaling,
    Symbol,
    Target,
    adaptations,
    gathering,
    integers,
)
from nncts.convert.lowering.graph import constant, require
from nncts.convert.lowering.resolving import POOLS, REDUCTIONS, InputQuantization, padding_of
from nncts.convert.lowering.rewriter import Rewriter
from nncts.convert.lowering.target import SPEC_TYPES, Adaptation
from nncts.convert.outline import Limit
from nncts.convert.tflite import lookup, recurrent
from nncts.convert.tflite.encode import encode
from nncts.convert.tflite.rules import breaks_rules
from nncts.convert.tflite.writer import Entry, OperatorGraph, TFLiteWriter, builtin
from nncts.graph.types import (
    F16,
    F32,
    I8,
    I32,
    I64,
    Q4_PER_BLOCK,
    Q8,
    Q8_SIGNED,
    Q16_SYMM,
    U8,
    Kind,
)
from nncts.ops.window import SAME


def _arithmetic(w: TFLiteWriter, node: Node) -> None:
    # NNAPI's codes for activations are TFLite's too.
    options: dict[str, Any] = {"fusedActivationFunction": node.activation}
    if node.output.type is Q16_SYMM and node.op in ("ADD", "SUB"):
        options["potScaleInt16"] = False
    w.compute(node.op, [node["a"], node["b"]], node.op.title(), **options)


def _prelu(w: TFLiteWriter, node: Node) -> None:
    operator = w.compute("PRELU", [node["input"], node["alpha"]])
    input, alpha = node["input"].shape or (), node["alpha"].shape or ()
    pairs = zip(reversed(input), reversed(alpha), strict=False)
    if len(alpha) > len(input) or any(size == 1 < (other or 0) for size, other in pairs):
        operator.limit = Limit.BROADCAST_INPUT


def _dequantize(w: TFLiteWriter, node: Node) -> None:
    require(node.output.type is not F16, "gives float16")
    w.compute("DEQUANTIZE", [node["input"]])


def _select(w: TFLiteWriter, node: Node) -> None:
    name = "SELECT_V2" if node["broadcasts"] else "SELECT"
    w.compute(name, [node["condition"], node["a"], node["b"]])


def _bias(node: Node) -> Any:
    bias, scaling = node.inputs.get("bias"), node.attributes.get("bias_scaling")
    if bias and scaling and scaling.axis is not None and bias.shape == (len(scaling.scales),):
        # Another layer may share a constant, with other scales.
        bias = bias.holding(bias.values) if bias.constant else bias
        bias.scaling = scaling
    return bias


def _bias_type(node: Node) -> dict[str, Any]:
    """Beside int16, a bias is int64 unless the options say otherwise."""
    bias = node.inputs.get("bias")
    narrow = node["input"].type is Q16_SYMM and bias and bias.type is I32
    return {"quantizedBiasType": TensorType.INT32} if narrow else {}


def _sliding(node: Node) -> dict[str, Any]:
    rows, columns = node["spans"]
    return {
        "padding": Padding.SAME if node["padding"] == SAME else Padding.VALID,
        "strideW": columns.stride,
        "strideH": rows.stride,
        "fusedActivationFunction": node.activation,
    }


def _convolve(w: TFLiteWriter, node: Node) -> None:
    rows, columns = node["spans"]
    options = _sliding(node) | {
        "dilationWFactor": columns.dilation,
        "dilationHFactor": rows.dilation,
    }
    # CONV_2D has no count of groups: it divides the input's channels by the filter's.
    table = "Conv2D"
    if node.op == "DEPTHWISE_CONV_2D":
        table, options["depthMultiplier"] = "DepthwiseConv2D", node["depth_multiplier"]
    w.compute(
        node.op, [node["input"], node["filter"], _bias(node)], table, **options, **_bias_type(node)
    )


def _convolve_3d(w: TFLiteWriter, node: Node) -> None:
    options = {"padding": Padding.SAME if node["padding"] == SAME else Padding.VALID}
    for axis, span in zip("DHW", node["spans"], strict=True):
        options |= {f"stride{axis}": span.stride, f"dilation{axis}Factor": span.dilation}
    w.compute(node.op, [node["input"], node["filter"], node["bias"]], "Conv3D", **options)


def _transpose_conv(w: TFLiteWriter, node: Node) -> None:
    inputs = [node["output_shape"], node["filter"], node["input"], *filter(None, [_bias(node)])]
    w.compute("TRANSPOSE_CONV", inputs, "TransposeConv", **_sliding(node), **_bias_type(node))


def _pool(w: TFLiteWriter, node: Node) -> None:
    rows, columns = node["spans"]
    options = _sliding(node) | {"filterHeight": rows.taps, "filterWidth": columns.taps}
    w.compute(node.op, [node["input"]], "Pool2D", **options)


def _fully_connected(w: TFLiteWriter, node: Node) -> None:
    inputs = [node["input"], node["weights"], _bias(node)]
    options = {"fusedActivationFunction": node.activation, **_bias_type(node)}
    if node.attributes.get("rounding") == InputQuantization.ASYMMETRIC:
        options["asymmetricQuantizeInputs"] = True
    operator = w.compute("FULLY_CONNECTED", inputs, "FullyConnected", **options)
    if (weights := node["weights"]).type is Q4_PER_BLOCK and not node.ill_typed:
        operator.block_scales = constant(weights.scaling.array(weights), F16)


def _has_no_hybrid_kernel(node: Node) -> bool:
    """Each of them quantizes the rows of its input; that for blocks does so asymmetrically."""
    weights, rounding = node["weights"], node["rounding"]
    if not (size := weights.scaling.block_size):
        by_row = rounding in (InputQuantization.SYMMETRIC, InputQuantization.ASYMMETRIC)
        return not by_row or bool(weights.zero_point)
    scales = weights.scaling.array(weights)
    with np.errstate(over="ignore"):
        fits = (scales.astype(np.float16) == scales).all() and not weights.size(1) % size
    is_packed = weights.type is Q4_PER_BLOCK and weights.constant and not size % 2
    return not (fits and is_packed and rounding == InputQuantization.ASYMMETRIC)


def _numbers(name: str, *arguments: str) -> Entry:
    """For an operator whose scalars have the type of its output."""

    def write(w: TFLiteWriter, node: Node) -> None:
        given = [node[argument] for argument in arguments]
        w.compute(name, [x if isinstance(x, Symbol) else node.output.number(x) for x in given])

    return write


def _index_type(node: Node) -> Any:
    return TensorType.INT64 if node.output.type is I64 else TensorType.INT32


def _multinomial(w: TFLiteWriter, node: Node) -> None:
    first, second = node["seeds"].parameters
    inputs = [node["logits"], integers(node["samples"])]
    w.compute("MULTINOMIAL", inputs, "Random", seed=first, seed2=second)


def _search(name: str, table: str, w: TFLiteWriter, node: Node) -> None:
    w.compute(name, [node["input"], integers(node["axis"])], table, outputType=_index_type(node))


def _pack(w: TFLiteWriter, node: Node) -> None:
    count = node.attributes.get("count", len(node["inputs"]))
    w.compute("PACK", node["inputs"], "Pack", valuesCount=count, axis=node["axis"])


def _one_hot(w: TFLiteWriter, node: Node) -> None:
    values = [node.output.number(node[name]) for name in ("on_value", "off_value")]
    # TFLite counts no axis from the end but the last.
    axis = node["axis"] if node["axis"] >= -1 else node["axis"] + node["indices"].rank + 1
    w.compute("ONE_HOT", [node["indices"], integers(node["depth"]), *values], "OneHot", axis=axis)


def _branch(w: TFLiteWriter, node: Node) -> None:
    then, otherwise = w.subgraph(node["then_graph"]), w.subgraph(node["else_graph"])
    inputs = [node["condition"], *node["inputs"]]
    w.compute("IF", inputs, "If", thenSubgraphIndex=then, elseSubgraphIndex=otherwise)


def _loop(w: TFLiteWriter, node: Node) -> None:
    """TFLite's loop, and its body, have an output for each input."""
    condition, body = w.subgraph(node["condition_graph"]), w.subgraph(node["body_graph"])
    w.graphs[body].outputs += w.graphs[body].inputs[len(w.graphs[body].outputs) :]
    if unused := [symbol.like() for symbol in node["inputs"][len(node.outputs) :]]:
        w.note(Rewrite.CARRY_INPUTS)
    options = {"condSubgraphIndex": condition, "bodySubgraphIndex": body}
    w.compute("WHILE", node["inputs"], "While", node.outputs + unused, **options)


def _custom(w: TFLiteWriter, node: Node) -> None:
    operator = w.compute(node["name"], node["inputs"])
    operator.custom_options = bytes(flexbuffers.Dumps(node["options"]))


_UNARY = (
    "ABS CAST CEIL ELU EXP FLOOR HARD_SWISH LOG LOGICAL_NOT LOGISTIC LOG_SOFTMAX NEG QUANTIZE "
    "RANK RELU RELU6 RSQRT SIGN SIN SQRT TANH"
)
_BINARY = (
    "EQUAL FLOOR_DIV GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM "
    "NOT_EQUAL POW"
)
_ORDERINGS = ("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
_COMPARISONS = (*_ORDERINGS, "EQUAL", "NOT_EQUAL")
_ON_STORED_VALUES = ("BITCAST", "CAST", "LSH_PROJECTION")
_ARITHMETIC = ("ADD", "SUB", "MUL", "DIV")
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV_2D")
_CLAMPS = {(0, 1): "RELU_0_TO_1", (-1, 1): "RELU_N1_TO_1", (0, 6): "RELU6"}
_REDUCER = {"table": "Reducer", "keepDims": "keep_dims"}
_RESIZE = {"alignCorners": "align_corners", "halfPixelCenters": "half_pixel_centers"}

# fmt: off
ENTRIES: dict[str, Entry] = {
    **{op: builtin(op, "input") for op in _UNARY.split()},
    **{op: builtin(op, "a", "b") for op in _BINARY.split()},
    **{op: builtin(op, "input", "axes", **_REDUCER) for op in REDUCTIONS},
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(POOLS, _pool),
    **lookup.ENTRIES,
    **recurrent.ENTRIES,
    "ARGMAX": partial(_search, "ARG_MAX", "ArgMax"),
    "ARGMIN": partial(_search, "ARG_MIN", "ArgMin"),
    "BATCH_MATMUL": builtin(
        "BATCH_MATMUL", "a", "b", table="BatchMatMul", adjX="transpose_a", adjY="transpose_b"),
    "BATCH_TO_SPACE_ND": lambda w, node: w.compute(
        node.op, [node["input"], node["block_shape"], integers([[0, 0], [0, 0]])]),
    "BROADCAST_TO_EX": builtin("BROADCAST_TO", "input", "shape"),
    "CLAMP": lambda w, node: w.compute(_CLAMPS[node["min"], node["max"]], [node["input"]]),
    "CONCATENATION": lambda w, node: w.compute(
        node.op, node["inputs"], "Concatenation", axis=node["axis"]),
    "CONV_2D": _convolve,
    "CONV_3D": _convolve_3d,
    "COS_EX": builtin("COS", "input"),
    "CUMSUM": builtin(
        "CUMSUM", "input", "axis", table="Cumsum", exclusive="exclusive", reverse="reverse"),
    "CUSTOM": _custom,
    "DEPTHWISE_CONV_2D": _convolve,
    "DEPTH_TO_SPACE": builtin(
        "DEPTH_TO_SPACE", "input", table="DepthToSpace", blockSize="block_size"),
    "DEQUANTIZE": _dequantize,
    "EXPAND_DIMS": builtin("EXPAND_DIMS", "input", "axis"),
    "FILL": _numbers("FILL", "shape", "value"),
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": builtin("GATHER", "input", "indices", table="Gather", axis="axis"),
    "GATHER_ND": builtin("GATHER_ND", "input", "indices"),
    "GELU": builtin("GELU", "input", table="Gelu", approximate="approximate"),
    "HYBRID_FULLY_CONNECTED": _fully_connected,
    "IF": _branch,
    "L2_NORMALIZATION": builtin("L2_NORMALIZATION", "input", table="L2Norm"),
    "LEAKY_RELU": builtin("LEAKY_RELU", "input", table="LeakyRelu", alpha="alpha"),
    "LOCAL_RESPONSE_NORMALIZATION": builtin(
        "LOCAL_RESPONSE_NORMALIZATION", "input", table="LocalResponseNormalization",
        radius="radius", bias="bias", alpha="alpha", beta="beta"),
    "MIRROR_PAD": builtin("MIRROR_PAD", "input", "paddings", table="MirrorPad", mode="mode"),
    "MOD": builtin("FLOOR_MOD", "a", "b"),
    "ONE_HOT_EX": _one_hot,
    "PACK": _pack,
    "PAD": builtin("PAD", "input", "paddings"),
    "PAD_V2": lambda w, node: w.compute(
        "PADV2", [node["input"], node["paddings"], node["input"].number(node["value"])]),
    "PRELU": _prelu,
    "RANDOM_MULTINOMIAL": _multinomial,
    "RANGE_EX": _numbers("RANGE", "start", "limit", "delta"),
    "REDUCE_SUM": builtin("SUM", "input", "axes", **_REDUCER),
    "RELU1": builtin("RELU_N1_TO_1", "input"),
    "RESHAPE": builtin("RESHAPE", "input", "shape"),
    "RESIZE_BILINEAR": builtin(
        "RESIZE_BILINEAR", "input", "size", table="ResizeBilinear", **_RESIZE),
    "RESIZE_NEAREST_NEIGHBOR": builtin(
        "RESIZE_NEAREST_NEIGHBOR", "input", "size", table="ResizeNearestNeighbor", **_RESIZE),
    "REVERSE": builtin("REVERSE_V2", "input", "axis"),
    "ROUND_EX": builtin("ROUND", "input"),
    "SCATTER_INTO_ZEROS": builtin("SCATTER_ND", "indices", "updates", "shape"),
    "SELECT": _select,
    "SHAPE_EX": lambda w, node: w.compute(
        "SHAPE", [node["input"]], "Shape", outType=_index_type(node)),
    "SLICE": builtin("SLICE", "input", "begin", "size"),
    "SOFTMAX": builtin("SOFTMAX", "input", table="Softmax", beta="beta"),
    "SPACE_TO_BATCH_ND": builtin("SPACE_TO_BATCH_ND", "input", "block_shape", "paddings"),
    "SPACE_TO_DEPTH": builtin(
        "SPACE_TO_DEPTH", "input", table="SpaceToDepth", blockSize="block_size"),
    "SPLIT": builtin("SPLIT", "axis", "input", table="Split", numSplits="count"),
    "SPLIT_V_EX": builtin("SPLIT_V", "input", "sizes", "axis", table="SplitV", numSplits="count"),
    "SQUARED_DIFFERENCE_EX": builtin("SQUARED_DIFFERENCE", "a", "b"),
    "SQUEEZE": builtin("SQUEEZE", "input", table="Squeeze", squeezeDims="axes"),
    "STRIDED_SLICE": builtin(
        "STRIDED_SLICE", "input", "begin", "end", "strides", table="StridedSlice",
        beginMask="begin_mask", endMask="end_mask", shrinkAxisMask="shrink_axis_mask"),
    "TILE": builtin("TILE", "input", "multiples"),
    "TOPK_V2": builtin("TOPK_V2", "input", "k"),
    "TRANSPOSE": builtin("TRANSPOSE", "input", "permutation"),
    "TRANSPOSE_CONV_2D": _transpose_conv,
    "UNPACK_EX": builtin("UNPACK", "input", table="Unpack", num="count", axis="axis"),
    "WHILE": _loop,
    "ZEROS_LIKE_EX": builtin("ZEROS_LIKE", "input"),
}
# fmt: on


def _signed_root(r: Rewriter, node: Node) -> None:
    if node["input"].type is Q8:
        adaptations.shift_signedness(r, node, "input")


def _requantize_signed(r: Rewriter, node: Node) -> None:
    """CONCATENATION itself rescales uint8."""
    if node.output.type is not Q8:
        adaptations.requantize_inputs(r, node)


def _saturate(r: Rewriter, node: Node) -> None:
    """CAST itself saturates float32 and float16, as they become uint8."""
    if node["input"].type not in (F32, F16) or node.output.type is I8:
        adaptations.saturate_cast(r, node)


def _no_plain_bytes(r: Rewriter, node: Node) -> None:
    require(node.output.type not in (I8, U8), "wraps around, where 8-bit arithmetic saturates")


def _bytes_as_steps(r: Rewriter, node: Node) -> None:
    """The kernel takes all 8-bit values for quantized ones."""

    def in_steps(symbol: Symbol) -> Symbol:
        return symbol.typed(Q8 if symbol.type is U8 else Q8_SIGNED, _PLAIN_STEPS)

    for name, symbol in node.inputs.items():
        if symbol.type in (I8, U8):
            r.note(Rewrite.BYTES_AS_STEPS)
            node.inputs[name] = r.before("CAST", in_steps(symbol), input=symbol)
    if node.output.type in (I8, U8):
        r.after("CAST", in_steps(node.output))


def _compare_int16(r: Rewriter, node: Node) -> None:
    """The kernels compare int16 as it is stored."""
    a, b = node["a"], node["b"]
    require(a.type is not Q16_SYMM or a.scaling == b.scaling, "has int16 of two scales")


def _for_conv_3d(r: Rewriter, node: Node) -> None:
    if node["groups"] == 1:
        node.attributes["padding"] = padding_of(node["spans"])
        adaptations.pad_input(r, node)
        r.note(Rewrite.WEIGHTS)
        r.transpose_input("filter", (1, 2, 3, 4, 0))


def _wide_bias(r: Rewriter, node: Node) -> None:
    if node["input"].type is Q16_SYMM:
        adaptations.change_width(r, node, "bias", I64)


def _int32_places(r: Rewriter, node: Node) -> None:
    if node.outputs[1].type is I64:
        r.note(Rewrite.INTEGER_WIDTH)
        r.after("CAST", node.outputs[1].typed(I32), 1)


def _is_float8(symbol: Symbol) -> bool:
    return symbol.type.is_float and symbol.type.bits == 8


def _lacks_dequantize(node: Node) -> bool:
    input = node["input"]
    is_bias = input.type.kind is Kind.INTEGER and "scaling" in node.attributes
    return is_bias or input.type.kind is Kind.PER_BLOCK or _is_float8(input)


# The parameters that only int32 can give.
_INT32_PARAMETERS = {
    **dict.fromkeys(REDUCTIONS, ("axes",)),
    "BATCH_TO_SPACE_ND": ("block_shape",),
    "EMBEDDING_LOOKUP": ("lookups",),
    "RESHAPE": ("shape",),
    "REVERSE": ("axis",),
    "SCATTER_ND": ("indices",),
    "SPACE_TO_BATCH_ND": ("block_shape", "paddings"),
    "STRIDED_SLICE": ("begin", "end", "strides"),
    "TRANSPOSE": ("permutation",),
    "TRANSPOSE_CONV_2D": ("output_shape",),
}
# Any scale keeps their order. Comparisons need one below 1.
_PLAIN_STEPS = Scaling((0.5,))


def _merged(*tables: dict[str, list[Adaptation]]) -> dict[str, list[Adaptation]]:
    ops = {op for table in tables for op in table}
    return {op: [each for table in tables for each in table.get(op, ())] for op in ops}


TARGET = Target(
    "TFLite",
    SPEC_TYPES,
    ENTRIES,
    declines={
        "CLAMP": lambda node: (
            node["input"].type is not F32 or (node["min"], node["max"]) not in _CLAMPS
        ),
        "CONV_3D": lambda node: node["groups"] != 1,
        "DEQUANTIZE": _lacks_dequantize,
        "ELU": lambda node: node["alpha"] != 1,
        "GATHER_ND": lambda node: node["batch_dims"] != 0,
        "HYBRID_FULLY_CONNECTED": _has_no_hybrid_kernel,
        "MOD": lambda node: node["fmod"],
        "QUANTIZE": lambda node: _is_float8(node.output),
        "LOG_SOFTMAX": lambda node: node["beta"] != 1,
    },
    adaptations=_merged(
        {op: [adaptations.int32_parameters(*names)] for op, names in _INT32_PARAMETERS.items()},
        {op: [_no_plain_bytes] for op in ("ABS", "ADD", "DIV", "MUL", "SUB")},
        {op: [_bytes_as_steps] for op in (*_COMPARISONS, "MAX_POOL_2D")},
        {op: [_compare_int16] for op in _COMPARISONS},
        {
            **{op: [gathering.count_from_start] for op in ("GATHER_ND", "SCATTER_ND")},
            **{op: [adaptations.requantize_inputs] for op in ("MAXIMUM", "MINIMUM", "SELECT")},
            **{
                op: [adaptations.axis_last] for op in ("L2_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX")
            },
            **{op: [adaptations.order_booleans] for op in _ORDERINGS},
            **{op: [adaptations.requantize_inputs] for op in ("REDUCE_MAX", "REDUCE_MIN")},
            "AVERAGE_POOL_2D": [adaptations.pool_everywhere],
            "CAST": [_saturate, adaptations.saturate_float8],
            "CONCATENATION": [_requantize_signed],
            "CONV_2D": [adaptations.pad_input, adaptations.symmetric_int8_weights],
            "CONV_3D": [_for_conv_3d],
            "DEPTHWISE_CONV_2D": [
                adaptations.pad_input,
                adaptations.symmetric_int8_weights,
                _wide_bias,
            ],
            "DEQUANTIZE": [adaptations.dequantize_to_float32],
            "FULLY_CONNECTED": [adaptations.symmetric_int8_weights],
            "L2_POOL_2D": [adaptations.pool_everywhere],
            "LOCAL_RESPONSE_NORMALIZATION": [adaptations.axis_as_channels],
            "MAX_POOL_2D": [adaptations.pad_input],
            "RSQRT": [_signed_root],
            "TOPK_V2": [_int32_places, adaptations.prefer_last_of_equals],
            "TRANSPOSE_CONV_2D": [adaptations.crop_output, adaptations.symmetric_int8_weights],
        },
    ),
    fuses=frozenset((*_ARITHMETIC, *_WEIGHTED, *POOLS, "HYBRID_FULLY_CONNECTED")),
    float_only=("CONV_3D",),
    custom_name=lambda op: op.tflite_custom,
)


def _drop_idle_scalings(graph: OperatorGraph) -> None:
    """A delegate takes a tensor with a scale for real numbers, even in a CAST of its bytes."""
    as_stored: set[Symbol | None] = set()
    as_real: set[Symbol | None] = set()
    for operator in graph.operators:
        used = as_stored if operator.name in _ON_STORED_VALUES else as_real
        used.update(operator.inputs, operator.outputs)
    for symbol in filter(None, as_stored - as_real):
        symbol.scaling = None


def write(lowered: Lowered) -> Written:
    w = TFLiteWriter(lowered, ENTRIES)
    for graph in w.graphs:
        _drop_idle_scalings(graph)
    main = w.graphs[0]
    read = {symbol for operator in main.operators for symbol in operator.inputs}
    main.inputs = [each for each in main.inputs if each in read or each in main.outputs]
    varying = set(main.inputs)
    for operator in main.operators:
        if operator.name not in ("RANK", "SHAPE") and not varying.isdisjoint(operator.inputs):
            varying.update(operator.outputs)
            varying.update(w.variables.intersection(operator.inputs))
    content, outline = encode(w)
    on_constants = lowered.main.on_constants(varying)
    converted = Converted.of(lowered, content, main.inputs, on_constants, outline)
    return converted, partial(breaks_rules, w.graphs, w.variables)
