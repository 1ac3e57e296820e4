"""WHILE. Expected values come from the same loops, written in Python."""

import numpy as np

FLAG, COUNT, DATA = ("TENSOR_BOOL8", [1]), ("TENSOR_INT32", [1]), ("TENSOR_FLOAT32", [2, 3])
x, y = np.array([1, -2, 0, 3, -1, 2]), np.array([2, 1, -3, 0, -1, 1])


def start(outputs):
    """A model of (current, previous, counter, limit)."""
    inputs = [Input("state", kind) for kind in (DATA, DATA, COUNT, COUNT)]
    return Model().IdentifyInputs(*inputs).IdentifyOutputs(*outputs), *inputs


def below_limit():
    proceed = Output("proceed", FLAG)
    model, _, _, counter, limit = start([proceed])
    return model.Operation("LESS", counter, limit).To(proceed)


def body(repeats):
    """Each new value needs both old ones, so a driver cannot update them in place.

    With `repeats`, the new current value comes from an inner loop of that many such steps.
    """
    outputs = [Output("next", kind) for kind in (DATA, DATA, COUNT)]
    model, current, previous, counter, _ = start(outputs)
    if repeats:
        model.Operation("WHILE", below_limit(), body(0), current, previous, [0], [repeats])
    else:
        model.Operation("ADD", current, previous, 0)
    model.To(outputs[0]).Operation("SUB", current, previous, 0).To(outputs[1])
    return model.Operation("ADD", counter, [1], 0).To(outputs[2])


def run(current, previous, count, repeats):
    for _ in range(count):
        following = run(current, previous, repeats, 0)[0] if repeats else current + previous
        current, previous = following, current - previous
    return current, previous


# With one output, `previous` and the counter are state that only the loop sees.
for name, count, repeats, output_count in (
    ("no_iteration", 0, 0, 1),
    ("one_iteration", 1, 0, 2),
    ("even_count", 4, 0, 2),
    ("odd_count_hidden_state", 7, 0, 1),
    ("nested", 2, 3, 2),
):
    total, previous = Input("total", DATA), Input("previous", DATA)
    current, limit = Internal("current", DATA), Input("limit", COUNT)
    outputs = [Output("output", DATA) for _ in range(output_count)]
    arguments = [below_limit(), body(repeats), current, previous, [0], limit]
    model = Model().Operation("SUB", total, previous, 0).To(current)
    model.Operation("WHILE", *arguments).To(outputs)
    values = {total: (x + y).tolist(), previous: y.tolist(), limit: [count]}
    values |= {o: v.tolist() for o, v in zip(outputs, run(x, y, count, repeats), strict=False)}
    unsigned = DataTypeConverter("quant8", scale=0.25, zeroPoint=120)
    signed = DataTypeConverter("quant8_signed", scale=0.25, zeroPoint=-9)
    example = Example(values, model=model, name=name)
    example.AddVariations("relaxed", "float16", "int32", unsigned, signed)

# A loop that never ends must be stopped by the loop timeout: the counter is past its limit only
# after two billion steps.
current, previous = Input("current", DATA), Input("previous", DATA)
output = Output("output", DATA)
arguments = [below_limit(), body(0), current, previous, [0], [2**31 - 1]]
model = Model().Operation("WHILE", *arguments).To(output)
values = {current: [0] * 6, previous: [0] * 6, output: [0] * 6}
Example(values, model=model, name="timeout").ExpectFailure().DisableLifeTimeVariation()
