"""The two quantized LSTMs. Expected values are the gate formulas on real numbers, in float64.

Scales are fine enough for fixed-point arithmetic to stay within a step of them. QUANTIZED_LSTM's
cases keep to where its definition and Android's CPU reference agree: gate biases only with layer
normalization, a peephole only to the output gate, and no hidden zero point under a projection.
"""

import random

import numpy as np

Q8, SIGNED, WEIGHTS = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED", "TENSOR_QUANT8_SYMM"
Q16, I32 = "TENSOR_QUANT16_SYMM", "TENSOR_INT32"
BATCH, FEATURES = 3, 5


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Step:
    """Declares a model's operands in order, and keeps their values."""

    def __init__(self, name):
        self.name, self.draw = name, random.Random(name).random
        self.arguments, self.outputs, self.values = [], [], {}

    def add(self, kind, shape, scale, zero_point=0, limit=100, center=0, present=True, fed=False):
        """Adds a tensor within `limit` steps of `center`, a model input if `fed`. Returns its
        real values."""
        if not present:
            self.arguments.append(Parameter("omitted", (kind, [0], scale, zero_point), None))
            return np.zeros(shape)
        steps = [center + round((2 * self.draw() - 1) * limit) for _ in np.ndindex(*shape)]
        declared, stored = (kind, shape, scale, zero_point), [step + zero_point for step in steps]
        operand = Input("input", declared) if fed else Parameter("weights", declared, stored)
        self.arguments.append(operand)
        self.values[operand] = stored
        return np.reshape(steps, shape) * scale

    def expect(self, real, kind, scale, zero_point=0):
        self.outputs.append(Output("output", (kind, list(real.shape), scale, zero_point)))
        self.values[self.outputs[-1]] = [round(v / scale) + zero_point for v in real.flat]

    def finish(self, operation, *scalars):
        Model().Operation(operation, *self.arguments, *scalars).To(self.outputs)
        Example(self.values, name=self.name)


for name, units, weight_zero in ("16bit_state", 4, 100), ("16bit_state_vector_tail", 19, 150):
    step = Step(name)
    x = step.add(Q8, [BATCH, FEATURES], 2**-7, 128, limit=127, fed=True)
    direct = [step.add(Q8, [units, FEATURES], 2**-8, weight_zero) for _ in range(4)]
    recurrent = [step.add(Q8, [units, units], 2**-8, weight_zero) for _ in range(4)]
    biases = [step.add(I32, [units], 2**-15, limit=40_000) for _ in range(4)]
    c = step.add(Q16, [BATCH, units], 2**-11, limit=3000, fed=True)
    h = step.add(Q8, [BATCH, units], 2**-7, 128, fed=True)
    # Android's own expected values pair inputs and weights crosswise to their names.
    rows = [np.hstack([recurrent[g], direct[g]]) for g in range(4)]
    gates = [np.hstack([x, h]) @ rows[g].T + biases[g] for g in range(4)]
    c = sigmoid(gates[1]) * c + sigmoid(gates[0]) * np.tanh(gates[2])
    step.expect(c, Q16, 2**-11)
    step.expect(sigmoid(gates[3]) * np.tanh(c), Q8, 2**-7, 128)
    step.finish("QUANTIZED_16BIT_LSTM")

# A name lists its case's options.
for name, units, cell_clip, projection_clip in (
    ("plain_vector_tail", 19, 0.0, 0.0),
    ("cifg_cell_clip", 7, 0.5, 0.0),
    ("peephole", 7, 0.0, 0.0),
    ("projection_clip", 7, 0.0, 0.25),
    ("layer_norm", 8, 0.0, 0.0),
    ("layer_norm_cifg_projection", 8, 0.75, 0.0),
):
    step, norm, project = Step(name), "layer_norm" in name, "projection" in name
    used, size = ["cifg" not in name, True, True, True], 4 if project else units
    # Normalized sums may be tiny, which lets the biases have a fine scale. Others are Q3.12.
    scale, sum_scale = (2**-11, 2**-20) if norm else (2**-7, 2**-12)
    output_zero = 0 if projection_clip else -9
    x = step.add(SIGNED, [BATCH, FEATURES], scale, 21, fed=True)
    direct = [step.add(WEIGHTS, [units, FEATURES], scale, present=p) for p in used]
    recurrent = [step.add(WEIGHTS, [units, size], scale**2 * 2**6, present=p) for p in used]
    peephole = [
        step.add(Q16, [units], 2**-12, limit=n, present="peephole" in name) for n in (0, 0, 8000)
    ]
    biases = [step.add(I32, [units], scale**2, limit=2**21 * norm, present=p) for p in used]
    projection = step.add(WEIGHTS, [size, units], 2**-7, limit=45, present=project)
    projection_bias = step.add(I32, [size], 2**-14, limit=4000, present=project)
    h = step.add(SIGNED, [BATCH, size], 2**-7, output_zero, fed=True)
    c = step.add(Q16, [BATCH, units], 2**-9, limit=700, fed=True)
    gains = [step.add(Q16, [units], 2**-12, 0, 1000, 2000, present=p and norm) for p in used]

    gates = [x @ direct[g].T + h @ recurrent[g].T for g in range(4)]
    for g in np.flatnonzero(used) if norm else []:
        normalized = (gates[g] - gates[g].mean(1, keepdims=True)) / gates[g].std(1, keepdims=True)
        gates[g] = normalized * gains[g] + biases[g]
    forget = sigmoid(gates[1])
    c = forget * c + (sigmoid(gates[0]) if used[0] else 1 - forget) * np.tanh(gates[2])
    c = c.clip(-cell_clip, cell_clip) if cell_clip else c
    h = sigmoid(gates[3] + peephole[2] * c) * np.tanh(c)
    h = h @ projection.T + projection_bias if project else h
    h = h.clip(-projection_clip, projection_clip) if projection_clip else h

    step.expect(h, SIGNED, 2**-7, output_zero)
    step.expect(c, Q16, 2**-9)
    step.expect(h, SIGNED, 2**-7, output_zero)
    hidden_zero = 0 if project else output_zero
    step.finish("QUANTIZED_LSTM", cell_clip, projection_clip, *[sum_scale] * 4, hidden_zero, 2**-7)
