"""ADD, SUB, MUL and DIV. Expected values are NumPy's float64 arithmetic, then the activation."""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
NONE, RELU, RELU1, RELU6 = CLAMPS
DEFINITIONS = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, a_shape, b_shape, activation=NONE, output_scale=0.07, offset=0):
    """`offset` moves the operands' values apart, and their zero points with them."""
    x, y = noise(a_shape, 4, 1 / 8, seed=1) + offset, noise(b_shape, 3, 1 / 4, seed=2) - offset
    y[y == 0] = -0.75
    expected = np.clip(DEFINITIONS[operation](x, y), *CLAMPS[activation])
    a = Input("a", ("TENSOR_FLOAT32", a_shape))
    b = Input("b", ("TENSOR_FLOAT32", b_shape))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    Model(operation.lower()).Operation(operation, a, b, activation).To(output)
    values = {a: x.ravel().tolist(), b: y.ravel().tolist(), output: expected.ravel().tolist()}
    types = ["relaxed", "float16"]
    if operation != "DIV":
        for kind, middle in MIDDLES.items():
            inputs = {
                a: (kind, 1 / 24, middle - 20 - 24 * offset),
                b: (kind, 1 / 32, middle + 25 + 32 * offset),
            }
            types.append(
                DataTypeConverter().Identify({**inputs, output: (kind, output_scale, middle - 9)})
            )
    return Example(values, name=name).AddVariations(*types)


for operation in DEFINITIONS:
    probe("vector_tail", operation, [131], [131])
    probe("broadcast_both_ways", operation, [2, 1, 5, 1], [3, 1, 7])
    for example in (
        probe("broadcast_first", operation, [5], [2, 3, 5]),
        probe("broadcast_single_value", operation, [3, 11], [1]),
        probe("broadcast_single_value_first", operation, [1], [3, 11]),
        probe("relu", operation, [2, 3, 7], [2, 1, 7], RELU),
        probe("relu1", operation, [3, 13], [3, 13], RELU1),
        probe("relu6", operation, [2, 9, 1], [1, 1, 17], RELU6),
    ):
        example.DisableLifeTimeVariation()

for operation in "ADD", "SUB", "MUL":
    for example in (
        probe("saturation", operation, [5, 7], [5, 7], output_scale=0.022),
        probe("relu6_past_the_range", operation, [5, 7], [5, 7], RELU6, output_scale=0.022),
        # A stored value less its zero point does not fit in a signed byte.
        probe("far_zero_points", operation, [5, 7], [5, 7], output_scale=0.4, offset=3),
    ):
        example.DisableLifeTimeVariation()
