"""Long short-term memory, in floating point."""

from functools import partial
from typing import Any

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.ops.declaration import BOOL, FLOAT, FLOATS, Arg, Op, gives, scalar, takes
from nncts.ops.fuzzing import lstm as hints
from nncts.ops.kernels.activation import sigmoid
from nncts.ops.kernels.lstm_cell import Cell, CellArgs, LstmGate, read_cell
from nncts.ops.kernels.recurrence import (
    ACTIVATIONS,
    AUX_SEQUENCE,
    BOTH_DIRECTIONS,
    SEQUENCE,
    Run,
    check_batch,
    in_order,
    join,
    link,
    squash,
)
from nncts.ops.levels import Since, given
from nncts.ops.rules import NOT_NEGATIVE, OneOf
from nncts.ops.tensor import Tensor, limit_size, require

_NORM_EPSILON = 1e-8


def _clip(values: Array, bound: float) -> Array:
    return np.asarray(np.minimum(np.maximum(values, -bound), bound)) if bound else values


def _drive(gate: LstmGate, steps: Array, aux_steps: Array | None) -> Array:
    """What the inputs give to a gate, at all time steps."""
    drive = steps @ gate.input_weights.real.T
    if aux_steps is not None and gate.aux_weights is not None:
        drive += aux_steps @ gate.aux_weights.real.T
    return drive


def _level(gate: LstmGate, drive: Array, output: Array, memory: Array) -> Array:
    """A gate's value before its activation."""
    level: Array = drive + output @ gate.recurrent_weights.real.T
    if gate.peephole_weights is not None:
        level += gate.peephole_weights.real * memory
    if gate.norm_weights is not None:
        units = level.shape[1]
        level -= level.sum(axis=1, keepdims=True) / units
        variance = (level * level).sum(axis=1, keepdims=True) / units
        level *= gate.norm_weights.real / np.sqrt(variance + _NORM_EPSILON)
    level += gate.bias.real
    return level


def _unroll(
    cell: Cell, input: Array, aux_input: Array | None, named: dict[str, Any], side: str = ""
) -> Run:
    """The outputs at each time step, the last of them, and the last cell state."""
    order = named.get("time_major", True), side == "bw_"
    activation, gates = named["activation"], cell.gates
    output, memory = cell.output_state.real, cell.cell_state.real
    steps = in_order(input, *order)
    aux_steps = None if aux_input is None else in_order(aux_input, *order)
    check_batch(output, steps, f"{side}output_state")
    limit_size((*input.shape[:2], max(output.shape[1], memory.shape[1])))
    drives = {name: _drive(gate, steps, aux_steps) for name, gate in gates.items()}

    def level(gate: str) -> Array:
        return _level(gates[gate], drives[gate][time], output, memory)

    sequence = np.empty((*input.shape[:2], output.shape[1]), np.float32)
    results = in_order(sequence, *order)
    for time in range(len(steps)):
        keep = sigmoid(level("forget"))
        admit = sigmoid(level("input")) if "input" in gates else 1 - keep
        memory = keep * memory + admit * squash(level("cell"), activation)
        memory = _clip(memory, named["cell_clip"])
        hidden = sigmoid(level("output")) * squash(memory, activation)
        results[time] = output = _project(cell, hidden, named["projection_clip"])
    return sequence, output, memory


def _project(cell: Cell, hidden: Array, bound: float) -> Array:
    if cell.projection_weights is None:
        return hidden
    projected = hidden @ cell.projection_weights.real.T
    if cell.projection_bias is not None:
        projected += cell.projection_bias.real
    return _clip(projected, bound)


def lstm(input: Tensor, **named: Any) -> Run:
    cell = read_cell(named)
    _, output, memory = _unroll(cell, input.real[None], None, named)
    # NNAPI defines the size of the scratch buffer, but not what it holds.
    scratch = np.zeros((len(memory), memory.shape[1] * len(cell.gates)), np.float32)
    return scratch, output, memory, output


def sequence_lstm(input: Tensor, **named: Any) -> Run:
    return _unroll(read_cell(named), input.real, None, named)


def bidirectional_lstm(
    input: Tensor,
    aux_input: Tensor | None,
    merge_outputs: bool,
    outputs: list[Operand],
    **named: Any,
) -> list[Array]:
    fw_cell, bw_cell = read_cell(named, "fw_"), read_cell(named, "bw_")
    crossed = fw_cell.gates["forget"].aux_weights is not None
    require(
        crossed == (bw_cell.gates["forget"].aux_weights is not None),
        "bw_aux_to_forget_weights",
        'and "fw_aux_to_forget_weights" must be given together',
    )
    bw_input, extra = link(input, aux_input, crossed)
    require(
        bw_cell.gates["forget"].input_weights.shape[1] == bw_input.shape[2],
        "bw_input_to_forget_weights",
        "needs a column for each feature of the backward input",
    )
    aux = None if extra is None else extra.real
    forward = _unroll(fw_cell, input.real, aux, named, "fw_")
    backward = _unroll(bw_cell, bw_input.real, aux, named, "bw_")
    return join(forward, backward, merge_outputs, outputs)


_CELL = CellArgs()
_FORWARD = CellArgs("fw_")
_BACKWARD = CellArgs("bw_", features="J", units="V", width="W")
_OPTIONS = (
    scalar(
        "activation", values=OneOf({c: name for c, name in ACTIVATIONS.items() if name != "relu1"})
    ),
    scalar("cell_clip", FLOAT, NOT_NEGATIVE),
    scalar("projection_clip", FLOAT, NOT_NEGATIVE),
)
_TIME_MAJOR = scalar("time_major", BOOL)
_STATES_OUT = (Arg("output_state_out"), Arg("cell_state_out"))

OPERATIONS = (
    Op(
        "LSTM",
        16,
        FLOATS,
        takes(
            Arg("input", shape="B I"),
            *_CELL.weights(),
            *_CELL.states(),
            *_OPTIONS,
            optional=[_CELL.norm_weights()],
        ),
        gives(Arg("scratch"), *_STATES_OUT, Arg("output")),
        lstm,
        hint=partial(hints.one_step, _CELL),
        level=1,
        later=[Since(3, given("input_norm_weights"))],
        family="LSTMs",
    ),
    Op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        92,
        FLOATS,
        takes(
            SEQUENCE,
            *_CELL.weights(),
            *_CELL.states(),
            *_OPTIONS,
            _TIME_MAJOR,
            *_CELL.norm_weights(),
        ),
        gives(Arg("output"), optional=[_STATES_OUT]),
        sequence_lstm,
        hint=partial(hints.many_steps, _CELL),
        later=[Since(4, given("output_state_out"))],
        family="LSTMs",
    ),
    Op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        42,
        FLOATS,
        takes(
            SEQUENCE,
            *_FORWARD.weights(),
            *_BACKWARD.weights(),
            *_FORWARD.states(),
            *_BACKWARD.states(),
            AUX_SEQUENCE,
            *_FORWARD.aux_weights(),
            *_BACKWARD.aux_weights(),
            *_OPTIONS,
            scalar("merge_outputs", BOOL),
            _TIME_MAJOR,
            *_FORWARD.norm_weights(),
            *_BACKWARD.norm_weights(),
        ),
        BOTH_DIRECTIONS,
        bidirectional_lstm,
        hint=partial(hints.bidirectional, _FORWARD, _BACKWARD),
        later=[Since(4, given("results", 3))],
        family="LSTMs",
    ),
)
