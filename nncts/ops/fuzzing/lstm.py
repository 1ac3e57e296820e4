"""Hints for `kernels.lstm`."""

from nncts.ops.fuzzing.lstm_cell import hint_cell
from nncts.ops.fuzzing.recurrence import hint_directions, hint_sequence
from nncts.ops.hints import Call
from nncts.ops.kernels.lstm_cell import CellArgs


def _activation(call: Call) -> None:
    """Mostly tanh, as in real models, so that a fault in another one hides little else."""
    call.set("activation", call.pick("activation", (4, 4, 4, 0, 1, 3, 6)))


def one_step(cell: CellArgs, call: Call) -> None:
    _activation(call)
    hint_cell(cell, call)
    call.terms = call.size("I") + call.size("O") + call.size("U")
    call.ignore("scratch")


def many_steps(cell: CellArgs, call: Call) -> None:
    _activation(call)
    hint_cell(cell, call)
    hint_sequence(call, "U", "O")


def bidirectional(forward: CellArgs, backward: CellArgs, call: Call) -> None:
    _activation(call)
    crossed, features = hint_directions(call, states=4)
    call.set_size("J", features)
    hint_cell(forward, call, crossed)
    if not call.flag("unequal_directions"):
        call.set_size("V", call.size("U"))
        call.set_size("W", call.size("O"))
    hint_cell(backward, call, crossed)
    hint_sequence(call, "U", "O", "V", "W")
