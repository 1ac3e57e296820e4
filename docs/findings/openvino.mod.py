"""Small graphs that OpenVINO gets wrong. The expected values are plain arithmetic."""

F32 = "TENSOR_FLOAT32"

input, largest = Input("input", (F32, [1, 1, 1])), Internal("largest", (F32, [1, 1]))
output = Output("output", ("TENSOR_QUANT8_ASYMM", [1, 1], 1 / 128, 192))
model = Model().Operation("REDUCE_MAX", input, [0], False).To(largest)
model.Operation("QUANTIZE", largest).To(output)
Example({input: [-1], output: [64]}, name="quantized_maximum").DisableLifeTimeVariation()

# The loop runs no round, so it gives its first state. Its body does not read that state.
state, data = Input("state", (F32, [4])), Input("data", (F32, [4]))
flag = Output("flag", ("TENSOR_BOOL8", [1]))
one, count = Parameter("one", (F32, [1]), [1]), Input("count", (F32, [1]))
condition = Model().IdentifyInputs(state, count, data).Operation("LESS", count, one).To(flag)
state, data, count = (
    Input("state", (F32, [4])),
    Input("data", (F32, [4])),
    Input("count", (F32, [1])),
)
body = Model().IdentifyInputs(state, count, data)
body.Operation("RELU6", data).To(Output("next_state", (F32, [4])))
body.Operation("ADD", count, [1.0], 0).To(Output("next_count", (F32, [1])))
state, data, count = (
    Input("state", (F32, [4])),
    Input("data", (F32, [4])),
    Input("count", (F32, [1])),
)
output, rounds = Output("output", (F32, [4])), Output("rounds", (F32, [1]))
model = Model().Operation("WHILE", condition, body, state, count, data).To(output, rounds)
numbers = {state: [1, 2, 3, 4], count: [5], data: [0] * 4, output: [1, 2, 3, 4], rounds: [5]}
Example(numbers, model=model, name="no_round").DisableLifeTimeVariation()

I32 = "TENSOR_INT32"
input, largest = Input("input", (I32, [2, 1, 1])), Internal("largest", (I32, [2, 1]))
output, factor = Output("output", (I32, [2, 1])), Parameter("factor", (I32, [1, 1]), [-3])
model = Model().Operation("REDUCE_MAX", input, [1], False).To(largest)
model.Operation("MUL", largest, factor, 0).To(output)
Example({input: [-1, 1], output: [3, -3]}, name="scaled_maximum").DisableLifeTimeVariation()
