"""ONE's products, transposed convolution and batch normalization. Expected values are float64
sums of products, and the normalization formula."""

# nncts: beyond-standard

import random

import numpy as np

SAME, VALID = 1, 2


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, arguments, expected):
    """An array is a model input. Gives the example, those inputs and the output."""
    values = {}

    def declare(role, array):
        operand = role(
            "input" if role is Input else "output", ("TENSOR_FLOAT32", list(array.shape))
        )
        values[operand] = array.ravel().tolist()
        return operand

    operands = [declare(Input, a) if isinstance(a, np.ndarray) else a for a in arguments]
    Model(operation.lower()).Operation(operation, *operands).To(declare(Output, expected))
    return Example(values, name=name), *values


def text(letters):
    return Parameter(
        "text", ("TENSOR_QUANT8_ASYMM", [len(letters)], 1.0, 0), list(letters.encode())
    )


for name, a_shape, b_shape, adjoint_a, adjoint_b in (
    ("vector_tail", [3, 35], [35, 19], False, False),
    ("adjoint_first_broadcast_rank", [2, 3, 4], [4, 5], True, False),
    ("adjoint_second_broadcast_both_ways", [2, 1, 3, 4], [3, 4, 5], False, True),
    ("adjoint_both", [2, 3, 7], [2, 7, 5], True, True),
):
    x, y = noise(a_shape, 2, 1 / 4, seed=1), noise(b_shape, 2, 1 / 4, seed=2)
    a, b = x.swapaxes(-1, -2) if adjoint_a else x, y.swapaxes(-1, -2) if adjoint_b else y
    probe(name, "BATCH_MATMUL_EX", [a, b, adjoint_a, adjoint_b], x @ y)

for name, equation, a_shape, b_shape in (
    ("matrix_product_transposed", "ik,kj->ji", [3, 7], [7, 5]),
    ("attention_scores", "bqhd,bkhd->bhqk", [2, 3, 4, 7], [2, 5, 4, 7]),
    ("two_summed_axes", "abcd,dce->abe", [2, 3, 4, 5], [5, 4, 7]),
):
    x, y = noise(a_shape, 2, 1 / 4, seed=3), noise(b_shape, 2, 1 / 4, seed=4)
    probe(name, "EINSUM_EX", [x, y, text(equation)], np.einsum(equation, x, y))

x = noise([2, 3, 4, 5], 2, 1 / 2, seed=5)
for name, padding, (tall, wide), (down, across), crop in (
    ("valid", VALID, (3, 4), (1, 2), np.s_[:]),
    ("same_odd_cell", SAME, (3, 6), (2, 3), np.s_[:, :-1, 1:-2]),
):
    filters = noise([3, tall, wide, 5], 1, 1 / 4, seed=6)
    full = np.zeros((2, 2 * down + tall, 3 * across + wide, 3))
    for row, column in np.ndindex(3, 4):
        patch = np.einsum("nc,oijc->nijo", x[:, row, column], filters)
        full[:, row * down : row * down + tall, column * across : column * across + wide] += patch
    arguments = [list(full[crop].shape), filters, x, padding, across, down]
    example, *tensors = probe(name, "TRANSPOSE_CONV_EX", arguments, full[crop])
    choices = [("TENSOR_QUANT8_ASYMM", *pair) for pair in ((0.01, 109), (1 / 46, 151), (0.08, 114))]
    example.AddVariations(DataTypeConverter().Identify(dict(zip(tensors, choices, strict=True))))

# In training, each channel's statistics are the batch's own, and the given ones are ignored.
gain, offset = noise([5], 2, 1 / 4, seed=7), noise([5], 2, 1 / 4, seed=8)
expected = (x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + 0.25) * gain + offset
training = Parameter("is_training", ("TENSOR_BOOL8", [1]), [True])
for name, settings in (
    ("training_tensor_settings", [training, text("NHWC"), [0.25]]),
    ("training_scalar_settings", [True, list(b"NHWC"), 0.25]),
):
    arguments = [x, gain, offset, np.full(5, 9.0), np.full(5, 4.0), *settings]
    probe(name, "FUSED_BATCH_NORM_V3_EX", arguments, expected)

# Otherwise the given statistics count. After a convolution, they may be folded into its weights.
means, variances = noise([5], 2, 1 / 4, seed=9), np.array([0.75, 3.75, 0, 15.75, 0.75])
settings = [False, text("NHWC"), 0.25]


def normalized(values):
    return (values - means) / np.sqrt(variances + 0.25) * gain + offset


def constant(array):
    return Parameter("constant", ("TENSOR_FLOAT32", list(array.shape)), array)


def two_steps(name, given, first, middle, second, expected):
    """Each step is an operation and its arguments, with `...` for the tensor before it."""
    source, inner, output = (
        role(word, ("TENSOR_FLOAT32", list(array.shape)))
        for role, word, array in (
            (Input, "input", given),
            (Internal, "inner", middle),
            (Output, "output", expected),
        )
    )
    model = Model(name)
    for step, before, after in (first, source, inner), (second, inner, output):
        model.Operation(*(before if each is ... else each for each in step)).To(after)
    Example({source: given, output: expected})


statistics = [gain, offset, means, variances]
probe("inference", "FUSED_BATCH_NORM_V3_EX", [x, *statistics, *settings], normalized(x))
weights, bias = noise([5, 1, 1, 5], 1, 1 / 4, seed=10), np.array([3, -2, 1, 5, -4.0])
for word, activation in ("", 0), ("_relu", 1):
    y = np.maximum(x @ weights[:, 0, 0].T + bias, 0 if activation else -np.inf)
    conv = ["CONV_2D", ..., constant(weights), constant(bias), VALID, 1, 1, activation]
    norm = ["FUSED_BATCH_NORM_V3_EX", ..., *map(constant, statistics), *settings]
    two_steps(f"conv{word}_batch_norm", x, conv, y, norm, normalized(y))

# An explicit broadcast may be dropped only where the other operand brings about the same shape.
row = noise([1, 4], 4, 1 / 2, seed=11)
spread = np.broadcast_to(row, (3, 4))
for word, shape in ("same", [3, 4]), ("smaller", [4]), ("larger", [2, 1, 4]):
    other = noise(shape, 4, 1 / 2, seed=12)
    first, second = ["BROADCAST_TO_EX", ..., [3, 4]], ["SUB", constant(other), ..., 0]
    two_steps(f"broadcast_beside_{word}", row, first, spread, second, other - spread)
