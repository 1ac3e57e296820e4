"""ARGMAX, ARGMIN and TOPK_V2. Expected values come from NumPy's argmax, argmin and stable sort."""

import numpy as np


def distinct(*shape):
    """Up to 211 different multiples of 1.1, out of order."""
    return (np.arange(1, np.prod(shape) + 1) * 37 % 211 - 100).reshape(shape) * 1.1


def probe(name, operation, x, argument, *results):
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    outputs = {}
    for result in map(np.atleast_1d, results):
        kind = "TENSOR_FLOAT32" if result.dtype == float else "TENSOR_INT32"
        outputs[Output("output", (kind, list(result.shape)))] = result.ravel().tolist()
    Model(operation.lower()).Operation(operation, source, argument).To(*outputs)
    unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=107)
    signed = DataTypeConverter("quant8_signed", scale=1.1, zeroPoint=-15)
    example = Example({source: x.ravel().tolist(), **outputs}, name=name)
    example.AddVariations("float16", "int32", unsigned, signed)


ties = np.array([[1, 7, -3, 7, -3, 2, 7], [-9, -4, -9, -2, -2, -9, -5]]) * 1.1
# The extremes lie where neither a byte nor a float16 can hold their index.
long_row = distinct(2063).clip(-55, 55)
long_row[[2051, 2057, 301]] = np.array([90, -90, 70]) * 1.1

for name, x, axis in (
    ("first_axis", distinct(5, 3, 4), 0),
    ("negative_axis_rank_5", distinct(2, 1, 5, 3, 4), -3),
    ("vector_tail", distinct(131), -1),
    ("long_row", long_row, 0),
    # Android's CPU reference takes the first of equal values.
    ("first_of_ties", ties, 1),
):
    probe(name, "ARGMAX", x, axis, x.argmax(axis))
    probe(name, "ARGMIN", x, axis, x.argmin(axis))

for name, x, k in (
    ("vector_tail", distinct(3, 67), 5),
    ("one_of_rank_4", distinct(2, 3, 2, 7), 1),
    ("whole_row", distinct(11), 11),
    ("long_row", long_row, 2),
    # The definition puts the larger index first, unlike TensorFlow.
    ("last_of_ties", ties, 4),
):
    order = np.argsort(x, kind="stable")[..., ::-1][..., :k]
    probe(name, "TOPK_V2", x, k, np.take_along_axis(x, order, -1), order)
