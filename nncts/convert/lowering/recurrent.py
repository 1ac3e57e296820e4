"""Recurrent layers, unrolled over time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nncts.convert.lowering.graph import Symbol, integers, require
from nncts.convert.lowering.rewriter import ACTIVATIONS, Rewriter, decomposes
from nncts.ops.kernels.lstm_cell import read_cell

_SQUASHES = {**ACTIVATIONS, 4: "TANH", 6: "LOGISTIC"}
_EPSILON = 1e-8

Named = Mapping[str, Any]
Recurrence = Callable[[Rewriter, Named, str, Sequence[Symbol], Sequence[Symbol]], list[Symbol]]
"""From the arguments, their prefix, the states, and the input and any auxiliary input at one time:
the new states, of which the first is also the output."""


def _squash(r: Rewriter, level: Symbol, activation: int) -> Symbol:
    return r.unary(_SQUASHES[activation], level) if activation else level


def _weigh(
    r: Rewriter, inputs: Sequence[Symbol], weights: Sequence[Any], bias: Symbol | None = None
) -> Symbol:
    """The sum of the bias and of the product of each input and its weights."""
    product = inputs[0].shaped((inputs[0].size(0), weights[0].size(0)))
    r.part("FULLY_CONNECTED", product, input=inputs[0], weights=weights[0], bias=bias)
    return r.binary("ADD", product, _weigh(r, inputs[1:], weights[1:])) if inputs[1:] else product


def _rnn_step(
    r: Rewriter, named: Named, side: str, states: Sequence[Symbol], inputs: Sequence[Symbol]
) -> list[Symbol]:
    weights = [named.get(side + name) for name in ("recurrent_weights", "weights", "aux_weights")]
    level = _weigh(r, [*states, *inputs], weights, named[f"{side}bias"])
    return [_squash(r, level, named["activation"])]


def _clip(r: Rewriter, level: Symbol, bound: float) -> Symbol:
    return r.unary("CLAMP", level, min=-bound, max=bound) if bound else level


def _lstm_step(
    r: Rewriter, named: Named, side: str, states: Sequence[Symbol], inputs: Sequence[Symbol]
) -> list[Symbol]:
    cell: Any = read_cell(named, side)  # Here its operands are symbols.
    activation, (output, memory) = named["activation"], states

    def level(name: str) -> Symbol:
        gate = cell.gates[name]
        weights = [gate.recurrent_weights, gate.input_weights, gate.aux_weights]
        total = _weigh(r, [output, *inputs], weights, None if gate.norm_weights else gate.bias)
        if gate.peephole_weights:
            total = r.binary("ADD", total, r.binary("MUL", memory, gate.peephole_weights))
        if not gate.norm_weights:
            return total
        scale = gate.norm_weights
        return r.unary("LAYER_NORM", total, scale=scale, bias=gate.bias, axis=-1, epsilon=_EPSILON)

    keep = r.unary("LOGISTIC", level("forget"))
    if "input" in cell.gates:
        admit = r.unary("LOGISTIC", level("input"))
    else:
        admit = r.binary("SUB", keep.number(1), keep)
    news = r.binary("MUL", admit, _squash(r, level("cell"), activation))
    memory = _clip(r, r.binary("ADD", r.binary("MUL", keep, memory), news), named["cell_clip"])
    hidden = r.binary("MUL", r.unary("LOGISTIC", level("output")), _squash(r, memory, activation))
    if cell.projection_weights:
        projected = _weigh(r, [hidden], [cell.projection_weights], cell.projection_bias)
        hidden = _clip(r, projected, named["projection_clip"])
    return [hidden, memory]


def _unroll(r: Rewriter, named: Named, side: str, sequences: Sequence[Symbol]) -> list[Symbol]:
    """The output at each time, and then the last states."""
    step: Recurrence = _rnn_step if f"{side}state" in named else _lstm_step
    names = ["state"] if step is _rnn_step else ["output_state", "cell_state"]
    states = [named[side + name] for name in names]
    axis = 1 - named["time_major"]
    steps, lead = sequences[0].size(axis), sequences[0].sizes[:2]
    require(steps, "has no time steps")

    def at(sequence: Symbol, time: int) -> Symbol:
        row = sequence.shaped((sequence.size(1 - axis), sequence.size(2)))
        return r.unary("GATHER", sequence, row, axis=axis, indices=integers(time))

    outputs = {}
    for time in reversed(range(steps)) if side == "bw_" else range(steps):
        states = step(r, named, side, states, [at(each, time) for each in sequences])
        outputs[time] = states[0]
    joined = r.join([outputs[time] for time in range(steps)], axis)
    return [r.reshape(joined, [*lead, states[0].size(1)]), *states]


def _give(r: Rewriter, outputs: Sequence[Symbol], results: Sequence[Symbol]) -> None:
    for place, output in enumerate(outputs):
        r.unary("IDENTITY", results[place], output)


@decomposes("RNN")
def rnn(r: Rewriter, outputs: list[Symbol], input: Symbol, **named: Any) -> None:
    _give(r, outputs, _rnn_step(r, named, "", [named["state"]], [input]) * 2)


@decomposes("LSTM")
def lstm(r: Rewriter, outputs: list[Symbol], input: Symbol, **named: Any) -> None:
    output, memory = _lstm_step(r, named, "", [named["output_state"], named["cell_state"]], [input])
    # NNAPI defines the size of the scratch buffer, but not what it holds.
    scratch = r.join([memory] * len(read_cell(named).gates), 1)
    _give(r, outputs, [scratch, output, memory, output])


@decomposes("UNIDIRECTIONAL_SEQUENCE_RNN", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def one_way(r: Rewriter, outputs: list[Symbol], input: Symbol, **named: Any) -> None:
    _give(r, outputs, _unroll(r, named, "", [input]))


@decomposes("BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM")
def both_ways(
    r: Rewriter, outputs: list[Symbol], input: Symbol, aux_input: Symbol | None, **named: Any
) -> None:
    """An auxiliary input with weights goes to both layers; without, it is the backward one's."""
    fw_inputs, bw_inputs = [input], [aux_input or input]
    if aux_input and (named.get("fw_aux_weights") or named.get("fw_aux_to_forget_weights")):
        fw_inputs = bw_inputs = [input, aux_input]
    forward, *fw_states = _unroll(r, named, "fw_", fw_inputs)
    backward, *bw_states = _unroll(r, named, "bw_", bw_inputs)
    sequences = [forward, backward]
    if named["merge_outputs"]:
        sequences = [r.join(sequences, 2)]
    _give(r, outputs, sequences + fw_states + bw_states)


@decomposes("SVDF")
def svdf(r: Rewriter, outputs: list[Symbol], input: Symbol, state: Symbol, **named: Any) -> None:
    """`state` holds each filter's past results, oldest first, and a spare slot for the newest."""
    time_weights, rank = named["time_weights"], named["rank"]
    batches, (filters, length) = input.size(0), time_weights.sizes
    past = r.slice(r.reshape(state, [batches, filters, length]), 2, 0, length - 1)
    newest = r.reshape(_weigh(r, [input], [named["feature_weights"]]), [batches, filters, 1])
    memory = r.join([past, newest], 2)
    units = [batches, filters // rank]
    by_unit = r.reshape(r.binary("MUL", memory, time_weights), [*units, rank * length])
    level = r.reshape(r.reduce("REDUCE_SUM", by_unit, [2]), units)
    if named["bias"]:
        level = r.binary("ADD", level, named["bias"])
    spare = integers([(0, 0), (0, 0), (0, 1)])
    aged = r.unary("PAD", r.slice(memory, 2, 1, length - 1), memory.like(), paddings=spare)
    _give(r, outputs, [r.reshape(aged, state.sizes), _squash(r, level, named["activation"])])
