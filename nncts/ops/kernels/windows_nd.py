"""Convolution and pooling in one and three dimensions: ONNX's options, with channels last."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.graph.model import Array, Operand
from nncts.graph.types import I8, U8
from nncts.ops.declaration import (
    INT,
    MOVED_OUTPUT,
    OUTPUT,
    Arg,
    Op,
    Rounding,
    list_option,
    option,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import windows_nd as hints
from nncts.ops.kernels.convolution import convolve
from nncts.ops.kernels.modern import (
    ALL_FLOATS,
    QUANTIZED,
    AutoPad,
    doubles,
    flag_option,
    modern,
    word_option,
)
from nncts.ops.kernels.pooling import covered, pool
from nncts.ops.products import FILTER_TYPES, bias_of, factors, finish_sums
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE
from nncts.ops.tensor import Tensor, require
from nncts.ops.window import Span, Window


def _listed(tensor: Tensor | None, default: int, count: int) -> list[int]:
    values: list[int] = [default] * count if tensor is None else tensor.data.tolist()
    return values


def window_over(image: Sequence[int], taps: Sequence[int], options: Mapping[str, Any]) -> Window:
    """The window that a call's options describe, with `auto_pad` resolved but not `ceil_mode`."""
    rank, auto_pad = len(image), options["auto_pad"]
    strides, dilations = (_listed(options[name], 1, rank) for name in ("strides", "dilations"))
    pads = _listed(options["pads"], 0, 2 * rank)
    spans = []
    for axis, size in enumerate(image):
        span = Span(size, taps[axis], strides[axis], dilations[axis], *pads[axis::rank])
        if auto_pad in (AutoPad.SAME_UPPER, AutoPad.SAME_LOWER):
            span = span.same(more_before=auto_pad == AutoPad.SAME_LOWER)
        spans.append(span)
    return Window(tuple(spans))


def rounded_up(window: Window) -> Window:
    """With `ceil_mode`'s last, partial windows, save any that would start past the image."""
    spans = []
    for span in window.spans:
        last = -((span.extent - span.padded) // span.stride) * span.stride
        if last < span.before + span.size:
            span = replace(span, after=span.after + last + span.extent - span.padded)
        spans.append(span)
    return Window(tuple(spans))


def _checked(input: Tensor, taps: Sequence[int], name: str, options: Mapping[str, Any]) -> Window:
    padded = options["pads"] is not None and options["pads"].data.any()
    require(
        options["auto_pad"] == AutoPad.NOTSET or not padded, "pads", 'cannot go with "auto_pad"'
    )
    window = window_over(input.shape[1:-1], taps, options)
    for span in window.spans:
        too_long = f"spans {span.extent}, but the padded input spans only {span.padded}"
        require(span.extent <= span.padded, name, too_long)
    return window


def conv(
    input: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    group: int,
    kernel_shape: Tensor | None,
    out: Operand,
    **options: Any,
) -> Array:
    outputs, *taps, depth = filter.shape
    require(
        depth * group == input.shape[-1] and outputs % group == 0,
        "filter",
        f"has shape {list(filter.shape)}, as [output channel, taps, channel of a group], which "
        f'does not fit {input.shape[-1]} input channels on the last axis with "group" {group}',
    )
    agrees = kernel_shape is None or kernel_shape.data.tolist() == taps
    require(agrees, "kernel_shape", f'must be {taps}, as in "filter"')
    window = _checked(input, taps, "filter", options)
    sums = convolve(factors(input), factors(filter), window, group)
    return finish_sums(sums, input, filter, bias, 0, out)


def _pooling_windows(input: Tensor, options: Mapping[str, Any]) -> tuple[Window, Window, Array]:
    """The window as its padding is given, as it moves, and the image's values that each covers."""
    given = _checked(input, options["kernel_shape"].data.tolist(), "kernel_shape", options)
    # `auto_pad` fixes the output's size by itself.
    window = (
        rounded_up(given)
        if options["ceil_mode"] and options["auto_pad"] == AutoPad.NOTSET
        else given
    )
    counts = covered(window)
    require(counts.all(), "pads", "leaves a window with nothing but padding")
    return given, window, counts


def max_pool(input: Tensor, **options: Any) -> Array:
    _, window, _ = _pooling_windows(input, options)
    if input.type.limits is None:
        return pool(np.maximum, input.real, window, -np.inf)
    return pool(np.maximum, input.data, window, input.type.limits[0])


def average_pool(input: Tensor, count_include_pad: bool, **options: Any) -> Array:
    given, window, counts = _pooling_windows(input, options)
    if count_include_pad:  # What `ceil_mode` adds is not counted even so.
        spans = [
            replace(span, size=own.padded, before=0, after=span.after - own.after)
            for span, own in zip(window.spans, given.spans, strict=True)
        ]
        counts = covered(Window(tuple(spans)))
    mean: Array = pool(np.add, doubles(input), window) / counts
    return mean


def _operations(axes: str) -> Iterator[Op]:
    """`axes` has a letter for each."""
    rank = len(axes)
    image = Arg("input", shape=f"N {' '.join(axes)} C", nonzero_from=1)
    taps = " ".join(f"K{axis}" for axis in axes)
    filter = Arg("filter", FILTER_TYPES, f"O {taps} G", nonzero_from=0, channel_axis=0)
    bias = replace(bias_of("filter"), omittable=True, keyword=True)
    kernel_shape = list_option("kernel_shape", POSITIVE, str(rank))
    window = (
        list_option("strides", POSITIVE, str(rank)),
        list_option("pads", NOT_NEGATIVE, str(2 * rank)),
        list_option("dilations", POSITIVE, str(rank)),
        word_option("auto_pad", *AutoPad.__members__),
    )
    types = (*ALL_FLOATS, *QUANTIZED)
    yield modern(
        f"CONV_{rank}D",
        types,
        takes(
            image, filter, options=[bias, *window, option("group", INT, 1, POSITIVE), kernel_shape]
        ),
        OUTPUT,
        conv,
        hint=partial(hints.conv, axes),
        family="convolutions",
    )
    pooled, options = (
        (image, replace(kernel_shape, omittable=False)),
        (*window, flag_option("ceil_mode")),
    )
    yield modern(
        f"MAX_POOL_{rank}D",
        (*types, I8, U8),
        takes(*pooled, options=options),
        MOVED_OUTPUT,
        max_pool,
        hint=partial(hints.pool, axes, False),
        family="pooling operations",
    )
    yield modern(
        f"AVERAGE_POOL_{rank}D",
        types,
        takes(*pooled, options=[*options, flag_option("count_include_pad")]),
        OUTPUT,
        average_pool,
        hint=partial(hints.pool, axes, True),
        family="pooling operations",
    )


_DECLARED = (*_operations("W"), *_operations("DHW"))
OPERATIONS = with_rounding(
    _DECLARED,
    Rounding.SUM,
    CONV_1D=Rounding.PRODUCTS,
    CONV_3D=Rounding.PRODUCTS,
    MAX_POOL_1D=Rounding.NONE,
    MAX_POOL_3D=Rounding.NONE,
)
