"""AXIS_ALIGNED_BBOX_TRANSFORM and GENERATE_PROPOSALS. Expected values move, clip and filter
boxes by the definitions, in float64. Boxes are [x1, y1, x2, y2]."""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
COORDINATES = ("TENSOR_QUANT16_ASYMM", 0.125, 0)
IMAGE_SIZES = np.array([[7.0, 11.0], [9.0, 6.5]])


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def declare(role, name, array):
    kind = "TENSOR_INT32" if array.dtype.kind == "i" else "TENSOR_FLOAT32"
    operand = role(name, (kind, list(array.shape)))
    values[operand] = array.ravel().tolist()
    return operand


def moved(box, delta, image):
    size = box[2:] - box[:2]
    center, half = box[:2] + size / 2 + delta[:2] * size, size * np.exp(delta[2:]) / 2
    height, width = IMAGE_SIZES[image]
    return np.concatenate([center - half, center + half]).clip(0, [width, height] * 2)


def overlaps(a, b, threshold):
    common = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    ratio = common / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - common)
    assert abs(ratio - threshold) > 0.01, "rounding could change the outcome"
    return ratio > threshold


corners = np.array(
    [[1, 2, 5, 4], [6.5, 0.5, 10.5, 6.5], [0, 3, 2.5, 8], [3, 3, 6, 4], [2, 1, 2, 1]]
)
for name, classes, images in ("one_class", 1, [0, 0, 1, 1, 1]), ("each_class", 3, [1, 1, 1, 0, 0]):
    shifts, values = noise([5, classes, 4], 0.75, 1 / 16), {}
    expected = [[moved(corners[i], d, image) for d in shifts[i]] for i, image in enumerate(images)]
    boxes, deltas = (
        declare(Input, "boxes", corners),
        declare(Input, "deltas", shifts.reshape(5, -1)),
    )
    batches, sizes = (
        declare(Input, "batches", np.array(images)),
        declare(Input, "sizes", IMAGE_SIZES),
    )
    output = declare(Output, "output", np.reshape(expected, (5, -1)))
    model = Model("transform")
    model.Operation("AXIS_ALIGNED_BBOX_TRANSFORM", boxes, deltas, batches, sizes).To(output)
    types = ["relaxed", "float16"]
    for kind, middle in MIDDLES.items():
        changes = dict.fromkeys([boxes, sizes, output], COORDINATES)
        types.append(DataTypeConverter().Identify(changes | {deltas: (kind, 1 / 64, middle + 9)}))
    Example(values, name=name).AddVariations(*types)

shapes = np.array([[-1, -0.5, 3, 2], [0, -1, 1.5, 3.5]])
height_stride, width_stride = 3.0, 2.0
confidence = (np.arange(24) * 7 % 24 + 1).reshape(2, 2, 3, 2) / 32
shifts = noise([2, 2, 3, 2, 4], 0.375, 1 / 16, seed=9)

for name, before, after, threshold, least, nchw in (
    ("suppression", -1, -1, 0.25, 0.125, False),
    ("limit_before_and_small_boxes_nchw", 7, -1, 0.25, 1.5, True),
    ("limit_after", -1, 3, 0.5, 0.125, False),
):
    # The order within an image is that of Android's CPU reference: best first.
    found, values = [], {}
    for image in range(2):
        ranked = sorted(np.ndindex(2, 3, 2), key=confidence[image].__getitem__, reverse=True)
        kept = []
        for row, column, anchor in ranked[: before if before > 0 else None]:
            start = shapes[anchor] + [column * width_stride, row * height_stride] * 2
            box = moved(start, shifts[image, row, column, anchor], image)
            side = min(box[2:] - box[:2])
            assert abs(side - least) > 0.02, "rounding could change the outcome"
            if side > least and not any(overlaps(box, other[1], threshold) for other in kept):
                kept.append((confidence[image, row, column, anchor], box, image))
        found += kept[: after if after > 0 else None]

    order = (0, 3, 1, 2) if nchw else (0, 1, 2, 3)
    scores = declare(Input, "scores", confidence.transpose(order))
    deltas = declare(Input, "deltas", shifts.reshape(2, 2, 3, 8).transpose(order))
    anchors, sizes = declare(Input, "anchors", shapes), declare(Input, "sizes", IMAGE_SIZES)
    outputs = [declare(Output, "output", np.array(column)) for column in zip(*found, strict=True)]
    settings = [height_stride, width_stride, before, after, threshold, least, nchw]
    model = Model("generate")
    model.Operation("GENERATE_PROPOSALS", scores, deltas, anchors, sizes, *settings).To(outputs)
    types = ["relaxed", "float16"]
    for kind, middle in MIDDLES.items():
        changes = dict.fromkeys([scores, outputs[0]], (kind, 1 / 128, middle - 50))
        changes |= {deltas: (kind, 1 / 64, middle + 9), anchors: ("TENSOR_QUANT16_SYMM", 0.125, 0)}
        types.append(
            DataTypeConverter().Identify(changes | {sizes: COORDINATES, outputs[1]: COORDINATES})
        )
    Example(values, name=name).AddVariations(*types)
