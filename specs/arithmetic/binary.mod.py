"""MAXIMUM, MINIMUM, PRELU and POW. Expected values are their formulas in float64."""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
DEFINITIONS = {
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "PRELU": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "POW": np.power,
}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, x, y, output_scale=None):
    expected = DEFINITIONS[operation](x, y)
    a = Input("a", ("TENSOR_FLOAT32", list(x.shape)))
    b = Input("b", ("TENSOR_FLOAT32", list(y.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    Model(operation.lower()).Operation(operation, a, b).To(output)
    values = {a: x.ravel().tolist(), b: y.ravel().tolist(), output: expected.ravel().tolist()}
    types = ["relaxed", "float16"]
    if output_scale:
        for kind, middle in MIDDLES.items():
            inputs = {a: (kind, 1 / 24, middle + 17), b: (kind, 1 / 48, middle - 22)}
            types.append(
                DataTypeConverter().Identify({**inputs, output: (kind, output_scale, middle + 6)})
            )
    if name == "vector_tail" and output_scale:
        for kind, middle in MIDDLES.items():
            changes = dict.fromkeys([a, b, output], (kind, 1 / 16, middle + 17))
            label = "quant8_one_scale" if middle else "quant8_signed_one_scale"
            types.append(DataTypeConverter(name=label).Identify(changes))
    Example(values, name=name).AddVariations(*types)


for name, a_shape, b_shape, output_scale in (
    ("vector_tail", [67], [67], 0.05),
    ("broadcast_both_ways", [2, 1, 5], [3, 1], 0.05),
    ("per_channel_saturation", [2, 3, 4, 5], [5], 0.011),
):
    x, y = noise(a_shape, 4, 1 / 8, seed=3), noise(b_shape, 2, 1 / 16, seed=4)
    for operation in "MAXIMUM", "MINIMUM", "PRELU":
        probe(name, operation, x, y, output_scale)

x, y = noise([2, 1, 3, 1, 5], 4, 1 / 8, seed=5), noise([2, 1, 3, 1], 2, 1 / 16, seed=6)
probe("rank_5", "MAXIMUM", x, y, 0.05)
probe("rank_5", "MINIMUM", x, y, 0.05)

probe("vector_tail", "POW", noise([37], 1.5, 1 / 8) + 2, noise([37], 2, 1 / 4, seed=1))
probe("broadcast_both_ways", "POW", noise([2, 1, 5], 1.5, 1 / 8) + 2, np.array([[0.5], [-1], [2]]))
# exp(y * log(x)) gives NaN for these.
probe("negative_base", "POW", np.array([[-2], [-0.5], [-1.5]]), np.array([0.0, 1, 2, 3, -1]))
probe("zero_base", "POW", np.array([0.0, 0, 0, 3]), np.array([0, 2, 0.5, 0]))
