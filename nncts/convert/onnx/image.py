"""Resizing, regions of interest, and moves between an image's batch, space and channels."""

from functools import partial
from typing import Any

from nncts.convert.onnx.builder import Builder, Input
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.numbers import real
from nncts.convert.onnx.value import Value
from nncts.errors import InvalidModel, Unsupported
from nncts.ops.kernels.resize import resized


def resize(
    mode: str, g: Builder, input: Value, align_corners: bool, half_pixel_centers: bool, **size: Any
) -> Value:
    if align_corners and half_pixel_centers:
        raise Unsupported("aligns both corners and centers")
    by_scale = "height_scale" in size
    try:
        image = list(resized((input.size(2), input.size(3)) if by_scale else (), size))
    except InvalidModel:
        raise Unsupported("scales its image to nothing") from None
    sizes: Input
    if input.shape is None or None in input.shape:
        sizes = g.op("Concat", g.shape_of(input, end=2), image, axis=0)
    else:
        sizes = input.sizes[:2] + image
    coordinates = "align_corners" if align_corners else "half_pixel"
    attributes = {
        "coordinate_transformation_mode": coordinates,
        "nearest_mode": "round_prefer_ceil",
    }
    if not (align_corners or half_pixel_centers):
        attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g.op("Resize", real(g, input), None, None, sizes, mode=mode, **attributes)


def by_blocks(kind: str, g: Builder, input: Value, block_size: int, **_: Any) -> Value:
    return g.op(kind, input, blocksize=block_size)


def batch_to_space(g: Builder, input: Value, block_shape: Value, **_: Any) -> Value:
    down, across = block_shape.parameters
    count, channels, height, width = input.sizes
    batches = count // (down * across)
    tiles = g.reshape(input, [down, across, batches * channels, height, width])
    image = g.transpose(tiles, (2, 3, 0, 4, 1))
    return g.reshape(image, [batches, channels, height * down, width * across])


def space_to_batch(
    g: Builder, input: Value, block_shape: Value, paddings: Value, **_: Any
) -> Value:
    down, across = block_shape.parameters
    (top, bottom), (left, right) = paddings.pairs
    batches, channels, height, width = input.sizes
    rows, columns = (top + height + bottom) // down, (left + width + right) // across
    padded = g.op("Pad", input, [0, 0, top, left, 0, 0, bottom, right], input.quantization[1])
    tiles = g.reshape(padded, [batches * channels, rows, down, columns, across])
    moved = g.transpose(tiles, (2, 4, 0, 1, 3))
    return g.reshape(moved, [down * across * batches, channels, rows, columns])


def _regions(
    g: Builder, boxes: Value, stride_height: float, stride_width: float, **_: Any
) -> tuple[Value, float]:
    """The boxes, and the one scale that takes them to the feature map."""
    corners = real(g, boxes)
    if stride_height == stride_width:
        return corners, 1 / stride_width
    g.note("boxes scaled")
    return g.op("Div", corners, g.literal([stride_width, stride_height] * 2, corners.dtype)), 1.0


def roi_align(
    g: Builder,
    input: Value,
    batches: Value,
    output_height: int,
    output_width: int,
    samples_height: int,
    samples_width: int,
    **regions: Any,
) -> Value:
    if samples_height != samples_width:
        raise Unsupported("samples rows and columns differently")
    boxes, scale = _regions(g, **regions)
    # A box narrower than a cell is widened, even past the far edge. There NNAPI samples the last
    # cell, and ONNX takes 0.
    g.note("repeat the last row and column")
    return g.op(
        "RoiAlign",
        g.op("Pad", real(g, input), [0, 0, 0, 0, 0, 0, 1, 1], mode="edge"),
        boxes,
        g.cast(batches, "int64"),
        coordinate_transformation_mode="output_half_pixel",
        output_height=output_height,
        output_width=output_width,
        sampling_ratio=samples_height,
        spatial_scale=scale,
    )


def roi_pooling(
    g: Builder, input: Value, batches: Value, output_height: int, output_width: int, **regions: Any
) -> Value:
    boxes, scale = _regions(g, **regions)
    rows = g.op("Concat", g.op("Unsqueeze", g.cast(batches, boxes.dtype), [1]), boxes, axis=1)
    bins = (output_height, output_width)
    return g.op("MaxRoiPool", real(g, input), rows, pooled_shape=bins, spatial_scale=scale)


ENTRIES = {
    "RESIZE_BILINEAR": Entry(partial(resize, "linear")),
    "RESIZE_NEAREST_NEIGHBOR": Entry(partial(resize, "nearest")),
    "DEPTH_TO_SPACE": Entry(partial(by_blocks, "DepthToSpace")),
    "SPACE_TO_DEPTH": Entry(partial(by_blocks, "SpaceToDepth")),
    "BATCH_TO_SPACE_ND": Entry(batch_to_space, decomposed=True),
    "SPACE_TO_BATCH_ND": Entry(space_to_batch, decomposed=True),
    "ROI_ALIGN": Entry(roi_align),
    "ROI_POOLING": Entry(roi_pooling),
}
