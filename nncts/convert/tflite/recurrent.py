"""Recurrent layers. NNAPI's take a state and give the next; TFLite's update a variable in place."""

from collections.abc import Sequence

from ai_edge_litert.schema_py_generated import ActivationFunctionType, LSTMKernelType

from nncts.convert.outline import Limit
from nncts.convert.tflite.graph import Options, Tensor, integers, options
from nncts.convert.tflite.step import Rule, Step
from nncts.graph.types import Q16_SYMM
from nncts.ops.kernels.lstm_cell import GATES

_SIGMOID = 6
_NORM_WEIGHTS = [f"{gate}_norm_weights" for gate in GATES]
_LSTM_STATES = ("output_state", "cell_state")


def _begin(step: Step) -> None:
    step.require(not step.signature.type_faults)
    step.require(step.arguments.get("activation") != _SIGMOID, "with a sigmoid activation")


def _tensors(step: Step) -> list[Tensor | None]:
    """The tensors before the first scalar, which TFLite takes in NNAPI's order."""
    args = [arg for arg, _ in step.signature.inputs]
    count = next(place for place, arg in enumerate(args) if arg.scalar or "_norm_" in arg.name)
    return [step[arg.name] for arg in args[:count]]


def _use_variables(step: Step, names: Sequence[str], final_states: Sequence[Tensor]) -> None:
    """Copy each state into a variable, which is the output for its final value if there is one."""
    step.note("copy states into variables")
    for place, name in enumerate(names):
        state = step[name]
        variable = final_states[place] if final_states else state.like()
        variable.variable = True
        # PAD copies on every run; RESHAPE would copy a constant only once.
        no_border = integers([(0, 0)] * state.known_rank())
        step.arguments[name] = step.before("PAD", [state, no_border], variable)


def _run_both_ways(step: Step, states: Sequence[str]) -> list[Tensor]:
    """Sets up the variables, and gives the outputs that are sequences."""
    _begin(step)
    count = 1 if step["merge_outputs"] else 2
    step.require(len(step.outputs) in (count, count + 2 * len(states)))
    names = [side + state for side in ("fw_", "bw_") for state in states]
    _use_variables(step, names, step.outputs[count:])
    return step.outputs[:count]


def _compute_both_ways(step: Step, settings: Options, sequences: list[Tensor]) -> None:
    node = step.compute(step.name, _tensors(step), settings, sequences)
    if "fw_weights" in step.arguments:
        alike = step["fw_weights"].shape[1:] == step["bw_weights"].shape[1:]
    else:
        names = ("input_to_forget_weights", "recurrent_to_forget_weights")
        alike = all(step[f"fw_{name}"].shape == step[f"bw_{name}"].shape for name in names)
    if not alike:
        node.limit = Limit.UNEQUAL_DIRECTIONS


def _rnn(step: Step) -> None:
    _begin(step)
    _use_variables(step, ["state"], step.outputs[:1])
    settings = options("RNN", fusedActivationFunction=step["activation"])
    step.compute("RNN", _tensors(step), settings, step.outputs[1:])


def _sequence_rnn(step: Step) -> None:
    _begin(step)
    _use_variables(step, ["state"], step.outputs[1:])
    settings = options(
        "SequenceRNN", timeMajor=step["time_major"], fusedActivationFunction=step["activation"]
    )
    step.compute(step.name, _tensors(step), settings, step.outputs[:1])


def _bidirectional_rnn(step: Step) -> None:
    sequences = _run_both_ways(step, ["state"])
    settings = options(
        "BidirectionalSequenceRNN",
        timeMajor=step["time_major"],
        fusedActivationFunction=step["activation"],
        mergeOutputs=step["merge_outputs"],
    )
    _compute_both_ways(step, settings, sequences)


def _svdf(step: Step) -> None:
    """TFLite ages the memory before a step, NNAPI after it, so the states are a slot apart."""
    _begin(step)
    step.require_valid()
    state = step["state"]
    batches, (filters, slots) = state.shape[0], step["time_weights"].shape
    step.require(state.shape[1] == filters * slots)
    step.note("copy states into variables")
    shorter = (batches, filters * slots - 1)
    older = step.before(
        "SLICE", [state, integers((0, 0)), integers(shorter)], state.like(shape=shorter)
    )
    variable = state.like()
    variable.variable = True
    step.arguments["state"] = step.before("PAD", [older, integers([(0, 0), (1, 0)])], variable)

    rows = batches * filters
    step.after("RESHAPE", state.like(shape=(rows, slots)), integers(state.shape))
    step.after("PAD", state.like(shape=(rows, slots - 1)), integers([(0, 0), (0, 1)]))
    step.after("SLICE", state.like(shape=(rows, slots)), integers((0, 1)), integers((-1, -1)))
    step.after("RESHAPE", variable, integers((rows, slots)))
    settings = options("SVDF", rank=step["rank"], fusedActivationFunction=step["activation"])
    step.compute("SVDF", _tensors(step), settings, step.outputs[1:])


def _cell_settings(step: Step) -> dict[str, float]:
    return {
        "fusedActivationFunction": step.arguments.get("activation", ActivationFunctionType.TANH),
        "cellClip": step["cell_clip"],
        "projClip": step["projection_clip"],
    }


def _cell_inputs(step: Step) -> list[Tensor | None]:
    return _tensors(step) + [step[name] for name in _NORM_WEIGHTS]


def _lstm(step: Step) -> None:
    _begin(step)
    scratch, *final_states, output = step.outputs
    # NNAPI defines the size of the scratch buffer, but not what it holds.
    step.note("fill the scratch output with zeros")
    step.require(len(step["cell_state"].known_shape()) == 2)
    batches, units = step["cell_state"].shape
    gates = len(GATES) - (step["input_to_input_weights"] is None)
    step.before("FILL", [integers((batches, gates * units)), scratch.number(0)], scratch)
    _use_variables(step, _LSTM_STATES, final_states)
    step.compute("LSTM", _cell_inputs(step), options("LSTM", **_cell_settings(step)), [output])


def _sequence_lstm(step: Step) -> None:
    _begin(step)
    _use_variables(step, _LSTM_STATES, step.outputs[1:])
    settings = options(
        "UnidirectionalSequenceLSTM", **_cell_settings(step), timeMajor=step["time_major"]
    )
    step.compute(step.name, _cell_inputs(step), settings, step.outputs[:1])


def _bidirectional_lstm(step: Step) -> None:
    normalized = any(step[side + name] for side in ("fw_", "bw_") for name in _NORM_WEIGHTS)
    step.require(not normalized, "with layer normalization")
    sequences = _run_both_ways(step, _LSTM_STATES)
    settings = options(
        "BidirectionalSequenceLSTM",
        **_cell_settings(step),
        mergeOutputs=step["merge_outputs"],
        timeMajor=step["time_major"],
    )
    _compute_both_ways(step, settings, sequences)


def _quantized_lstm(step: Step) -> None:
    step.require_valid()
    # LiteRT reads weights and biases while it prepares the model.
    for name, tensor in step.arguments.items():
        if isinstance(tensor, Tensor) and name.endswith(("_weights", "_bias")):
            step.arguments[name] = tensor.holding(tensor.known_values())
    scales = [step[f"{gate}_gate_scale"] for gate in GATES]
    if step["forget_norm_weights"] is None:
        used = scales[1:] if step["input_to_input_weights"] is None else scales
        step.require(set(used) == {2**-12}, "with gate scales but no layer normalization")
    _use_variables(step, _LSTM_STATES, step.outputs[:2])
    settings = options("LSTM", **_cell_settings(step))
    node = step.compute("LSTM", _cell_inputs(step), settings, step.outputs[2:])
    input = step["input"]
    gates = [
        input.like(shape=(0,), type=Q16_SYMM, scale=scale or 1, zero_point=0) for scale in scales
    ]
    hidden = input.like(
        shape=(0,), scale=step["hidden_scale"], zero_point=step["hidden_zero_point"]
    )
    node.intermediates = (*gates, hidden)


def _lstm_16bit(step: Step) -> None:
    """TFLite's basic kernel takes all weights in one matrix, and all biases in one vector."""

    def join(tensors: Sequence[Tensor], axis: int) -> Tensor:
        shape = list(tensors[0].shape)
        shape[axis] = sum(tensor.shape[axis] for tensor in tensors)
        joined = tensors[0].like(shape=tuple(shape))
        return step.before("CONCATENATION", tensors, joined, options("Concatenation", axis=axis))

    step.require_valid()
    step.note("join the gates' weights")
    order = ("input", "cell", "forget", "output")
    # As in NNAPI, the recurrent weights come first, although the kernel puts the input first.
    rows = [
        join([step[f"recurrent_to_{gate}_weights"], step[f"input_to_{gate}_weights"]], axis=1)
        for gate in order
    ]
    weights, bias = join(rows, axis=0), join([step[f"{gate}_gate_bias"] for gate in order], axis=0)
    _use_variables(step, _LSTM_STATES, [])
    input, cell_state = step["input"], step["cell_state"]
    batches = input.shape[0]
    levels, features = weights.shape
    scratch = [input.like(shape=(batches, features)), cell_state.like(shape=(batches, levels))]
    settings = options(
        "LSTM", fusedActivationFunction=ActivationFunctionType.TANH, kernelType=LSTMKernelType.BASIC
    )
    inputs = [input, step["output_state"], weights, bias, cell_state]
    step.compute("LSTM", inputs, settings, step.outputs[::-1] + scratch)


RULES: dict[str, Rule] = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": _bidirectional_lstm,
    "BIDIRECTIONAL_SEQUENCE_RNN": _bidirectional_rnn,
    "LSTM": _lstm,
    "QUANTIZED_16BIT_LSTM": _lstm_16bit,
    "QUANTIZED_LSTM": _quantized_lstm,
    "RNN": _rnn,
    "SVDF": _svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _sequence_lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _sequence_rnn,
}
