"""Convolutions: plain, depthwise, grouped and transposed."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel
from nncts.graph.model import Array, Operand
from nncts.graph.types import F32, I32, Q8, Q8_PER_CHANNEL
from nncts.ops.declaration import (
    ACTIVATION,
    BIAS,
    FLOATS,
    NCHW,
    QUANT8,
    Arg,
    Form,
    Op,
    TypeRule,
    gives,
    scalar,
    takes,
)
from nncts.ops.hints import Call
from nncts.ops.products import factors, finish_sums
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, BiasOf
from nncts.ops.tensor import Tensor, limit_size
from nncts.ops.window import (
    DILATIONS,
    IMAGE,
    PADDING,
    PADS,
    SAME,
    STRIDES,
    Window,
    any_taps,
    hint_window,
    padded_forms,
)

# So many float64 patch values stay in the processor's cache while they are multiplied.
_BLOCK = 2**17


def _blocks(positions: Sequence[int], size: int) -> Iterator[tuple[slice, ...]]:
    """Runs of images, rows or columns that hold about a block each. `size` is a position's."""
    runs = []
    for axis, count in enumerate(positions):
        step = max(_BLOCK // (size * math.prod(positions[axis + 1 :])), 1)
        runs.append([slice(start, start + step) for start in range(0, count, step)])
    return itertools.product(*runs)


def _convolve(
    weigh: Callable[[Array], Array],
    input: Tensor,
    filter: Tensor,
    bias: Tensor,
    activation: int,
    out: Operand,
    **geometry: Any,
) -> Array:
    """`weigh` turns a block of patches into their weighted sums, in the output's order."""
    window = Window.over(input.shape[1:3], filter.shape[1:3], geometry)
    window.check()
    patches = window.patches(window.pad(factors(input, np.float32)))
    shape = (*patches.shape[:3], bias.shape[0])
    limit_size(shape)
    result = np.empty(shape, out.type.dtype)
    for block in _blocks(shape[:3], max(math.prod(patches.shape[3:]), shape[3])):
        part = result[block]
        sums = weigh(patches[block].astype(np.float64, order="C")).reshape(part.shape)
        part[...] = finish_sums(sums, input, filter, bias, activation, out)
    return result


def conv(input: Tensor, filter: Tensor, out: Operand, groups: int = 1, **rest: Any) -> Array:
    outputs, height, width, depth = filter.shape
    if depth * groups != input.shape[3] or outputs % groups:
        raise InvalidModel(
            f'"groups" is {groups}, which does not fit {input.shape[3]} input channels '
            f"and a filter of shape {list(filter.shape)}"
        )
    weights = factors(filter).reshape(groups, outputs // groups, -1).swapaxes(1, 2)

    def weigh(patches: Array) -> Array:
        by_group = patches.reshape(-1, height * width, groups, depth).transpose(2, 0, 1, 3)
        sums: Array = by_group.reshape(groups, -1, height * width * depth) @ weights
        return sums.swapaxes(0, 1)

    return _convolve(weigh, input, filter, out=out, **rest)


def depthwise_conv(
    input: Tensor, filter: Tensor, depth_multiplier: int, out: Operand, **rest: Any
) -> Array:
    channels, outputs = input.shape[3], filter.shape[3]
    if channels * depth_multiplier != outputs:
        raise InvalidModel(
            f'"depth_multiplier" is {depth_multiplier}, '
            f"but the input has {channels} channels and the filter {outputs}"
        )
    weights = factors(filter).reshape(*filter.shape[1:3], channels, depth_multiplier)

    def weigh(patches: Array) -> Array:
        sums: Array = np.einsum("nhwijc,ijcm->nhwcm", patches, weights)
        return sums

    return _convolve(weigh, input, filter, out=out, **rest)


def _window_over_output(
    input: Tensor, filter: Tensor, shape: list[int], nchw: bool, geometry: Mapping[str, Any]
) -> Window:
    """The window of the convolution that would take an output of this shape back to the input."""
    batches, channels, image = shape[0], shape[1 if nchw else 3], shape[2:] if nchw else shape[1:3]
    window = Window.over(image, filter.shape[1:3], geometry)
    positions = (window.rows.positions, window.columns.positions)
    if (batches, *positions) != input.shape[:3] or channels != filter.shape[0]:
        raise InvalidModel(
            f'"output_shape" is {shape}, which this input, filter, stride and padding cannot give'
        )
    return window


def transpose_conv(
    input: Tensor,
    filter: Tensor,
    out: Operand,
    bias: Tensor | None = None,
    output_shape: Tensor | None = None,
    activation: int = 0,
    nchw: bool = False,
    **geometry: Any,
) -> Array:
    if output_shape is None:
        window = Window.transposed(input.shape[1:3], filter.shape[1:3], geometry)
    else:
        window = _window_over_output(input, filter, output_shape.data.tolist(), nchw, geometry)
    rows, columns = window.rows, window.columns
    for span, name in (rows, "pad_top"), (columns, "pad_left"):
        if span.size < 1:
            raise InvalidModel(f'"{name}" and the padding opposite it leave no output')
    # Negative padding at the far end asks for output that no window reaches.
    height, width = (max(span.padded, span.inside.stop) for span in (rows, columns))
    shape = (input.shape[0], height, width, filter.shape[0])
    limit_size(shape[1:])
    limit_size(shape)
    sums = np.zeros(shape)
    patches, image, weights = window.patches(sums), factors(input), factors(filter)
    for row in range(rows.taps):
        for column in range(columns.taps):
            patches[:, :, :, row, column] += image @ weights[:, row, column].T
    sums = sums[:, rows.inside, columns.inside]
    if rows.stride * columns.stride <= 4 * rows.taps * columns.taps:
        return finish_sums(sums, input, filter, bias, activation, out)
    # Most of the output lies between the windows, and is the bias alone.
    reached = np.zeros((1, height, width, 1), bool)
    window.patches(reached)[...] = True
    where = reached[0, rows.inside, columns.inside, 0]
    between = finish_sums(np.zeros(shape[3]), input, filter, bias, activation, out)
    result = np.tile(between, (*sums.shape[:3], 1))
    result[:, where] = finish_sums(sums[:, where], input, filter, bias, activation, out)
    return result


def _hint_filter(call: Call, depth: int) -> tuple[int, int]:
    height, width = any_taps(call)
    call.set_size("KH", height)
    call.set_size("KW", width)
    call.terms = height * width * depth
    return height, width


def _hint_plain(call: Call) -> None:
    hint_window(call, _hint_filter(call, call.size("C")))


def _hint_depthwise(call: Call) -> None:
    call.set_size("O", call.size("C") * call.number("depth_multiplier"))
    hint_window(call, _hint_filter(call, 1))


def _hint_grouped(call: Call) -> None:
    groups = call.number("groups")
    call.size("O", multiple=groups)
    call.set_size("D", call.size("C", multiple=groups) // groups)
    hint_window(call, _hint_filter(call, call.size("D")))


def _hint_transposed(call: Call) -> None:
    height, width = _hint_filter(call, call.size("C"))
    sides = {"top": height, "bottom": height, "left": width, "right": width}
    for side, taps in sides.items():
        call.between(f"pad_{side}", 0, taps - 1)
    if not call.takes("output_shape"):
        return
    image = []
    for dimension, taps, side in ("H", height, "height"), ("W", width, "width"):
        stride = call.number(f"stride_{side}")
        least = (call.size(dimension) - 1) * stride + (
            1 if call.number("padding") == SAME else taps
        )
        image.append(least + call.integer(f"spare_{side}", 0, stride - 1))
    rest = [call.size("O"), *image] if call.number("nchw") else [*image, call.size("O")]
    call.set("output_shape", [call.size("N"), *rest])


_TYPES = (*FLOATS, *QUANT8)
_FILTER_TYPES: TypeRule = {
    type: (type, Q8_PER_CHANNEL) if type.is_quantized else (type,) for type in _TYPES
}
_FILTER = Arg("filter", _FILTER_TYPES, "O KH KW C", nonzero_from=0, channel_axis=0)
_BIAS = Arg("bias", BIAS, "O", quantization=BiasOf("input", "filter"))
_OUTPUT_SHAPE = Arg("output_shape", (I32,), "4", values=NOT_NEGATIVE)
_RESULT = gives(Arg("output", layout=True))

_PLAIN = padded_forms((IMAGE, _FILTER, _BIAS), [ACTIVATION], [[NCHW], DILATIONS])
_DEPTHWISE = padded_forms(
    (IMAGE, replace(_FILTER, shape="1 KH KW O", channel_axis=3), _BIAS),
    [scalar("depth_multiplier", values=POSITIVE), ACTIVATION],
    [[NCHW], DILATIONS],
)
_GROUPED = padded_forms(
    (IMAGE, replace(_FILTER, shape="O KH KW D"), _BIAS),
    [scalar("groups", values=POSITIVE), ACTIVATION, NCHW],
)
_SIGNED_PADS = (PADS[0], scalar("pad_right"), PADS[2], scalar("pad_bottom"))
_TRANSPOSED = [
    Form((IMAGE, _FILTER, _BIAS, *padding, *STRIDES, ACTIVATION, NCHW), name=name)
    for name, padding in (
        ("explicit padding", _SIGNED_PADS),
        ("implicit padding", (_OUTPUT_SHAPE, PADDING)),
    )
]

OPERATIONS = (
    Op("CONV_2D", 3, _TYPES, _PLAIN, _RESULT, conv, hint=_hint_plain),
    Op("DEPTHWISE_CONV_2D", 4, _TYPES, _DEPTHWISE, _RESULT, depthwise_conv, hint=_hint_depthwise),
    Op("GROUPED_CONV_2D", 55, _TYPES, _GROUPED, _RESULT, conv, hint=_hint_grouped),
    Op(
        "TRANSPOSE_CONV_2D", 91, _TYPES, _TRANSPOSED, _RESULT, transpose_conv, hint=_hint_transposed
    ),
    Op(
        "TRANSPOSE_CONV_EX",
        50010,
        (F32, Q8),
        takes(_OUTPUT_SHAPE, replace(_FILTER, types=None), IMAGE, PADDING, *STRIDES),
        _RESULT,
        transpose_conv,
        typed_by="input",
        same_as="TRANSPOSE_CONV_2D",
        hint=_hint_transposed,
    ),
)
