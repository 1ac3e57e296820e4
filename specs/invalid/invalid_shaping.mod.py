"""Operations that move values, each breaking one rule. A driver must refuse them."""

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


def paddings(*pairs):
    return Parameter("paddings", (I32, [len(pairs), 2]), [size for pair in pairs for size in pair])


X, OTHER, IMAGE = (F32, [2, 3]), (F32, [2, 4]), (F32, [1, 4, 5, 6])

reject("element_counts_differ", "RESHAPE", [X, [2, 4]], OTHER)
reject("two_inferred_sizes", "RESHAPE", [X, [-1, -1]], X)
reject("axis_not_of_size_1", "SQUEEZE", [X, [0]], (F32, [3]))
reject("axis_past_the_rank", "EXPAND_DIMS", [X, 3], (F32, [2, 3, 1]))
reject("axis_past_the_rank", "TRANSPOSE", [X, [2, 0]], (F32, [3, 2]))
reject("order_too_short", "TRANSPOSE", [X, [0]], X)
reject("axis_past_the_rank", "REVERSE", [X, [2]], X)
reject("too_few_multiples", "TILE", [X, [2]], (F32, [4, 3]))
reject("groups_do_not_divide", "CHANNEL_SHUFFLE", [X, 2, 1], X)

reject("past_the_end", "SLICE", [X, [0, 2], [2, 2]], (F32, [2, 2]))
reject("stride_of_zero", "STRIDED_SLICE", [X, [0, 0], [2, 3], [1, 0], 0, 0, 0], X)
reject("shrinking_two_values", "STRIDED_SLICE", [X, [0, 0], [2, 3], [1, 1], 0, 0, 1], (F32, [3]))
reject("index_past_the_end", "GATHER", [X, 0, [0, 2]], X)
reject("index_past_the_end", "EMBEDDING_LOOKUP", [[0, 2], X], X)
reject("negative_index", "EMBEDDING_LOOKUP", [[0, -1], X], X)
reject(
    "vector_of_values",
    "HASHTABLE_LOOKUP",
    [[1, 2], [1, 2], (F32, [2])],
    (F32, [2]),
    (Q8, [2], 1.0, 0),
)

reject("other_sizes_differ", "CONCATENATION", [X, OTHER, 0], (F32, [4, 3]))
reject("axis_past_the_rank", "CONCATENATION", [X, X, 2], (F32, [2, 6]))
reject("shapes_differ", "PACK", [0, X, OTHER], (F32, [2, 2, 3]))
reject("scales_differ", "PACK", [0, (Q8, [3], 0.5, 9), (Q8, [3], 0.25, 9)], (Q8, [2, 3], 0.5, 9))
reject("count_does_not_divide", "SPLIT", [X, 1, 2], (F32, [2, 1]), (F32, [2, 1]))

reject("negative_padding", "PAD", [X, paddings([0, 0], [-1, 2])], OTHER)
reject("too_few_paddings", "PAD", [X, paddings([0, 1])], OTHER)
reject("integer_value_for_float", "PAD_V2", [X, paddings([0, 0], [0, 1]), 1], OTHER)
reject("reflecting_a_whole_axis", "MIRROR_PAD", [X, paddings([0, 0], [3, 0]), 0], (F32, [2, 6]))
reject("unknown_mode", "MIRROR_PAD", [X, paddings([0, 0], [1, 0]), 2], OTHER)

reject("block_does_not_divide", "SPACE_TO_DEPTH", [IMAGE, 2], (F32, [1, 2, 2, 24]))
reject("block_does_not_divide", "DEPTH_TO_SPACE", [IMAGE, 2], (F32, [1, 8, 10, 1]))
arguments = [IMAGE, [2, 2], paddings([0, 0], [0, 0])]
reject("block_does_not_divide", "SPACE_TO_BATCH_ND", arguments, (F32, [4, 2, 2, 6]))
reject(
    "block_does_not_divide",
    "BATCH_TO_SPACE_ND",
    [(F32, [3, 4, 5, 6]), [1, 2]],
    (F32, [1, 4, 10, 6]),
)

reject("integer_value_for_float", "FILL", [[2, 3], 1], X)
reject("tensor_output", "RANK", [X], (I32, [1]))
levels = [Parameter("unused", (I32, [0]), []) for _ in range(3)]
reject(
    "output_of_another_type",
    "DENSIFY",
    [(F32, [3]), [0], levels[0], [0], [3], *levels[1:]],
    (I32, [3]),
)
