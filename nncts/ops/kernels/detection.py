"""Object detection: from scores, anchors and deltas to the boxes worth keeping."""

import itertools

import numpy as np

from nncts.graph.model import Array
from nncts.graph.types import F16, F32, I32, Q16_ASYMM, Q16_SYMM
from nncts.ops.declaration import (
    BOOL,
    FLOAT,
    FLOATS,
    QUANT8,
    Arg,
    Freedom,
    Op,
    gives,
    scalar,
    takes,
)
from nncts.ops.fuzzing import detection as hints
from nncts.ops.kernels.boxes import (
    BATCHES,
    STRIDES,
    Rescore,
    best_first,
    check_batches,
    check_corners,
    corners,
    dropping,
    move,
    pixels,
    suppress,
)
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, OneOf, SameAs
from nncts.ops.tensor import Tensor, limit_size, require

_HARD, _LINEAR, _GAUSSIAN = range(3)
_NEEDS_CLASSES = "needs a class besides the background"

Detections = tuple[Array, Array, Array]
"""The row, class and score of each detection."""

_NO_DETECTIONS: Detections = (np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))


def _joined(parts: list[Detections]) -> Detections:
    if not parts:
        return _NO_DETECTIONS
    rows, classes, scores = map(np.concatenate, zip(*parts, strict=True))
    return rows, classes, scores


def _suppress_by_class(
    boxes: Array,
    scores: Array,
    threshold: float,
    limit: int | None,
    class_limit: int | None,
    rescore: Rescore,
) -> Detections:
    """One image's best detections, best first. Each row has a box and a score for each class."""
    parts = []
    for label in range(1, scores.shape[1]):  # Class 0 is the background.
        pending = np.flatnonzero(scores[:, label] > threshold)
        rows, kept = suppress(boxes[:, label], scores[:, label], pending, class_limit, rescore)
        parts.append((rows, np.full(len(rows), label), kept))
    rows, classes, kept = _joined(parts)
    best = best_first(kept, limit)
    return rows[best], classes[best], kept[best]


def bbox_transform(boxes: Tensor, deltas: Tensor, batches: Tensor, image_sizes: Tensor) -> Array:
    count, columns = deltas.shape
    require(columns and columns % 4 == 0, "deltas", "needs 4 columns for each class")
    check_batches(batches.data, image_sizes.shape[0])
    check_corners(boxes.data, "boxes")
    by_class = deltas.real.reshape(count, columns // 4, 4)
    moved = move(boxes.real[:, None], by_class, image_sizes.real[batches.data, None])
    return moved.reshape(count, columns)


def _decaying(nms_kernel: int, iou_threshold: float, sigma: float, least: float) -> Rescore:
    def rescore(scores: Array, overlap: Array) -> tuple[Array, Array]:
        if nms_kernel == _GAUSSIAN:
            factor = np.exp(-overlap * overlap / sigma)
        else:
            factor = np.where(
                overlap < iou_threshold, 1, 1 - overlap if nms_kernel == _LINEAR else 0
            )
        lowered = scores * factor
        return lowered, ~(lowered < least)

    return rescore


def box_with_nms_limit(
    scores: Tensor,
    boxes: Tensor,
    batches: Tensor,
    score_threshold: float,
    max_detections: int,
    nms_kernel: int,
    iou_threshold: float,
    sigma: float,
    nms_score_threshold: float,
) -> tuple[Array, Array, Array, Array]:
    count, class_count = scores.shape
    require(class_count > 1, "scores", _NEEDS_CLASSES)
    require(boxes.shape[1] == 4 * class_count, "boxes", 'needs 4 columns for each of "scores"')
    stored_boxes = boxes.data.reshape(count, class_count, 4)
    check_corners(stored_boxes[:, 1:], "boxes")
    real_scores = scores.real
    parts = []
    if (real_scores[:, 1:] > score_threshold).any():
        real_boxes = boxes.real.reshape(stored_boxes.shape)
        limit = None if max_detections < 0 else max_detections
        rescore = _decaying(nms_kernel, iou_threshold, sigma, nms_score_threshold)
        image_starts = np.flatnonzero(np.diff(batches.data, prepend=-1))
        for start, stop in itertools.pairwise([*image_starts, count]):
            rows, classes, kept = _suppress_by_class(
                real_boxes[start:stop],
                real_scores[start:stop],
                score_threshold,
                limit,
                limit,
                rescore,
            )
            order = np.argsort(classes, kind="stable")
            parts.append((start + rows[order], classes[order], kept[order]))
    rows, classes, kept = _joined(parts)
    return kept, stored_boxes[rows, classes], classes, batches.data[rows]


def generate_proposals(
    scores: Tensor,
    deltas: Tensor,
    anchors: Tensor,
    image_sizes: Tensor,
    stride_height: float,
    stride_width: float,
    max_before_nms: int,
    max_after_nms: int,
    iou_threshold: float,
    min_size: float,
) -> tuple[Array, Array, Array]:
    images, height, width, anchor_count = scores.shape
    require(deltas.shape[3] == 4 * anchor_count, "deltas", "needs 4 channels for each anchor")
    check_corners(anchors.data, "anchors")
    y, x = np.indices((height, width, 1), np.float32)[:2]
    placed = anchors.real + np.stack([x * stride_width, y * stride_height] * 2, axis=-1)
    count = height * width * anchor_count
    frames, flat_scores = image_sizes.real[:, None], scores.real.reshape(images, count)
    boxes = move(placed.reshape(count, 4), deltas.real.reshape(images, count, 4), frames)
    sizes = boxes[..., 2:] - boxes[..., :2]
    usable = ((sizes > min_size) & (boxes[..., :2] + sizes / 2 < frames[..., ::-1])).all(axis=-1)

    before, after = (limit if limit > 0 else None for limit in (max_before_nms, max_after_nms))
    parts = []
    for image, best in enumerate(best_first(flat_scores, before)):
        pending = best[usable[image, best]]
        rows, kept = suppress(
            boxes[image], flat_scores[image], pending, after, dropping(iou_threshold)
        )
        parts.append((rows, np.full(len(rows), image), kept))
    rows, batches, kept = _joined(parts)
    return kept, boxes[batches, rows], batches


def _suppress_by_best_class(
    boxes: Array, scores: Array, threshold: float, limit: int, max_classes: int, rescore: Rescore
) -> Detections:
    """One image's boxes, thinned out by their best class, each with its several best classes."""
    best = scores[:, 1:].max(axis=1)
    picks, _ = suppress(boxes, best, np.flatnonzero(best > threshold), limit, rescore)
    ranked = 1 + best_first(scores[picks, 1:], max_classes)
    rows, classes = picks.repeat(ranked.shape[1]), ranked.ravel()
    return rows, classes, scores[rows, classes]


def detection_postprocessing(
    scores: Tensor,
    deltas: Tensor,
    anchors: Tensor,
    scale_y: float,
    scale_x: float,
    scale_height: float,
    scale_width: float,
    regular_nms: bool,
    max_detections: int,
    max_classes_per_detection: int,
    max_detections_per_class: int,
    score_threshold: float,
    iou_threshold: float,
    background_in_labels: bool,
) -> tuple[Array, Array, Array, Array]:
    images, anchor_count, class_count = scores.shape
    require(class_count > 1, "scores", _NEEDS_CLASSES)
    require(deltas.shape[2] >= 4, "deltas", "needs at least 4 values for each anchor")
    if regular_nms:
        require(max_detections_per_class > 0, "max_detections_per_class", "must be above 0")
    else:
        require(max_classes_per_detection > 0, "max_classes_per_detection", "must be above 0")
    slots = max_detections * (1 if regular_nms else max_classes_per_detection)
    limit_size((images, slots, 4))

    # Here y comes before x, which is all the same to suppression.
    steps = deltas.real[..., :4] / np.array([scale_y, scale_x, scale_height, scale_width], "f4")
    centers, sizes = np.split(anchors.real, 2, axis=1)
    all_boxes = corners(centers + sizes * steps[..., :2], sizes * np.exp(steps[..., 2:]))

    out_scores, out_boxes = np.zeros((images, slots), "f4"), np.zeros((images, slots, 4), "f4")
    out_classes, counts = np.zeros((images, slots), np.int32), np.zeros(images, np.int32)
    rescore = dropping(iou_threshold)
    for image, (boxes, chances) in enumerate(zip(all_boxes, scores.real, strict=True)):
        if regular_nms:
            by_class = np.broadcast_to(boxes[:, None], (anchor_count, class_count, 4))
            rows, classes, kept = _suppress_by_class(
                by_class, chances, score_threshold, slots, max_detections_per_class, rescore
            )
        else:
            rows, classes, kept = _suppress_by_best_class(
                boxes, chances, score_threshold, max_detections, max_classes_per_detection, rescore
            )
        counts[image] = count = len(rows)
        out_scores[image, :count] = kept
        out_boxes[image, :count] = boxes[rows]
        out_classes[image, :count] = classes if background_in_labels else classes - 1
    return out_scores, out_boxes, out_classes, counts


_KEPT = (Arg("output_scores", quantization=SameAs("scores")), pixels("output_boxes", "_ 4"))
_IMAGE_SIZES = pixels("image_sizes", "N 2", freedom=Freedom.FIXED)
_CLASSES = Arg("output_classes", (I32,))
_OUTPUT_BATCHES = Arg("output_batches", (I32,))

# Data decides how many boxes a suppression keeps, so each lets only one argument be halved.
OPERATIONS = (
    Op(
        "AXIS_ALIGNED_BBOX_TRANSFORM",
        41,
        (*FLOATS, Q16_ASYMM),
        takes(
            pixels("boxes", "R 4"),
            Arg("deltas", {F32: (F32,), F16: (F16,), Q16_ASYMM: QUANT8}, shape="R _"),
            BATCHES,
            _IMAGE_SIZES,
        ),
        gives(pixels("output", "R _")),
        bbox_transform,
        hint=hints.transform,
        copies=True,
    ),
    Op(
        "BOX_WITH_NMS_LIMIT",
        44,
        (*FLOATS, *QUANT8),
        takes(
            Arg("scores", shape="R K", freedom=Freedom.FIXED),
            pixels("boxes", "R _"),
            BATCHES,
            scalar("score_threshold", FLOAT),
            scalar("max_detections"),
            scalar(
                "nms_kernel",
                values=OneOf({_HARD: "hard", _LINEAR: "linear", _GAUSSIAN: "gaussian"}),
            ),
            scalar("iou_threshold", FLOAT),
            scalar("sigma", FLOAT),
            scalar("nms_score_threshold", FLOAT),
        ),
        gives(*_KEPT, _CLASSES, _OUTPUT_BATCHES),
        box_with_nms_limit,
        hint=hints.nms,
    ),
    Op(
        "GENERATE_PROPOSALS",
        52,
        (*FLOATS, *QUANT8),
        takes(
            Arg("scores", shape="N H W A", layout=True, freedom=Freedom.HALVED),
            Arg("deltas", shape="N H W _", layout=True, freedom=Freedom.FIXED),
            pixels("anchors", "A 4", Q16_SYMM, Freedom.FIXED),
            _IMAGE_SIZES,
            *STRIDES,
            scalar("max_before_nms"),
            scalar("max_after_nms"),
            scalar("iou_threshold", FLOAT),
            scalar("min_size", FLOAT),
            scalar("nchw", BOOL),
        ),
        gives(*_KEPT, _OUTPUT_BATCHES),
        generate_proposals,
        hint=hints.proposals,
    ),
    Op(
        "DETECTION_POSTPROCESSING",
        47,
        FLOATS,
        takes(
            Arg("scores", shape="N A K", freedom=Freedom.FIXED),
            Arg("deltas", shape="N A _", freedom=Freedom.FIXED),
            Arg("anchors", shape="A 4", freedom=Freedom.HALVED),
            *(scalar(f"scale_{part}", FLOAT, POSITIVE) for part in ("y", "x", "height", "width")),
            scalar("regular_nms", BOOL),
            scalar("max_detections", values=POSITIVE),
            scalar("max_classes_per_detection"),
            scalar("max_detections_per_class"),
            scalar("score_threshold", FLOAT, NOT_NEGATIVE),
            scalar("iou_threshold", FLOAT, NOT_NEGATIVE),
            scalar("background_in_labels", BOOL),
        ),
        gives(Arg("output_scores"), Arg("output_boxes"), _CLASSES, Arg("counts", (I32,))),
        detection_postprocessing,
        hint=hints.postprocessing,
    ),
)
