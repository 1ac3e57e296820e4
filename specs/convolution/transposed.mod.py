"""TRANSPOSE_CONV_2D. Expected values add a copy of the filter for each input cell, in float64.

Products are multiples of 1/8 and sums stay small, so float16 is exact in any order.
"""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
NONE, RELU, RELU1, RELU6 = CLAMPS
SAME, VALID = 1, 2
SCALES = [1 / 16, 1 / 100, 1 / 36]


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def scatter(x, filters, stride):
    (batch, height, width, _), (channels, tall, wide, _) = x.shape, filters.shape
    size = ((height - 1) * stride[0] + tall, (width - 1) * stride[1] + wide)
    full = np.zeros((batch, *size, channels))
    for row, column in np.ndindex(height, width):
        top, left = row * stride[0], column * stride[1]
        patch = np.einsum("nc,oijc->nijo", x[:, row, column], filters)
        full[:, top : top + tall, left : left + wide] += patch
    return full


def quantized(source, weights, bias, output, output_scale):
    by_channel = SymmPerChannelQuantParams(channelDim=0, scales=SCALES)
    biases = SymmPerChannelQuantParams(channelDim=0, scales=[s / 46 for s in SCALES], hide=True)
    for kind, middle in MIDDLES.items():
        name = "quant8" if middle else "quant8_signed"
        types = {source: (kind, 1 / 46, middle + 23), output: (kind, output_scale, middle - 14)}
        whole = {weights: (kind, 1 / 100, middle - 19), bias: ("TENSOR_INT32", 1 / 4600, 0)}
        yield DataTypeConverter(name=name).Identify(types | whole)
        types[weights] = ("TENSOR_QUANT8_SYMM_PER_CHANNEL", 0, 0, by_channel)
        types[bias] = ("TENSOR_INT32", 0, 0, biases)
        yield DataTypeConverter(name=f"{name}_per_channel").Identify(types)


def probe(name, window, stride, crop, scheme=None, activation=NONE, nchw=False, scale=0.08):
    """`crop` is ((top, bottom), (left, right)): the padding given, or that `scheme` implies."""
    x = noise([2, 3, 4, 5], 2, 1 / 2, seed=1)
    filters, offsets = noise([3, *window, 5], 1, 1 / 4, seed=2), [1.5, -2.0, 0.5]
    (top, bottom), (left, right) = crop
    expected = scatter(x, filters, stride)[:, top : -bottom or None, left : -right or None]
    expected = np.clip(expected + offsets, *CLAMPS[activation])
    if nchw:
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    weights = Parameter("filter", ("TENSOR_FLOAT32", list(filters.shape)), filters.ravel().tolist())
    bias = Parameter("bias", ("TENSOR_FLOAT32", [3]), offsets)
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    pads = [list(expected.shape), scheme] if scheme else [left, right, top, bottom]
    arguments = [*pads, *stride[::-1], activation, nchw]
    Model().Operation("TRANSPOSE_CONV_2D", source, weights, bias, *arguments).To(output)
    example = Example({source: x.ravel().tolist(), output: expected.ravel().tolist()}, name=name)
    example.AddVariations("relaxed", "float16", *quantized(source, weights, bias, output, scale))
    if name != "uneven_padding":
        example.DisableLifeTimeVariation()


uncropped = ((0, 0), (0, 0))
probe("uneven_padding", (3, 4), (2, 1), ((0, 2), (3, 1)))
probe("uneven_padding_nchw_relu", (4, 3), (1, 2), ((2, 1), (0, 1)), None, RELU, nchw=True)
probe("same_odd_cell", (3, 6), (2, 3), ((0, 1), (1, 2)), SAME)
probe("same_output_not_a_multiple_of_stride", (3, 4), (2, 3), ((1, 1), (1, 2)), SAME)
probe("valid_nchw_relu6", (3, 4), (1, 2), uncropped, VALID, RELU6, nchw=True)
probe("gaps_hold_the_bias_relu1", (1, 2), (2, 3), uncropped, None, RELU1, scale=0.01)
probe("saturation", (2, 3), (1, 1), uncropped, VALID, scale=0.015)
