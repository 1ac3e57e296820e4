"""RNN, its two sequence forms and SVDF. Expected values step through the formulas in float64."""

import random

import numpy as np

CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}
NONE, RELU, RELU1, RELU6 = CLAMPS
TIME, BATCH, FEATURES = 3, 2, 5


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


def probe(name, operation, arguments, results):
    """An array among the arguments is a model input."""
    values = {}

    def declare(role, label, array):
        operand = role(label, ("TENSOR_FLOAT32", list(array.shape)))
        values[operand] = array.ravel().tolist()
        return operand

    operands = [declare(Input, "input", a) if isinstance(a, np.ndarray) else a for a in arguments]
    outputs = [declare(Output, "output", result) for result in results]
    Model(operation.lower()).Operation(operation, *operands).To(outputs)
    Example(values, name=name).AddVariations("relaxed", "float16")


def cell(units, seed, features=FEATURES):
    """Input weights, recurrent weights, bias and first state."""
    shapes = [units, features], [units, units], [units], [BATCH, units]
    return [noise(shape, 0.5, 1 / 4, seed + index) for index, shape in enumerate(shapes)]


def passed(parameters):
    return [*map(constant, parameters[:3]), parameters[3]]


def unroll(sequence, parameters, activation, extra=(0,) * TIME):
    weights, recurrent, bias, state = parameters
    states = []
    for x, more in zip(sequence, extra, strict=False):
        state = np.clip(x @ weights.T + more + state @ recurrent.T + bias, *CLAMPS[activation])
        states.append(state)
    return np.array(states)


def arranged(sequence, time_major):
    return sequence if time_major else sequence.swapaxes(0, 1)


for name, activation in ("linear", NONE), ("relu", RELU), ("relu1", RELU1), ("relu6", RELU6):
    x, parameters = noise([BATCH, 35], 4, 1 / 2), cell(19, seed=1, features=35)
    (state,) = unroll([x], parameters, activation)
    probe(name, "RNN", [x, *passed(parameters), activation], [state, state])

x, aux = noise([TIME, BATCH, FEATURES], 2, 1), noise([TIME, BATCH, FEATURES], 2, 1, seed=9)
forward, backward = cell(4, seed=10), cell(7, seed=20)

for name, activation, time_major, with_state in (
    ("batch_major_relu", RELU, 0, False),
    ("time_major_linear", NONE, 1, False),
    ("batch_major_relu1_with_state", RELU1, 0, True),
    ("time_major_relu6_with_state", RELU6, 1, True),
):
    sequence = x * 4 if activation == RELU6 else x
    states = unroll(sequence, backward, activation)
    arguments = [arranged(sequence, time_major), *passed(backward), activation, time_major]
    results = [arranged(states, time_major), *([states[-1]] * with_state)]
    probe(name, "UNIDIRECTIONAL_SEQUENCE_RNN", arguments, results)

for name, linking, activation, time_major, merge, with_state in (
    ("batch_major", None, RELU, False, False, False),
    ("time_major_merged", None, NONE, True, True, False),
    ("batch_major_merged_with_state", None, RELU1, False, True, True),
    ("cross_linked_with_state", "cross", RELU1, True, False, True),
    ("cross_linked_batch_major", "cross", RELU, False, True, False),
    ("parallel_linked", "parallel", RELU, False, False, True),
):
    aux_weights, extras = [None, None], [np.zeros(TIME)] * 2
    if linking == "cross":
        aux_weights = [noise([units, FEATURES], 0.5, 1 / 4, seed=units) for units in (4, 7)]
        extras = [aux @ weights.T for weights in aux_weights]
    ahead = unroll(x, forward, activation, extras[0])
    backward_input = aux if linking == "parallel" else x
    behind = unroll(backward_input[::-1], backward, activation, extras[1][::-1])
    sequences = [np.concatenate([ahead, behind[::-1]], axis=2)] if merge else [ahead, behind[::-1]]
    results = [arranged(s, time_major) for s in sequences] + [ahead[-1], behind[-1]] * with_state
    arguments = [arranged(x, time_major), *passed(forward), *passed(backward)]
    arguments += [arranged(aux, time_major) if linking else constant(None)]
    arguments += map(constant, aux_weights)
    probe(name, "BIDIRECTIONAL_SEQUENCE_RNN", [*arguments, activation, time_major, merge], results)

# SVDF's state is laid out as in Android's CPU reference: each filter's memory, oldest first,
# ends in a spare slot for the newest value.
for name, rank, units, length, activation, bias in (
    ("rank_1", 1, 4, 3, NONE, noise([4], 2, 1 / 4, seed=30)),
    ("rank_3_relu", 3, 7, 6, RELU, noise([7], 2, 1 / 4, seed=31)),
    ("rank_2_no_bias", 2, 3, 19, NONE, None),
):
    features = noise([units * rank, FEATURES], 1, 1 / 4, seed=32)
    time = noise([units * rank, length], 1, 1 / 4, seed=33)
    past, spare = noise([BATCH, units * rank, length - 1], 1, 1 / 4), [(0, 0), (0, 0), (0, 1)]
    memory = np.concatenate([past, (x[0] @ features.T)[..., None]], axis=2)
    total = (memory * time).reshape(BATCH, units, -1).sum(2) + (0 if bias is None else bias)
    before, after = (np.pad(part, spare).reshape(BATCH, -1) for part in (past, memory[..., 1:]))
    arguments = [x[0], *map(constant, [features, time, bias]), before, rank, activation]
    probe(name, "SVDF", arguments, [after, np.clip(total, *CLAMPS[activation])])
