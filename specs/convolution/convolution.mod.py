"""CONV_2D, DEPTHWISE_CONV_2D and GROUPED_CONV_2D. Expected values are float64 window sums.

Products are multiples of 1/8 and sums stay small, so float16 is exact in any order.
"""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
NONE, RELU, RELU1, RELU6 = CLAMPS
SAME, VALID = 1, 2


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def convolve(x, filters, padding, stride, dilation):
    """Filters are [output channel, height, width, channels in a group]."""
    reach = [(size - 1) * gap + 1 for size, gap in zip(filters.shape[1:3], dilation, strict=True)]
    if padding in (SAME, VALID):
        size = np.array(x.shape[1:3])
        totals = np.maximum((size - 1) // stride * stride + reach - size, 0) * (padding == SAME)
        padding = [(total // 2, total - total // 2) for total in totals]
    x = np.pad(x, [(0, 0), *padding, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, axis=(1, 2))
    windows = windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
    groups = x.shape[3] // filters.shape[3]
    pairs = zip(np.split(windows, groups, axis=3), np.split(filters, groups), strict=True)
    return np.concatenate([np.einsum("nhwcij,oijc->nhwo", *pair) for pair in pairs], axis=3)


def quantized(source, weights, bias, output, channels, axis, output_scale):
    scales = [1 / (16, 100, 36, 64, 8)[channel % 5] for channel in range(channels)]
    by_channel = SymmPerChannelQuantParams(channelDim=axis, scales=scales)
    biases = SymmPerChannelQuantParams(channelDim=0, scales=[s / 46 for s in scales], hide=True)
    for kind, middle in MIDDLES.items():
        name = "quant8" if middle else "quant8_signed"
        types = {source: (kind, 1 / 46, middle - 23), output: (kind, output_scale, middle + 14)}
        whole = {weights: (kind, 1 / 100, middle + 19), bias: ("TENSOR_INT32", 1 / 4600, 0)}
        yield DataTypeConverter(name=name).Identify(types | whole)
        types[weights] = ("TENSOR_QUANT8_SYMM_PER_CHANNEL", 0, 0, by_channel)
        types[bias] = ("TENSOR_INT32", 0, 0, biases)
        yield DataTypeConverter(name=f"{name}_per_channel").Identify(types)


def probe(name, op, shape, window, padding, stride, act=NONE, layout=(), dilation=(), scale=0.09):
    """Pairs are (height, width). Explicit padding is ((top, bottom), (left, right))."""
    operation, channels, groups = op
    x = noise(shape, 2, 1 / 2, seed=1)
    filters = noise([channels, *window, shape[3] // groups], 1, 1 / 4, seed=2)
    offsets = noise([channels], 3, 1 / 2, seed=3)
    expected = convolve(x, filters, padding, stride, dilation or (1, 1)) + offsets
    expected = np.clip(expected, *CLAMPS[act])
    if any(layout):
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    axis, counts = 0, []
    if operation == "DEPTHWISE_CONV_2D":
        filters, axis, counts = filters.swapaxes(0, 3), 3, [channels // groups]
    elif operation == "GROUPED_CONV_2D":
        counts, layout = [groups], layout or [False]
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    weights = Parameter("filter", ("TENSOR_FLOAT32", list(filters.shape)), filters.ravel().tolist())
    bias = Parameter("bias", ("TENSOR_FLOAT32", [channels]), offsets.tolist())
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    pads = [padding] if padding in (SAME, VALID) else [*padding[1], *padding[0]]
    arguments = [*pads, *stride[::-1], *counts, act, *layout, *dilation[::-1]]
    Model(operation.lower()).Operation(operation, source, weights, bias, *arguments).To(output)
    example = Example({source: x.ravel().tolist(), output: expected.ravel().tolist()}, name=name)
    types = quantized(source, weights, bias, output, channels, axis, scale)
    example.AddVariations("relaxed", "float16", *types)
    if name != "same_odd_cell":
        example.DisableLifeTimeVariation()


# An operation, its output channels and its groups.
CONV, DEPTHWISE, GROUPED = (
    ("CONV_2D", 5, 1),
    ("DEPTHWISE_CONV_2D", 12, 6),
    ("GROUPED_CONV_2D", 9, 3),
)
image, uneven = [2, 5, 8, 6], ((0, 2), (3, 1))

for op in CONV, DEPTHWISE, GROUPED:
    probe("same_odd_cell", op, image, (2, 3), SAME, (1, 2))
    probe("uneven_padding", op, image, (3, 4), uneven, (2, 1))
    probe("valid_leftover_nchw", op, image, (2, 4), VALID, (2, 3), layout=[True])
    probe("uneven_padding_nchw_relu", op, image, (3, 4), uneven, (1, 3), RELU, [True])
    probe("stride_past_filter_relu1", op, image, (1, 2), SAME, (3, 5), RELU1, [False], scale=0.01)
    probe("filter_past_image_relu6", op, [2, 3, 4, 6], (5, 7), SAME, (1, 1), RELU6, scale=0.07)
    probe("saturation", op, [1, 3, 4, 6], (2, 3), VALID, (1, 1), scale=0.013)

for op in CONV, DEPTHWISE:
    probe("dilated_same", op, image, (2, 3), SAME, (1, 1), NONE, [False], (3, 2))
    probe("dilated_uneven_padding_nchw", op, image, (3, 2), uneven, (1, 1), NONE, [True], (2, 4))
    probe("dilated_and_strided", op, [1, 8, 11, 6], (2, 3), SAME, (2, 3), NONE, [False], (3, 2))

# Shapes for which drivers keep special kernels.
probe("pointwise_vector_tail", ("CONV_2D", 19, 1), [2, 2, 3, 37], (1, 1), VALID, (1, 1), scale=0.13)
probe("3x3_on_rgb", ("CONV_2D", 9, 1), [1, 6, 9, 3], (3, 3), SAME, (2, 2))
probe("3x3_stride_1", ("CONV_2D", 9, 1), [1, 5, 7, 8], (3, 3), SAME, (1, 1), scale=0.15)
probe("3x3_vector_tail", ("DEPTHWISE_CONV_2D", 35, 35), [1, 4, 7, 35], (3, 3), SAME, (2, 2))
probe("one_input_channel", ("DEPTHWISE_CONV_2D", 5, 1), [2, 3, 5, 1], (2, 3), VALID, (1, 1))
probe("one_group", ("GROUPED_CONV_2D", 4, 1), [1, 3, 5, 3], (2, 3), VALID, (1, 1))
