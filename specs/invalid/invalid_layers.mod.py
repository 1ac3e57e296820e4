"""Neural-network layers, each breaking one rule. A driver must refuse them."""

import math

F32, F16, I32, B8 = "TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_INT32", "TENSOR_BOOL8"
Q8, SIGNED = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED"


def reject(name, operation, arguments, *results):
    """A tuple stands for a tensor of that type, filled with ones."""
    operands = [Input("input", a) if isinstance(a, tuple) else a for a in arguments]
    outputs = [Output("output", result) for result in results]
    Model(operation.lower()).Operation(operation, *operands).To(outputs)
    tensors = zip([*operands, *outputs], [*arguments, *results], strict=True)
    values = {o: [1] * math.prod(kind[1]) for o, kind in tensors if isinstance(kind, tuple)}
    Example(values, name=name).ExpectFailure().DisableLifeTimeVariation()


X, IMAGE, BIAS = (F32, [2, 3]), (F32, [1, 4, 5, 6]), (F32, [6])
BYTES = (Q8, [1, 4, 5, 6], 0.5, 100)
SAME = 1

# Each operation's filter, and its arguments before and after the padding scheme and strides.
for operation, shape, before, after in (
    ("CONV_2D", [6, 2, 3, 6], [], [0]),
    ("DEPTHWISE_CONV_2D", [1, 2, 3, 6], [], [1, 0]),
    ("GROUPED_CONV_2D", [6, 2, 3, 2], [], [3, 0, False]),
    ("TRANSPOSE_CONV_2D", [6, 2, 3, 6], [[1, 4, 5, 6]], [0, False]),
):
    filters, settings = (F32, shape), [*before, SAME, 1, 1, *after]
    reject("short_bias", operation, [IMAGE, filters, (F32, [5]), *settings], IMAGE)
    reject("channels_differ", operation, [(F32, [1, 4, 5, 4]), filters, BIAS, *settings], IMAGE)
    reject("float16_filter", operation, [IMAGE, (F16, shape), BIAS, *settings], IMAGE)
    reject("stride_of_zero", operation, [IMAGE, filters, BIAS, *before, SAME, 0, 1, *after], IMAGE)
    tensors = [BYTES, (Q8, shape, 0.25, 100), (I32, [6], 0.5)]
    reject("bias_scale_is_not_the_product", operation, [*tensors, *settings], BYTES)

filters = (F32, [6, 1, 1, 6])
reject("negative_padding", "CONV_2D", [IMAGE, filters, BIAS, -1, 1, 0, 0, 1, 1, 0], IMAGE)
reject("dilation_of_zero", "CONV_2D", [IMAGE, filters, BIAS, SAME, 1, 1, 0, False, 0, 1], IMAGE)
reject("one_dilation_only", "CONV_2D", [IMAGE, filters, BIAS, SAME, 1, 1, 0, False, 1], IMAGE)
by_input = SymmPerChannelQuantParams(channelDim=3, scales=[0.25] * 6)
kind = ("TENSOR_QUANT8_SYMM_PER_CHANNEL", [6, 1, 1, 6])
filters = Parameter("filter", kind, [1] * 36, extraParams=by_input)
reject("scales_by_input_channel", "CONV_2D", [BYTES, filters, (I32, [6]), SAME, 1, 1, 0], BYTES)

for operation in "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D":
    reject("stride_of_zero", operation, [IMAGE, SAME, 1, 0, 3, 2, 0], IMAGE)
    reject("rank_3", operation, [(F32, [4, 5, 6]), SAME, 1, 1, 3, 2, 0], (F32, [4, 5, 6]))
reject("quantized", "L2_POOL_2D", [BYTES, SAME, 1, 1, 3, 2, 0], BYTES)

for operation in "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR":
    reject("aligned_and_half_pixel", operation, [IMAGE, 5, 4, False, True, True], IMAGE)
    reject("negative_width", operation, [IMAGE, -5, 4, False], IMAGE)

reject("rows_do_not_divide", "FULLY_CONNECTED", [X, (F32, [6, 4]), BIAS, 0], (F32, [1, 6]))
reject("short_bias", "FULLY_CONNECTED", [X, (F32, [6, 3]), (F32, [5]), 0], (F32, [2, 6]))
reject("inner_sizes_differ", "BATCH_MATMUL", [X, X, False, False], X)
reject("ranks_differ", "BATCH_MATMUL", [(F32, [4, 2, 3]), X, False, True], (F32, [4, 2, 2]))

for operation in "SOFTMAX", "LOG_SOFTMAX":
    reject("axis_past_the_rank", operation, [X, 1.0, 2], X)
reject("negative_beta", "SOFTMAX", [X, -1.0], X)
reject("free_output_scale", "SOFTMAX", [BYTES, 1.0], BYTES)
reject("axis_past_the_rank", "L2_NORMALIZATION", [X, 2], X)
reject("axis_past_the_rank", "LOCAL_RESPONSE_NORMALIZATION", [X, 1, 1.0, 0.5, 0.5, 2], X)
reject("rank_2", "INSTANCE_NORMALIZATION", [X, 1.0, 0.0, 0.5, False], X)

reject("33_bits", "LSH_PROJECTION", [(F32, [1, 33]), X, (F32, [2]), 2], (I32, [33]))
reject("int32_logits", "RANDOM_MULTINOMIAL", [(I32, [2, 3]), 5, [1, 2]], (I32, [2, 5]))
