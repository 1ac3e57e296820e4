"""The sliding window under convolution and pooling: its arguments, geometry and patches."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.ops.declaration import Arg, Form, scalar
from nncts.ops.hints import Call
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, OneOf
from nncts.ops.tensor import limit_size

SAME, VALID = 1, 2

IMAGE = Arg("input", shape="N H W C", nonzero_from=1, layout=True)
PADDING = scalar("padding", values=OneOf({SAME: "same", VALID: "valid"}))
PADS = tuple(
    scalar(f"pad_{side}", values=NOT_NEGATIVE) for side in ("left", "right", "top", "bottom")
)
STRIDES = (scalar("stride_width", values=POSITIVE), scalar("stride_height", values=POSITIVE))
DILATIONS = (
    scalar("dilation_width", values=POSITIVE, default=1),
    scalar("dilation_height", values=POSITIVE, default=1),
)

# For rows, then columns: the arguments that give stride, dilation and the padding at each end.
_NAMES = (
    ("stride_height", "dilation_height", "pad_top", "pad_bottom"),
    ("stride_width", "dilation_width", "pad_left", "pad_right"),
)


def padded_forms(
    tensors: Sequence[Arg], rest: Sequence[Arg], optional: Sequence[Sequence[Arg]] = ()
) -> list[Form]:
    """The two forms of a windowed operation: tensors, padding, strides, then the rest."""
    return [
        Form((*tensors, *PADS, *STRIDES, *rest), optional, "explicit padding"),
        Form((*tensors, PADDING, *STRIDES, *rest), optional, "implicit padding"),
    ]


def hint_window(call: Call, taps: Sequence[int]) -> None:
    """Padding that is less than a window of this height and width, and an image that it fits."""
    for dimension, count, (_, dilation, *pads) in zip("HW", taps, _NAMES, strict=True):
        extent = (count - 1) * (call.number(dilation) or 1) + 1
        for pad in pads:
            call.between(pad, 0, extent - 1)
        if call.number("padding") != SAME:
            call.size(dimension, max(extent - sum(call.number(pad) or 0 for pad in pads), 1))


def any_taps(call: Call) -> tuple[int, int]:
    """A window's height and width, for a hint."""
    sizes = (1, 2, 3, 3, 4, 5)
    return call.pick("window_height", sizes), call.pick("window_width", sizes)


class Span(Struct, frozen=True, gc=False):
    """How a window moves along one axis. The defaults leave the axis as it is."""

    size: int
    """Of the image, without padding."""
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        """From the window's first tap to its last."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def padded(self) -> int:
        return self.before + self.size + self.after

    @property
    def positions(self) -> int:
        return (self.padded - self.extent) // self.stride + 1

    @property
    def inside(self) -> slice:
        """Where the image lies in the padded one."""
        return slice(self.before, self.before + self.size)


class Window(Struct, frozen=True, gc=False):
    """A window's geometry, made without checks or data. Sizes are (height, width)."""

    rows: Span
    columns: Span

    @classmethod
    def over(
        cls, image: Sequence[int], taps: Sequence[int], arguments: Mapping[str, Any]
    ) -> "Window":
        """The window that a call's named arguments describe, with implicit padding resolved."""
        return cls(
            _span(image[0], taps[0], arguments, _NAMES[0]),
            _span(image[1], taps[1], arguments, _NAMES[1]),
        )

    @classmethod
    def transposed(
        cls, positions: Sequence[int], taps: Sequence[int], arguments: Mapping[str, Any]
    ) -> "Window":
        """The window over the output of a transposed convolution with explicit padding."""
        image = [
            (count - 1) * arguments[stride] + extent - arguments[before] - arguments[after]
            for count, extent, (stride, _, before, after) in zip(
                positions, taps, _NAMES, strict=True
            )
        ]
        return cls.over(image, taps, arguments)

    def check(self, filter_names: Sequence[str] = ("filter", "filter")) -> None:
        """Raise InvalidModel unless the window fits, and touches the image wherever it stands."""
        for span, names, name in zip((self.rows, self.columns), _NAMES, filter_names, strict=True):
            extent = span.extent
            if extent > span.padded:
                raise InvalidModel(
                    f'"{name}" spans {extent}, but the padded input spans only {span.padded}'
                )
            for pad_name, pad in (names[2], span.before), (names[3], span.after):
                if pad >= extent:
                    raise InvalidModel(
                        f'"{pad_name}" is {pad}, but must be less than the window\'s {extent}'
                    )

    def pad(self, image: Array, fill: float = 0) -> Array:
        """An NHWC image with its padding, contiguous."""
        rows, columns = self.rows, self.columns
        shape = (image.shape[0], rows.padded, columns.padded, image.shape[3])
        if shape == image.shape:
            return np.ascontiguousarray(image)
        limit_size(shape[1:])
        limit_size(shape)
        padded = np.zeros(shape, image.dtype)
        if fill:
            padded.fill(fill)
        padded[:, rows.inside, columns.inside] = image
        return padded

    def patches(self, padded: Array) -> Array:
        """A view of a contiguous image as [batch, row, column, tap row, tap column, channel]."""
        rows, columns = self.rows, self.columns
        batches, channels = padded.shape[0], padded.shape[3]
        shape = (batches, rows.positions, columns.positions, rows.taps, columns.taps, channels)
        if not batches:
            return np.empty(shape, padded.dtype)
        batch, row, column, channel = padded.strides
        moves = (row * rows.stride, column * columns.stride)
        taps = (row * rows.dilation, column * columns.dilation)
        return np.ndarray(shape, padded.dtype, padded, 0, (batch, *moves, *taps, channel))


def _span(size: int, taps: int, arguments: Mapping[str, Any], names: Sequence[str]) -> Span:
    stride, dilation = arguments[names[0]], arguments.get(names[1], 1)
    if arguments.get("padding") != SAME:
        before, after = arguments.get(names[2], 0), arguments.get(names[3], 0)
        return Span(size, taps, stride, dilation, before, after)
    # The last window starts at the last multiple of the stride that is inside the image.
    overhang = max((taps - 1) * dilation - (size - 1) % stride, 0)
    return Span(size, taps, stride, dilation, overhang // 2, overhang - overhang // 2)
