"""The TFLite operator for each node."""

from functools import partial
from typing import Any

from ai_edge_litert.schema_py_generated import Padding, TensorType
from flatbuffers import flexbuffers

from nncts.convert.lowering import Node, Rewrite, Symbol, integers
from nncts.convert.lowering.graph import constant, require
from nncts.convert.lowering.resolving import POOLS, REDUCTIONS
from nncts.convert.outline import Limit
from nncts.convert.tflite import lookup, recurrent
from nncts.convert.tflite.writer import OperatorWriter, TFLiteWriter, builtin
from nncts.graph.types import F16, I32, I64, Q4_PER_BLOCK, Q16_SYMM
from nncts.ops.kernels.matrix import InputQuantization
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


def _batch_matmul(w: TFLiteWriter, node: Node) -> None:
    a, b = node["a"], node["b"]
    operator = w.compute(
        "BATCH_MATMUL", [a, b], "BatchMatMul", adjX=node["transpose_a"], adjY=node["transpose_b"]
    )
    if a.type is Q16_SYMM and b.scaling and b.scaling.zero_point:
        operator.limit = Limit.WEIGHTS_WITH_A_ZERO_POINT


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


def _numbers(name: str, *arguments: str) -> OperatorWriter:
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
ARITHMETIC = ("ADD", "SUB", "MUL", "DIV")
CLAMPS = {(0, 1): "RELU_0_TO_1", (-1, 1): "RELU_N1_TO_1", (0, 6): "RELU6"}
_REDUCER = {"table": "Reducer", "keepDims": "keep_dims"}
_RESIZE = {"alignCorners": "align_corners", "halfPixelCenters": "half_pixel_centers"}

# fmt: off
ENTRIES: dict[str, OperatorWriter] = {
    **{op: builtin(op, "input") for op in _UNARY.split()},
    **{op: builtin(op, "a", "b") for op in _BINARY.split()},
    **{op: builtin(op, "input", "axes", **_REDUCER) for op in REDUCTIONS},
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    **dict.fromkeys(POOLS, _pool),
    **lookup.ENTRIES,
    **recurrent.ENTRIES,
    "ARGMAX": partial(_search, "ARG_MAX", "ArgMax"),
    "ARGMIN": partial(_search, "ARG_MIN", "ArgMin"),
    "BATCH_MATMUL": _batch_matmul,
    "BATCH_TO_SPACE_ND": lambda w, node: w.compute(
        node.op, [node["input"], node["block_shape"], integers([[0, 0], [0, 0]])]),
    "BROADCAST_TO_EX": builtin("BROADCAST_TO", "input", "shape"),
    "CLAMP": lambda w, node: w.compute(CLAMPS[node["min"], node["max"]], [node["input"]]),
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
