"""Long short-term memory in integers, with a 16-bit cell state."""

import math
from functools import partial
from typing import Any

import numpy as np

from nncts.graph.model import Array
from nncts.graph.types import I32, Q8, Q8_SIGNED, Q8_SYMM, Q16_SYMM
from nncts.ops.declaration import FLOAT, Arg, Op, gives, scalar, takes
from nncts.ops.fixed_functions import fixed_logistic, fixed_tanh, inverse_root
from nncts.ops.fixed_point import Q15, Q31, finish, rescale, shift_rounding
from nncts.ops.fuzzing import quantized_lstm as hints
from nncts.ops.kernels.lstm_cell import GATES, CellArgs, LstmGate, read_cell
from nncts.ops.products import factors
from nncts.ops.rules import POSITIVE, Between, BiasOf, Fixed, SameAs
from nncts.ops.tensor import Tensor, require

# Integer bits of a gate's value before its activation, and of QUANTIZED_16BIT_LSTM's cell state.
_GATE_BITS = 3
_CELL_BITS = 4
# Fraction bits that layer normalization adds while it works.
_NORM_BITS = 10

_logistic, _tanh = partial(fixed_logistic, Q15), partial(fixed_tanh, Q15)


def _weigh(values: Array, weights: Array) -> Array:
    sums: Array = values @ weights.T
    return sums.astype(np.int64)


def lstm_16bit(
    input: Tensor, cell_state: Tensor, output_state: Tensor, **named: Tensor
) -> tuple[Array, Array]:
    # NNAPI lines up [input, output] with [recurrent weights, input weights], crosswise to what
    # the names say. Android's expected values, and so all conforming drivers, depend on that.
    values = np.hstack([factors(input), factors(output_state)])

    def level(gate: str) -> Array:
        weights, recurrent = (
            named[f"input_to_{gate}_weights"],
            named[f"recurrent_to_{gate}_weights"],
        )
        total = _weigh(values, np.hstack([factors(recurrent), factors(weights)]))
        factor = input.scale * weights.scale * 2 ** (15 - _GATE_BITS)
        return Q15.saturate(rescale(total + named[f"{gate}_gate_bias"].data, factor))

    levels = np.stack([level("input"), level("forget"), level("output")])
    admit, keep, emit = _logistic(levels, _GATE_BITS)
    added = shift_rounding(Q15.multiply(admit, _tanh(level("cell"), _GATE_BITS)), _CELL_BITS)
    memory = Q15.saturate(added + Q15.multiply(keep, cell_state.centered))
    output = Q15.multiply(
        emit, _tanh(Q15.saturate(memory << (_CELL_BITS - _GATE_BITS)), _GATE_BITS)
    )
    return memory, finish(shift_rounding(output, 8), output_state.operand)


def _factor(first: float, second: float, divisor: float) -> float:
    """Worked out in float32, as NNAPI does, since its last bits reach the result."""
    factor = np.float32(first) * np.float32(second) / np.float32(divisor)
    return float(min(factor, np.float32(2**30)))


def _truncating_divide(values: Array, divisor: int) -> Array:
    return np.asarray(np.sign(values) * (np.abs(values) // divisor))


def _normalize(level: Array, weights: Tensor, bias: Tensor) -> Array:
    units, unit = level.shape[1], 2**_NORM_BITS
    mean = _truncating_divide(level.sum(axis=1, keepdims=True) * unit, units)
    mean_square = (level * level).sum(axis=1, keepdims=True) * (unit**2 // units)
    variance = np.maximum((mean_square - mean * mean) // unit**2, 1)
    mantissa, shift = inverse_root(variance)
    standard = shift_rounding(Q31.multiply(level * unit - mean, mantissa), shift)
    weighted = standard * weights.centered + bias.data
    factor = weights.scale * 2 ** (15 - _GATE_BITS)
    return Q15.saturate(rescale(shift_rounding(weighted, _NORM_BITS), factor))


def _level(gate: LstmGate, scale: float, input: Tensor, output: Tensor, memory: Tensor) -> Array:
    """A gate's value before its activation. `scale` is that of its sums."""
    from_input = _weigh(factors(input), factors(gate.input_weights))
    if gate.norm_weights is None:
        from_input += gate.bias.data
    from_output = _weigh(factors(output), factors(gate.recurrent_weights))
    terms = [
        (from_input, gate.input_weights, input),
        (from_output, gate.recurrent_weights, output),
    ]
    if gate.peephole_weights is not None:
        terms.append((memory.centered * gate.peephole_weights.data, gate.peephole_weights, memory))
    level = np.zeros_like(from_input)
    for term, weights, source in terms:
        level = Q15.saturate(level + rescale(term, _factor(weights.scale, source.scale, scale)))
    return level if gate.norm_weights is None else _normalize(level, gate.norm_weights, gate.bias)


def _clip(values: Array, bound: float, scale: float) -> Array:
    steps = int(min(bound / scale, 2**31)) if bound > 0 else 0
    return np.clip(values, -steps, steps) if steps else values


def quantized_lstm(
    input: Tensor,
    cell_clip: float,
    projection_clip: float,
    hidden_zero_point: int,
    hidden_scale: float,
    **named: Any,
) -> tuple[Array, Array, Array]:
    cell = read_cell(named)
    output, memory = cell.output_state, cell.cell_state
    exponent = math.log2(memory.scale)
    bits = 15 + round(exponent)
    fits = abs(exponent - round(exponent)) < 1e-3 and 0 <= bits <= 6
    require(fits, "cell_state", "needs a scale that is a power of two, from 2^-15 to 2^-9")
    require(memory.shape[1], "cell_state", "needs at least one unit")

    def level(gate: str) -> Array:
        scale = named[f"{gate}_gate_scale"]
        require(scale > 0, f"{gate}_gate_scale", "must be above 0")
        return _level(cell.gates[gate], scale, input, output, memory)

    keep = _logistic(level("forget"), _GATE_BITS)
    admit = _logistic(level("input"), _GATE_BITS) if "input" in cell.gates else Q15.one - keep
    added = shift_rounding(admit * _tanh(level("cell"), _GATE_BITS), 15 + bits)
    state = Q15.saturate(shift_rounding(keep * memory.centered, 15) + added)
    memory = Tensor(memory.operand, _clip(state, cell_clip, memory.scale))
    emitted = _logistic(level("output"), _GATE_BITS) * _tanh(memory.data, bits)
    hidden = rescale(emitted, _factor(2**-15, 2**-15, hidden_scale))
    result = np.clip(hidden + hidden_zero_point, -128, 127)

    weights = cell.projection_weights
    if weights is not None:
        total = _weigh(result - hidden_zero_point, factors(weights))
        if cell.projection_bias is not None:
            total += cell.projection_bias.data
        projected = rescale(total, _factor(weights.scale, hidden_scale, output.scale))
        result = finish(_clip(projected, projection_clip, output.scale), output.operand)
    return result, memory.data, result


_UNIT_RANGE = Fixed({Q8: (1 / 128, 128)})
_CELL_RANGE = Fixed({Q16_SYMM: (2 ** (_CELL_BITS - 15), 0)})
_FIRST_WEIGHTS = "input_to_input_weights"
_LIKE_FIRST = SameAs(_FIRST_WEIGHTS)
_CELL = CellArgs(matrix_types=(Q8_SYMM,), vector_types=(Q16_SYMM,), bias_types=(I32,))

OPERATIONS = (
    Op(
        "QUANTIZED_16BIT_LSTM",
        73,
        (Q8,),
        takes(
            Arg("input", shape="B I", quantization=_UNIT_RANGE),
            Arg(_FIRST_WEIGHTS, shape="U I"),
            *(
                Arg(f"input_to_{gate}_weights", shape="U I", quantization=_LIKE_FIRST)
                for gate in GATES[1:]
            ),
            *(
                Arg(f"recurrent_to_{gate}_weights", shape="U U", quantization=_LIKE_FIRST)
                for gate in GATES
            ),
            *(
                Arg(f"{gate}_gate_bias", (I32,), "U", quantization=BiasOf("input", _FIRST_WEIGHTS))
                for gate in GATES
            ),
            Arg("cell_state", (Q16_SYMM,), "B U", quantization=_CELL_RANGE),
            Arg("output_state", shape="B U", quantization=_UNIT_RANGE),
        ),
        gives(
            Arg("cell_state_out", (Q16_SYMM,), quantization=_CELL_RANGE),
            Arg("output", quantization=_UNIT_RANGE),
        ),
        lstm_16bit,
        hint=hints.lstm_16bit,
        signed_twin=False,
        family="LSTMs",
    ),
    Op(
        "QUANTIZED_LSTM",
        95,
        (Q8_SIGNED,),
        takes(
            Arg("input", shape="B I"),
            *_CELL.weights(),
            *_CELL.states(),
            *_CELL.norm_weights(),
            scalar("cell_clip", FLOAT, default=0.0, omittable=True),
            scalar("projection_clip", FLOAT, default=0.0, omittable=True),
            # A coupled input gate has no sums, so its scale may be anything.
            scalar("input_gate_scale", FLOAT),
            *(scalar(f"{gate}_gate_scale", FLOAT, POSITIVE) for gate in GATES[1:]),
            scalar("hidden_zero_point", values=Between(-128, 127)),
            scalar("hidden_scale", FLOAT, POSITIVE),
        ),
        gives(
            Arg("output_state_out", quantization=SameAs("output_state")),
            Arg("cell_state_out", (Q16_SYMM,), quantization=SameAs("cell_state")),
            Arg("output", quantization=SameAs("output_state")),
        ),
        quantized_lstm,
        hint=partial(hints.lstm_8bit, _CELL),
        level=4,
        family="LSTMs",
    ),
)
