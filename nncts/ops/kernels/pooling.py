"""Pooling. Padding takes no part in a result: an average counts only the image's own values."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.ops.declaration import ACTIVATION, FLOATS, NCHW, QUANT8, Arg, Op, gives, scalar
from nncts.ops.fixed_point import activate, finish
from nncts.ops.hints import Call
from nncts.ops.rules import POSITIVE, SameAs
from nncts.ops.tensor import Tensor, limit_size
from nncts.ops.window import IMAGE, Span, Window, any_taps, hint_window, padded_forms

_MANY_VALUES = 1000
_SIZES = ("filter_height", "filter_width")


def _window(input: Tensor, geometry: Mapping[str, Any]) -> Window:
    window = Window.over(input.shape[1:3], [geometry[name] for name in _SIZES], geometry)
    window.check(_SIZES)
    limit_size((window.rows.positions, window.columns.positions))
    return window


def _pool(combine: np.ufunc, image: Array, window: Window, fill: float = 0) -> Array:
    # Down, then across, so that the work grows with a window's sides and not with its area.
    down = Window(window.rows, Span(window.columns.size))
    across = Window(Span(window.rows.positions), window.columns)
    for sweep in down, across:
        patches = sweep.patches(sweep.pad(image, fill))
        rows, columns = patches.shape[3:5]
        if patches.size < _MANY_VALUES * rows * columns:
            image = combine.reduce(patches, axis=(3, 4))
        else:  # NumPy's own loop would advance by only a pixel's channels at a time.
            taps = (patches[:, :, :, row, column] for row, column in np.ndindex(rows, columns))
            image = reduce(combine, taps)
    return image


def _covered(span: Span) -> Array:
    starts = np.arange(span.positions) * span.stride - span.before
    covered: Array = np.minimum(starts + span.taps, span.size) - np.maximum(starts, 0)
    return covered


def _counts(window: Window) -> Array:
    """How many of the image's values each window covers."""
    counts: Array = _covered(window.rows)[:, None, None] * _covered(window.columns)[:, None]
    return counts


def _mean(image: Array, window: Window) -> Array:
    mean: Array = _pool(np.add, image, window) / _counts(window)
    return mean


def average_pool(input: Tensor, activation: int, out: Operand, **geometry: Any) -> Array:
    window = _window(input, geometry)
    if not input.type.is_quantized:
        return activate(_mean(input.data.astype(np.float64), window), activation)
    # Halves move away from a stored 0, not from the zero point.
    sums, counts = _pool(np.add, input.data.astype(np.int64), window), _counts(window)
    stored = np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)
    return finish(stored - out.zero_point, out, activation)


def l2_pool(input: Tensor, activation: int, **geometry: Any) -> Array:
    squares = np.square(input.data, dtype=np.float64)
    return activate(np.sqrt(_mean(squares, _window(input, geometry))), activation)


def max_pool(input: Tensor, activation: int, out: Operand, **geometry: Any) -> Array:
    window = _window(input, geometry)
    if input.type.limits is None:
        return activate(_pool(np.maximum, input.real, window, -np.inf), activation)
    stored = _pool(np.maximum, input.data, window, input.type.limits[0])
    return finish(stored.astype(np.int32) - out.zero_point, out, activation)


def _hint(call: Call) -> None:
    taps = any_taps(call)
    if call.pick("window", ("small", "small", "small", "whole image")) == "whole image":
        taps = call.size("H"), call.size("W")
    for name, count in zip(_SIZES, taps, strict=True):
        call.set(name, count)
    call.terms = taps[0] * taps[1]
    hint_window(call, taps)


def _hint_maximum(call: Call) -> None:
    _hint(call)
    call.terms = 1


_FORMS = padded_forms(
    [IMAGE],
    [scalar("filter_width", values=POSITIVE), scalar("filter_height", values=POSITIVE), ACTIVATION],
    [[NCHW]],
)
_RESULT = gives(Arg("output", quantization=SameAs(), layout=True))

OPERATIONS = (
    Op("AVERAGE_POOL_2D", 1, (*FLOATS, *QUANT8), _FORMS, _RESULT, average_pool, hint=_hint),
    Op("L2_POOL_2D", 12, FLOATS, _FORMS, _RESULT, l2_pool, hint=_hint),
    Op("MAX_POOL_2D", 17, (*FLOATS, *QUANT8), _FORMS, _RESULT, max_pool, hint=_hint_maximum),
)
