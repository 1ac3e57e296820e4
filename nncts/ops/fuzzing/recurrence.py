"""Hints for `kernels.recurrence`."""

from nncts.ops.hints import Call

_MOST_STEPS = 5


def hint_sequence(call: Call, *units: str) -> None:
    """A few time steps, and a state for each batch. Each step adds to the length of the sums."""
    time, batch = "PQ" if call.number("time_major") else "QP"
    call.set_size("B", call.size(batch))
    steps = call.size(time, most=_MOST_STEPS)
    call.terms = steps * (call.size("I") + max(map(call.size, units)))


def hint_directions(call: Call, states: int) -> tuple[bool, int]:
    """Whether the auxiliary input has weights, and how many features the backward layer gets."""
    linking = call.pick("linking", ("none", "crossed", "parallel"))
    call.omit("aux_input", linking == "none")
    call.set_outputs((1 if call.number("merge_outputs") else 2) + states * call.flag("states_out"))
    return linking == "crossed", call.size("X" if linking == "parallel" else "I")
