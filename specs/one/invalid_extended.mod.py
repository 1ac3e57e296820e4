"""Uses of ONE's operations that have no meaning, each for one reason. A driver must refuse them."""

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


X, OTHER, ONE = (F32, [2, 3]), (F32, [2, 4]), (F32, [1])

reject("no_broadcast", "ADDV2_EX", [X, OTHER, 0], OTHER)
reject("no_broadcast", "SQUARED_DIFFERENCE_EX", [X, OTHER], OTHER)
reject("no_broadcast", "EQUAL_EX", [X, OTHER], (B8, [2, 4]))
reject("no_broadcast", "SELECT_V2_EX", [(B8, [2, 3]), X, OTHER], OTHER)
reject("no_broadcast", "BROADCAST_TO_EX", [X, [2, 4]], OTHER)
for operation in "CAST_EX", "COS_EX", "ROUND_EX", "ZEROS_LIKE_EX":
    reject("output_of_another_shape", operation, [X], (F32, [1, 3]))

reject("inner_sizes_differ", "BATCH_MATMUL_EX", [X, OTHER, False, False], OTHER)
equation = Parameter("equation", (Q8, [9], 1.0, 0), list(b"ik,kj->ij"))
reject("inner_sizes_differ", "EINSUM_EX", [X, OTHER, equation], OTHER)
image = (F32, [1, 2, 3, 4])
statistics = [(F32, [3]), *[(F32, [4])] * 3]
reject(
    "short_scale", "FUSED_BATCH_NORM_V3_EX", [image, *statistics, True, list(b"NHWC"), 0.5], image
)
arguments = [[1, 2, 3, 4], (F32, [4, 1, 1, 5]), image, 2, 1, 1]
reject("channels_differ", "TRANSPOSE_CONV_EX", arguments, image)

reject("shapes_differ", "PACK_EX", [X, OTHER, 2, 0], (F32, [2, 2, 3]))
reject("count_is_not_the_axis_size", "UNPACK_EX", [X, 2, 1], (F32, [2]), (F32, [2]))
reject("axis_past_the_rank", "SPLIT_V_EX", [X, [1, 2], [2], 2], (F32, [2, 1]), (F32, [2, 2]))
reject("axis_past_the_rank", "GATHER_EX", [X, [0, 1], 2], (F32, [2, 2]))
reject("axis_past_the_rank", "REVERSE_EX", [X, [2]], X)
reject("axis_past_the_rank", "TENSORFLOW_MAX_EX", [X, 2], (F32, [2]))
reject("axis_past_the_rank", "ONE_HOT_EX", [[0, 1], [3], ONE, ONE, 2], X)
reject("k_past_the_row", "TOPK_V2_EX", [X, 4], OTHER, (I32, [2, 4]))
reject("vector", "MATRIX_BAND_PART_EX", [(F32, [3]), [1], [1]], (F32, [3]))
reject("output_shorter_than_the_rank", "SHAPE_EX", [X], (I32, [1]))

reject("negative_size", "FILL_EX", [[2, -3], ONE], X)
reject("step_of_zero", "RANGE_EX", [[1.0], [4.0], [0.0]], (F32, [3]))
reject("three_seeds", "STATELESS_RANDOM_UNIFORM_EX", [[2, 3], [1, 2, 3]], X)
