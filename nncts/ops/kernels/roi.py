"""Operations on regions of interest of a feature map."""

import math

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.graph.quantization import round_half_away
from nncts.graph.types import F16
from nncts.ops.declaration import BOOL, FLOATS, QUANT8, Arg, Op, gives, scalar, takes
from nncts.ops.fixed_point import finish, rescale
from nncts.ops.fuzzing import roi as hints
from nncts.ops.kernels.boxes import (
    BATCHES,
    STRIDES,
    check_batches,
    check_corners,
    pixels,
)
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, SameAs
from nncts.ops.tensor import Tensor, limit_size, require

# Quantized interpolation counts its weights in this unit.
_WEIGHT_STEP = np.float32(1 / 255)
# How far, in cells, refinement may move a keypoint.
_MAX_KEYPOINT_SHIFT = 1.5

Taps = tuple[tuple[Array, Array], tuple[Array, Array]]
"""The cells before and after each sample, each with its weights; all [box, bin, sample]."""


def _regions(
    input: Tensor, boxes: Tensor, batches: Tensor, stride_height: float, stride_width: float
) -> Array:
    """The boxes in the feature map's coordinates."""
    if not boxes.data.size:
        return boxes.data
    images, height, width, _ = input.shape
    check_batches(batches.data, images)
    regions: Array = boxes.real * (1 / np.array([stride_width, stride_height] * 2, np.float32))
    check_corners(regions, "boxes")
    inside = (regions >= 0) & (regions <= [width, height, width, height])
    require(inside.all(), "boxes", 'holds a box that reaches outside "input"')
    return regions


def _taps(starts: Array, bin_sizes: Array, bins: int, samples: int, cells: int) -> Taps:
    starts, bin_sizes = starts[:, None, None], bin_sizes[:, None, None]
    spacing = bin_sizes / np.float32(samples)
    firsts = bin_sizes * np.arange(bins, dtype=np.float32)[:, None] + starts + spacing / 2
    places = np.minimum(firsts + spacing * np.arange(samples, dtype=np.float32), cells - 1)
    fraction = places % 1
    before = places.astype(np.intp)
    return (before, 1 - fraction), (np.minimum(before + 1, cells - 1), fraction)


def _mean_of_samples(
    input: Tensor, batches: Array, row_taps: Taps, column_taps: Taps, out: Operand
) -> Array:
    images, quantized = batches.reshape(-1, 1, 1, 1, 1), input.type.is_quantized
    total = np.zeros((), np.int64 if quantized else np.float32)
    for rows, row_weights in row_taps:
        for columns, column_weights in column_taps:
            cells = input.data[images, rows[..., None, None], columns[:, None, None]]
            weights = (row_weights[..., None, None] * column_weights[:, None, None])[..., None]
            if quantized:
                cells = cells.astype(np.int64) - input.zero_point
                weights = round_half_away(weights / _WEIGHT_STEP).astype(np.int64)
            total = total + (weights * cells).sum(axis=(2, 4))
    samples = rows.shape[2] * columns.shape[2]
    if not quantized:
        return np.asarray(total / samples)
    return finish(rescale(total, float(input.scale * _WEIGHT_STEP / out.scale / samples)), out)


def roi_align(
    input: Tensor,
    boxes: Tensor,
    batches: Tensor,
    output_height: int,
    output_width: int,
    stride_height: float,
    stride_width: float,
    samples_height: int,
    samples_width: int,
    out: Operand,
) -> Array:
    regions = _regions(input, boxes, batches, stride_height, stride_width)
    _, height, width, depth = input.shape
    result = _blank(input, len(regions), output_height, output_width)
    if not len(regions):
        return result
    extents = np.maximum(regions[:, 2:] - regions[:, :2], 1)
    bin_sizes = extents / np.array([output_width, output_height], np.float32)
    for index, (bin_width, bin_height) in enumerate(bin_sizes.tolist()):
        down, across = (
            samples_height or math.ceil(bin_height),
            samples_width or math.ceil(bin_width),
        )
        limit_size((output_height, down, output_width, across, depth))
        box = slice(index, index + 1)
        rows = _taps(regions[box, 1], bin_sizes[box, 1], output_height, down, height)
        columns = _taps(regions[box, 0], bin_sizes[box, 0], output_width, across, width)
        result[box] = _mean_of_samples(input, batches.data[box], rows, columns, out)
    return result


def _blank(input: Tensor, regions: int, height: int, width: int) -> Array:
    shape = (regions, height, width, input.shape[3])
    limit_size(shape)
    return np.empty(shape, input.data.dtype)


def _bins(first: np.float32, last: np.float32, bins: int, cells: int) -> list[slice]:
    """Neighbours share a cell that an edge cuts, and none is empty."""
    edges = (last - first + 1) / np.float32(bins) * np.arange(bins + 1, dtype=np.float32) + first
    bounds = np.minimum([np.floor(edges[:-1]), np.ceil(edges[1:])], cells).astype(np.intp)
    return [slice(start, max(stop, start + 1)) for start, stop in bounds.T.tolist()]


def roi_pooling(
    input: Tensor,
    boxes: Tensor,
    batches: Tensor,
    output_height: int,
    output_width: int,
    stride_height: float,
    stride_width: float,
) -> Array:
    regions = _regions(input, boxes, batches, stride_height, stride_width)
    _, height, width, depth = input.shape
    result = _blank(input, len(regions), output_height, output_width)
    limit_size((output_height, width, depth))
    # A bin that lies past the edge reads this border of zeros, and no other bin does.
    padded = np.pad(input.data, ((0, 0), (0, 1), (0, 1), (0, 0)), constant_values=input.zero_point)
    by_row = np.empty((output_height, *padded.shape[2:]), padded.dtype)
    for index, (left, top, right, bottom) in enumerate(round_half_away(regions)):
        image = padded[batches.data[index]]
        columns = _bins(left, right, output_width, width)
        used = slice(columns[0].start, columns[-1].stop)
        for place, rows in enumerate(_bins(top, bottom, output_height, height)):
            by_row[place, used] = image[rows, used].max(axis=0)
        for place, span in enumerate(columns):
            result[index, :, place] = by_row[:, span].max(axis=1)
    return result


def _refine_peak(near: Array, flatness: float) -> tuple[Array, Array]:
    """The height and [x, y] offset of the vertex of a quadric through a peak's 3 x 3 cells."""
    peak = near[1, 1]
    dx, dy = (near[1, 2] - near[1, 0]) / 2, (near[2, 1] - near[0, 1]) / 2
    dxx, dyy = near[1, 0] - 2 * peak + near[1, 2], near[0, 1] - 2 * peak + near[2, 1]
    dxy = (near[2, 2] - near[2, 0] - near[0, 2] + near[0, 0]) / 4
    determinant = dxx * dyy - dxy * dxy
    flat = np.abs(determinant) < flatness * (1 + dxx * dyy)
    shift = np.where(flat, 0, np.stack([dxy * dy - dyy * dx, dxy * dx - dxx * dy]) / determinant)
    x, y = shift * np.minimum(1, _MAX_KEYPOINT_SHIFT / np.abs(shift).max(axis=0))
    height = peak + dx * x + dy * y + (dxx * x * x + 2 * dxy * x * y + dyy * y * y) / 2
    return height, np.stack([x, y], axis=-1)


def heatmap_max_keypoint(heatmaps: Tensor, boxes: Tensor) -> tuple[Array, Array]:
    count, size, _, keypoints = heatmaps.shape
    require(size >= 2, "heatmaps", "must be at least 2 cells high and wide")
    heat, frames = heatmaps.real, boxes.real[:, None]
    check_corners(frames, "boxes")
    rows, columns = np.divmod(heat.reshape(count, size * size, keypoints).argmax(axis=1), size)
    mirrored = np.array([1, *range(size), size - 2])
    around = np.arange(3)[:, None, None]
    near = heat[
        np.arange(count)[:, None],
        mirrored[rows + around][:, None],
        mirrored[columns + around],
        np.arange(keypoints),
    ]
    scores, shift = _refine_peak(near, 1e-3 if heatmaps.type is F16 else 1e-5)
    places = (np.stack([columns, rows], axis=-1).astype(np.float32) + shift + 0.5) / size
    return scores, places * (frames[..., 2:] - frames[..., :2]) + frames[..., :2]


_TYPES = (*FLOATS, *QUANT8)
_NCHW = scalar("nchw", BOOL)
_REGIONS = (
    Arg("input", shape="N H W C", nonzero_from=0, layout=True),
    pixels("boxes", "R 4"),
    BATCHES,
    scalar("output_height", values=POSITIVE),
    scalar("output_width", values=POSITIVE),
    *STRIDES,
)

OPERATIONS = (
    Op(
        "ROI_ALIGN",
        81,
        _TYPES,
        takes(
            *_REGIONS,
            scalar("samples_height", values=NOT_NEGATIVE),
            scalar("samples_width", values=NOT_NEGATIVE),
            _NCHW,
        ),
        gives(Arg("output", layout=True)),
        roi_align,
        hint=hints.align,
        family="ROI operations",
    ),
    Op(
        "ROI_POOLING",
        82,
        _TYPES,
        takes(*_REGIONS, _NCHW),
        gives(Arg("output", layout=True, quantization=SameAs())),
        roi_pooling,
        hint=hints.pooled_regions,
        copies=True,
        family="ROI operations",
    ),
    Op(
        "HEATMAP_MAX_KEYPOINT",
        56,
        _TYPES,
        takes(Arg("heatmaps", shape="R S S K", layout=True), pixels("boxes", "R 4"), _NCHW),
        gives(Arg("scores"), pixels("keypoints", "R K 2")),
        heatmap_max_keypoint,
        hint=hints.heatmap,
    ),
)
