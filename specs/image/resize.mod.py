"""Resizing. Expected values map each output row and column to its source, in exact fractions.

Sizes are such that a source position is either exact in binary or far from a rounding boundary.
"""

import math
import random
from fractions import Fraction

import numpy as np

HALF = Fraction(1, 2)
# The trailing arguments: NCHW, align corners, half-pixel centers.
MODES = {
    "default_layout": [],
    "nhwc": [False],
    "nchw": [True],
    "align_corners": [False, True],
    "align_corners_nchw": [True, True, False],
    "half_pixel": [False, False, True],
}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def weights(operation, old, new, align_corners, half_pixel):
    """How much each old row (or column) gives to each new one."""
    ratio = Fraction(old - 1, new - 1) if align_corners and new > 1 else Fraction(old, new)
    matrix = np.zeros((new, old))
    for index in range(new):
        position = (index + HALF * half_pixel) * ratio
        if operation == "RESIZE_NEAREST_NEIGHBOR":
            # With aligned corners the position is rounded, and halves go up.
            matrix[index, min(math.floor(position + HALF * align_corners), old - 1)] = 1
        else:
            position = min(max(position - HALF * half_pixel, 0), old - 1)
            matrix[index] = [max(0, 1 - abs(position - row)) for row in range(old)]
    return matrix


def probe(name, operation, mode, shape, height, width):
    """`height` and `width` are sizes if they are integers, and scales if they are floats."""
    nchw, *flags = [*MODES[mode], False, False, False][:3]
    x = noise(shape, 1, 1 / 64, seed=len(name))
    rows, columns = (
        weights(operation, old, new if isinstance(new, int) else math.floor(old * new), *flags)
        for old, new in ((shape[1], height), (shape[2], width))
    )
    expected = np.einsum("nhwc,ih,jw->nijc", x, rows, columns)
    if nchw:
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    method = operation.removeprefix("RESIZE_").lower()
    Model(method).Operation(operation, source, width, height, *MODES[mode]).To(output)
    values = {source: x.ravel().tolist(), output: expected.ravel().tolist()}
    unsigned = DataTypeConverter("quant8", scale=1 / 64, zeroPoint=150)
    signed = DataTypeConverter("quant8_signed", scale=1 / 64, zeroPoint=-30)
    example = Example(values, name=f"{name}_{mode}").AddVariations("float16", unsigned, signed)
    if mode != "nhwc":
        example.DisableLifeTimeVariation()


for operation in "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR":
    for mode in MODES:
        if mode == "default_layout" and operation == "RESIZE_NEAREST_NEIGHBOR":
            continue
        aligned = mode.startswith("align_corners")
        probe("taller_and_narrower", operation, mode, [2, 3, 7, 3], 8 + aligned, 4 + aligned)
        # 7 * 0.625 and 3 * 2.75 are rounded down, to 4 and 8.
        scales = (0.75, 3.0) if aligned else (0.625, 2.75)
        probe("by_scale", operation, mode, [2, 7, 3, 2], *scales)
    probe("one_row", operation, "align_corners", [1, 4, 2, 5], 1, 3)
    probe("doubled_vector_tail", operation, "half_pixel", [1, 2, 3, 19], 4, 6)
