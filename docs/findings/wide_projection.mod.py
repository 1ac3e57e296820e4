# An LSTM with one unit and 64 outputs. All weights are 0, so the output is the projection's bias.
BATCHES, WIDTH = 4, 64


def zeros(name, *shape):
    count = shape[0] * shape[-1] if len(shape) == 2 else shape[0]
    return Parameter(name, ("TENSOR_FLOAT32", list(shape)), [0] * count)


def gates(name, *shape):
    return [zeros(f"{name}_{gate}", *shape) for gate in ("input", "forget", "cell", "output")]


no_peepholes = [Parameter(f"peephole_{gate}", ("TENSOR_FLOAT32", [0]), None) for gate in range(3)]
bias = Parameter("projection_bias", ("TENSOR_FLOAT32", [WIDTH]), [0.5] * WIDTH)
sequence = Input("sequence", ("TENSOR_FLOAT32", [1, BATCHES, 1]))
output = Output("output", ("TENSOR_FLOAT32", [1, BATCHES, WIDTH]))
no_norms = [Parameter(f"norm_{gate}", ("TENSOR_FLOAT32", [0]), None) for gate in range(4)]
TANH = 4

Model().Operation(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    sequence,
    *gates("input_to", 1, 1),
    *gates("recurrent_to", 1, WIDTH),
    *no_peepholes,
    *gates("bias", 1),
    zeros("projection_weights", WIDTH, 1),
    bias,
    zeros("output_state", BATCHES, WIDTH),
    zeros("cell_state", BATCHES, 1),
    TANH,
    0.0,
    0.0,
    True,
    *no_norms,
).To(output)

example = Example({sequence: [1] * BATCHES, output: [0.5] * (BATCHES * WIDTH)})
example.DisableLifeTimeVariation()
