"""Convolutions and pooling."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.numbers import real, real_bias
from nncts.convert.onnx.value import Value
from nncts.errors import Unsupported
from nncts.ops.window import SAME, VALID, Window


def _check_padding(geometry: Mapping[str, Any]) -> None:
    if geometry.get("padding", SAME) not in (SAME, VALID):
        raise Unsupported("has an unknown padding scheme")


def _attributes(input: Value, taps: Sequence[int], geometry: Mapping[str, Any]) -> dict[str, Any]:
    _check_padding(geometry)
    # Only implicit padding depends on the image's size.
    image = (input.size(2), input.size(3)) if geometry.get("padding") == SAME else (0, 0)
    window = Window.over(image, taps, geometry)
    rows, columns = window.rows, window.columns
    attributes = {
        "kernel_shape": taps,
        "strides": (rows.stride, columns.stride),
        "pads": (rows.before, columns.before, rows.after, columns.after),
    }
    if "dilation_height" in geometry:
        attributes["dilations"] = (rows.dilation, columns.dilation)
    return attributes


def _operands(
    g: Builder, input: Value, filter: Value, bias: Value | None, depth_axis: int
) -> list[Value]:
    """`depth_axis` is where ONNX wants the filter's last axis."""
    g.note("filter transposed")
    factors = [real(g, input), real(g, g.move_last_axis(filter, depth_axis))]
    return factors if bias is None else [*factors, real_bias(g, bias, input, filter)]


def conv(
    g: Builder,
    input: Value,
    filter: Value,
    bias: Value,
    groups: int = 1,
    depth_axis: int = 1,
    **geometry: Any,
) -> Value:
    attributes = _attributes(input, (filter.size(1), filter.size(2)), geometry)
    operands = _operands(g, input, filter, bias, depth_axis)
    return g.op("Conv", *operands, group=groups, **attributes)


def depthwise_conv(g: Builder, filter: Value, depth_multiplier: int, **rest: Any) -> Value:
    groups, spare = divmod(filter.size(3), depth_multiplier)
    if spare:
        raise Unsupported("has a depth multiplier that does not divide its channels")
    return conv(g, filter=filter, groups=groups, depth_axis=0, **rest)


def _window_over_output(
    input: Value, filter: Value, shape: list[int], nchw: bool, geometry: Mapping[str, Any]
) -> Window:
    if len(shape) != 4:
        raise Unsupported("has an output shape of the wrong length")
    batches, channels, *image = shape if nchw else [shape[axis] for axis in (0, 3, 1, 2)]
    window = Window.over(image, filter.sizes[1:3], geometry)
    needed = (batches, window.rows.positions, window.columns.positions, channels)
    if needed != (input.size(0), input.size(2), input.size(3), filter.size(0)):
        raise Unsupported("has an output shape that its input cannot give")
    return window


def transpose_conv(
    g: Builder,
    input: Value,
    filter: Value,
    bias: Value | None = None,
    output_shape: Value | None = None,
    nchw: bool = False,
    **geometry: Any,
) -> Value:
    _check_padding(geometry)
    positions, taps = (input.size(2), input.size(3)), filter.sizes[1:3]
    if output_shape is None:
        window = Window.transposed(positions, taps, geometry)
    else:
        window = _window_over_output(input, filter, output_shape.parameters, nchw, geometry)
    spans = (window.rows, window.columns)
    # What the windows reach beyond the output's far end is cut off; what they miss is added.
    excess = [
        (count - 1) * span.stride + span.taps - span.inside.stop
        for count, span in zip(positions, spans, strict=True)
    ]
    if any(-size >= span.stride > 0 for size, span in zip(excess, spans, strict=True)):
        raise Unsupported("extends its output by a whole stride")
    return g.op(
        "ConvTranspose",
        *_operands(g, input, filter, bias, depth_axis=0),
        kernel_shape=taps,
        strides=[span.stride for span in spans],
        pads=[span.before for span in spans] + [max(size, 0) for size in excess],
        output_padding=[max(-size, 0) for size in excess],
    )


def pool(
    kind: str, g: Builder, input: Value, filter_height: int, filter_width: int, **geometry: Any
) -> Value:
    attributes = _attributes(input, (filter_height, filter_width), geometry)
    return g.op(kind, real(g, input), **attributes)


def l2_pool(g: Builder, input: Value, **geometry: Any) -> Value:
    """ONNX's LpPool sums the squares, where NNAPI averages them."""
    squares = g.op("Mul", input, input)
    squares.shape = input.shape
    return g.op("Sqrt", pool("AveragePool", g, squares, **geometry))


ENTRIES = {
    "CONV_2D": Entry(conv),
    "GROUPED_CONV_2D": Entry(conv),
    "DEPTHWISE_CONV_2D": Entry(depthwise_conv),
    "TRANSPOSE_CONV_2D": Entry(transpose_conv),
    "AVERAGE_POOL_2D": Entry(partial(pool, "AveragePool")),
    "MAX_POOL_2D": Entry(partial(pool, "MaxPool")),
    "L2_POOL_2D": Entry(l2_pool, decomposed=True),
}
