"""Moves between space and depth or batch. Expected values are placed one block cell at a time."""

import numpy as np

LAYOUTS = {"default_layout": [], "nhwc": [False], "nchw": [True]}


def distinct(*shape):
    """Up to 211 different multiples of 1.1, out of order."""
    return (np.arange(1, np.prod(shape) + 1) * 37 % 211 - 100).reshape(shape) * 1.1


def probe(name, operation, x, arguments, expected, layout):
    if layout == "nchw":
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    Model(operation.lower()).Operation(operation, source, *arguments, *LAYOUTS[layout]).To(output)
    values = {source: x.ravel().tolist(), output: expected.ravel().tolist()}
    unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=107)
    signed = DataTypeConverter("quant8_signed", scale=1.1, zeroPoint=-15)
    Example(values, name=f"{name}_{layout}").AddVariations("float16", unsigned, signed)


def cells(image, height, width):
    """For each cell of a block, row by row, the image of that cell in every block."""
    return [image[:, i::height, j::width] for i, j in np.ndindex(height, width)]


for layout, image, size in (
    ("default_layout", distinct(2, 4, 6, 3), 2),
    ("nhwc", distinct(1, 9, 6, 2), 3),
    ("nchw", distinct(2, 6, 4, 3), 2),
):
    deep = np.concatenate(cells(image, size, size), axis=3)
    probe(f"block_{size}", "SPACE_TO_DEPTH", image, [size], deep, layout)
    probe(f"block_{size}", "DEPTH_TO_SPACE", deep, [size], image, layout)

for layout, image, block, widths in (
    ("default_layout", distinct(2, 3, 7, 3), [2, 3], [[0, 1], [2, 0]]),
    ("nhwc", distinct(1, 6, 4, 5), [3, 1], [[0, 0], [0, 0]]),
    ("nchw", distinct(2, 4, 5, 3), [3, 2], [[2, 0], [1, 2]]),
):
    padded = np.pad(image, [[0, 0], *widths, [0, 0]])
    batches = np.concatenate(cells(padded, *block), axis=0)
    paddings = Parameter("paddings", ("TENSOR_INT32", [2, 2]), np.ravel(widths).tolist())
    name = f"block_{block[0]}x{block[1]}"
    probe(name, "SPACE_TO_BATCH_ND", image, [block, paddings], batches, layout)
    probe(name, "BATCH_TO_SPACE_ND", batches, [block], padded, layout)
