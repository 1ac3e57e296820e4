"""Operations on int32. Expected values are NumPy's int64 arithmetic.

Large values are odd and past 2**24, so a driver that computes in float32 loses their low bits.
"""

import numpy as np


def probe(name, operation, inputs, arguments, expected):
    values = {Input("input", ("TENSOR_INT32", list(x.shape))): x.ravel().tolist() for x in inputs}
    output = Output("output", ("TENSOR_INT32", list(expected.shape)))
    Model(operation.lower()).Operation(operation, *values, *arguments).To(output)
    Example({**values, output: expected.ravel().tolist()}, name=name)


large = (np.arange(35) * 13 % 35 - 17).reshape(5, 7) * 6_000_002 + 1
small = (np.arange(35) * 11 % 9 - 4).reshape(5, 7) * 2 + 1
column = np.array([7, -7, 6, -6, 0, 1, -1, 23]).reshape(2, 4, 1)
row = np.array([2, -2, 3, -5, 1])

for name, a, b in ("large", large, small), ("broadcast_signs", column, row):
    probe(name, "ADD", [a, b], [0], a + b)
    probe(name, "SUB", [a, b], [0], a - b)
    probe(name, "MUL", [a, b], [0], a * b)
    # The quotient rounds down, where C's division rounds toward zero.
    probe(name, "DIV", [a, b], [0], a // b)
    probe(name, "MAXIMUM", [a, b], [], np.maximum(a, b))
    probe(name, "MINIMUM", [a, b], [], np.minimum(a, b))

limits = np.array([2**31 - 1, -(2**31) + 1, 0, -1, 2**24 + 1])
for name, x in ("large", large), ("limits", limits):
    probe(name, "ABS", [x], [], np.abs(x))
    probe(name, "NEG", [x], [], -x)

close = 2**30 + np.array([[1, 3, 2, 0, 5], [4, 1, 6, 3, 2]])
probe("close_values", "ARGMAX", [close], [1], close.argmax(1))
probe("close_values", "ARGMIN", [close], [1], close.argmin(1))
probe("large", "RESHAPE", [large], [[7, 5]], large.reshape(7, 5))
probe("large", "GATHER", [large], [1, [6, 0, 3]], large[:, [6, 0, 3]])
probe("large", "BATCH_MATMUL", [large[:, :2], small[:2]], [False, False], large[:, :2] @ small[:2])
