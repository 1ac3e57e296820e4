"""GELU from its parts, which optimizers fuse, and look-alikes. Expected values use `math.erf`."""

# nncts: beyond-standard

import math

import numpy as np

DATA = ("TENSOR_FLOAT32", [39])
x, other = np.arange(-19, 20) / 5, np.arange(39) * 7 % 39 / 8 - 2


def number(value):
    return Parameter("number", ("TENSOR_FLOAT32", [1]), [value])


for name, width, base, factor, gated in (
    ("exact", math.sqrt(2), 1, 0.5, x),
    ("other_width", 1.5, 1, 0.5, x),
    ("other_base", math.sqrt(2), 0.5, 0.5, x),
    ("other_factor", math.sqrt(2), 1, 0.25, x),
    ("other_tensor", math.sqrt(2), 1, 0.5, other),
):
    source, output = Input("input", DATA), Output("output", DATA)
    second = source if gated is x else Input("gated", DATA)
    narrowed, erf, gate, product = (Internal("step", DATA) for _ in range(4))
    model = Model(name).Operation("DIV", source, number(width), 0).To(narrowed)
    model.Operation("ERF", narrowed).To(erf).Operation("ADD", erf, number(base), 0).To(gate)
    model.Operation("MUL", second, gate, 0).To(product)
    model.Operation("MUL", product, number(factor), 0).To(output)
    expected = gated * (np.vectorize(math.erf)(x / width) + base) * factor
    Example({source: x, second: gated, output: expected})
