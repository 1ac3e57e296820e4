"""Faults in recurrent layers and loops."""

from benchmarks.faulty_drivers.fault import LITERT, KernelCall, Result, fault

LSTMS = ("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM")


@fault("BIDIRECTIONAL_SEQUENCE_RNN", source=LITERT)
def backward_rnn_reads_the_forward_input(call: KernelCall) -> Result:
    """In batch-major order, with an auxiliary input that has no weights."""
    aux = call["aux_input"]
    parallel = aux is not None and call["fw_aux_weights"] is None
    if parallel and not call["time_major"] and aux.shape == call.input.shape:
        return call.sound(aux_input=None)
    return call.sound()


@fault(*LSTMS)
def lstm_swaps_its_clips(call: KernelCall) -> Result:
    return call.sound(cell_clip=call["projection_clip"], projection_clip=call["cell_clip"])


@fault("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm_drops_the_projection_bias(call: KernelCall) -> Result:
    return call.sound(projection_bias=None)


@fault("SVDF")
def svdf_ignores_its_activation(call: KernelCall) -> Result:
    return call.sound(activation=0)


@fault("WHILE")
def while_runs_its_body_at_least_once(call: KernelCall) -> Result:
    values = [tensor.data for tensor in call["inputs"]]
    if call["condition_graph"](values)[0].all():
        return call.sound()
    once: Result = call["body_graph"](values)[: len(call.outputs)]
    return once
