"""Hints for `kernels.quantized_lstm`."""

from nncts.ops.fuzzing.lstm_cell import hint_cell
from nncts.ops.hints import Call, within
from nncts.ops.kernels.lstm_cell import GATES, CellArgs

# The gates are rounded, and then the states that come of them.
_STAGES = 2


def lstm_16bit(call: Call) -> None:
    within(input_to_input_weights=(-1, 1), cell_state=(-2, 2))(call)
    call.stages = _STAGES


def lstm_8bit(cell: CellArgs, call: Call) -> None:
    """Scales that keep the gates' sums inside their 16 bits."""
    hint_cell(cell, call)
    call.between("input", -1, 1)
    call.set_quantization("cell_state", 2.0 ** call.pick("cell_exponent", (-11, -10, -9)))
    for gate in GATES:
        call.set(f"{gate}_gate_scale", 2**-12)
    call.stages = _STAGES
    # Without a projection, the hidden values are the output.
    state = call.tensor("output_state")
    call.set("hidden_scale", state.scale)
    call.set("hidden_zero_point", state.zero_point)
