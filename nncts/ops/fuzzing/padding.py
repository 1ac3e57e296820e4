"""Hints for `kernels.padding`."""

from nncts.ops.hints import Call


def pad_value(call: Call) -> None:
    call.between(
        "value", *(call.type.limits if call.type.limits and call.type.bits < 32 else (-10, 10))
    )


def mirror(call: Call) -> None:
    repeats_edge = bool(call.number("mode"))
    widths = [
        [
            call.integer(f"paddings.{axis}.{end}", 0, min(size - 1 + repeats_edge, 3))
            for end in range(2)
        ]
        for axis, size in enumerate(call.shape("input"))
    ]
    call.set("paddings", widths)
