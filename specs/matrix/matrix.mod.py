"""FULLY_CONNECTED and BATCH_MATMUL. Expected values are NumPy's matrix product, in float64.

Products are multiples of 1/8 and sums stay small, so float16 is exact in any order.
"""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
NONE, RELU, RELU1, RELU6 = CLAMPS


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def fully_connected(name, shape, units, size, activation=NONE, scale=0.13):
    x, matrix = noise(shape, 2, 1 / 2, seed=1), noise([units, size], 1, 1 / 4, seed=2)
    offsets = noise([units], 4, 1 / 2, seed=3)
    expected = np.clip(x.reshape(-1, size) @ matrix.T + offsets, *CLAMPS[activation])
    source = Input("input", ("TENSOR_FLOAT32", shape))
    weights = Parameter("weights", ("TENSOR_FLOAT32", [units, size]), matrix.ravel().tolist())
    bias = Parameter("bias", ("TENSOR_FLOAT32", [units]), offsets.tolist())
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    model = Model("fully_connected")
    model.Operation("FULLY_CONNECTED", source, weights, bias, activation).To(output)
    types = ["relaxed", "float16"]
    for kind, middle in MIDDLES.items():
        changes = {source: (kind, 1 / 46, middle + 30), weights: (kind, 1 / 100, middle - 17)}
        changes |= {bias: ("TENSOR_INT32", 1 / 4600, 0), output: (kind, scale, middle - 8)}
        types.append(DataTypeConverter().Identify(changes))
    values = {source: x.ravel().tolist(), output: expected.ravel().tolist()}
    return Example(values, name=name).AddVariations(*types)


fully_connected("vector_tail", [3, 67], 19, 67)
for example in (
    fully_connected("one_row", [1, 35], 9, 35),
    # The rows are as long as the weights say, which is neither the last axis nor a whole image.
    fully_connected("flattened_across_axes", [2, 3, 2, 5], 4, 15),
    fully_connected("relu", [4, 9], 5, 9, RELU),
    fully_connected("relu1", [4, 3], 7, 3, RELU1, scale=0.02),
    fully_connected("relu6", [5, 33], 7, 33, RELU6, scale=0.07),
    fully_connected("saturation", [4, 9], 5, 9, scale=0.015),
):
    example.DisableLifeTimeVariation()


def batch_matmul(name, batch, rows, inner, columns, adjoint_a, adjoint_b):
    x, y = noise([*batch, rows, inner], 3, 1, seed=4), noise([*batch, inner, columns], 4, 1, seed=5)
    expected = x @ y
    x, y = x.swapaxes(-1, -2) if adjoint_a else x, y.swapaxes(-1, -2) if adjoint_b else y
    a = Input("a", ("TENSOR_FLOAT32", list(x.shape)))
    b = Input("b", ("TENSOR_FLOAT32", list(y.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    Model("batch_matmul").Operation("BATCH_MATMUL", a, b, adjoint_a, adjoint_b).To(output)
    kind = "TENSOR_QUANT8_ASYMM_SIGNED"
    changes = {a: (kind, 1 / 31, 20), b: (kind, 1 / 25, -13), output: (kind, 0.45, 7)}
    values = {a: x.ravel().tolist(), b: y.ravel().tolist(), output: expected.ravel().tolist()}
    signed = DataTypeConverter().Identify(changes)
    Example(values, name=name).AddVariations("relaxed", "float16", "int32", signed)


batch_matmul("vector_tail", [], 5, 35, 19, False, False)
batch_matmul("adjoint_first", [3], 2, 5, 4, True, False)
batch_matmul("adjoint_second", [2, 3], 4, 7, 5, False, True)
batch_matmul("adjoint_both", [2], 3, 5, 7, True, True)
