"""Hints for `kernels.creation`."""

from nncts.ops.hints import Call


def count_from(call: Call) -> None:
    delta = call.pick("delta", (1, 2, -1, -3))
    call.set("delta", delta)
    # Between two steps, since rounding decides whether a limit on one is reached.
    call.set("limit", call.number("start") + delta * (call.integer("steps", 1, 8) + 0.5))
