"""Recurrent layers, unrolled into plain operators.

ONNX's own RNN and LSTM lack some of NNAPI's activations, its projection and its normalization.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.numbers import activate
from nncts.convert.onnx.value import Value
from nncts.errors import InvalidModel, Unsupported
from nncts.graph.model import Operand
from nncts.ops.kernels.lstm_cell import read_cell

_SQUASHES = {4: "Tanh", 6: "Sigmoid"}
_EPSILON = 1e-8

Named = Mapping[str, Any]
Step = Callable[[Builder, Named, str, Sequence[Value], Sequence[Value]], list[Value]]
"""From the arguments, their prefix, the states, and the input and any auxiliary input at one time:
the new states, of which the first is also the output."""


def _squash(g: Builder, value: Value, activation: int) -> Value:
    if activation in _SQUASHES:
        return g.op(_SQUASHES[activation], value)
    return activate(g, value, activation)


def _weigh(
    g: Builder, inputs: Sequence[Value], weights: Sequence[Value], total: Value | None = None
) -> Value:
    """Adds the product of each input and its weights to the total."""
    product = g.op("Gemm", inputs[0], weights[0], total or g.literal(0, inputs[0].dtype), transB=1)
    return _weigh(g, inputs[1:], weights[1:], product) if inputs[1:] else product


def _rnn_step(
    g: Builder, named: Named, side: str, states: Sequence[Value], inputs: Sequence[Value]
) -> list[Value]:
    names = ("recurrent_weights", "weights", "aux_weights")
    weights: list[Any] = [named.get(side + name) for name in names]
    level = _weigh(g, [*states, *inputs], weights, named[f"{side}bias"])
    return [_squash(g, level, named["activation"])]


def _clip(g: Builder, value: Value, bound: float) -> Value:
    return g.op("Clip", value, -bound, bound) if bound else value


def _cell(named: Named, side: str = "") -> Any:
    """The cell's operands, which here are Values and not the kernels' Tensors."""
    try:
        return read_cell(named, side)
    except InvalidModel:
        raise Unsupported("omits operands that belong together") from None


def _lstm_step(
    g: Builder, named: Named, side: str, states: Sequence[Value], inputs: Sequence[Value]
) -> list[Value]:
    cell, activation = _cell(named, side), named["activation"]
    output, memory = states

    def level(name: str) -> Value:
        gate = cell.gates[name]
        weights = [gate.recurrent_weights, gate.input_weights, gate.aux_weights]
        total = _weigh(g, [output, *inputs], weights)
        if gate.peephole_weights is not None:
            total = g.op("Add", total, g.op("Mul", gate.peephole_weights, memory))
        if gate.norm_weights is None:
            return g.op("Add", total, gate.bias)
        return g.op("LayerNormalization", total, gate.norm_weights, gate.bias, epsilon=_EPSILON)

    keep = g.op("Sigmoid", level("forget"))
    if "input" in cell.gates:
        admit = g.op("Sigmoid", level("input"))
    else:
        admit = g.op("Sub", g.literal(1, keep.dtype), keep)
    news = g.op("Mul", admit, _squash(g, level("cell"), activation))
    memory = _clip(g, g.op("Add", g.op("Mul", keep, memory), news), named["cell_clip"])
    hidden = g.op("Mul", g.op("Sigmoid", level("output")), _squash(g, memory, activation))
    if cell.projection_weights is not None:
        projected = _weigh(g, [hidden], [cell.projection_weights], cell.projection_bias)
        hidden = _clip(g, projected, named["projection_clip"])
    return [hidden, memory]


def _unroll(
    g: Builder, step: Step, named: Named, side: str, sequences: Sequence[Value]
) -> list[Value]:
    """The output at each time, and then the last states."""
    names = ["state"] if step is _rnn_step else ["output_state", "cell_state"]
    states = [named[side + name] for name in names]
    if named["time_major"] not in (0, 1):
        raise Unsupported("has an unknown order of time and batch")
    axis = 1 - named["time_major"]
    steps, lead = sequences[0].size(axis), sequences[0].sizes[:2]
    if not steps or sequences[-1].sizes[:2] != lead:
        raise Unsupported("has no time steps, or sequences of different lengths")
    outputs = {}
    for time in reversed(range(steps)) if side == "bw_" else range(steps):
        inputs = [g.op("Gather", each, g.literal(time), axis=axis) for each in sequences]
        states = step(g, named, side, states, inputs)
        outputs[time] = states[0]
    joined = g.op("Concat", *[outputs[time] for time in range(steps)], axis=axis)
    return [g.reshape(joined, [*lead, named[side + names[0]].size(1)]), *states]


def rnn(g: Builder, input: Value, state: Value, **named: Any) -> list[Value]:
    return _rnn_step(g, named, "", [state], [input]) * 2


def lstm(g: Builder, input: Value, **named: Any) -> list[Value]:
    output, memory = _lstm_step(g, named, "", [named["output_state"], named["cell_state"]], [input])
    # NNAPI defines the size of the scratch buffer, but not what it holds.
    scratch = g.op("Concat", *[memory] * len(_cell(named).gates), axis=1)
    return [scratch, output, memory, output]


def one_way(step: Step, g: Builder, input: Value, **named: Any) -> list[Value]:
    return _unroll(g, step, named, "", [input])


def both_ways(
    step: Step,
    aux_weights: str,
    g: Builder,
    input: Value,
    aux_input: Value | None,
    merge_outputs: bool,
    outputs: list[Operand],
    **named: Any,
) -> list[Value]:
    """An auxiliary input with weights goes to both layers; without, it is the backward one's."""
    crossed = [named[side + aux_weights] is not None for side in ("fw_", "bw_")]
    fw_inputs, bw_inputs = [input], [aux_input or input]
    if all(crossed) and aux_input is not None:
        fw_inputs = bw_inputs = [input, aux_input]
    elif any(crossed):
        raise Unsupported("omits operands that belong together")
    forward, *fw_states = _unroll(g, step, named, "fw_", fw_inputs)
    backward, *bw_states = _unroll(g, step, named, "bw_", bw_inputs)
    sequences = (
        [g.op("Concat", forward, backward, axis=2)] if merge_outputs else [forward, backward]
    )
    results = sequences + fw_states + bw_states
    if len(outputs) not in (len(sequences), len(results)):
        raise Unsupported("has a wrong number of outputs")
    return results


def svdf(
    g: Builder,
    input: Value,
    feature_weights: Value,
    time_weights: Value,
    bias: Value | None,
    state: Value,
    rank: int,
    activation: int,
    **_: Any,
) -> list[Value]:
    """`state` holds each filter's past results, oldest first, and a spare slot for the newest."""
    batches, (filters, length) = input.size(0), time_weights.sizes
    past = g.op("Slice", g.reshape(state, [batches, filters, length]), [0], [length - 1], [2])
    newest = g.op("Unsqueeze", _weigh(g, [input], [feature_weights]), [2])
    memory = g.op("Concat", past, newest, axis=2)
    by_unit = g.reshape(
        g.op("Mul", memory, time_weights), [batches, filters // rank, rank * length]
    )
    level = g.op("ReduceSum", by_unit, [2], keepdims=0)
    if bias is not None:
        level = g.op("Add", level, bias)
    aged = g.op("Pad", g.op("Slice", memory, [1], [length], [2]), [0, 0, 0, 0, 0, 1])
    return [g.reshape(aged, state.sizes), _squash(g, level, activation)]


_WRITERS: dict[str, Callable[..., list[Value]]] = {
    "RNN": rnn,
    "UNIDIRECTIONAL_SEQUENCE_RNN": partial(one_way, _rnn_step),
    "BIDIRECTIONAL_SEQUENCE_RNN": partial(both_ways, _rnn_step, "aux_weights"),
    "LSTM": lstm,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": partial(one_way, _lstm_step),
    "BIDIRECTIONAL_SEQUENCE_LSTM": partial(both_ways, _lstm_step, "aux_to_forget_weights"),
    "SVDF": svdf,
}
ENTRIES = {name: Entry(write, decomposed=True) for name, write in _WRITERS.items()}
