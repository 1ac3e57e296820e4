"""QUANTIZE, DEQUANTIZE and CAST. Expected values are their formulas in float64."""

import numpy as np

F32, F16, I32 = "TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_INT32"
Q8, SIGNED = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED"


def probe(name, operation, x, source_type, expected, output_type, channels=None):
    """A type is its name, then any scale and zero point."""
    kinds = [(kind, list(x.shape), *rest) for kind, *rest in (source_type, output_type)]
    source = Input("input", kinds[0], extraParams=channels)
    output = Output("output", kinds[1])
    Model(operation.lower()).Operation(operation, source).To(output)
    values = {source: x.ravel().tolist(), output: expected.ravel().tolist()}
    label = f"{name}_{source_type[0]}_to_{output_type[0]}".replace("TENSOR_", "").lower()
    Example(values, name=label)


every_byte = np.arange(259) * 101 % 256
for real in F32, F16:
    for kind, low, zero_point in (Q8, 0, 93), (SIGNED, -128, -41):
        quantized = (kind, 0.375, zero_point)
        stored = every_byte + low
        probe("every_byte", "DEQUANTIZE", stored, quantized, (stored - zero_point) * 0.375, [real])
        for name, x in (
            ("halves", (np.arange(-35, 35).reshape(2, 5, 7) + 0.5) * 0.375),
            ("saturation", np.array([-6e4, -200, -48, -30.25, 0, 0.125, 59.5, 64, 97, 6e4])),
            # A number of steps that is narrowed before it is clamped wraps around.
            ("far_saturation", np.outer([0.375, -0.375], 2.0 ** np.arange(7, 18))),
        ):
            expected = np.clip(np.round(x / 0.375) + zero_point, low, low + 255).astype(int)
            probe(name, "QUANTIZE", x, [real], expected, quantized)

    stored = (np.arange(30) * 101 % 255 - 127).reshape(2, 3, 5)
    probe("both_signs", "DEQUANTIZE", stored, ("TENSOR_QUANT8_SYMM", 0.75), stored * 0.75, [real])
    for axis, size in enumerate(stored.shape):
        scales = [0.5, 0.125, 3.0, 0.75, 1.25][:size]
        expected = (stored.swapaxes(axis, -1) * scales).swapaxes(axis, -1)
        channels = SymmPerChannelQuantParams(channelDim=axis, scales=scales)
        kind = ["TENSOR_QUANT8_SYMM_PER_CHANNEL"]
        probe(f"axis_{axis}", "DEQUANTIZE", stored, kind, expected, [real], channels)

# CAST ignores scales and zero points, rounds toward zero, and clamps to an unsigned byte.
fractions = np.array(
    [[-300.5, -2.5, -1.75, -0.5, 0, 0.75, 1.5], [2.5, 3.75, 99, 128, 254.5, 256, 999]]
)
sources = {(F32,): fractions, (F16,): fractions, (I32,): fractions.astype(int) * 2 + 1}
sources[Q8, 0.5, 100] = every_byte[:35].reshape(5, 7)
for source_type, x in sources.items():
    probe("plain", "CAST", x, source_type, x, [F32])
    probe("plain", "CAST", x, source_type, x, [F16])
    probe("toward_zero", "CAST", x, source_type, x.astype(int), [I32])
    probe("clamped", "CAST", x, source_type, np.clip(x, 0, 255).astype(int), (Q8, 0.5, 100))

for kind, stored in (
    (("TENSOR_BOOL8",), [1, 0, 0, 1, 1]),
    ((SIGNED, 0.5, -7), [-128, 127, -7, 0, 55]),
    (("TENSOR_QUANT8_SYMM", 0.5), [-127, 127, -7, 0, 55]),
    (("TENSOR_QUANT16_SYMM", 0.5), [-32768, 32767, -300, 0, 55]),
    (("TENSOR_QUANT16_ASYMM", 0.5, 9), [65535, 32768, 300, 0, 55]),
):
    probe("limits", "CAST", np.array(stored), kind, np.array(stored), kind)
