"""Hints for `kernels.rnn`."""

from nncts.ops.fuzzing.recurrence import hint_directions, hint_sequence
from nncts.ops.hints import Call


def one_step(call: Call) -> None:
    call.terms = call.size("I") + call.size("U")


def many_steps(call: Call) -> None:
    hint_sequence(call, "U")


def bidirectional(call: Call) -> None:
    hint_sequence(call, "U", "V")
    crossed, features = hint_directions(call, states=2)
    call.set_shape("bw_weights", (call.size("V"), features))
    for name in "fw_aux_weights", "bw_aux_weights":
        call.omit(name, not crossed)


def svdf(call: Call) -> None:
    rank = call.number("rank")
    filters = call.size("F", multiple=rank)
    call.set_shape("bias", [filters // rank])
    call.set_shape("state", (call.size("B"), filters * call.size("M")))
    call.terms = rank * (call.size("I") + call.size("M"))
    call.ignore("state_out")  # NNAPI leaves its layout to the driver.
