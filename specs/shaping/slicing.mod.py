"""SLICE, STRIDED_SLICE and GATHER. Expected values are NumPy's indexing."""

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


x = distinct(2, 4, 5, 3)
probe("every_axis", "SLICE", x, [[1, 1, 2, 0], [1, 2, 3, 2]], x[1:, 1:3, 2:, :2], "int32")
probe("to_the_end", "SLICE", x, [[0, 3, 1, 1], [-1, -1, 2, -1]], x[:, 3:, 1:3, 1:], "int32")
probe("unaligned_vector", "SLICE", distinct(67), [[3], [37]], distinct(67)[3:40], "int32")
deep = distinct(2, 3, 2, 3, 4)
probe("rank_5", "SLICE", deep, [[0, 1, 1, 0, 1], [2, 2, 1, 2, 3]], deep[:, 1:, 1:, :2, 1:], "int32")


def strided(name, x, begin, end, strides, expected, begin_mask=0, end_mask=0, shrink_mask=0):
    arguments = [begin, end, strides, begin_mask, end_mask, shrink_mask]
    probe(name, "STRIDED_SLICE", x, arguments, expected)


strided("uneven_strides", x, [0, 1, 0, 0], [2, 4, 5, 3], [1, 2, 3, 1], x[:, 1::2, ::3])
x = distinct(4, 5, 7)
strided("negative_positions", x, [-3, 0, -5], [-1, -2, 7], [1, 1, 2], x[-3:-1, :-2, -5::2])
strided("backward", x, [3, 4, -1], [0, 1, -7], [-1, -2, -3], x[3:0:-1, 4:1:-2, -1:-7:-3])
strided("clamped", x, [-9, 1, 50], [99, 3, -50], [1, 1, -2], x[:, 1:3, ::-2])
strided("masks", x, [2, 2, 2], [3, 3, 5], [1, 1, 1], x[:3, 2:, 2:], 0b001, 0b110)
strided(
    "masks_backward", x, [1, 3, 2], [0, 1, 1], [-1, -1, -2], x[:0:-1, 3::-1, ::-2], 0b101, 0b110
)
strided("shrink", x, [2, 1, 0], [3, 4, 7], [1, 1, 3], x[2, 1:4, ::3], shrink_mask=0b001)
strided("shrink_every_axis", x, [1, 2, 3], [2, 3, 4], [1, 1, 1], x[1, 2, 3:4], shrink_mask=0b111)

probe("repeated_indices", "GATHER", x, [0, [3, 0, 3]], x[[3, 0, 3]], "int32")
probe("negative_axis", "GATHER", x, [-1, [6, 2, 0, 5]], x[..., [6, 2, 0, 5]], "int32")
indices = np.array([[4, 0, 1], [2, 2, 3]])
matrix = Parameter("indices", ("TENSOR_INT32", [2, 3]), indices.ravel().tolist())
probe("matrix_of_indices", "GATHER", x, [1, matrix], x[:, indices], "int32")
# Neither a byte nor a float16 can hold these indices.
table, far = distinct(2063), [2049, 257, 2061, 2051]
probe("large_indices", "GATHER", table, [0, far], table[far], "int32")
