"""Operations that change a tensor's shape or order. Expected values are NumPy's indexing."""

import numpy as np


def distinct(*shape):
    """Up to 211 different multiples of 1.1, out of order."""
    return (np.arange(1, np.prod(shape) + 1) * 37 % 211 - 100).reshape(shape) * 1.1


def probe(name, operation, x, arguments, expected, *more_types):
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    Model(operation.lower()).Operation(operation, source, *arguments).To(output)
    example = Example({source: x.ravel().tolist(), output: expected.ravel().tolist()}, name=name)
    unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=107)
    signed = DataTypeConverter("quant8_signed", scale=1.1, zeroPoint=-15)
    example.AddVariations("float16", unsigned, signed, *more_types)


omitted = Parameter("omitted", ("TENSOR_INT32", [0]), None)

x = distinct(2, 3, 5, 4)
probe("rank_4_to_rank_4", "RESHAPE", x, [[5, 2, 4, 3]], x.reshape(5, 2, 4, 3), "int32")
probe("inferred_size", "RESHAPE", x, [[4, -1, 3]], x.reshape(4, 10, 3), "int32")
probe("flatten", "RESHAPE", x, [[-1]], x.ravel(), "int32")

probe("to_nchw", "TRANSPOSE", x, [[0, 3, 1, 2]], x.transpose(0, 3, 1, 2), "relaxed")
probe("every_axis_moves", "TRANSPOSE", x, [[2, 0, 3, 1]], x.transpose(2, 0, 3, 1))
probe("rank_3", "TRANSPOSE", x[0], [[1, 2, 0]], x[0].transpose(1, 2, 0))
probe("omitted_order", "TRANSPOSE", distinct(11, 19), [omitted], distinct(11, 19).T)

probe("rank_5", "EXPAND_DIMS", x, [2], x[:, :, None], "int32")
probe("last_axis", "EXPAND_DIMS", x[0], [-1], x[0][..., None], "int32")
probe("most_negative_axis", "EXPAND_DIMS", x[0, 0], [-3], x[0, :1], "int32")

probe("vector_tail", "REVERSE", distinct(3, 37), [[1]], distinct(3, 37)[:, ::-1], "int32")
probe("first_axis", "REVERSE", x, [[0]], x[::-1], "int32")
deep = distinct(2, 1, 3, 1, 2, 5)
probe("rank_6", "REVERSE", deep, [[2]], deep[:, :, ::-1], "int32")

x = distinct(1, 3, 1, 5)
probe("listed_axis_only", "SQUEEZE", x, [[2]], x.reshape(1, 3, 5))
probe("negative_axis", "SQUEEZE", x, [[-4]], x.reshape(3, 1, 5))
probe("omitted_axes", "SQUEEZE", x, [omitted], x.reshape(3, 5))
probe("every_axis", "SQUEEZE", distinct(1, 1), [[0, 1]], distinct(1))

for name, x, multiples in (
    ("vector", distinct(7), [5]),
    ("different_multiples", distinct(2, 3, 5), [3, 1, 2]),
    ("rank_5", distinct(2, 1, 3, 1, 2), [1, 2, 2, 3, 1]),
):
    probe(name, "TILE", x, [multiples], np.tile(x, multiples), "int32")

for name, x, groups, axis in (
    ("last_axis", distinct(2, 3, 2, 15), 3, 3),
    ("negative_axis", distinct(2, 10, 3), 5, -2),
    ("vector", distinct(14), 2, 0),
):
    size = x.shape[axis] // groups
    order = [group * size + k for k in range(size) for group in range(groups)]
    probe(name, "CHANNEL_SHUFFLE", x, [groups, axis], x.take(order, axis))
