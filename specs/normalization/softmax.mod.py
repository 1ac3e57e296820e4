"""SOFTMAX and LOG_SOFTMAX. Expected values are their formulas in float64."""

import random

import numpy as np

LOWEST = {"TENSOR_QUANT8_ASYMM": 0, "TENSOR_QUANT8_ASYMM_SIGNED": -128}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, x, beta, *axis, scale=1 / 16):
    along = axis[0] if axis else -1
    shifted = beta * (x - x.max(along, keepdims=True))
    logarithm = shifted - np.log(np.exp(shifted).sum(along, keepdims=True))
    expected = np.exp(logarithm) if operation == "SOFTMAX" else logarithm
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(x.shape)))
    Model("log" if operation == "LOG_SOFTMAX" else None).Operation(
        operation, source, beta, *axis
    ).To(output)
    types = ["relaxed", "float16"]
    if operation == "SOFTMAX":
        for kind, low in LOWEST.items():
            changes = {source: (kind, scale, low + 113), output: (kind, 1 / 256, low)}
            types.append(DataTypeConverter().Identify(changes))
    values = {source: x.ravel().tolist(), output: expected.ravel().tolist()}
    Example(values, name=name).AddVariations(*types)


probe("default_axis_vector_tail", "SOFTMAX", noise([3, 37], 6, 1 / 16), 1.0)
probe("default_axis_rank_4", "SOFTMAX", noise([2, 3, 2, 5], 4, 1 / 16), 0.625)
probe("vector_tail", "LOG_SOFTMAX", noise([3, 37], 6, 1 / 16), 1.0, 1)
probe("rank_5", "LOG_SOFTMAX", noise([2, 1, 3, 4, 2], 4, 1 / 16), 0.625, 3)

# exp() overflows or underflows unless each row's own maximum is taken off first.
far_apart = np.array([[120.0, 119, 117, -100], [-110, -108, -109, -112], [0, 100, 3, -5]])
for operation in "SOFTMAX", "LOG_SOFTMAX":
    probe("first_axis_large_beta", operation, noise([5, 3], 2, 1 / 16, seed=1), 2.5, 0)
    probe("negative_axis", operation, noise([2, 4, 3, 5], 3, 1 / 16, seed=2), 0.75, -3)
    probe("huge_logits", operation, far_apart, 1.0, -1, scale=1.0)
