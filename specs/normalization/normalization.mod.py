"""L2, local response and instance normalization. Expected values are their float64 formulas."""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, x, arguments, expected, half_types=("relaxed", "float16")):
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(x.shape)))
    model = Model(operation.removesuffix("_NORMALIZATION").lower())
    model.Operation(operation, source, *arguments).To(output)
    types = list(half_types)
    if operation == "L2_NORMALIZATION":
        for kind, middle in MIDDLES.items():
            changes = {source: (kind, 1 / 20, middle - 31), output: (kind, 1 / 128, middle)}
            types.append(DataTypeConverter().Identify(changes))
    values = {source: x.ravel().tolist(), output: expected.ravel().tolist()}
    Example(values, name=name).AddVariations(*types)


def l2(name, x, *axis):
    length = np.sqrt((x**2).sum(axis or -1, keepdims=True))
    probe(name, "L2_NORMALIZATION", x, axis, x / np.where(length == 0, 1, length))


l2("default_axis_vector_tail", noise([2, 1, 3, 37], 4, 1 / 4))
l2("first_axis", noise([5, 3], 4, 1 / 4, seed=1), 0)
l2("negative_axis", noise([2, 4, 3, 5], 4, 1 / 4, seed=2), -3)
# A row of zeros stays zero, and a result of 1 is one step past the quantized range.
l2("zero_row_and_unit_rows", np.array([[0, 0, 0], [0, 2.5, 0], [-3, 0, 0], [1, -2, 2]]), 1)


def local_response(name, x, radius, bias, alpha, beta, *axis):
    along = axis[0] if axis else -1
    squares = np.moveaxis(x**2, along, 0)
    sums = [squares[max(d - radius, 0) : d + radius + 1].sum(0) for d in range(len(squares))]
    # Alpha is not divided by the window's size, as it is in ONNX and Caffe.
    expected = x / (bias + alpha * np.moveaxis(np.array(sums), 0, along)) ** beta
    probe(name, "LOCAL_RESPONSE_NORMALIZATION", x, [radius, bias, alpha, beta, *axis], expected)


local_response("default_axis", noise([2, 2, 3, 19], 3, 1 / 4), 2, 1.5, 0.25, 0.75)
local_response("radius_past_the_axis", noise([3, 5], 3, 1 / 4, seed=1), 7, 2.0, 0.5, 0.5, 0)
local_response("negative_axis", noise([2, 6, 3, 4], 3, 1 / 4, seed=2), 1, 0.5, 0.125, 1.0, -3)
local_response("radius_zero", noise([11], 3, 1 / 4, seed=3), 0, 1.0, 2.0, 0.25, 0)

for name, shape, gamma, beta, epsilon, nchw in (
    ("each_image_and_channel", [2, 3, 5, 4], 1.5, -0.75, 2.0**-10, False),
    ("nchw", [2, 3, 4, 5], -0.5, 2.0, 2.0**-10, True),
    ("large_epsilon", [1, 2, 3, 19], 1.0, 0.25, 1.5, False),
):
    x = noise(shape, 2, 1 / 4, seed=4) + noise([shape[0], 1, 1, shape[3]], 2, 1, seed=5)
    mean, variance = x.mean((1, 2), keepdims=True), x.var((1, 2), keepdims=True)
    expected = (x - mean) * gamma / np.sqrt(variance + epsilon) + beta
    if nchw:
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    probe(name, "INSTANCE_NORMALIZATION", x, [gamma, beta, epsilon, nchw], expected)

# The mean of the squares less the square of the mean cancels here. Half precision is too coarse.
x = noise([2, 8, 8, 3], 2, 1 / 4, seed=6) + np.array([48, -40, 56])
expected = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 2.0**-10)
probe("large_mean", "INSTANCE_NORMALIZATION", x, [1.0, 0.0, 2.0**-10, False], expected, ())
