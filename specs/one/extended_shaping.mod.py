"""ONE's operations that move or pick values. Expected values are NumPy's indexing."""

# nncts: beyond-standard

import numpy as np


def distinct(*shape):
    """Up to 211 different multiples of 1.1, out of order."""
    return (np.arange(1, np.prod(shape) + 1) * 37 % 211 - 100).reshape(shape) * 1.1


def probe(name, operation, arguments, results, types=("float16", "int32"), quantized=True):
    """An array is a model input: float32, or int32 if it holds integers."""
    values = {}

    def declare(role, array):
        kind = "TENSOR_INT32" if array.dtype.kind == "i" else "TENSOR_FLOAT32"
        operand = role("input" if role is Input else "output", (kind, list(array.shape)))
        values[operand] = array.ravel().tolist()
        return operand

    operands = [declare(Input, a) if isinstance(a, np.ndarray) else a for a in arguments]
    outputs = [declare(Output, result) for result in results]
    Model(operation.lower()).Operation(operation, *operands).To(outputs)
    if quantized:
        unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=107)
        types = [*types, unsigned, DataTypeConverter("quant8_signed", scale=1.1, zeroPoint=-15)]
    Example(values, name=name).AddVariations(*types)


x = distinct(3, 4, 7)
indices = np.array([[2, 0, 1], [2, 2, 0]])
for name, axis, sizes in ("first_axis", 0, [1, 2]), ("negative_axis", -1, [2, 4, 1]):
    parts = list(np.moveaxis(x, axis, 0))
    probe(name, "PACK_EX", [*parts, len(parts), axis], [x])
    probe(name, "UNPACK_EX", [x, len(parts), axis], parts)
    pieces = np.split(x, np.cumsum(sizes[:-1]), axis)
    probe(name, "SPLIT_V_EX", [x, sizes, [axis], len(sizes)], pieces)
    probe(name, "GATHER_EX", [x, indices, axis], [x.take(indices, axis)])
    probe(name, "TENSORFLOW_MAX_EX", [x, axis], [x.max(axis)])

probe("inferred_size", "SPLIT_V_EX", [x, [1, -1], [1], 2], [x[:, :1], x[:, 1:]])
probe("middle_axis", "REVERSE_EX", [x, [1]], [x[:, ::-1]])
probe("vector_tail", "REVERSE_EX", [distinct(37), np.array([0])], [distinct(37)[::-1]])
probe(
    "two_axes_kept",
    "TENSORFLOW_MAX_EX",
    [x, [0, 2], True],
    [x.max((0, 2), keepdims=True)],
    ["float16"],
)
probe("rank_3", "SHAPE_EX", [x], [np.array(x.shape)])
probe(
    "bool8",
    "SHAPE_EX",
    [Parameter("input", ("TENSOR_BOOL8", [2, 1, 3]), [1] * 6)],
    [np.array([2, 1, 3])],
    (),
    False,
)

for name, x, k in ("vector_tail", distinct(3, 37), 4), ("whole_row", distinct(7), 7):
    order = np.argsort(-x)[..., :k]
    probe(name, "TOPK_V2_EX", [x, k], [np.take_along_axis(x, order, -1), order])

for name, x, shape in (
    ("new_axis", distinct(5), [3, 5]),
    ("inner_axes", distinct(3, 1, 2, 1), [3, 4, 2, 5]),
):
    probe(name, "BROADCAST_TO_EX", [x, shape], [np.broadcast_to(x, shape)], quantized=False)

# A negative count keeps the whole triangle.
for name, x, lower, upper in (
    ("uneven_band_wide", distinct(2, 4, 7), 1, 2),
    ("lower_triangle_tall", distinct(2, 1, 5, 3), -1, 0),
    ("upper_triangle", distinct(3, 5), 0, -1),
):
    band = np.triu(x, -lower) if lower >= 0 else x
    band = np.tril(band, upper) if upper >= 0 else band
    arguments = [x, np.array([lower]), np.array([upper])]
    probe(name, "MATRIX_BAND_PART_EX", arguments, [band], quantized=False)
