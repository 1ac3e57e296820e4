"""The factor from a quantized sum to its output, at the ends of its range. Sums are int64.

Drivers split it into a fixed-point fraction and a shift. That goes wrong from 1 on, where the shift
turns left; just below a power of two, where the fraction rounds up to 1; and for long shifts.
"""

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
# The factor, and the largest magnitudes of an input and of a weight.
FACTORS = {
    "one": (1.0, 20, 3),
    "above_one": (1.7, 20, 3),
    "large": (37.0, 2, 1),
    "below_one": (1 - 2.0**-23, 20, 3),
    "below_a_power_of_two": (2.0**-7 * (1 - 2.0**-23), 100, 100),
    "tiny": (1.3 * 2.0**-23, 100, 100),
}

for name, (factor, reach, weight) in FACTORS.items():
    x = np.arange(35).reshape(7, 5) ** 2 * 13 % (2 * reach + 1) - reach
    w = np.arange(15).reshape(3, 5) * 29 % (2 * weight + 1) - weight
    offsets = np.round(np.array([41.3, -77.6, 5.2]) / factor).astype(int)
    products, scaled = x @ w.T + offsets, x[:, :3] * w[:, 1] + offsets
    for kind, middle in MIDDLES.items():
        for operation, data, filters, sums, arguments in (
            ("FULLY_CONNECTED", x, w, products, [0]),
            ("CONV_2D", x[None, None], w[:, None, None], products[None, None], [2, 1, 1, 0]),
            (
                "DEPTHWISE_CONV_2D",
                x[None, None, :, :3],
                w[None, None, None, :, 1],
                scaled[None, None],
                [2, 1, 1, 1, 0],
            ),
        ):
            source = Input("input", (kind, list(data.shape), 0.5, middle + 11))
            weights = Parameter(
                "filter", (kind, list(filters.shape), 0.25, middle), filters + middle
            )
            bias = Parameter("bias", ("TENSOR_INT32", [3], 0.125), offsets)
            output = Output("output", (kind, list(sums.shape), 0.125 / factor, middle - 6))
            model = Model(operation.lower())
            model.Operation(operation, source, weights, bias, *arguments).To(output)
            expected = (np.round(sums * factor).astype(int) - 6).clip(-128, 127) + middle
            label = f"{name}_{'quant8' if middle else 'quant8_signed'}"
            values = {source: data + middle + 11, output: expected}
            Example(values, name=label).DisableLifeTimeVariation()
