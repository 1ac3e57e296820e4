"""PAD, PAD_V2 and MIRROR_PAD. Expected values are NumPy's pad."""

import numpy as np


def distinct(*shape):
    """Up to 211 different multiples of 1.1, out of order."""
    return (np.arange(1, np.prod(shape) + 1) * 37 % 211 - 100).reshape(shape) * 1.1


def probe(name, operation, x, widths, arguments, expected):
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    paddings = Parameter("paddings", ("TENSOR_INT32", [x.ndim, 2]), np.ravel(widths).tolist())
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    Model(operation.lower()).Operation(operation, source, paddings, *arguments).To(output)
    example = Example({source: x.ravel().tolist(), output: expected.ravel().tolist()}, name=name)
    # One shape is enough for the variations that turn the paddings into an input.
    return example if x.ndim == 4 else example.DisableLifeTimeVariation()


def quantized():
    unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=107)
    return [unsigned, DataTypeConverter("quant8_signed", scale=1.1, zeroPoint=-15)]


for name, x, widths in (
    ("every_side_differs", distinct(2, 3, 5, 4), [[1, 0], [2, 1], [0, 3], [1, 2]]),
    ("rank_2", distinct(3, 17), [[0, 2], [5, 1]]),
    ("vector", distinct(5), [[4, 2]]),
):
    # Quantized padding is the zero point, not a zero byte.
    probe(name, "PAD", x, widths, [], np.pad(x, widths)).AddVariations("float16", *quantized())

    # For a quantized tensor the value is given as it is stored: 30 steps below the zero point.
    expected = np.pad(x, widths, constant_values=-33.0)
    probe(name, "PAD_V2", x, widths, [-33.0], expected).AddVariations("float16")
    for variation, stored in zip(quantized(), (107 - 30, -15 - 30), strict=True):
        example = probe(name, "PAD_V2", x, widths, [stored], expected)
        example.AddVariations(variation, includeDefault=False)

    for code, mode in enumerate(["reflect", "symmetric"]):
        example = probe(f"{mode}_{name}", "MIRROR_PAD", x, widths, [code], np.pad(x, widths, mode))
        example.AddVariations("float16", "int32", *quantized())

x, widths = distinct(2, 3), [[2, 1], [0, 3]]
probe("symmetric_whole_axis", "MIRROR_PAD", x, widths, [1], np.pad(x, widths, "symmetric"))
