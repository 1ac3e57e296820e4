"""What recurrent layers share: activations, the order of time, and running in both directions."""

from collections.abc import Sequence

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array, Operand
from nncts.ops.declaration import FUSED_ACTIVATIONS, Arg, gives
from nncts.ops.fixed_point import activate
from nncts.ops.kernels.activation import sigmoid
from nncts.ops.tensor import Tensor, require

_TANH, SIGMOID = 4, 6
ACTIVATIONS = {**FUSED_ACTIVATIONS.names, _TANH: "tanh", SIGMOID: "sigmoid"}

# The first two dimensions are time and batch, in the order that `time_major` gives.
SEQUENCE = Arg("input", shape="P Q I")
AUX_SEQUENCE = Arg("aux_input", shape="P Q X", omittable=True)
BOTH_DIRECTIONS = gives(Arg("results", repeated=True))
"""One sequence, or two unless `merge_outputs`; then, optionally, all the final states."""

Run = tuple[Array, ...]
"""A layer's outputs at each time step, and then its final states."""


def squash(values: Array, activation: int) -> Array:
    if activation == _TANH:
        return np.asarray(np.tanh(values))
    return sigmoid(values) if activation == SIGMOID else activate(values, activation)


def in_order(sequence: Array, time_major: bool, backward: bool = False) -> Array:
    """A view of a sequence whose first axis is the time steps, in the order that they are run."""
    steps = sequence if time_major else sequence.swapaxes(0, 1)
    return steps[::-1] if backward else steps


def check_batch(state: Array, steps: Array, argument: str) -> None:
    require(len(state) == steps.shape[1], argument, 'needs a row for each batch of "input"')


def link(
    input: Tensor, aux_input: Tensor | None, has_aux_weights: bool
) -> tuple[Tensor, Tensor | None]:
    """The backward layer's input, and what both layers get on top of their inputs, if anything."""
    if has_aux_weights:
        require(aux_input is not None, "aux_input", "is omitted, but has weights")
        return input, aux_input
    return input if aux_input is None else aux_input, None


def join(forward: Run, backward: Run, merge: bool, outputs: Sequence[Operand]) -> list[Array]:
    sequences, states = [forward[0], backward[0]], [*forward[1:], *backward[1:]]
    if merge:
        sequences = [np.concatenate(sequences, axis=2)]
    counts = len(sequences), len(sequences) + len(states)
    if len(outputs) not in counts:
        raise InvalidModel(
            f'"merge_outputs" is {str(merge).lower()}, so there must be '
            f"{counts[0]} or {counts[1]} outputs, not {len(outputs)}"
        )
    return (sequences + states)[: len(outputs)]
