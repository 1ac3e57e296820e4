"""The three pooling operations. Expected values reduce each window's cells, in float64.

Padding takes no part: it neither counts toward an average nor competes for a maximum.
"""

import random

import numpy as np

CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
NONE, RELU, RELU1, RELU6 = CLAMPS
SAME, VALID = 1, 2
DEFINITIONS = {
    "AVERAGE_POOL_2D": lambda cells: cells.mean((1, 2)),
    "MAX_POOL_2D": lambda cells: cells.max((1, 2)),
    "L2_POOL_2D": lambda cells: np.sqrt((cells**2).mean((1, 2))),
}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def spans(size, window, stride, padding):
    """The part of one axis that each window covers."""
    if padding == SAME:
        total = max((size - 1) // stride * stride + window - size, 0)
        padding = (total // 2, total - total // 2)
    before, after = (0, 0) if padding == VALID else padding
    starts = range(-before, size + after - window + 1, stride)
    return [slice(max(start, 0), start + window) for start in starts]


def probe(name, operation, x, window, stride, padding, activation=NONE, layout=(), relaxed=True):
    """Pairs are (height, width). Explicit padding is ((top, bottom), (left, right))."""
    explicit = padding not in (SAME, VALID)
    rows, columns = map(spans, x.shape[1:3], window, stride, padding if explicit else [padding] * 2)
    pooled = [[DEFINITIONS[operation](x[:, row, column]) for column in columns] for row in rows]
    expected = np.clip(np.transpose(pooled, (2, 0, 1, 3)), *CLAMPS[activation])
    if any(layout):
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    pads = [*padding[1], *padding[0]] if explicit else [padding]
    arguments = [*pads, *stride[::-1], *window[::-1], activation, *layout]
    Model(operation.lower()).Operation(operation, source, *arguments).To(output)
    example = Example({source: x.ravel().tolist(), output: expected.ravel().tolist()}, name=name)
    types = ["relaxed", "float16"] if relaxed else ["float16"]
    if operation != "L2_POOL_2D":
        types.append(DataTypeConverter("quant8", scale=1 / 8, zeroPoint=140))
        types.append(DataTypeConverter("quant8_signed", scale=1 / 8, zeroPoint=-25))
    example.AddVariations(*types)
    if activation != NONE:
        example.DisableLifeTimeVariation()


image = noise([2, 5, 8, 3], 10, 1 / 4)
negative = noise([1, 4, 7, 19], 4, 1 / 4, seed=1) - 5
small = noise([2, 2, 3, 9], 2, 1 / 4, seed=3) + np.arange(-4, 5)
uneven = ((1, 0), (2, 1))

for op in DEFINITIONS:
    probe("same_odd_cell", op, image, (2, 3), (1, 2), SAME)
    probe("uneven_padding_all_negative", op, negative, (2, 3), (1, 2), uneven)
    probe("valid_leftover_nchw", op, image, (2, 4), (2, 3), VALID, layout=[True])
    probe("uneven_padding_nchw_relu6", op, image, (2, 3), (3, 1), uneven, RELU6, [True])
    probe(
        "stride_past_window_relu1",
        op,
        noise([2, 5, 8, 3], 1.5, 1 / 8),
        (1, 2),
        (2, 5),
        SAME,
        RELU1,
        [False],
    )
    probe("window_past_image_relu", op, small, (3, 5), (1, 2), SAME, RELU)
    # The stored bytes of each window add up to more than 15 bits hold.
    probe(
        "global",
        op,
        noise([2, 13, 19, 2], 1, 1, seed=2) + np.array([2, -1]),
        (13, 19),
        (1, 1),
        VALID,
    )

# A running sum of these stalls in float16, and overflows 16 bits. A relaxed model may sum so.
wide = noise([1, 61, 67, 2], 1 / 4, 1 / 4, seed=4) + np.array([1.25, -9])
for op in "AVERAGE_POOL_2D", "L2_POOL_2D":
    probe("thousands_of_cells", op, wide, (61, 67), (1, 1), VALID, relaxed=False)
