"""MEAN and the REDUCE operations. Expected values are NumPy's reductions, in float64."""

import random

import numpy as np


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, definition, x, axes, keep):
    kind = "TENSOR_BOOL8" if x.dtype == bool else "TENSOR_FLOAT32"
    # With no axis left, the result has shape [1].
    expected = np.atleast_1d(definition(x, tuple({a % x.ndim for a in axes}), keepdims=keep))
    source = Input("input", (kind, list(x.shape)))
    output = Output("output", (kind, list(expected.shape)))
    flag = int(keep) if operation == "MEAN" else keep
    Model(operation.lower()).Operation(operation, source, axes, flag).To(output)
    example = Example({source: x.ravel().tolist(), output: expected.ravel().tolist()}, name=name)
    if operation in ("MEAN", "REDUCE_MAX", "REDUCE_MIN"):
        unsigned = DataTypeConverter("quant8", scale=1 / 16, zeroPoint=150)
        signed = DataTypeConverter("quant8_signed", scale=1 / 16, zeroPoint=-11)
        example.AddVariations("relaxed", "float16", unsigned, signed)
    elif x.dtype != bool:
        example.AddVariations("relaxed", "float16")


for name, shape, axes, keep in (
    ("height_and_width_kept", [2, 3, 5, 7], [1, 2], True),
    ("negative_axis_vector_tail", [3, 37], [-1], False),
    ("separate_axes_repeated", [3, 4, 2, 5], [2, 0, -2], False),
    ("all_axes", [2, 3, 5], [0, 1, 2], False),
):
    # Sums of these are exact in float16, in any order.
    x = noise(shape, 4, 1 / 8, seed=len(name))
    probe(name, "MEAN", np.mean, x + 1.5, axes, keep)
    probe(name, "REDUCE_SUM", np.sum, x + 1.5, axes, keep)
    # A running maximum or minimum that starts at zero never leaves it.
    probe(name, "REDUCE_MAX", np.max, x / 2 - 3, axes, keep)
    probe(name, "REDUCE_MIN", np.min, x / 2 + 3, axes, keep)
    powers_of_two = np.where(x < 0, -1.0, 1.0) * 2.0 ** noise(shape, 0.7, 1, seed=1)
    probe(name, "REDUCE_PROD", np.prod, powers_of_two, axes, keep)

for name, shape, axes, keep in (
    ("height_and_width_kept", [2, 3, 5, 7], [1, 2], True),
    ("negative_axis_vector_tail", [5, 37], [-1], False),
    ("separate_axes_repeated", [3, 4, 2, 5], [2, 0, -2], False),
):
    rare = np.zeros(shape, bool)
    rare.flat[[0, 41, 59, -1]] = True
    probe(name, "REDUCE_ANY", np.any, rare, axes, keep)
    probe(name, "REDUCE_ALL", np.all, ~rare, axes, keep)

probe("all_axes", "REDUCE_ANY", np.any, np.arange(15).reshape(3, 5) == 14, [0, 1], False)
probe("all_axes", "REDUCE_ALL", np.all, np.ones((3, 5), bool), [1, 0], False)
