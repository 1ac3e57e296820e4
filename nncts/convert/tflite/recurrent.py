"""Recurrent layers. NNAPI's take a state and give the next; TFLite's update a variable in place."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ai_edge_litert.schema_py_generated import ActivationFunctionType, LSTMKernelType

from nncts.convert.lowering import Node, Rewrite, Scaling, Symbol, integers
from nncts.convert.lowering.graph import require
from nncts.convert.outline import Limit
from nncts.convert.tflite.writer import Operator, OperatorWriter, TFLiteWriter
from nncts.graph.types import Q16_SYMM
from nncts.ops.kernels.lstm_cell import GATES
from nncts.ops.kernels.recurrence import SIGMOID

_NORM_WEIGHTS = [f"{gate}_norm_weights" for gate in GATES]
_ANY_NORM_WEIGHTS = {side + name for side in ("", "fw_", "bw_") for name in _NORM_WEIGHTS}
_LSTM_STATES = ("output_state", "cell_state")
_FIELDS = {
    "activation": "fusedActivationFunction",
    "cell_clip": "cellClip",
    "merge_outputs": "mergeOutputs",
    "projection_clip": "projClip",
    "rank": "rank",
    "time_major": "timeMajor",
}


def _compute(w: TFLiteWriter, node: Node, table: str, outputs: Sequence[Symbol]) -> Operator:
    """TFLite takes the tensors in NNAPI's order."""
    named: dict[str, Any] = {"activation": ActivationFunctionType.TANH, **node.attributes}
    require(named["activation"] != SIGMOID, "has a sigmoid activation")
    inputs = [symbol for name, symbol in node.inputs.items() if name not in _ANY_NORM_WEIGHTS]
    if _NORM_WEIGHTS[0] in node.inputs or _NORM_WEIGHTS[0] in named:
        inputs += [node[name] for name in _NORM_WEIGHTS]
    options = {field: named[name] for name, field in _FIELDS.items() if name in named}
    return w.compute("LSTM" if table == "LSTM" else node.op, inputs, table, outputs, **options)


def _use_variables(
    w: TFLiteWriter, node: Node, names: Sequence[str], final_states: Sequence[Symbol]
) -> None:
    """Copy each state into a variable, which is the output for its final value if there is one."""
    w.note(Rewrite.STATE_VARIABLES)
    for place, name in enumerate(names):
        state = node[name]
        variable = final_states[place] if final_states else state.like()
        w.variables.add(variable)
        # PAD copies on every run; RESHAPE would copy a constant only once.
        node.inputs[name] = w.move("PAD", [state, integers([(0, 0)] * state.rank)], variable)


def _rnn(w: TFLiteWriter, node: Node) -> None:
    _use_variables(w, node, ["state"], node.outputs[:1])
    _compute(w, node, "RNN", node.outputs[1:])


def _one_way(table: str, states: Sequence[str], w: TFLiteWriter, node: Node) -> None:
    _use_variables(w, node, states, node.outputs[1:])
    _compute(w, node, table, node.outputs[:1])


def _both_ways(table: str, states: Sequence[str], w: TFLiteWriter, node: Node) -> None:
    normalized = any(map(node.inputs.get, _ANY_NORM_WEIGHTS))
    require(not normalized, "has layer normalization")
    count = 1 if node["merge_outputs"] else 2
    names = [side + state for side in ("fw_", "bw_") for state in states]
    _use_variables(w, node, names, node.outputs[count:])
    operator = _compute(w, node, table, node.outputs[:count])
    if "fw_weights" in node.inputs:
        alike = node["fw_weights"].sizes[1:] == node["bw_weights"].sizes[1:]
    else:
        names = ["input_to_forget_weights", "recurrent_to_forget_weights"]
        alike = all(node[f"fw_{name}"].shape == node[f"bw_{name}"].shape for name in names)
    operator.limit = None if alike else Limit.UNEQUAL_DIRECTIONS


def _svdf(w: TFLiteWriter, node: Node) -> None:
    """TFLite ages the memory before a step, NNAPI after it, so the states are a slot apart."""

    def move(name: str, input: Symbol, shape: Sequence[int], *parameters: Any) -> Symbol:
        return w.move(name, [input, *map(integers, parameters)], input.shaped(shape))

    state = node["state"]
    (batches, length), (filters, slots) = state.sizes, node["time_weights"].sizes
    w.note(Rewrite.STATE_VARIABLES)
    older = move("SLICE", state, (batches, length - 1), (0, 0), (batches, length - 1))
    variable = node.inputs["state"] = move("PAD", older, state.sizes, [(0, 0), (1, 0)])
    w.variables.add(variable)
    _compute(w, node, "SVDF", node.outputs[1:])
    rows = (batches * filters, slots)
    newer = move(
        "SLICE", move("RESHAPE", variable, rows, rows), (rows[0], slots - 1), (0, 1), (-1, -1)
    )
    aged = move("PAD", newer, rows, [(0, 0), (0, 1)])
    w.move("RESHAPE", [aged, integers(state.sizes)], node.outputs[0])


def _lstm(w: TFLiteWriter, node: Node) -> None:
    scratch, *final_states, output = node.outputs
    # NNAPI defines the size of the scratch buffer, but not what it holds.
    w.note(Rewrite.ZERO_SCRATCH)
    batches, units = node["cell_state"].sizes
    gates = len(GATES) - (node["input_to_input_weights"] is None)
    w.move("FILL", [integers((batches, gates * units)), scratch.number(0)], scratch)
    _use_variables(w, node, _LSTM_STATES, final_states)
    _compute(w, node, "LSTM", [output])


def _quantized_lstm(w: TFLiteWriter, node: Node) -> None:
    # LiteRT reads weights and biases while it prepares the model.
    for name, symbol in node.inputs.items():
        if symbol and name not in ("input", *_LSTM_STATES):
            node.inputs[name] = symbol.holding(symbol.values)
    scales = [node[f"{gate}_gate_scale"] for gate in GATES]
    if node["forget_norm_weights"] is None:
        used = scales[1:] if node["input_to_input_weights"] is None else scales
        require(set(used) == {2**-12}, "has gate scales but no layer normalization")
    _use_variables(w, node, _LSTM_STATES, node.outputs[:2])
    gates = [Symbol(Q16_SYMM, (None,), Scaling((scale or 1,))) for scale in scales]
    hidden = Scaling((node["hidden_scale"],), node["hidden_zero_point"])
    operator = _compute(w, node, "LSTM", node.outputs[2:])
    operator.intermediates = (*gates, Symbol(node["input"].type, (None,), hidden))


def _lstm_16bit(w: TFLiteWriter, node: Node) -> None:
    """TFLite's basic kernel takes all weights in one matrix, and all biases in one vector."""

    def join(symbols: Sequence[Symbol], axis: int) -> Symbol:
        sizes = symbols[0].sizes
        sizes[axis] = sum(symbol.size(axis) for symbol in symbols)
        return w.move(
            "CONCATENATION", symbols, symbols[0].shaped(sizes), "Concatenation", axis=axis
        )

    w.note(Rewrite.JOIN_WEIGHTS)
    order = ("input", "cell", "forget", "output")
    # As in NNAPI, the recurrent weights come first, although the kernel puts the input first.
    rows = [
        join([node[f"recurrent_to_{gate}_weights"], node[f"input_to_{gate}_weights"]], axis=1)
        for gate in order
    ]
    weights, bias = join(rows, axis=0), join([node[f"{gate}_gate_bias"] for gate in order], axis=0)
    _use_variables(w, node, _LSTM_STATES, [])
    input, cell_state = node["input"], node["cell_state"]
    batches, (levels, features) = input.size(0), weights.sizes
    scratch = [input.shaped((batches, features)), cell_state.shaped((batches, levels))]
    w.compute(
        "LSTM",
        [input, node["output_state"], weights, bias, cell_state],
        "LSTM",
        node.outputs[::-1] + scratch,
        fusedActivationFunction=ActivationFunctionType.TANH,
        kernelType=LSTMKernelType.BASIC,
    )


ENTRIES: dict[str, OperatorWriter] = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": partial(_both_ways, "BidirectionalSequenceLSTM", _LSTM_STATES),
    "BIDIRECTIONAL_SEQUENCE_RNN": partial(_both_ways, "BidirectionalSequenceRNN", ["state"]),
    "LSTM": _lstm,
    "QUANTIZED_16BIT_LSTM": _lstm_16bit,
    "QUANTIZED_LSTM": _quantized_lstm,
    "RNN": _rnn,
    "SVDF": _svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": partial(_one_way, "UnidirectionalSequenceLSTM", _LSTM_STATES),
    "UNIDIRECTIONAL_SEQUENCE_RNN": partial(_one_way, "SequenceRNN", ["state"]),
}
