"""Plain recurrent layers, and SVDF."""

from typing import Any

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.ops.declaration import BOOL, FLOATS, Arg, Op, gives, scalar, takes
from nncts.ops.fuzzing import rnn as hints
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
from nncts.ops.rules import POSITIVE, OneOf
from nncts.ops.tensor import Tensor, limit_size, require


def _weigh(input: Tensor, weights: Tensor) -> Array:
    limit_size((*input.shape[:-1], weights.shape[0]))
    return input.real @ weights.real.T


def _unroll(side: str, drive: Array, named: dict[str, Any], time_major: bool) -> Run:
    """Run the layer whose arguments start with `side`. `drive` is its weighted input."""
    sequence = drive + named[f"{side}bias"].real
    steps = in_order(sequence, time_major, backward=side == "bw_")
    state, recurrent = named[f"{side}state"].real, named[f"{side}recurrent_weights"].real.T
    check_batch(state, steps, f"{side}state")
    for step in steps:
        step[:] = state = squash(step + state @ recurrent, named["activation"])
    return sequence, state


def rnn(input: Tensor, weights: Tensor, **named: Any) -> tuple[Array, Array]:
    _, state = _unroll("", _weigh(input, weights)[None], named, time_major=True)
    return state, state


def sequence_rnn(input: Tensor, weights: Tensor, time_major: int, **named: Any) -> Run:
    return _unroll("", _weigh(input, weights), named, bool(time_major))


def bidirectional_rnn(
    input: Tensor,
    aux_input: Tensor | None,
    time_major: bool,
    merge_outputs: bool,
    outputs: list[Operand],
    **named: Any,
) -> list[Array]:
    crossed = named["fw_aux_weights"] is not None
    both_or_none = crossed == (named["bw_aux_weights"] is not None)
    require(both_or_none, "bw_aux_weights", 'and "fw_aux_weights" must be given together')
    bw_input, extra = link(input, aux_input, crossed)
    fits = named["bw_weights"].shape[1] == bw_input.shape[2]
    require(fits, "bw_weights", "needs a column for each feature of the backward input")

    def run(side: str, source: Tensor) -> Run:
        drive = _weigh(source, named[f"{side}weights"])
        if extra is not None:
            drive += _weigh(extra, named[f"{side}aux_weights"])
        return _unroll(side, drive, named, time_major)

    return join(run("fw_", input), run("bw_", bw_input), merge_outputs, outputs)


def svdf(
    input: Tensor,
    feature_weights: Tensor,
    time_weights: Tensor,
    bias: Tensor | None,
    state: Tensor,
    rank: int,
    activation: int,
) -> tuple[Array, Array]:
    """`state` holds each filter's past results, oldest first, and a spare slot for the newest."""
    batches, (filters, memory_size) = input.shape[0], time_weights.shape
    require(filters % rank == 0, "rank", 'must divide the number of rows of "time_weights"')
    fits = state.shape[1] == filters * memory_size
    require(fits, "state", 'needs a column for each element of "time_weights"')
    units = filters // rank
    require(bias is None or bias.shape == (units,), "bias", "needs one value for each unit")

    memory = state.real.reshape(batches, filters, memory_size).copy()
    memory[..., -1] = _weigh(input, feature_weights)
    output = (memory * time_weights.real).sum(axis=2).reshape(batches, units, rank).sum(axis=2)
    if bias is not None:
        output += bias.real
    aged = np.zeros_like(memory)
    aged[..., :-1] = memory[..., 1:]
    return aged.reshape(state.shape), squash(output, activation)


def _layer(side: str = "", units: str = "U", features: str = "I") -> tuple[Arg, ...]:
    return (
        Arg(f"{side}weights", shape=f"{units} {features}"),
        Arg(f"{side}recurrent_weights", shape=f"{units} {units}"),
        Arg(f"{side}bias", shape=units),
        Arg(f"{side}state", shape=f"B {units}"),
    )


_STEP = Arg("input", shape="B I")
_ACTIVATION = scalar("activation", values=OneOf(ACTIVATIONS))
_STATE_AND_OUTPUT = gives(Arg("state_out"), Arg("output"))

OPERATIONS = (
    Op(
        "RNN",
        24,
        FLOATS,
        takes(_STEP, *_layer(), _ACTIVATION),
        _STATE_AND_OUTPUT,
        rnn,
        hint=hints.one_step,
        level=1,
        family="RNNs",
    ),
    Op(
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        93,
        FLOATS,
        takes(
            SEQUENCE,
            *_layer(),
            _ACTIVATION,
            scalar("time_major", values=OneOf({0: "batch first", 1: "time first"})),
        ),
        gives(Arg("output"), optional=[[Arg("state_out")]]),
        sequence_rnn,
        hint=hints.many_steps,
        later=[Since(4, given("state_out"))],
        family="RNNs",
    ),
    Op(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        43,
        FLOATS,
        takes(
            SEQUENCE,
            *_layer("fw_"),
            *_layer("bw_", "V", "_"),
            AUX_SEQUENCE,
            Arg("fw_aux_weights", shape="U X", omittable=True),
            Arg("bw_aux_weights", shape="V X", omittable=True),
            _ACTIVATION,
            scalar("time_major", BOOL),
            scalar("merge_outputs", BOOL),
        ),
        BOTH_DIRECTIONS,
        bidirectional_rnn,
        hint=hints.bidirectional,
        later=[Since(4, given("results", 3))],
        family="RNNs",
    ),
    Op(
        "SVDF",
        27,
        FLOATS,
        takes(
            _STEP,
            Arg("feature_weights", shape="F I"),
            Arg("time_weights", shape="F M", nonzero_from=0),
            Arg("bias", shape="_", omittable=True),
            Arg("state", shape="B _"),
            scalar("rank", values=POSITIVE),
            _ACTIVATION,
        ),
        _STATE_AND_OUTPUT,
        svdf,
        hint=hints.svdf,
        level=1,
    ),
)
