"""Quantized sums of products over the whole range of a byte. Expected values are int64 sums.

Two products of extreme bytes overflow 16 bits, and the biases need more than 16.
"""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
DEPTH, UNITS = 131, 5
INPUT_SCALE, FILTER_SCALE, OUTPUT_SCALE = 0.5, 0.25, 4500.0


def stored_bytes(rows, seed):
    """Signed bytes: a row of the highest, a row of the lowest, then random rows."""
    draw = random.Random(seed).random
    others = [[int(draw() * 256) - 128 for _ in range(DEPTH)] for _ in range(rows - 2)]
    return np.array([[127] * DEPTH, [-128] * DEPTH, *others])


x, filters = stored_bytes(6, seed=1), stored_bytes(UNITS, seed=2)
offsets = [70_001, -300_000, 1_000_003, 0, -2_000_000]

# Zero points, from the type's middle, of the input and the filter.
for name, input_zero, filter_zero in ("central", 3, -2), ("extreme", -128, 127):
    sums = (x - input_zero) @ (filters - filter_zero).T + offsets
    steps = np.round(sums * INPUT_SCALE * FILTER_SCALE / OUTPUT_SCALE).astype(int)
    output_zero = 0 if name == "central" else 100
    expected = np.clip(steps + output_zero, -128, 127)
    for kind, middle in MIDDLES.items():
        for operation, cells, window, arguments in (
            ("FULLY_CONNECTED", [6], [], [0]),
            ("CONV_2D", [1, 2, 3], [1, 1], [2, 1, 1, 0]),
            ("GROUPED_CONV_2D", [1, 2, 3], [1, 1], [2, 1, 1, 1, 0, False]),
            ("TRANSPOSE_CONV_2D", [1, 2, 3], [1, 1], [0, 0, 0, 0, 1, 1, 0, False]),
        ):
            source = Input("input", (kind, [*cells, DEPTH], INPUT_SCALE, middle + input_zero))
            filter_type = (kind, [UNITS, *window, DEPTH], FILTER_SCALE, middle + filter_zero)
            weights = Parameter("filter", filter_type, (filters + middle).ravel().tolist())
            bias = Parameter("bias", ("TENSOR_INT32", [UNITS], INPUT_SCALE * FILTER_SCALE), offsets)
            output = Output("output", (kind, [*cells, UNITS], OUTPUT_SCALE, middle + output_zero))
            model = Model(operation.lower())
            model.Operation(operation, source, weights, bias, *arguments).To(output)
            values = {
                o: (v + middle).ravel().tolist() for o, v in ((source, x), (output, expected))
            }
            label = f"{name}_zero_points_{'quant8' if middle else 'quant8_signed'}"
            Example(values, name=label).DisableLifeTimeVariation()
