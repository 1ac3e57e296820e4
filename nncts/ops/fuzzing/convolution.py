"""Hints for `kernels.convolution`."""

from nncts.ops.fuzzing.window import any_taps, hint_window
from nncts.ops.hints import Call
from nncts.ops.window import AXIS_NAMES, SAME


def _filter(call: Call, depth: int) -> tuple[int, int]:
    height, width = any_taps(call)
    call.set_size("KH", height)
    call.set_size("KW", width)
    call.terms = height * width * depth
    return height, width


def plain(call: Call) -> None:
    hint_window(call, _filter(call, call.size("C")))


def depthwise(call: Call) -> None:
    call.set_size("O", call.size("C") * call.number("depth_multiplier"))
    hint_window(call, _filter(call, 1))


def grouped(call: Call) -> None:
    groups = call.number("groups")
    call.size("O", multiple=groups)
    call.set_size("D", call.size("C", multiple=groups) // groups)
    hint_window(call, _filter(call, call.size("D")))


def transposed(call: Call) -> None:
    height, width = _filter(call, call.size("C"))
    sides = {"top": height, "bottom": height, "left": width, "right": width}
    for side, taps in sides.items():
        call.between(f"pad_{side}", 0, taps - 1)
    for names in AXIS_NAMES:
        call.between(names.output_padding, 0, call.number(names.stride) - 1)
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
