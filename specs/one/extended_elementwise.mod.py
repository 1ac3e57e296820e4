"""ONE's operations on single elements. Expected values are NumPy's, in float64."""

# nncts: beyond-standard

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def declare(role, array):
    kind = "TENSOR_BOOL8" if array.dtype == bool else "TENSOR_FLOAT32"
    return role("input" if role is Input else "output", (kind, list(array.shape)))


def probe(
    name, operation, arrays, arguments, expected, types=("relaxed", "float16"), quantized=False
):
    values = {declare(Input, array): array.ravel().tolist() for array in arrays}
    output = declare(Output, expected)
    Model(operation.lower()).Operation(operation, *values, *arguments).To(output)
    values[output] = expected.ravel().tolist()
    numbers = [
        o for o, array in zip(values, [*arrays, expected], strict=True) if array.dtype != bool
    ]
    types = list(types)
    for kind, middle in MIDDLES.items() if quantized else ():
        choices = [(kind, 0.25, middle - 20), (kind, 0.2, middle + 13), (kind, 0.35, middle + 5)]
        types.append(DataTypeConverter().Identify(dict(zip(numbers, choices, strict=False))))
    Example(values, name=name).AddVariations(*types)


EVERY_TYPE = {"types": ("relaxed", "float16", "int32"), "quantized": True}

for name, a_shape, b_shape in ("vector_tail", [67], [67]), ("broadcast", [2, 1, 5], [3, 1]):
    x, y = noise(a_shape, 20, 1, seed=1), noise(b_shape, 20, 1, seed=2)
    probe(name, "ADDV2_EX", [x, y], [0], x + y, **EVERY_TYPE)
    probe(name, "SQUARED_DIFFERENCE_EX", [x / 8, y / 4], [], (x / 8 - y / 4) ** 2)
    probe(name, "EQUAL_EX", [x % 3 - 1, y % 3 - 1], [], x % 3 == y % 3, **EVERY_TYPE)
    mask = noise(np.broadcast_shapes(x.shape, y.shape)[-2:], 9, 1, seed=3) > 0
    probe(name, "SELECT_V2_EX", [mask, x, y], [], np.where(mask, x, y), **EVERY_TYPE)

# These differ only in how the condition is broadcast, which a cache of kernels must tell apart.
a, b = noise([2, 4, 4], 20, 1, seed=1), noise([2, 4, 4], 20, 1, seed=2)
for name, shape in ("by_rows", [1, 4, 1]), ("by_columns", [1, 1, 4]), ("by_cells", [1, 4, 4]):
    mask = np.arange(np.prod(shape)).reshape(shape) % 3 == 0
    probe(name, "SELECT_V2_EX", [mask, a, b], [], np.where(mask, a, b), types=())

probe("relu6", "ADDV2_EX", [x, y], [3], np.clip(x + y, 0, 6), quantized=True)
probe("bool8", "EQUAL_EX", [x > 0, y > 0], [], (x > 0) == (y > 0), types=())

x = np.arange(-33, 34) / 4
probe("vector_tail", "COS_EX", [x], [], np.cos(x))
probe("many_turns", "COS_EX", [x.reshape(1, 67) * 7], [], np.cos(x.reshape(1, 67) * 7))
probe("halves_to_even", "ROUND_EX", [x], [], np.round(x))
x = np.array([[511, 513, -511], [-513, 1535, 1537]]) / 1024
probe("next_to_halves", "ROUND_EX", [x], [], np.round(x))

# In its older form EQUAL_EX gives bytes, where any but 0 is true. MINIMUM makes that 1.
a, b = Input("a", ("TENSOR_FLOAT32", [2, 1])), Input("b", ("TENSOR_FLOAT32", [3]))
truth = Internal("truth", ("TENSOR_QUANT8_ASYMM", [2, 3], 1.0, 0))
whole, output = (
    Internal("whole", ("TENSOR_INT32", [2, 3])),
    Output("output", ("TENSOR_INT32", [2, 3])),
)
model = Model("equal_ex").Operation("EQUAL_EX", a, b).To(truth).Operation("CAST", truth).To(whole)
model.Operation("MINIMUM", whole, [1]).To(output)
Example({a: [1.5, -2], b: [-2, 1.5, -2], output: [0, 1, 0, 1, 0, 1]}, name="byte_output")

# CAST_EX ignores scales and zero points, and rounds toward zero.
fractions = [0.75, 1.5, 2.5, 99, 254.5]
NUMBERS = {
    ("TENSOR_FLOAT32",): fractions,
    ("TENSOR_FLOAT16",): fractions,
    ("TENSOR_INT32",): [0, 7, 128, 255, 31],
    ("TENSOR_QUANT8_ASYMM", 0.5, 100): [0, 7, 128, 255, 31],
}
OTHERS = {
    ("TENSOR_BOOL8",): [1, 0, 0, 1, 1],
    ("TENSOR_QUANT8_ASYMM_SIGNED", 0.5, -7): [-128, 127, -7, 0, 55],
    ("TENSOR_QUANT8_SYMM", 0.5): [-127, 127, -7, 0, 55],
    ("TENSOR_QUANT16_SYMM", 0.5): [-32768, 32767, -300, 0, 55],
    ("TENSOR_QUANT16_ASYMM", 0.5, 9): [65535, 32768, 300, 0, 55],
}
for old, stored in (NUMBERS | OTHERS).items():
    for new in NUMBERS if old in NUMBERS else [old]:
        source, output = (
            Input("input", (old[0], [5], *old[1:])),
            Output("output", (new[0], [5], *new[1:])),
        )
        Model("cast_ex").Operation("CAST_EX", source).To(output)
        expected = stored if "FLOAT" in new[0] else [int(value) for value in stored]
        name = f"{old[0]}_to_{new[0]}".replace("TENSOR_", "").lower()
        Example({source: stored, output: expected}, name=name)
