"""Hints for `kernels.boxes`."""

from collections.abc import Sequence

import numpy as np

from nncts.graph.model import Array
from nncts.ops.hints import Call


def any_boxes(call: Call, shape: Sequence[int], height: float, width: float) -> Array:
    """For a hint: boxes inside an image, with some area, in eighths of a pixel."""
    noise = call.noise("boxes", (*shape, 4))
    eighths = np.floor(np.array([width, height]) * 8)
    low = np.floor(noise[..., :2] * eighths * 0.6)
    high = low + np.ceil((0.3 + 0.7 * noise[..., 2:]) * (eighths - low))
    boxes: Array = np.concatenate([low, high], axis=-1) / 8
    return boxes


def hint_batches(call: Call, images: int) -> None:
    call.set("batches", np.sort(call.noise("batches", [call.size("R")]) * images).astype(int))
