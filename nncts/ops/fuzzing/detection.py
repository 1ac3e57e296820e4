"""Hints for `kernels.detection`."""

import math

import numpy as np

from nncts.ops.fuzzing.boxes import any_boxes, hint_batches
from nncts.ops.hints import Call, within

_MOST_SCORES = 96


def _images(call: Call) -> None:
    call.set("image_sizes", np.floor(12 + 12 * call.noise("image_sizes", (call.size("N"), 2))))
    call.between("deltas", -0.5, 0.5)


def _scores(call: Call, *dimensions: str) -> None:
    """Few scores, no two alike, and thresholds that no simple fraction meets."""
    call.require(math.prod(map(call.size, dimensions)) <= _MOST_SCORES)
    call.distinct("scores")
    call.between("scores", 0, 1)
    for name in "score_threshold", "iou_threshold", "nms_score_threshold":
        if call.takes(name):
            call.set(name, call.pick(name, (0.303, 0.107, 0.509, 0.011)))


def transform(call: Call) -> None:
    _images(call)
    call.set("boxes", any_boxes(call, [call.size("R")], 16, 16))
    call.set_shape("deltas", (call.size("R"), 4 * call.size("classes")))
    hint_batches(call, call.size("N"))


def nms(call: Call) -> None:
    rows, classes = call.size("R"), call.size("K", least=2)
    _scores(call, "R", "K")
    call.set("boxes", any_boxes(call, (rows, classes), 16, 16).reshape(rows, -1))
    hint_batches(call, call.integer("images", 1, 3))
    call.set("max_detections", call.pick("max_detections", (-1, 1, 3, 8)))
    call.between("sigma", 0.3, 1)


def proposals(call: Call) -> None:
    _images(call)
    _scores(call, *"NHWA")
    call.set_shape("deltas", (*call.shape("scores")[:3], 4 * call.size("A")))
    call.set("anchors", any_boxes(call, [call.size("A")], 8, 8))
    call.set("min_size", call.pick("min_size", (0.7, 2.3)))
    for name in "max_before_nms", "max_after_nms":
        call.set(name, call.pick(name, (-1, 2, 5, 12)))


def postprocessing(call: Call) -> None:
    call.size("K", least=2)
    _scores(call, *"NAK")
    call.set_shape("deltas", (call.size("N"), call.size("A"), call.integer("columns", 4, 6)))
    within(deltas=(-1, 1), anchors=(0.25, 1), max_detections_per_class=(1, 3))(call)
    call.between("max_classes_per_detection", 1, call.size("K") - 1)
    for part in "y", "x", "height", "width":
        call.between(f"scale_{part}", 2, 10)
