"""Convolutions: plain, depthwise, grouped and transposed."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.types import BF16, F32, Q8, Q16_SYMM
from nncts.ops.declaration import (
    ACTIVATION,
    FLOATS,
    INT,
    NCHW,
    QUANT8,
    Arg,
    Form,
    Op,
    Rounding,
    gives,
    integers,
    option,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import convolution as hints
from nncts.ops.levels import LARGE_FILTER_SCALE
from nncts.ops.products import FILTER_TYPES, bias_of, factors, finish_sums
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE
from nncts.ops.tensor import Tensor, limit_size
from nncts.ops.window import (
    AXIS_NAMES,
    DILATIONS,
    IMAGE,
    PADDING,
    PADS,
    STRIDES,
    Window,
    padded_forms,
)


def convolve(image: Array, weights: Array, window: Window, groups: int = 1) -> Array:
    """The sums of products, in float64, as [batch, *positions, output channel].

    `image` is [batch, *axes, channel], and `weights` [output channel, *taps, channel of a group].
    """
    outputs, depth = weights.shape[0], weights.shape[-1]
    shape = (image.shape[0], *window.positions, outputs)
    limit_size(shape)
    patches = window.patches(window.pad(image.astype(np.float64, copy=False)))
    sums = np.zeros((groups, math.prod(shape[:-1]), outputs // groups))
    grouped = weights.reshape(groups, -1, *window.taps, depth)
    by_tap = np.moveaxis(grouped, (0, -1, 1), (-3, -2, -1))
    for tap in product(*map(range, window.taps)):
        sums += patches[tap].reshape(-1, groups, depth).swapaxes(0, 1) @ by_tap[tap]
    return sums.swapaxes(0, 1).reshape(shape)


def _window(input: Tensor, filter: Tensor, geometry: Mapping[str, Any]) -> Window:
    window = Window.over(input.shape[1:3], filter.shape[1:3], geometry)
    window.check()
    return window


def conv(
    input: Tensor,
    filter: Tensor,
    bias: Tensor,
    activation: int,
    out: Operand,
    groups: int = 1,
    **geometry: Any,
) -> Array:
    if filter.shape[3] * groups != input.shape[3] or filter.shape[0] % groups:
        raise InvalidModel(
            f'"groups" is {groups}, which does not fit {input.shape[3]} input channels '
            f"and a filter of shape {list(filter.shape)}"
        )
    sums = convolve(factors(input), factors(filter), _window(input, filter, geometry), groups)
    return finish_sums(sums, input, filter, bias, activation, out)


def depthwise_conv(
    input: Tensor,
    filter: Tensor,
    bias: Tensor,
    depth_multiplier: int,
    activation: int,
    out: Operand,
    **geometry: Any,
) -> Array:
    """Each input channel has filters of its own."""
    channels, outputs = input.shape[3], filter.shape[3]
    if channels * depth_multiplier != outputs:
        raise InvalidModel(
            f'"depth_multiplier" is {depth_multiplier}, '
            f"but the input has {channels} channels and the filter {outputs}"
        )
    window = _window(input, filter, geometry)
    shape = (input.shape[0], *window.positions, outputs)
    limit_size(shape)
    weights = factors(filter).reshape(*window.taps, channels, depth_multiplier)
    sums = np.einsum("ijnhwc,ijcm->nhwcm", window.patches(window.pad(factors(input))), weights)
    return finish_sums(sums.reshape(shape), input, filter, bias, activation, out)


def _window_over_output(
    input: Tensor, filter: Tensor, shape: list[int], nchw: bool, geometry: Mapping[str, Any]
) -> Window:
    """The window of the convolution that would take an output of this shape back to the input."""
    batches, channels, image = shape[0], shape[1 if nchw else 3], shape[2:] if nchw else shape[1:3]
    window = Window.over(image, filter.shape[1:3], geometry)
    if (batches, *window.positions) != input.shape[:3] or channels != filter.shape[0]:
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
    for span, names in zip(window.spans, AXIS_NAMES, strict=True):
        if span.size < 1:
            raise InvalidModel(f'"{names.before}" and the padding opposite it leave no output')
        if geometry.get(names.output_padding, 0) >= span.stride:
            raise InvalidModel(f'"{names.output_padding}" must be less than "{names.stride}"')
    # Negative padding at the far end asks for output that no window reaches.
    sizes = [max(span.padded, span.inside.stop) for span in window.spans]
    shape = (input.shape[0], *sizes, filter.shape[0])
    limit_size(shape)
    sums = np.zeros(shape)
    patches, image = window.patches(sums), factors(input)
    weights = np.moveaxis(factors(filter), 0, -1)
    for tap in product(*map(range, window.taps)):
        patches[tap] += image @ weights[tap]
    sums = sums[window.inside]
    if all(span.stride <= 2 * span.taps for span in window.spans):
        return finish_sums(sums, input, filter, bias, activation, out)
    # Most of the output lies between the windows, and is the bias alone. Not rescaling each such
    # element saves 3% of a run of Android's suite.
    reached = np.zeros((1, *sizes, 1), bool)
    window.patches(reached)[...] = True
    where = reached[window.inside][0, ..., 0]
    between = finish_sums(np.zeros(shape[-1]), input, filter, bias, activation, out)
    result = np.tile(between, (*sums.shape[:-1], 1))
    result[:, where] = finish_sums(sums[:, where], input, filter, bias, activation, out)
    return result


_TYPES = (*FLOATS, *QUANT8)
_FILTER = Arg("filter", FILTER_TYPES, "O KH KW C", nonzero_from=0, channel_axis=0)
_BIAS = bias_of("filter")
_OUTPUT_SHAPE = integers("output_shape", "4", values=NOT_NEGATIVE)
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
    Form(
        (IMAGE, _FILTER, _BIAS, *_SIGNED_PADS, *STRIDES, ACTIVATION, NCHW),
        [[option(names.output_padding, INT, 0, NOT_NEGATIVE)] for names in AXIS_NAMES],
        "explicit padding",
    ),
    Form(
        (IMAGE, _FILTER, _BIAS, _OUTPUT_SHAPE, PADDING, *STRIDES, ACTIVATION, NCHW),
        name="implicit padding",
    ),
]

_DECLARED = (
    Op(
        "CONV_2D",
        3,
        _TYPES,
        _PLAIN,
        _RESULT,
        conv,
        hint=hints.plain,
        level=1,
        later=[LARGE_FILTER_SCALE],
        family="convolutions",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "DEPTHWISE_CONV_2D",
        4,
        _TYPES,
        _DEPTHWISE,
        _RESULT,
        depthwise_conv,
        hint=hints.depthwise,
        level=1,
        later=[LARGE_FILTER_SCALE],
        family="convolutions",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "GROUPED_CONV_2D",
        55,
        _TYPES,
        _GROUPED,
        _RESULT,
        conv,
        hint=hints.grouped,
        family="convolutions",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "TRANSPOSE_CONV_2D",
        91,
        _TYPES,
        _TRANSPOSED,
        _RESULT,
        transpose_conv,
        hint=hints.transposed,
        family="convolutions",
        wider=(BF16, Q16_SYMM),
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
        hint=hints.transposed,
        dialect=Dialect.ONE,
        family="convolutions",
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.PRODUCTS)
