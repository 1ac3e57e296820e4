"""Convolution, pooling and resizing. TFLite's padding is only SAME or VALID."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from ai_edge_litert.schema_py_generated import Padding

from nncts.convert.tflite.graph import Tensor, integers, options
from nncts.convert.tflite.layers import fit_weights
from nncts.convert.tflite.step import Rule, Step
from nncts.errors import InvalidModel
from nncts.ops.interpreter import TO_NHWC
from nncts.ops.kernels.resize import resized
from nncts.ops.window import PADS, SAME, VALID, Span, Window

_PADDING: dict[int, int] = {SAME: Padding.SAME, VALID: Padding.VALID}
_LARGEST_SIZE = 2**31 - 1


def _given_padding(step: Step) -> int | None:
    """TFLite's code for the call's padding, if that takes no geometry to find."""
    if "padding" in step.arguments:
        return _PADDING[step["padding"]]
    return None if any(step[pad.name] for pad in PADS) else Padding.VALID


def _window(step: Step, taps: Sequence[int]) -> Window:
    step.require_valid()
    window = Window.over(step["input"].shape[1:3], taps, step.arguments)
    try:
        window.check()
    except InvalidModel:
        raise step.cannot("with invalid arguments") from None
    step.require(max(window.rows.padded, window.columns.padded) <= _LARGEST_SIZE)
    return window


def _equivalent_padding(step: Step, window: Window) -> int | None:
    """The code of a padding that puts the window in the same places, if there is one."""

    def places(window: Window) -> list[tuple[int, int]]:
        return [(span.before, span.positions) for span in (window.rows, window.columns)]

    taps = window.rows.taps, window.columns.taps
    unpadded = {**step.arguments, **{pad.name: 0 for pad in PADS}}
    for padding, code in _PADDING.items():
        implicit = Window.over(_sizes(window), taps, {**unpadded, "padding": padding})
        if places(implicit) == places(window):
            return code
    return None


def _sizes(window: Window) -> tuple[int, int]:
    return window.rows.size, window.columns.size


def _image(like: Tensor, height: int, width: int) -> Tensor:
    known = len(like.shape) == 4
    return like.like(shape=(like.shape[0], height, width, like.shape[3]) if known else ())


def _pad_input(step: Step, window: Window, value: Tensor | None = None) -> int:
    step.note("pad the input")
    rows, columns, image = window.rows, window.columns, step["input"]
    widths = integers([(0, 0), (rows.before, rows.after), (columns.before, columns.after), (0, 0)])
    name, inputs = ("PADV2", [image, widths, value]) if value else ("PAD", [image, widths])
    step.arguments["input"] = step.before(name, inputs, _image(image, rows.padded, columns.padded))
    return _PADDING[VALID]


def _sliding(step: Step, padding: int) -> dict[str, Any]:
    return {
        "padding": padding,
        "strideW": step["stride_width"],
        "strideH": step["stride_height"],
        "fusedActivationFunction": step.arguments.get("activation", 0),
    }


def _convolve(step: Step, name: str, table: str, **more: int) -> None:
    padding = _given_padding(step)
    if padding is None:
        window = _window(step, step["filter"].shape[1:3])
        padding = _equivalent_padding(step, window)
        if padding is None:
            padding = _pad_input(step, window)
    fit_weights(step, "filter")
    settings = options(
        table,
        **_sliding(step, padding),
        dilationWFactor=step.arguments.get("dilation_width", 1),
        dilationHFactor=step.arguments.get("dilation_height", 1),
        **more,
    )
    step.compute(name, [step["input"], step["filter"], step["bias"]], settings)


def _conv(step: Step) -> None:
    """TFLite has no count of groups: it divides the input's channels by the filter's."""
    channels, depth = step["input"].shape[3:], step["filter"].shape[3:]
    if channels and depth and channels[0] and depth[0] and channels[0] % depth[0] == 0:
        step.require(channels[0] // depth[0] == step.arguments.get("groups", 1))
    _convolve(step, "CONV_2D", "Conv2D")


def _depthwise_conv(step: Step) -> None:
    _convolve(
        step, "DEPTHWISE_CONV_2D", "DepthwiseConv2D", depthMultiplier=step["depth_multiplier"]
    )


def _transpose_conv(step: Step) -> None:
    if "padding" in step.arguments:
        padding, shape = _PADDING[step["padding"]], step["output_shape"]
        if step.arguments.get("nchw"):
            step.require(shape.shape == (4,))
            shape = shape.holding(shape.known_values()[list(TO_NHWC)])
    else:
        padding, shape = Padding.VALID, _crop_output(step)
    fit_weights(step, "filter")
    inputs = [shape, step["filter"], step["input"], *filter(None, [step.arguments.get("bias")])]
    step.compute("TRANSPOSE_CONV", inputs, options("TransposeConv", **_sliding(step, padding)))


def _crop_output(step: Step) -> Tensor:
    """Takes explicit padding off the result of a transposed convolution; gives the full shape."""
    step.require_valid()
    image, weights = step["input"], step["filter"]
    window = Window.transposed(image.shape[1:3], weights.shape[1:3], step.arguments)
    rows, columns = window.rows, window.columns
    for span in rows, columns:
        step.require(span.size > 0 and span.padded + span.stride <= _LARGEST_SIZE)
        step.require(-span.after < span.stride, "with negative padding of a stride or more")
    height, width = (max(span.padded, span.inside.stop) for span in (rows, columns))
    full = (image.shape[0], height, width, weights.shape[0])
    if (height, width) != _sizes(window):
        step.note("crop the output")
        start, size = (0, rows.before, columns.before, 0), (-1, *_sizes(window), -1)
        step.after("SLICE", step.output.like(shape=full), integers(start), integers(size))
    return integers(full)


def _pool(step: Step) -> None:
    taps = step["filter_height"], step["filter_width"]
    padding = _given_padding(step)
    if padding is None:
        window = _window(step, taps)
        padding = _equivalent_padding(step, window)
        if padding is None and step.name == "MAX_POOL_2D":
            limits = step["input"].type.limits
            lowest = step["input"].number(limits[0] if limits else -math.inf)
            padding = _pad_input(step, window, lowest)
        elif padding is None:
            padding = _pick_windows(step, window)
    settings = options(
        "Pool2D", **_sliding(step, padding), filterHeight=taps[0], filterWidth=taps[1]
    )
    step.compute(step.name, [step["input"]], settings)


def _pick_windows(step: Step, window: Window) -> int:
    """A mean leaves padding out, so pool at every place and keep the results asked for."""

    def kept(span: Span) -> tuple[int, int, int]:
        first = (span.taps - 1) // 2 - span.before
        last = first + (span.positions - 1) * span.stride
        step.require(first >= 0 and last < span.size, "with padding of more than half its window")
        return first, last + 1, span.stride

    step.note("pool everywhere, then slice")
    batches, _, _, channels = step["input"].shape
    spans = (0, batches, 1), kept(window.rows), kept(window.columns), (0, channels, 1)
    everywhere = step.output.like(shape=step["input"].shape)
    step.after("STRIDED_SLICE", everywhere, *map(integers, zip(*spans, strict=True)))
    step.arguments.update(stride_width=1, stride_height=1)
    return _PADDING[SAME]


def _resize(table: str, step: Step) -> None:
    if "output_height" not in step.arguments:
        step.require_valid()
        step.note("turn scales into sizes")
    try:
        size = resized(step["input"].shape[1:3], step.arguments)
    except InvalidModel:
        raise step.cannot("with invalid arguments") from None
    step.require(max(size) <= _LARGEST_SIZE)
    flags = options(
        table, alignCorners=step["align_corners"], halfPixelCenters=step["half_pixel_centers"]
    )
    step.compute(step.name, [step["input"], integers(size)], flags)


RULES: dict[str, Rule] = {
    "AVERAGE_POOL_2D": _pool,
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise_conv,
    "GROUPED_CONV_2D": _conv,
    "L2_POOL_2D": _pool,
    "MAX_POOL_2D": _pool,
    "RESIZE_BILINEAR": partial(_resize, "ResizeBilinear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, "ResizeNearestNeighbor"),
    "TRANSPOSE_CONV_2D": _transpose_conv,
}
