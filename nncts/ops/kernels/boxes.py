"""Boxes, as rows of [x1, y1, x2, y2]: how they are declared, checked, moved and thinned out."""

from collections.abc import Callable

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.graph.types import I32, Q16_ASYMM, Q16_SYMM, OperandType
from nncts.ops.declaration import FLOAT, Arg, Freedom, scalar
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, Fixed
from nncts.ops.tensor import require

Rescore = Callable[[Array, Array], tuple[Array, Array]]
"""From boxes' scores and their overlaps with a picked box: their new scores, and which stay."""

_EIGHTHS = Fixed({Q16_ASYMM: (0.125, 0), Q16_SYMM: (0.125, 0)})

BATCHES = Arg("batches", (I32,), shape="R", values=NOT_NEGATIVE)
STRIDES = (scalar("stride_height", FLOAT, POSITIVE), scalar("stride_width", FLOAT, POSITIVE))


def pixels(
    name: str, shape: str, quantized: OperandType = Q16_ASYMM, freedom: Freedom = Freedom.HALVED
) -> Arg:
    """A tensor of coordinates, which a quantized operation counts in eighths of a pixel."""
    types = {type: (quantized if type.is_quantized else type,) for type in OperandType}
    return Arg(name, types, shape=shape, quantization=_EIGHTHS, freedom=freedom)


def check_corners(boxes: Array, argument: str) -> None:
    ordered = (boxes[..., :2] <= boxes[..., 2:]).all()
    require(ordered, argument, "holds a box that does not have x1 <= x2 and y1 <= y2")


def check_batches(batches: Array, images: int) -> None:
    if batches.size and batches.max() >= images:
        raise InvalidModel(f'"batches" holds {batches.max()}, but there are {images} images')


def corners(centers: Array, sizes: Array) -> Array:
    return np.concatenate([centers - sizes / 2, centers + sizes / 2], axis=-1)


def move(boxes: Array, deltas: Array, image_sizes: Array) -> Array:
    """Apply [dx, dy, log dw, log dh], and clip to images of [height, width]."""
    low, high = boxes[..., :2], boxes[..., 2:]
    sizes = high - low
    moved = corners((low + high) / 2 + deltas[..., :2] * sizes, np.exp(deltas[..., 2:]) * sizes)
    clipped: Array = np.minimum(np.maximum(moved, 0), image_sizes[..., [1, 0, 1, 0]])
    return clipped


def best_first(scores: Array, limit: int | None = None) -> Array:
    """The places of the highest scores along the last axis; of equal ones, the earlier first."""
    return np.argsort(-scores, kind="stable")[..., :limit]


def _overlap(boxes: Array, box: Array) -> Array:
    """Intersection over union. Here the first axis is that of a box's four coordinates."""
    sides = np.maximum(np.minimum(boxes[2:], box[2:]) - np.maximum(boxes[:2], box[:2]), 0)
    shared = sides[0] * sides[1]
    overlap: Array = shared / (_area(boxes) + _area(box) - shared)
    return overlap


def _area(boxes: Array) -> Array:
    area: Array = (boxes[2] - boxes[0]) * (boxes[3] - boxes[1])
    return area


def dropping(iou_threshold: float) -> Rescore:
    # The overlap of two empty boxes is NaN, and they both stay.
    return lambda scores, overlap: (scores, ~(overlap >= iou_threshold))


def suppress(
    boxes: Array, scores: Array, pending: Array, limit: int | None, rescore: Rescore
) -> tuple[Array, Array]:
    """Greedy non-maximum suppression of the `pending` rows: the rows picked, and their scores."""
    picks, kept = [], []
    boxes, scores = np.ascontiguousarray(boxes[pending].T), scores[pending]
    while pending.size:
        best = scores.argmax()
        picks.append(pending[best])
        kept.append(scores[best])
        if len(picks) == limit or pending.size == 1:
            break
        scores[:], stays = rescore(scores, _overlap(boxes, boxes[:, best, None]))
        stays[best] = False
        pending, boxes, scores = pending[stays], boxes.compress(stays, axis=1), scores[stays]
    return np.array(picks[:limit], np.intp), np.array(kept[:limit], scores.dtype)
