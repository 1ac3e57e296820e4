"""The version of an operator: the first that has what it uses. Delegates decline by version."""

from collections.abc import Callable

from nncts.convert.lowering import Symbol
from nncts.convert.tflite.writer import Operator

# By the type of the operator's data, which is its first input unless `_DATA` says otherwise.
_BY_TYPE: dict[str, dict[str, int]] = {
    "int8": {
        **dict.fromkeys(
            """ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION
            DEPTH_TO_SPACE DEQUANTIZE EQUAL EXP GATHER GREATER GREATER_EQUAL L2_NORMALIZATION LESS
            LESS_EQUAL LOG LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL
            NOT_EQUAL PACK PAD PADV2 REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RESIZE_BILINEAR
            RESIZE_NEAREST_NEIGHBOR RSQRT SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT
            SPLIT_V SQRT SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TOPK_V2 TRANSPOSE
            TRANSPOSE_CONV UNPACK""".split(),  # noqa: SIM905
            2,
        ),
        **dict.fromkeys(("BROADCAST_TO", "CAST", "CONV_2D", "DEPTHWISE_CONV_2D", "FILL"), 3),
        **{"FLOOR_DIV": 3, "FLOOR_MOD": 2, "GELU": 2},
        **{"FULLY_CONNECTED": 4, "REVERSE_V2": 3, "TILE": 3},
    },
    "uint8": {"ABS": 2, "GELU": 2, "RELU": 2, "UNPACK": 2},
    "int4": {"CAST": 6},
    "int16": {
        **dict.fromkeys(("EXP", "LEAKY_RELU", "LOG"), 2),
        **dict.fromkeys(
            """ABS ADD AVERAGE_POOL_2D BATCH_MATMUL BROADCAST_TO CONCATENATION DEQUANTIZE FILL
            GATHER_ND GREATER_EQUAL LESS LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD PACK PAD PADV2
            REDUCE_MAX REDUCE_MIN RELU RELU6 SOFTMAX TANH TOPK_V2""".split(),  # noqa: SIM905
            3,
        ),
        **dict.fromkeys(
            """BATCH_TO_SPACE_ND CONV_2D GATHER MAXIMUM MINIMUM MUL NOT_EQUAL RESIZE_BILINEAR
            RESIZE_NEAREST_NEIGHBOR SLICE SPACE_TO_BATCH_ND SPLIT UNPACK""".split(),  # noqa: SIM905
            4,
        ),
        **dict.fromkeys(("DEPTHWISE_CONV_2D", "EQUAL", "SUB", "TRANSPOSE"), 5),
        "FULLY_CONNECTED": 7,
    },
    "int32": {"ABS": 5, "SIGN": 2, "SPLIT": 3},
    "int64": {"ADD": 4, "MUL": 5, "RANGE": 2, "SUB": 4},
    "bfloat16": {"CAST": 7, "TRANSPOSE": 8, "UNPACK": 5},
    "float16": {"ADD": 6, "CAST": 5, "DEQUANTIZE": 3, "FILL": 4, "MUL": 8, "UNPACK": 5},
    "bool": {
        **dict.fromkeys(("ARG_MAX", "ARG_MIN", "GATHER", "STRIDED_SLICE", "TRANSPOSE"), 3),
        **{"FILL": 2, "GATHER_ND": 5, "PAD": 5, "PADV2": 5, "REVERSE_V2": 2, "UNPACK": 3},
    },
}
_DATA = {"FILL": 1, "SPLIT": 1, "TRANSPOSE_CONV": 1}
_WITH_BIAS_TYPE = {"CONV_2D": 8, "FULLY_CONNECTED": 11, "TRANSPOSE_CONV": 5}
# For data of rank 5 or more.
_BY_RANK = {"PAD": 4, "PADV2": 4, "SELECT": 3, "SLICE": 5, "STRIDED_SLICE": 4, "TRANSPOSE": 4}


def version(operator: Operator) -> int:
    name = operator.name
    if operator.custom_options is not None:
        return 1
    data = operator.inputs[_DATA.get(name, 0)]
    assert data is not None
    found = _BY_TYPE.get(data.type.dtype, {}).get(name, 1)
    if len(data.shape or ()) > 4:
        found = max(found, _BY_RANK.get(name, 1))
    if "quantizedBiasType" in operator.options:
        found = _WITH_BIAS_TYPE[name]
    if feature := _BY_FEATURE.get(name):
        found = max(found, feature(operator, *operator.inputs))
    return found


def _per_channel(symbol: Symbol) -> bool:
    return bool(symbol.scaling and len(symbol.scaling.scales) > 1)


def _hybrid(input: Symbol, weights: Symbol, plain: int, per_channel: int) -> int:
    if input.type.dtype != "float32" or weights.type.dtype != "int8":
        return 1
    return per_channel if _per_channel(weights) else plain


def _conv(operator: Operator, input: Symbol, filter: Symbol, *_: object) -> int:
    channels, depth = (input.shape or (None,))[-1], (filter.shape or (None,))[-1]
    return 6 if channels and depth and channels != depth else _hybrid(input, filter, 2, 5)


def _depthwise_conv(operator: Operator, input: Symbol, filter: Symbol, *_: object) -> int:
    dilated = (operator.options["dilationWFactor"], operator.options["dilationHFactor"]) != (1, 1)
    return max(2 if dilated else 1, _hybrid(input, filter, 4, 6))


def _broadcasting(version: int) -> Callable[..., int]:
    def past_rank_4(operator: Operator, a: Symbol, b: Symbol) -> int:
        rank = max(len(a.shape or ()), len(b.shape or ()))
        return version if rank > 4 and a.shape != b.shape else 1

    return past_rank_4


def _multiply(operator: Operator, a: Symbol, b: Symbol) -> int:
    return 3 if 0 < operator.outputs[0].scale <= a.scale * b.scale else 1


_BY_FEATURE: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("MAXIMUM", "MINIMUM", "SUB"), _broadcasting(3)),
    "BROADCAST_TO": lambda *_: 2,
    "CAST": lambda op, _: _BY_TYPE.get(op.outputs[0].type.dtype, {}).get("CAST", 1),
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise_conv,
    "DEQUANTIZE": lambda op, input: 5 if _per_channel(input) else 1,
    "DIV": _broadcasting(2),
    "FULLY_CONNECTED": lambda op, input, weights, _: _hybrid(
        input, weights, 9 if "asymmetricQuantizeInputs" in op.options else 3, 12
    ),
    "LSTM": lambda op, *_: 2 if "kernelType" in op.options else 1,
    "MUL": _multiply,
    "QUANTIZE": lambda op, _: 2 if op.outputs[0].type.dtype == "int16" else 1,
    "RESIZE_BILINEAR": lambda op, *_: 3 if op.options["halfPixelCenters"] else 1,
    "RESIZE_NEAREST_NEIGHBOR": lambda op, *_: 3 if any(op.options.values()) else 1,
    "TRANSPOSE": lambda op, input, _: {6: 6, 7: 8, 8: 8}.get(len(input.shape or ()), 1),
    "TRANSPOSE_CONV": lambda op, *inputs: (
        4 if op.options["fusedActivationFunction"] else 3 if len(inputs) == 4 else 1
    ),
}
