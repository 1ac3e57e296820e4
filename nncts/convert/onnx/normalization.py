"""Normalizations and softmax."""

import math
from functools import partial
from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.numbers import real
from nncts.convert.onnx.value import Value
from nncts.errors import Unsupported

_LEAST_NORM = 1e-6


def l2_normalization(g: Builder, input: Value, axis: int, **_: Any) -> Value:
    """ONNX's LpNormalization has no least norm. That of quantized values is a whole step."""
    x = real(g, input)
    least = input.quantization[0] if input.is_quantized else _LEAST_NORM
    return g.op("Div", x, g.op("Max", g.op("ReduceL2", x, [axis]), least))


def local_response_normalization(
    g: Builder,
    input: Value,
    radius: int,
    bias: float,
    alpha: float,
    beta: float,
    axis: int,
    **_: Any,
) -> Value:
    """ONNX's runs along the channels of an image, and divides alpha by the window's size."""
    g.note("LOCAL_RESPONSE_NORMALIZATION reshaped")
    sizes = input.sizes
    channels = sizes[axis]
    axis %= len(sizes)
    image = g.reshape(input, [math.prod(sizes[:axis]), channels, math.prod(sizes[axis + 1 :]), 1])
    size = 2 * radius + 1
    return g.reshape(g.op("LRN", image, size=size, alpha=alpha * size, beta=beta, bias=bias), sizes)


def instance_normalization(
    g: Builder, input: Value, gamma: float, beta: float, epsilon: float, **_: Any
) -> Value:
    scale, offset = (g.literal([number] * input.size(1), input.dtype) for number in (gamma, beta))
    return g.op("InstanceNormalization", input, scale, offset, epsilon=epsilon)


def fused_batch_norm(
    g: Builder,
    input: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    is_training: bool,
    data_format: Value,
    epsilon: float,
    **_: Any,
) -> Value:
    if data_format.dtype != "int32" and bytes(data_format.parameters) != b"NHWC":
        raise Unsupported("is not in NHWC")
    deviations = g.op("Sub", input, g.op("ReduceMean", input, [0, 1, 2]) if is_training else mean)
    if is_training:
        variance = g.op("ReduceMean", g.op("Mul", deviations, deviations), [0, 1, 2])
    standard = g.op("Div", deviations, g.op("Sqrt", g.op("Add", variance, epsilon)))
    return g.op("Add", g.op("Mul", standard, scale), offset)


def softmax(kind: str, g: Builder, input: Value, beta: float, axis: int, **_: Any) -> Value:
    logits = real(g, input)
    if beta != 1:
        # Scaling large logits first would round away their differences, or overflow.
        g.note("beta applied to the logits")
        logits = g.op("Mul", g.op("Sub", logits, g.op("ReduceMax", logits, [axis])), beta)
    return g.op(kind, logits, axis=axis)


ENTRIES = {
    "L2_NORMALIZATION": Entry(l2_normalization, decomposed=True),
    "LOCAL_RESPONSE_NORMALIZATION": Entry(local_response_normalization),
    "INSTANCE_NORMALIZATION": Entry(instance_normalization),
    "FUSED_BATCH_NORM_V3_EX": Entry(fused_batch_norm, decomposed=True),
    "SOFTMAX": Entry(partial(softmax, "Softmax")),
    "LOG_SOFTMAX": Entry(partial(softmax, "LogSoftmax")),
}
