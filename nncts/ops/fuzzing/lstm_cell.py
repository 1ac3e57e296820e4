"""Hints for `kernels.lstm_cell`."""

from nncts.graph.types import I32
from nncts.ops.hints import Call
from nncts.ops.kernels.lstm_cell import GATE_NAMES, CellArgs


def hint_cell(cell: CellArgs, call: Call, crossed: bool = False) -> None:
    """Omit what goes together. `crossed` says that there are auxiliary weights."""
    side = cell.side
    admits, peeps, projects = (
        call.flag(side + part) for part in ("input_gate", "peephole", "projection")
    )
    # Over very few units, the variance that normalization divides by is often near 0.
    normalizes = call.flag("layer_norm") and call.takes(f"{side}cell_norm_weights")
    call.size(cell.units, 3 if normalizes else 1, most=33)
    for gate, names in GATE_NAMES.items():
        for name, given in zip(names, (True, True, True, peeps, crossed, normalizes), strict=True):
            call.omit(side + name, not given or (gate == "input" and not admits))
    # Larger ones would magnify the small errors of a driver's sigmoid and tanh.
    for arg in cell.weights() + cell.states() + cell.aux_weights() + cell.norm_weights():
        call.between(arg.name, *((-2000, 2000) if arg.types == (I32,) else (-1, 1)))
    for name in "cell_clip", "projection_clip":
        call.set(name, call.pick(name, (0, 0, 0.5, 0.8)))
    call.omit(f"{side}projection_weights", not projects)
    if not projects:
        call.omit(f"{side}projection_bias")
        call.set_size(cell.width, call.size(cell.units))
    # As in real models. A wider one makes LiteRT corrupt its heap, which fails later cases.
    call.size(cell.width, most=call.size(cell.units))
