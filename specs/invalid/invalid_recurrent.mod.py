"""Recurrent layers and control flow, each breaking one rule. A driver must refuse them."""

import math

F32, F16, I32, B8 = "TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_INT32", "TENSOR_BOOL8"
Q8, SIGNED = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED"


def reject(name, operation, arguments, *results):
    """A tuple stands for a tensor of that type, filled with ones."""
    operands = [Input("input", a) if isinstance(a, tuple) else a for a in arguments]
    outputs = [Output("output", result) for result in results]
    Model(operation.lower()).Operation(operation, *operands).To(outputs)
    tensors = zip([*operands, *outputs], [*arguments, *results], strict=True)
    values = {o: [1] * math.prod(kind[1]) for o, kind in tensors if isinstance(kind, tuple)}
    Example(values, name=name).ExpectFailure().DisableLifeTimeVariation()


def omitted(count, kind=F32, *quantization):
    return [Parameter("omitted", (kind, [0], *quantization), None) for _ in range(count)]


# A batch of 2, 3 features, 4 units and 5 time steps.
X, SEQUENCE, STATE, STATES = (F32, [2, 3]), (F32, [5, 2, 3]), (F32, [2, 4]), (F32, [5, 2, 4])
DIRECT, RECURRENT, BIAS, SHORT = (F32, [4, 3]), (F32, [4, 4]), (F32, [4]), (F32, [3])
TANH = 4

cell, faulty = [DIRECT, RECURRENT, BIAS, STATE], [DIRECT, RECURRENT, SHORT, STATE]
reject("short_bias", "RNN", [X, *faulty, 0], STATE, STATE)
reject("short_bias", "UNIDIRECTIONAL_SEQUENCE_RNN", [SEQUENCE, *faulty, 0, 1], STATES)
reject("time_major_of_2", "UNIDIRECTIONAL_SEQUENCE_RNN", [SEQUENCE, *cell, 0, 2], STATES)
arguments = [SEQUENCE, *cell, *cell, SEQUENCE, DIRECT, *omitted(1), 0, True, False]
reject("auxiliary_weights_one_way", "BIDIRECTIONAL_SEQUENCE_RNN", arguments, STATES, STATES)
memory = (F32, [2, 16])
reject("short_bias", "SVDF", [X, DIRECT, RECURRENT, SHORT, memory, 1, 0], memory, STATE)

for name, first_recurrent, peephole in (
    ("half_an_input_gate", omitted(1), omitted(3)),
    ("one_peephole_only", [RECURRENT], [*omitted(2), BIAS]),
):
    weights = [
        *[DIRECT] * 4,
        *first_recurrent,
        *[RECURRENT] * 3,
        *peephole,
        *[BIAS] * 4,
        *omitted(2),
    ]
    common = [*weights, STATE, STATE, TANH, 0.0, 0.0]
    reject(name, "LSTM", [X, *common], (F32, [2, 16]), STATE, STATE, STATE)
    reject(name, "UNIDIRECTIONAL_SEQUENCE_LSTM", [SEQUENCE, *common, True, *omitted(4)], STATES)
    arguments = [
        SEQUENCE,
        *weights,
        *weights,
        *[STATE] * 4,
        *omitted(9),
        TANH,
        0.0,
        0.0,
        False,
        True,
    ]
    reject(name, "BIDIRECTIONAL_SEQUENCE_LSTM", [*arguments, *omitted(8)], STATES, STATES)

state, output = ("TENSOR_QUANT16_SYMM", [2, 4], 2**-11), (Q8, [2, 4], 2**-7, 128)
weights = [(Q8, shape, 2**-8, 100) for shape in [[4, 3]] * 4 + [[4, 4]] * 4]
arguments = [(Q8, [2, 3], 2**-7, 100), *weights, *[(I32, [4], 2**-15)] * 4, state, output]
reject("free_input_zero_point", "QUANTIZED_16BIT_LSTM", arguments, state, output)

output, absent = (SIGNED, [2, 4], 2**-7, 0), omitted(7, state[0], 2**-12)
weights = [("TENSOR_QUANT8_SYMM", shape, 2**-7) for shape in [[4, 3]] * 4 + [[4, 4]] * 4]
arguments = [(SIGNED, [2, 3], 2**-7, 0), *weights, *absent[:3], *omitted(1, I32), *[(I32, [4])] * 3]
arguments += [
    *omitted(1, "TENSOR_QUANT8_SYMM", 2**-7),
    *omitted(1, I32),
    output,
    state,
    *absent[3:],
]
arguments += [0.0, 0.0, *[2**-12] * 4, 0, 2**-7]
reject("input_gate_without_a_bias", "QUANTIZED_LSTM", arguments, output, state, output)


def graph(operation, kind, result, *arguments):
    return (
        Model().Operation(operation, Input("input", kind), *arguments).To(Output("output", result))
    )


half, one, flag = (F16, [2, 3]), (F32, [1]), (B8, [1])
reject("branches_differ_in_type", "IF", [flag, graph("NEG", X, X), graph("CAST", X, half), X], X)
reject("two_conditions", "IF", [(B8, [2]), graph("NEG", X, X), graph("ABS", X, X), X], X)
reject("float_condition", "WHILE", [graph("FLOOR", one, one), graph("NEG", one, one), one], one)
positive = graph("GREATER", one, flag, [0.0])
reject("body_changes_the_type", "WHILE", [positive, graph("CAST", one, (I32, [1])), one], one)
