"""LSTM and its two sequence forms. Expected values step through the gate formulas in float64."""

import random

import numpy as np

TIME, BATCH, FEATURES = 3, 2, 5
RELU, RELU6, TANH, SIGMOID = 1, 3, 4, 6


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ACTIVATIONS = {
    RELU: lambda x: x.clip(0),
    RELU6: lambda x: x.clip(0, 6),
    TANH: np.tanh,
    SIGMOID: sigmoid,
}


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def constant(array):
    """None gives an omitted operand."""
    if array is None:
        return Parameter("omitted", ("TENSOR_FLOAT32", [0]), None)
    return Parameter("weights", ("TENSOR_FLOAT32", list(array.shape)), array.ravel().tolist())


def probe(name, operation, arguments, results, *scratch):
    """An array among the arguments is a model input."""
    values = {}

    def declare(role, label, array):
        operand = role(label, ("TENSOR_FLOAT32", list(array.shape)))
        values[operand] = array.ravel().tolist()
        return operand

    operands = [declare(Input, "input", a) if isinstance(a, np.ndarray) else a for a in arguments]
    outputs = [declare(IgnoredOutput, "scratch", array) for array in scratch]
    outputs += [declare(Output, "output", result) for result in results]
    Model(operation.split("_")[0].lower()).Operation(operation, *operands).To(outputs)
    example = Example(values, name=name).AddVariations("relaxed", "float16")
    if name != "plain":
        example.DisableLifeTimeVariation()


class Cell:
    """Random parameters. Lists go by gate: input, forget, cell, output. None is an absent one."""

    def __init__(self, options, units, seed):
        seeds = iter(range(seed, seed + 99))

        def draw(*shape, present=True):
            return noise(shape, 0.75, 1 / 16, next(seeds)) if present else None

        def by_gate(*shape, present=True):
            return [
                draw(*shape, present=present and (g or "cifg" not in options)) for g in range(4)
            ]

        size = units - 1 if "projection" in options else units
        self.input, self.recurrent = by_gate(units, FEATURES), by_gate(units, size)
        self.bias = by_gate(units)
        self.peephole = by_gate(units, present="peephole" in options)
        del self.peephole[2]
        self.norm = by_gate(units, present="layer_norm" in options)
        self.aux = by_gate(units, FEATURES, present="cross_linked" in options)
        self.projection = draw(size, units, present=size < units)
        self.offset = draw(size, present="bias" in options)
        gates = [*self.input, *self.recurrent, *self.peephole, *self.bias]
        self.weights = [constant(array) for array in (*gates, self.projection, self.offset)]
        self.state = [draw(BATCH, size), draw(BATCH, units) * (32 if "relu6" in options else 2)]

    def gate(self, index, x, aux, h, c=None):
        total = x @ self.input[index].T + h @ self.recurrent[index].T
        if self.aux[index] is not None:
            total += aux @ self.aux[index].T
        if c is not None and self.peephole[-1] is not None:
            total += c * self.peephole[min(index, 2)]
        if self.norm[index] is not None:
            total = (total - total.mean(1, keepdims=True)) / total.std(1, keepdims=True)
            total *= self.norm[index]
        return total + self.bias[index]

    def unroll(self, sequence, aux_sequence, activation, cell_clip, projection_clip):
        """Every step's output, then the last output and cell state."""
        (h, c), squash, outputs = self.state, ACTIVATIONS[activation], []
        for x, aux in zip(sequence, aux_sequence, strict=True):
            forget = sigmoid(self.gate(1, x, aux, h, c))
            admit = 1 - forget if self.input[0] is None else sigmoid(self.gate(0, x, aux, h, c))
            c = forget * c + admit * squash(self.gate(2, x, aux, h))
            c = c.clip(-cell_clip, cell_clip) if cell_clip else c
            h = sigmoid(self.gate(3, x, aux, h, c)) * squash(c)
            if self.projection is not None:
                h = h @ self.projection.T + (0 if self.offset is None else self.offset)
                h = h.clip(-projection_clip, projection_clip) if projection_clip else h
            outputs.append(h)
        return np.array(outputs), h, c


def arranged(sequence, options):
    return sequence if "time_major" in options else sequence.swapaxes(0, 1)


x, aux = noise([TIME, BATCH, FEATURES], 1, 1 / 8), noise([TIME, BATCH, FEATURES], 1, 1 / 8, seed=1)

# A name lists its case's options. The settings are the activation and the two clips.
for name, *settings in (
    ("plain", TANH, 0.0, 0.0),
    ("cifg_time_major_with_state", TANH, 0.0, 0.0),
    ("peephole_cell_clip_with_state", TANH, 0.5, 0.0),
    ("projection_bias_clip_merged", TANH, 0.0, 0.375),
    ("cifg_peephole_projection_time_major_merged_with_state", TANH, 0.75, 0.0),
    ("layer_norm_peephole_projection_bias_with_state", TANH, 0.0, 0.0),
    ("layer_norm_cifg_time_major", TANH, 0.0, 0.0),
    ("relu_time_major_merged", RELU, 0.0, 0.0),
    ("relu6_cifg", RELU6, 0.0, 0.0),
    ("sigmoid_merged_with_state", SIGMOID, 0.0, 0.0),
    ("cross_linked_with_state", TANH, 0.0, 0.0),
    ("cross_linked_cifg_time_major_merged", TANH, 0.0, 0.0),
    ("parallel_linked_time_major", TANH, 0.0, 0.0),
):
    time_major, merged, with_state = "time_major" in name, "merged" in name, "state" in name
    forward, backward = Cell(name, units=7, seed=100), Cell(name, units=9, seed=200)
    ahead, *ahead_state = forward.unroll(x, aux, *settings)
    backward_input = aux if "parallel_linked" in name else x
    behind, *behind_state = backward.unroll(backward_input[::-1], aux[::-1], *settings)

    sequences = [np.concatenate([ahead, behind[::-1]], axis=2)] if merged else [ahead, behind[::-1]]
    results = [arranged(s, name) for s in sequences] + (ahead_state + behind_state) * with_state
    arguments = [arranged(x, name), *forward.weights, *backward.weights, *forward.state]
    arguments += [*backward.state, arranged(aux, name) if "linked" in name else constant(None)]
    arguments += [*map(constant, forward.aux + backward.aux), *settings, merged, time_major]
    arguments += map(constant, forward.norm + backward.norm)
    probe(name, "BIDIRECTIONAL_SEQUENCE_LSTM", arguments, results)
    if "linked" in name:
        continue

    name, common = name.replace("_merged", ""), [*forward.weights, *forward.state, *settings]
    arguments = [arranged(x, name), *common, time_major, *map(constant, forward.norm)]
    results = [arranged(ahead, name), *ahead_state * with_state]
    probe(name, "UNIDIRECTIONAL_SEQUENCE_LSTM", arguments, results)

    name = name.replace("_time_major", "").replace("_with_state", "")
    _, h, c = forward.unroll(x[:1], aux[:1], *settings)
    scratch = np.zeros((BATCH, 7 * (3 if "cifg" in name else 4)))
    norm = forward.norm if "layer_norm" in name or "cifg" in name else []
    probe(name, "LSTM", [x[0], *common, *map(constant, norm)], [h, c, h], scratch)
