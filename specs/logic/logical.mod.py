"""The logical operations and SELECT. Expected values are NumPy's &, |, ~ and where."""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, inputs, expected):
    values = {Input("input", ("TENSOR_BOOL8", list(x.shape))): x.ravel().tolist() for x in inputs}
    output = Output("output", ("TENSOR_BOOL8", list(expected.shape)))
    Model(operation.lower()).Operation(operation, *values).To(output)
    Example({**values, output: expected.ravel().tolist()}, name=name)


for name, a_shape, b_shape in (
    ("vector_tail", [131], [131]),
    ("broadcast_first", [7], [3, 5, 7]),
    ("broadcast_both_ways_rank_5", [2, 1, 3, 1, 5], [3, 1, 4, 1]),
):
    x, y = noise(a_shape, 9, 1, seed=1) > 0, noise(b_shape, 9, 1, seed=2) > 0
    probe(name, "LOGICAL_AND", [x, y], x & y)
    probe(name, "LOGICAL_OR", [x, y], x | y)
    probe(f"rank_{x.ndim}_size_{x.size}", "LOGICAL_NOT", [x], ~x)

for name, shape, output_scale in (
    ("vector_tail", [67], 0.9),
    ("rank_5", [2, 1, 3, 2, 5], 0.9),
    ("saturation", [5, 7], 0.3),
):
    mask = noise(shape, 9, 1, seed=3) > 0
    x, y = noise(shape, 100, 1, seed=4), noise(shape, 50, 1, seed=5)
    condition = Input("condition", ("TENSOR_BOOL8", shape))
    a, b = Input("a", ("TENSOR_FLOAT32", shape)), Input("b", ("TENSOR_FLOAT32", shape))
    output = Output("output", ("TENSOR_FLOAT32", shape))
    Model("select").Operation("SELECT", condition, a, b).To(output)
    arrays = {condition: mask, a: x, b: y, output: np.where(mask, x, y)}
    types = ["relaxed", "float16", "int32"]
    for kind, middle in MIDDLES.items():
        inputs = {a: (kind, 1.0, middle - 20), b: (kind, 0.5, middle + 11)}
        types.append(
            DataTypeConverter().Identify({**inputs, output: (kind, output_scale, middle + 4)})
        )
    if name == "vector_tail":
        types.append(DataTypeConverter("quant8", "quant8_one_scale", 1.0, 110))
        types.append(DataTypeConverter("quant8_signed", "quant8_signed_one_scale", 1.0, 13))
    Example({o: v.ravel().tolist() for o, v in arrays.items()}, name=name).AddVariations(*types)
