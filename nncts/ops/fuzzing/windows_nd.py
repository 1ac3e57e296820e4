"""Hints for `kernels.windows_nd`."""

import math

from nncts.ops.hints import Call
from nncts.ops.kernels.modern import AutoPad


def _window(call: Call, axes: str, most_dilation: int) -> list[int]:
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
    auto_pad = call.integer("auto_pad", 0, max(AutoPad)) if call.takes("auto_pad") else 0
    if call.takes("auto_pad"):
        call.set("auto_pad", auto_pad)
    # A stride past the window would make `auto_pad`'s formula negative, which ONNX leaves open.
    listed("strides", min(taps) if auto_pad >= AutoPad.SAME_UPPER else 3)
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


def conv(axes: str, call: Call) -> None:
    taps = _window(call, axes, most_dilation=3)
    for axis, count in zip(axes, taps, strict=True):
        call.set_size(f"K{axis}", count)
    call.omit("kernel_shape")
    groups = 1
    if call.takes("group"):
        call.set("group", groups := call.integer("group", 1, 3))
    call.size("O", multiple=groups)
    call.set_size("G", depth := call.size("C", multiple=groups) // groups)
    call.terms = math.prod(taps) * depth


def pool(axes: str, sums: bool, call: Call) -> None:
    taps = _window(call, axes, most_dilation=2)
    call.set("kernel_shape", taps)
    call.terms = math.prod(taps) if sums else 1
    if call.takes("count_include_pad") and call.flag("count_include_pad"):
        # ONNX leaves open whether what `ceil_mode` adds is counted as padding.
        call.set("count_include_pad", True)
        call.omit("ceil_mode")
    else:
        call.omit("count_include_pad")
