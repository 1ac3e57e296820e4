"""BOX_WITH_NMS_LIMIT and DETECTION_POSTPROCESSING. Expected values come from a plain greedy loop.

Where the definitions leave it open, Android's CPU reference is followed: kept boxes are ordered
by class and then by score, and unused detections are zeros.
"""

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
# Two clusters of boxes and a lone one. No overlap is near a threshold.
BOXES = np.array(
    [[1, 1, 5, 3], [1.5, 1, 5.5, 3], [3, 1, 7, 3], [2, 4, 4, 9], [2, 5, 4, 10], [6, 6, 9, 7]]
)
# Several of these overlap by exactly a half, in every type.
HALVES = np.array(
    [[1, 1, 5, 3], [1, 1, 3, 3], [3, 1, 5, 3], [2, 4, 4, 8], [2, 4, 4, 6], [6, 6, 9, 7]]
)
# By image, box and class, all different. Class 0 is the background.
SCORES = (np.arange(36) * 23 % 37 * 3 + 10).reshape(2, 6, 3) / 128


def declare(role, name, array):
    array = np.asarray(array)
    kind = "TENSOR_INT32" if array.dtype.kind == "i" else "TENSOR_FLOAT32"
    operand = role(name, (kind, list(array.shape)))
    values[operand] = array.ravel().tolist()
    return operand


def overlap(a, b):
    common = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return common / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - common)


def hard(ratio):
    return ratio < 0.5


def linear(ratio):
    return 1 if ratio < 0.5 else 1 - ratio


def suppress(scores, boxes, threshold, decay=hard, floor=0.01):
    """The score and index of each box that survives, best first."""
    pending, kept = [(s, index) for index, s in enumerate(scores) if s > threshold], []
    while pending:
        kept.append(max(pending))
        best = kept[-1][1]
        pending = [(s * decay(overlap(boxes[i], boxes[best])), i) for s, i in pending if i != best]
        assert all(abs(s - floor) > 0.005 for s, _ in pending), "rounding could change the outcome"
        pending = [(s, i) for s, i in pending if s >= floor]
    return kept


for name, corners, kernel, decay, limit in (
    ("hard", BOXES, 0, hard, -1),
    ("hard_limited", BOXES, 0, hard, 3),
    ("hard_at_the_threshold", HALVES, 0, hard, -1),
    ("linear", BOXES, 1, linear, -1),
    ("linear_limited_at_the_threshold", HALVES, 1, linear, 6),
    ("gaussian", BOXES, 2, lambda ratio: np.exp(-(ratio**2) / 0.375), -1),
):
    # Each class has its own copy of the boxes, moved along x.
    by_class = corners[:, None] + np.array([[0, 0, 0, 0], [0.5, 0, 0.5, 0], [2, 0, 2, 0]])
    found, values = [], {}
    for image, batch_index in enumerate([0, 2]):
        kept = [
            (s, i, c)
            for c in (1, 2)
            for s, i in suppress(SCORES[image, :, c], corners, 0.1875, decay, 0.125)
        ]
        best = sorted(kept, reverse=True)[: limit if limit > 0 else None]
        found += [(s, by_class[i, c], c, batch_index) for s, i, c in kept if (s, i, c) in best]
    scores = declare(Input, "scores", SCORES.reshape(12, 3))
    boxes = declare(Input, "boxes", np.tile(by_class.reshape(6, 12), (2, 1)))
    batches = declare(Input, "batches", [0] * 6 + [2] * 6)
    outputs = [declare(Output, "output", column) for column in zip(*found, strict=True)]
    settings = [0.1875, limit, kernel, 0.5, 0.375, 0.125]
    Model("limit").Operation("BOX_WITH_NMS_LIMIT", scores, boxes, batches, *settings).To(outputs)
    types = ["relaxed", "float16"]
    for kind, middle in MIDDLES.items():
        changes = dict.fromkeys([scores, outputs[0]], (kind, 1 / 128, middle - 60))
        changes |= dict.fromkeys([boxes, outputs[1]], ("TENSOR_QUANT16_ASYMM", 0.125, 0))
        types.append(DataTypeConverter().Identify(changes))
    Example(values, name=name).AddVariations(*types)

# Here boxes are [y1, x1, y2, x2], and anchors their centers and sizes. Deltas have a fifth
# value, which is to be ignored.
centers, sizes = (BOXES[:, :2] + BOXES[:, 2:]) / 2, BOXES[:, 2:] - BOXES[:, :2]
shifts, scales = (np.arange(60) * 5 % 7 - 3).reshape(2, 6, 5) / 8, [16.0, 8.0, 4.0, 6.0]
middles = centers + sizes * shifts[..., :2] / scales[:2]
halves = sizes * np.exp(shifts[..., 2:4] / scales[2:]) / 2
decoded = np.concatenate([middles - halves, middles + halves], axis=2)

for name, regular, limit, classes_each, per_class, background in (
    ("regular_with_room_to_spare", True, 9, 1, 6, False),
    ("regular_limit_per_class", True, 5, 1, 2, True),
    ("regular_limited", True, 3, 1, 6, False),
    ("fast", False, 5, 1, 1, True),
    ("fast_limited", False, 2, 1, 1, False),
):
    table, counts, values = np.zeros((2, limit, 6)), [], {}
    for image, (rows, boxes) in enumerate(zip(SCORES, decoded, strict=True)):
        if regular:
            kept = [
                (s, i, c)
                for c in (1, 2)
                for s, i in suppress(rows[:, c], boxes, 0.1875)[:per_class]
            ]
        else:
            survivors = suppress(rows[:, 1:].max(1), boxes, 0.1875)
            kept = [(s, i, 1 + rows[i, 1:].argmax()) for s, i in survivors]
        kept = sorted(kept, reverse=True)[:limit]
        table[image, : len(kept)] = [[s, *boxes[i], c - (not background)] for s, i, c in kept]
        counts.append(len(kept))
    inputs = [declare(Input, "input", a) for a in (SCORES, shifts, np.hstack([centers, sizes]))]
    results = table[..., 0], table[..., 1:5], table[..., 5].astype(int), counts
    outputs = [declare(Output, "output", result) for result in results]
    settings = [*scales, regular, limit, classes_each, per_class, 0.1875, 0.5, background]
    Model("postprocess").Operation("DETECTION_POSTPROCESSING", *inputs, *settings).To(outputs)
    Example(values, name=name).AddVariations("relaxed", "float16")
