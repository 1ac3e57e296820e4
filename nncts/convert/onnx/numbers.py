"""Between stored values and the real numbers that they mean, and fused activations."""

import numpy as np

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.value import Value
from nncts.errors import Unsupported
from nncts.graph.model import Operand
from nncts.ops.fixed_point import ACTIVATION_RANGES

QDQ = "quantized as QDQ"
_RELU = 1


def real(g: Builder, value: Value, dtype: str = "float32") -> Value:
    """The numbers meant. Only a quantized value changes."""
    operand = value.operand
    if operand is None or not operand.type.is_quantized:
        return value
    if operand.channel_scales:
        return dequantize(g, value, operand.channel_scales, 0, operand.channel_axis, dtype)
    return dequantize(g, value, operand.scale, operand.zero_point, dtype=dtype)


def dequantize(
    g: Builder,
    value: Value,
    scale: float | tuple[float, ...],
    zero_point: int = 0,
    axis: int = 0,
    dtype: str = "float32",
) -> Value:
    g.note(QDQ)
    scales = _scale(g, scale, dtype)
    if isinstance(scale, tuple):
        zeros = g.literal([zero_point] * len(scale), value.dtype)
        result = g.op("DequantizeLinear", value, scales, zeros, dtype=dtype, axis=axis)
    else:
        result = g.op("DequantizeLinear", value, scales, zero_point, dtype=dtype)
    result.shape = value.shape
    return result


def quantize(g: Builder, value: Value, out: Operand) -> Value:
    g.note(QDQ)
    dtype = out.type.dtype
    scale, zero_point = _scale(g, out.scale, value.dtype), g.literal(out.zero_point, dtype)
    return g.op("QuantizeLinear", value, scale, zero_point, dtype=dtype)


def _scale(g: Builder, scale: float | tuple[float, ...], dtype: str) -> Value:
    # The scale has the type of the real numbers.
    if dtype == "float16":
        with np.errstate(over="ignore"):
            if (np.array(scale, np.float16) != np.array(scale, np.float32)).any():
                raise Unsupported("has a scale that float16 cannot hold")
    return g.literal(scale, dtype)


def real_bias(g: Builder, bias: Value, input: Value, weights: Value) -> Value:
    """The int32 bias of a quantized operation counts in the products' scale."""
    if not input.is_quantized or weights.operand is None:
        return bias
    if weights.operand.channel_scales:
        step = np.float32(input.quantization[0])
        products = np.array(weights.operand.channel_scales, np.float32) * step
        return dequantize(g, bias, tuple(products.tolist()))
    return dequantize(g, bias, bias.quantization[0])


def activate(g: Builder, value: Value, activation: int) -> Value:
    if not 0 <= activation < len(ACTIVATION_RANGES):
        raise Unsupported("has an unknown activation")
    if activation == _RELU:
        return g.op("Relu", value)
    return g.op("Clip", value, *ACTIVATION_RANGES[activation]) if activation else value
