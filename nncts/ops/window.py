"""The sliding window under convolution and pooling: its arguments, geometry and patches."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.ops.declaration import Arg, Form, scalar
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


class AxisNames(NamedTuple):
    """The arguments that describe one axis of a 2D call's window."""

    stride: str
    dilation: str
    before: str
    after: str
    output_padding: str


AXIS_NAMES = (
    AxisNames("stride_height", "dilation_height", "pad_top", "pad_bottom", "output_padding_height"),
    AxisNames("stride_width", "dilation_width", "pad_left", "pad_right", "output_padding_width"),
)


def padded_forms(
    tensors: Sequence[Arg], rest: Sequence[Arg], optional: Sequence[Sequence[Arg]] = ()
) -> list[Form]:
    """The two forms of a windowed operation: tensors, padding, strides, then the rest."""
    return [
        Form((*tensors, *PADS, *STRIDES, *rest), optional, "explicit padding"),
        Form((*tensors, PADDING, *STRIDES, *rest), optional, "implicit padding"),
    ]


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

    def same(self, more_before: bool = False) -> "Span":
        """With SAME padding, whose odd cell by default comes after the image."""
        # The last window starts at the last multiple of the stride that is inside the image.
        overhang = max(self.extent - 1 - (self.size - 1) % self.stride, 0)
        before = (overhang + more_before) // 2
        return Span(self.size, self.taps, self.stride, self.dilation, before, overhang - before)


class Window(Struct, frozen=True, gc=False):
    """A window's geometry, made without checks or data. Images are [batch, *axes, channel]."""

    spans: tuple[Span, ...]
    """One for each axis that it moves along: for NNAPI's operations, height and then width."""

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple([span.positions for span in self.spans])

    @property
    def taps(self) -> tuple[int, ...]:
        return tuple([span.taps for span in self.spans])

    @property
    def inside(self) -> tuple[slice, ...]:
        """Where an image lies in the padded one."""
        return (slice(None), *[span.inside for span in self.spans])

    @classmethod
    def over(
        cls, image: Sequence[int], taps: Sequence[int], arguments: Mapping[str, Any]
    ) -> "Window":
        """The window that a 2D call's named arguments describe, with implicit padding resolved."""
        axes = zip(image, taps, AXIS_NAMES, strict=True)
        return cls(tuple([_span(size, count, arguments, names) for size, count, names in axes]))

    @classmethod
    def transposed(
        cls, positions: Sequence[int], taps: Sequence[int], arguments: Mapping[str, Any]
    ) -> "Window":
        """The window over the output of a transposed convolution with explicit padding.

        Output padding takes from the padding at the far end, which may so become negative.
        """
        spans = []
        for count, extent, names in zip(positions, taps, AXIS_NAMES, strict=True):
            stride, before = arguments[names.stride], arguments[names.before]
            after = arguments[names.after] - arguments.get(names.output_padding, 0)
            size = (count - 1) * stride + extent - before - after
            spans.append(Span(size, extent, stride, 1, before, after))
        return cls(tuple(spans))

    def check(self, filter_names: Sequence[str] = ("filter", "filter")) -> None:
        """Raise InvalidModel unless a 2D call's window fits, and always touches the image."""
        for span, names, name in zip(self.spans, AXIS_NAMES, filter_names, strict=True):
            extent = span.extent
            if extent > span.padded:
                raise InvalidModel(
                    f'"{name}" spans {extent}, but the padded input spans only {span.padded}'
                )
            for pad_name, pad in (names.before, span.before), (names.after, span.after):
                if pad >= extent:
                    raise InvalidModel(
                        f'"{pad_name}" is {pad}, but must be less than the window\'s {extent}'
                    )

    def pad(self, image: Array, fill: float = 0) -> Array:
        """The image with its padding, contiguous."""
        shape = (image.shape[0], *[span.padded for span in self.spans], image.shape[-1])
        if shape == image.shape:
            return np.ascontiguousarray(image)
        limit_size(shape)
        padded = np.full(shape, fill, image.dtype)
        padded[self.inside] = image
        return padded

    def patches(self, padded: Array) -> Array:
        """A view of a contiguous, padded image as [*taps, batch, *positions, channel]."""
        shape = (*self.taps, padded.shape[0], *self.positions, padded.shape[-1])
        if not padded.size:
            return np.empty(shape, padded.dtype)
        batch, *steps, channel = padded.strides
        axes = list(zip(steps, self.spans, strict=True))
        taps = [step * span.dilation for step, span in axes]
        moves = [step * span.stride for step, span in axes]
        return np.ndarray(shape, padded.dtype, padded, 0, (*taps, batch, *moves, channel))


def _span(size: int, taps: int, arguments: Mapping[str, Any], names: AxisNames) -> Span:
    stride, dilation = arguments[names.stride], arguments.get(names.dilation, 1)
    before, after = arguments.get(names.before, 0), arguments.get(names.after, 0)
    span = Span(size, taps, stride, dilation, before, after)
    return span.same() if arguments.get("padding") == SAME else span
