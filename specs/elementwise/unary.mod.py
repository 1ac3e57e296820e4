"""Functions of one float. Expected values are NumPy's, in float64."""

import numpy as np


def ramp(low, step, *shape):
    """Evenly spaced values, out of order."""
    count = np.prod(shape)
    return (low + step * (np.arange(count) * 29 % count)).reshape(shape)


def probe(name, operation, x, definition, *arguments, types=("relaxed", "float16")):
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(x.shape)))
    Model(operation.lower()).Operation(operation, source, *arguments).To(output)
    values = {source: x.ravel().tolist(), output: definition(x).ravel().tolist()}
    Example(values, name=name).AddVariations(*types)


SIGNED = {"ABS": np.abs, "NEG": np.negative, "EXP": np.exp, "SIN": np.sin}
POSITIVE = {"LOG": np.log, "SQRT": np.sqrt, "RSQRT": lambda x: x**-0.5}

for operation, definition in SIGNED.items():
    probe("vector_tail", operation, ramp(-4.125, 1 / 8, 67), definition)
    probe("rank_5", operation, ramp(-1.75, 1 / 16, 2, 1, 3, 2, 5), definition)

for operation, definition in POSITIVE.items():
    probe("vector_tail", operation, ramp(0.125, 1 / 8, 67), definition)
    probe("wide_range_rank_5", operation, 1.25 * 2 ** ramp(-12.0, 1, 2, 1, 3, 2, 2), definition)

probe("many_turns", "SIN", ramp(-50, 2.75, 37), np.sin)
probe("hundreds_of_turns", "SIN", ramp(-2000.0, 111, 37), np.sin)
probe("underflow", "EXP", np.array([-200, -90, -20, 0, 1.0]), np.exp)
probe("zero", "SQRT", np.array([0, 2.25, 0, 10]), np.sqrt)
probe("halves_and_whole_numbers", "FLOOR", ramp(-7.5, 1 / 4, 2, 3, 2, 5), np.floor)
probe("next_to_whole_numbers", "FLOOR", np.array([-1, 1, 1023, -1025, 2047]) / 1024, np.floor)
# Fractions too fine for float16, and whole numbers past int32 and int64.
huge = np.outer([1, -1], [2**11 + 0.5, 2**17 - 0.25, 2**31, 3 * 2**31, 2.0**70])
probe("past_the_integer_types", "FLOOR", huge, np.floor, types=())

for name, alpha in ("alpha_1", 1.0), ("small_alpha", 0.25), ("large_alpha", 2.5):
    probe(
        name,
        "ELU",
        ramp(-6, 1 / 4, 3, 13),
        lambda x, a=alpha: np.where(x < 0, a * np.expm1(x), x),
        alpha,
    )
