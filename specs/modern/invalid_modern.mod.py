"""Today's operations and types, each breaking one rule. A driver must refuse them."""

# nncts: beyond-standard

import math

F32, F16, I32, I64 = "TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_INT32", "TENSOR_INT64"


def reject(name, operation, arguments, result, **options):
    """A tuple stands for a tensor of that type, filled with ones."""
    values = {}

    def declare(kind, role=Input):
        if not isinstance(kind, tuple):
            return kind
        operand = role("tensor", kind)
        values[operand] = [1] * math.prod(kind[1])
        return operand

    operands, options = map(declare, arguments), {key: declare(v) for key, v in options.items()}
    Model(operation.lower()).Operation(operation, *operands, **options).To(declare(result, Output))
    Example(values, name=name).ExpectFailure().DisableLifeTimeVariation()


X, ROW, FLAGS = (F32, [2, 3]), (F32, [3]), ("TENSOR_BOOL8", [2, 3])

for operation in "GELU ERF SILU SOFTPLUS LEAKY_RELU HARD_SIGMOID CLAMP CEIL SIGN".split():  # noqa: SIM905
    reject("booleans", operation, [FLAGS], FLAGS)
reject("shapes_do_not_broadcast", "MOD", [(I32, [2, 3]), (I32, [2])], (I32, [2, 3]))
reject("types_differ", "MOD", [(I64, [2, 3]), (I32, [2, 3])], (I64, [2, 3]))

for operation in "LAYER_NORM", "RMS_NORM":
    reject("axis_past_the_rank", operation, [X, ROW], X, axis=2)
    reject("scale_does_not_broadcast", operation, [X, (F32, [2])], X)
reject("long_bias", "LAYER_NORM", [X, ROW], X, bias=(F32, [4]))
IMAGE, CHANNELS = (F32, [1, 6, 5]), (F32, [6])
reject("groups_do_not_divide", "GROUP_NORM", [IMAGE, CHANNELS, CHANNELS], IMAGE, num_groups=4)
reject("short_scale", "GROUP_NORM", [IMAGE, (F32, [5]), (F32, [5])], IMAGE, num_groups=2)

Q, KV = (F32, [1, 4, 3, 6]), (F32, [1, 2, 5, 6])
reject("heads_do_not_divide", "ATTENTION", [Q, (F32, [1, 3, 5, 6]), (F32, [1, 3, 5, 6])], Q)
reject("features_differ", "ATTENTION", [Q, (F32, [1, 2, 5, 4]), KV], Q)
reject("fewer_values_than_keys", "ATTENTION", [Q, KV, (F32, [1, 2, 4, 6])], Q)
reject("mask_does_not_broadcast", "ATTENTION", [Q, KV, KV], Q, attn_mask=(F32, [2, 5]))
reject("short_cache", "ROPE", [Q, (F32, [1, 3, 2]), (F32, [1, 3, 2])], Q)
CACHE = (F32, [1, 3, 4])
reject("turns_more_than_a_head", "ROPE", [Q, CACHE, CACHE], Q, rotary_embedding_dim=8)

reject("axis_past_the_rank", "CUMSUM", [X], X, axis=2)
reject("index_is_too_long", "GATHER_ND", [X, (I64, [2, 3])], (F32, [2]))
reject("float_indices", "GATHER_ND", [X, (F32, [2, 1])], X)
reject("ranks_differ", "GATHER_ELEMENTS", [X, (I64, [3])], ROW)
reject("axis_past_the_rank", "GATHER_ELEMENTS", [X, (I64, [2, 3])], X, axis=2)
reject("updates_do_not_fit", "SCATTER_ND", [X, (I64, [1, 1]), (F32, [1, 2])], X)

for rank in 1, 3:
    image, ones = (F32, [1, *[4] * rank, 6]), [1] * rank
    conv, filters = f"CONV_{rank}D", (F32, [6, *ones, 6])
    reject("channels_differ", conv, [image, (F32, [6, *ones, 4])], image)
    reject("short_bias", conv, [image, filters, (F32, [5])], image)
    reject("stride_of_zero", conv, [image, filters], image, strides=[0] * rank)
    for operation in f"MAX_POOL_{rank}D", f"AVERAGE_POOL_{rank}D":
        reject("window_of_zero", operation, [image], image, kernel_shape=[0] * rank)
        reject("wrong_rank", operation, [X], X, kernel_shape=ones)

WIDE, Q16 = (I64, [2, 3]), ("TENSOR_QUANT16_SYMM", [2, 3], 0.5)
reject("int64_and_int32", "ADD", [WIDE, (I32, [2, 3]), 0], WIDE)
reject(
    "bfloat16_and_float16", "MUL", [("TENSOR_BFLOAT16", [2, 3]), (F16, [2, 3]), 0], (F16, [2, 3])
)
reject(
    "batches_do_not_broadcast",
    "BATCH_MATMUL",
    [(F32, [2, 2, 3]), (F32, [3, 3, 3]), False, False],
    (F32, [2, 2, 3]),
)
reject("int16_with_a_zero_point", "ADD", [(*Q16, 7), Q16, 0], Q16)
blocks = SymmPerBlockQuantParams(channelDim=1, scales=[0.5] * 3, blockSize=2)
reject("too_few_scales", "DEQUANTIZE", [("TENSOR_QUANT4_SYMM_PER_BLOCK", [2, 3], 0, 0, blocks)], X)
arguments = [(F32, [1, 2, 2, 1]), (F32, [1, 2, 2, 1]), (F32, [1]), 0, 0, 0, 0, 2, 2, 0, False]
reject(
    "output_padding_is_a_whole_stride",
    "TRANSPOSE_CONV_2D",
    arguments,
    (F32, [1, 6, 6, 1]),
    output_padding=2,
)
