"""Convolution and pooling in one and three dimensions: ONNX's options, with channels last."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.graph.model import Array, Operand
from nncts.graph.types import I8, I32, I64, Q8_PER_CHANNEL, Q8_SIGNED, Q8_SYMM, Q16_SYMM, U8
from nncts.ops.declaration import (
    BIAS,
    INT,
    MOVED_OUTPUT,
    OUTPUT,
    QUANT8,
    Arg,
    Op,
    TypeRule,
    list_option,
    option,
    takes,
)
from nncts.ops.hints import Call
from nncts.ops.kernels.convolution import convolve
from nncts.ops.kernels.modern import (
    ALL_FLOATS,
    QUANTIZED,
    doubles,
    flag_option,
    modern,
    tensor_option,
    word_option,
)
from nncts.ops.kernels.pooling import covered, pool
from nncts.ops.products import factors, finish_sums
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, BiasOf
from nncts.ops.tensor import Tensor, require
from nncts.ops.window import Span, Window

NOTSET, VALID, SAME_UPPER, SAME_LOWER = range(4)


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
        if auto_pad in (SAME_UPPER, SAME_LOWER):
            overhang = max(span.extent - 1 - (size - 1) % span.stride, 0)
            before = (overhang + (auto_pad == SAME_LOWER)) // 2
            span = replace(span, before=before, after=overhang - before)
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
    require(options["auto_pad"] == NOTSET or not padded, "pads", 'cannot go with "auto_pad"')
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
    window = rounded_up(given) if options["ceil_mode"] and options["auto_pad"] == NOTSET else given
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


def _hint_window(call: Call, axes: str, most_dilation: int) -> list[int]:
    """Options for a window that fits, and an image for it. Gives its taps."""

    def listed(name: str, most: int) -> list[int]:
        if not (call.takes(name) and call.flag(name)):
            call.omit(name)
            return [1] * len(axes)
        values = [call.integer(f"{name}.{axis}", 1, most) for axis in axes]
        call.set(name, values)
        return values

    small = len(axes) > 1
    taps = [call.pick(f"window.{axis}", (1, 2, 3) if small else (1, 2, 3, 5, 7)) for axis in axes]
    auto_pad = call.integer("auto_pad", NOTSET, SAME_LOWER) if call.takes("auto_pad") else NOTSET
    if call.takes("auto_pad"):
        call.set("auto_pad", auto_pad)
    # A stride past the window would make `auto_pad`'s formula negative, which ONNX leaves open.
    listed("strides", min(taps) if auto_pad >= SAME_UPPER else 3)
    dilations = listed("dilations", 1 if auto_pad else most_dilation)
    if call.takes("pads") and not auto_pad and call.flag("pads"):
        ends = [(axis + end, n) for end in "01" for axis, n in zip(axes, taps, strict=True)]
        call.set("pads", [call.integer(f"pads.{end}", 0, count - 1) for end, count in ends])
    else:
        call.omit("pads")
    if auto_pad:
        call.omit("ceil_mode")
    for axis, count, dilation in zip(axes, taps, dilations, strict=True):
        call.size(axis, least=(count - 1) * dilation + 1, most=9 if small else 2**31)
    return taps


def _hint_conv(axes: str, call: Call) -> None:
    taps = _hint_window(call, axes, most_dilation=3)
    for axis, count in zip(axes, taps, strict=True):
        call.set_size(f"K{axis}", count)
    call.omit("kernel_shape")
    groups = 1
    if call.takes("group"):
        call.set("group", groups := call.integer("group", 1, 3))
    call.size("O", multiple=groups)
    call.set_size("G", depth := call.size("C", multiple=groups) // groups)
    call.terms = math.prod(taps) * depth


def _hint_pool(axes: str, sums: bool, call: Call) -> None:
    taps = _hint_window(call, axes, most_dilation=2)
    call.set("kernel_shape", taps)
    call.terms = math.prod(taps) if sums else 1
    if call.takes("count_include_pad") and call.flag("count_include_pad"):
        # ONNX leaves open whether what `ceil_mode` adds is counted as padding.
        call.set("count_include_pad", True)
        call.omit("ceil_mode")
    else:
        call.omit("count_include_pad")


_FILTER_TYPES: TypeRule = {
    **{type: (type,) for type in ALL_FLOATS},
    **{type: (type, Q8_PER_CHANNEL) for type in QUANT8},
    Q16_SYMM: (Q8_SYMM, Q8_SIGNED, Q8_PER_CHANNEL),
}
_BIAS_TYPES: TypeRule = {**dict(BIAS), Q16_SYMM: (I32, I64)}  # type: ignore[arg-type]


def _operations(axes: str) -> Iterator[Op]:
    """`axes` has a letter for each."""
    rank = len(axes)
    image = Arg("input", shape=f"N {' '.join(axes)} C", nonzero_from=1)
    taps = " ".join(f"K{axis}" for axis in axes)
    filter = Arg("filter", _FILTER_TYPES, f"O {taps} G", nonzero_from=0, channel_axis=0)
    bias = tensor_option("bias", _BIAS_TYPES, "O", quantization=BiasOf("input", "filter"))
    kernel_shape = list_option("kernel_shape", POSITIVE, str(rank))
    window = (
        list_option("strides", POSITIVE, str(rank)),
        list_option("pads", NOT_NEGATIVE, str(2 * rank)),
        list_option("dilations", POSITIVE, str(rank)),
        word_option("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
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
        hint=partial(_hint_conv, axes),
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
        hint=partial(_hint_pool, axes, False),
        family="pooling operations",
    )
    yield modern(
        f"AVERAGE_POOL_{rank}D",
        types,
        takes(*pooled, options=[*options, flag_option("count_include_pad")]),
        OUTPUT,
        average_pool,
        hint=partial(_hint_pool, axes, True),
        family="pooling operations",
    )


OPERATIONS = (*_operations("W"), *_operations("DHW"))
