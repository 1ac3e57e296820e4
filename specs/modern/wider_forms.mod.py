"""Forms of NNAPI's operations that it lacks: more ranks, broadcasting, rescaling, output padding.

Expected values are NumPy's, in float64.
"""

# nncts: beyond-standard

import numpy as np

F32 = "TENSOR_FLOAT32"
TYPES = {"float64": F32, "bool": "TENSOR_BOOL8", "int64": "TENSOR_INT32"}
MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
NONE, RELU = 0, 1


def wave(shape, phase=0, limit=2):
    """Uneven multiples of a quarter, none of them 0."""
    angles = np.arange(np.prod(shape, dtype=int)) ** 1.3 + phase + 4
    return np.asarray((np.floor(np.sin(angles) * limit * 2) / 2 + 0.25).reshape(shape))


def probe(name, operation, arguments, *results, **options):
    """An array is a model input. Gives the example, those inputs and the outputs."""
    values = {}

    def declare(role, array):
        operand = role(role.__name__.lower(), (TYPES[array.dtype.name], array.shape))
        values[operand] = array
        return operand

    operands = [declare(Input, a) if isinstance(a, np.ndarray) else a for a in arguments]
    outputs = [declare(Output, np.asarray(result)) for result in results]
    Model(operation.lower()).Operation(operation, *operands, **options).To(outputs)
    return Example(values, name=name).DisableLifeTimeVariation(), *values


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


for shape in [], [2, 3, 1, 2, 3], [2, 1, 3, 2, 1, 3], [2, 1, 2, 3, 1, 2, 1, 3]:
    rank, x = len(shape), wave(shape)
    name = f"rank_{rank}"
    # It stretches along every other axis, which no runtime can merge into fewer.
    y = wave([size if axis % 2 else 1 for axis, size in enumerate(shape)], 2)
    probe(name, "ADD", [x, y, NONE], x + y)
    probe(name, "MUL", [y, x, NONE], x * y)
    probe(name, "LOGISTIC", [x], 1 / (1 + np.exp(-x)))
    probe(name, "RESHAPE", [x, [-1, 1]], x.reshape(-1, 1))
    probe(name, "EXPAND_DIMS", [x, -1], x[..., None])
    if rank in (0, 6):
        probe(name, "SUB", [x, y, NONE], x - y)
        probe(name, "DIV", [x, y, NONE], x / y)
        probe(name, "TANH", [x], np.tanh(x))
        probe(name, "FLOOR", [x], np.floor(x))
        probe(name, "NEG", [x], -x)
        probe(name, "RELU1", [np.asarray(x * 1.5)], np.clip(x * 1.5, -1, 1))
        probe(name, "LESS", [x, np.asarray(-y)], x < -y)
        probe(name, "CAST", [np.asarray(x * 3)], np.trunc(x * 3).astype(int))
    if not rank:
        continue
    order = [axis * (3 if rank != 6 else 5) % rank for axis in range(1, rank + 1)]
    margins = [[axis % 3 == 0, axis % 4 == 1] for axis in range(rank)]
    paddings = Parameter("paddings", ("TENSOR_INT32", [rank, 2]), margins)
    starts, counts = [size // 3 for size in shape], [1 + (axis % 3 == 1) for axis in range(rank)]
    probe(name, "MAXIMUM", [x, y], np.maximum(x, y))
    probe(name, "TRANSPOSE", [x, order], x.transpose(order))
    probe(name, "CONCATENATION", [x, -x, rank - 2], np.concatenate([x, -x], -2))
    probe(name, "SPLIT", [x, rank - 1, 3], *np.split(x, 3, -1))
    probe(name, "PAD", [x, paddings], np.pad(x, np.array(margins, int)))
    probe(name, "SLICE", [x, starts, [-1] * rank], x[*(slice(start, None) for start in starts)])
    steps = [*counts[:-1], -counts[-1]]
    strided = x[*(slice(None, None, step) for step in steps)]
    every = 2**rank - 1
    probe(name, "STRIDED_SLICE", [x, [0] * rank, [0] * rank, steps, every, every, 0], strided)
    probe(name, "TILE", [x, counts], np.tile(x, counts))
    probe(name, "GATHER", [x, rank - 1, [2, 0]], x[..., [2, 0]])
    probe(name, "MEAN", [x, [0, -1], 1], x.mean((0, -1), keepdims=True))
    probe(name, "REDUCE_SUM", [x, [0, 3], False], x.sum((0, 3)))
    probe(name, "REDUCE_MAX", [x, [3, -1], True], x.max((3, -1), keepdims=True))
    probe(name, "SOFTMAX", [x, 1.0, 3], softmax(x, 3))
    probe(
        name,
        "FULLY_CONNECTED",
        [x, wave([5, 3], 2), wave([5], 3), NONE],
        x.reshape(-1, 3) @ wave([5, 3], 2).T + wave([5], 3),
    )

x, lone = wave([3, 5]), np.array(-1.75)
probe("rank_0_broadcasts", "SUB", [lone, x, NONE], lone - x)
probe("to_rank_0", "REDUCE_SUM", [x, [0, 1], False], x.sum())
probe("to_rank_0", "MEAN", [x, [1, 0], 0], x.mean())
probe("to_rank_0", "ARGMAX", [np.array([1.0, -4, 7, 2, 3]), 0], 2)
probe("to_rank_0", "SQUEEZE", [lone.reshape(1, 1), [0, 1]], lone)

for name, left, right, adjoint_a, adjoint_b in (
    ("shared_matrix", [2, 3, 7], [7, 5], False, False),
    ("shared_left_matrix", [3, 7], [2, 7, 5], True, False),
    ("broadcast_both_ways", [2, 1, 3, 4], [1, 3, 4, 5], False, True),
    ("broadcast_ranks_and_ones", [3, 1, 2, 5], [2, 1, 2, 5, 3], True, True),
    ("rank_6", [2, 1, 2, 1, 2, 3], [2, 2, 1, 3, 3, 2], False, False),
):
    x, y = wave(left), wave(right, 1)
    a, b = x.swapaxes(-1, -2) if adjoint_a else x, y.swapaxes(-1, -2) if adjoint_b else y
    example, a, b, output = probe(name, "BATCH_MATMUL", [a, b, adjoint_a, adjoint_b], x @ y)
    kind = "TENSOR_QUANT8_ASYMM_SIGNED"
    types = {a: (kind, 1 / 36, 20), b: (kind, 1 / 28, 0), output: (kind, 0.11, 7)}
    example.AddVariations("float16", DataTypeConverter().Identify(types))

image = wave([2, 3, 5, 7], limit=3)
for operation, function, keep, scale in (
    ("MEAN", np.mean, 1, 0.012),
    ("REDUCE_SUM", np.sum, True, 0.17),
    ("REDUCE_MAX", np.max, True, 0.019),
    ("REDUCE_MIN", np.min, True, 0.031),
):
    for name, axes in ("rescaled_image", (1, 2)), ("rescaled_last_axis", (3,)):
        expected = function(image, axes, keepdims=True)
        example, source, output = probe(name, operation, [image, list(axes), keep], expected)
        converters = [
            DataTypeConverter().Identify(
                {source: (kind, 1 / 36, middle + 11), output: (kind, scale, middle - 23)}
            )
            for kind, middle in MIDDLES.items()
        ]
        example.AddVariations(*converters, includeDefault=False)


def transposed(name, taps, strides, pads, extra, activation=NONE):
    """Pairs are (height, width), and `pads` is ((top, bottom), (left, right))."""
    x, filters, offsets = wave([1, 3, 4, 2]), wave([3, *taps, 2], 1, 1), wave([3], 2)
    size = (np.array(x.shape[1:3]) - 1) * strides + taps + extra
    full = np.zeros((1, *size, 3))
    for row, column in np.ndindex(x.shape[1:3]):
        stamp = np.einsum("c,ohwc->hwo", x[0, row, column], filters)
        full[0, row * strides[0] :, column * strides[1] :][: taps[0], : taps[1]] += stamp
    (top, bottom), (left, right) = pads
    expected = full[:, top : size[0] - bottom, left : size[1] - right] + offsets
    weights = Parameter("filter", (F32, filters.shape), filters)
    bias = Parameter("bias", (F32, [3]), offsets)
    arguments = [x, weights, bias, left, right, top, bottom, *strides[::-1], activation, False]
    expected = np.maximum(expected, 0) if activation else expected
    example, source, output = probe(
        name, "TRANSPOSE_CONV_2D", arguments, expected, output_padding=extra
    )
    kind = "TENSOR_QUANT8_ASYMM_SIGNED"
    types = {source: (kind, 1 / 36, 20), weights: (kind, 1 / 100, 0), output: (kind, 0.07, 7)}
    example.AddVariations(DataTypeConverter().Identify(types | {bias: ("TENSOR_INT32", 1 / 3600)}))


transposed("output_padding_doubles_the_size", (3, 3), (2, 2), ((1, 1), (1, 1)), (1, 1))
# No window reaches the added rows and columns, which hold the bias alone.
transposed("output_padding_past_the_windows", (2, 3), (3, 2), ((0, 0), (0, 0)), (2, 1))
transposed("output_padding_on_one_axis", (3, 2), (2, 3), ((0, 1), (1, 0)), (0, 2), RELU)
