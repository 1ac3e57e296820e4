"""The operands of an LSTM cell, float or quantized: their declaration, and which go together."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from nncts.errors import InvalidModel
from nncts.ops.declaration import Arg, TypeRule
from nncts.ops.tensor import Tensor, require

GATES = ("input", "forget", "cell", "output")
_PEEPING_GATES = ("input", "forget", "output")


class CellArgs(Struct, frozen=True):
    """Declares a cell's operands, in the groups that NNAPI's operations take them in."""

    side: str = ""
    """What the names start with."""
    features: str = "I"
    units: str = "U"
    width: str = "O"
    """The size of the output, which is that of `units` unless there is a projection."""
    matrix_types: TypeRule = None
    vector_types: TypeRule = None
    bias_types: TypeRule = None

    def _for_gates(
        self, name: str, types: TypeRule, shape: str, optional: bool = False
    ) -> list[Arg]:
        return [
            Arg(self.side + name.format(gate), types, shape, omittable=optional or gate == "input")
            for gate in GATES
        ]

    def weights(self) -> list[Arg]:
        side, units, matrix = self.side, self.units, self.matrix_types
        return [
            *self._for_gates("input_to_{}_weights", matrix, f"{units} {self.features}"),
            *self._for_gates("recurrent_to_{}_weights", matrix, f"{units} {self.width}"),
            *(
                Arg(f"{side}cell_to_{gate}_weights", self.vector_types, units, omittable=True)
                for gate in _PEEPING_GATES
            ),
            *self._for_gates("{}_gate_bias", self.bias_types, units),
            Arg(f"{side}projection_weights", matrix, f"{self.width} {units}", omittable=True),
            Arg(f"{side}projection_bias", self.bias_types, self.width, omittable=True),
        ]

    def states(self) -> list[Arg]:
        return [
            Arg(f"{self.side}output_state", shape=f"B {self.width}"),
            Arg(f"{self.side}cell_state", self.vector_types, f"B {self.units}"),
        ]

    def aux_weights(self) -> list[Arg]:
        return self._for_gates("aux_to_{}_weights", None, f"{self.units} X", optional=True)

    def norm_weights(self) -> list[Arg]:
        return self._for_gates("{}_norm_weights", self.vector_types, self.units, optional=True)


class LstmGate(Struct, frozen=True):
    input_weights: Tensor
    recurrent_weights: Tensor
    bias: Tensor
    peephole_weights: Tensor | None
    aux_weights: Tensor | None
    norm_weights: Tensor | None


class Cell(Struct, frozen=True):
    gates: dict[str, LstmGate]
    """Has no "input" if that gate is coupled to the forget gate (CIFG)."""
    projection_weights: Tensor | None
    projection_bias: Tensor | None
    output_state: Tensor
    cell_state: Tensor


# In the order of LstmGate's fields.
_GATE_OPERANDS = (
    "input_to_{}_weights",
    "recurrent_to_{}_weights",
    "{}_gate_bias",
    "cell_to_{}_weights",
    "aux_to_{}_weights",
    "{}_norm_weights",
)
GATE_NAMES = {gate: [name.format(gate) for name in _GATE_OPERANDS] for gate in GATES}


def read_cell(named: Mapping[str, Any], side: str = "") -> Cell:
    """Gather the arguments that start with `side`, and check that the right ones are omitted."""
    coupled = named[f"{side}input_to_input_weights"] is None
    gates = {}
    for gate, names in GATE_NAMES.items():
        for name, model in zip(names, GATE_NAMES["forget"], strict=True):
            if gate == "input" and coupled:
                # NNAPI lets a coupled gate keep its peephole weights, and ignores them.
                if name != "cell_to_input_weights":
                    _check_together(named, side + name, f"{side}input_to_input_weights")
            elif name != "cell_to_cell_weights":
                _check_together(named, side + name, side + model)
        if gate != "input" or not coupled:
            operands: list[Any] = [named.get(side + name) for name in names]
            gates[gate] = LstmGate(*operands)

    weights, bias = named[f"{side}projection_weights"], named[f"{side}projection_bias"]
    output_state, cell_state = named[f"{side}output_state"], named[f"{side}cell_state"]
    if weights is None:
        _check_together(named, f"{side}projection_bias", f"{side}projection_weights")
        fits = output_state.shape == cell_state.shape
        require(fits, f"{side}output_state", "must match the cell state, as there is no projection")
    return Cell(gates, weights, bias, output_state, cell_state)


def _check_together(named: Mapping[str, Any], name: str, other: str) -> None:
    if (named.get(name) is None) != (named.get(other) is None):
        omitted, given = (name, other) if named.get(name) is None else (other, name)
        raise InvalidModel(f'"{omitted}" is omitted, but "{given}" is not')
