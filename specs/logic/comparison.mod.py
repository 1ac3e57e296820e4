"""The six comparisons. Expected values are NumPy's comparisons of the real numbers."""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
DEFINITIONS = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def probe(name, operation, x, y, kind):
    expected = DEFINITIONS[operation](x, y)
    a, b = Input("a", (kind, list(x.shape))), Input("b", (kind, list(y.shape)))
    output = Output("output", ("TENSOR_BOOL8", list(expected.shape)))
    Model(operation.lower()).Operation(operation, a, b).To(output)
    values = {a: x.ravel().tolist(), b: y.ravel().tolist(), output: expected.ravel().tolist()}
    return Example(values, name=name), a, b


for operation in DEFINITIONS:
    for name, a_shape, b_shape, unit in (
        ("vector_tail", [67], [67], 1),
        ("broadcast", [3, 1, 5], [7, 1], 1),
        ("scales_above_1", [5, 7], [5, 7], 6),
    ):
        x, y = noise(a_shape, 3, 1, seed=1) * unit, noise(b_shape, 3, 1, seed=2) * unit
        example, a, b = probe(name, operation, x, y, "TENSOR_FLOAT32")
        # Equal numbers are stored as different bytes, on both sides of the type's middle.
        quantized = [
            DataTypeConverter().Identify(
                {a: (kind, unit / 4, middle + 5), b: (kind, unit / 2, middle - 2)}
            )
            for kind, middle in MIDDLES.items()
        ]
        example.AddVariations("relaxed", "float16", "int32", *quantized)

    neighbors = np.array([-1, 0, 1, 2])
    x, y = neighbors.reshape(4, 1), neighbors[:3]
    probe("int32_too_close_for_float32", operation, x + 2**30, y + 2**30, "TENSOR_INT32")
    probe("one_ulp_apart", operation, 1 + x * 2.0**-23, 1 + y * 2.0**-23, "TENSOR_FLOAT32")
    probe(
        "signed_zeros",
        operation,
        np.array([[0.0], [-0.0]]),
        np.array([-0.0, 1, -1]),
        "TENSOR_FLOAT32",
    )
    probe(
        "bool8",
        operation,
        np.array([[True], [False]]),
        np.array([False, True, True]),
        "TENSOR_BOOL8",
    )
