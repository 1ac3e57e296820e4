"""Today's types through IF and WHILE. Expected values are the inputs, picked or counted."""

# nncts: beyond-standard

FLAG, COUNT, REAL = ("TENSOR_BOOL8", [1]), ("TENSOR_INT64", [1]), ("TENSOR_FLOAT32", [3])
BLOCKS = SymmPerBlockQuantParams(channelDim=0, scales=[0.5, 2.0], blockSize=2)
START = 5  # Small, since a driver that counts in 32 bits might otherwise never stop.


def graph(kinds, results):
    inputs = [Input("input", kind) for kind in kinds]
    outputs = [Output("output", kind) for kind in results]
    return Model().IdentifyInputs(*inputs).IdentifyOutputs(*outputs), inputs, outputs


def count(step):
    return Parameter("step", COUNT, [step])


def body(kinds, operation, step):
    """Gives the last input in the place of the first, and adds to the counter."""
    model, inputs, (result, counter) = graph(kinds, kinds[:2])
    model.Operation("ADD", inputs[1], count(step), 0).To(counter)
    return model.Operation(operation, inputs[2]).To(result)


def probe(name, kind, values, operation="CAST", carried=None, expected=None):
    kinds = [carried or kind, COUNT, kind]
    condition, inputs, (proceed,) = graph(kinds, [FLAG])
    condition.Operation("LESS", inputs[1], count(START + 3)).To(proceed)
    otherwise = Parameter("condition", FLAG, [False]), body(kinds, operation, 1)
    for control, leading in ("IF", otherwise), ("WHILE", [condition]):
        last = body(kinds, operation, 3 if control == "IF" else 1)
        inputs, outputs = (
            [Input("input", k) for k in kinds],
            [Output("output", k) for k in kinds[:2]],
        )
        model = Model(control.lower()).Operation(control, *leading, last, *inputs).To(outputs)
        data = [[1, 1, 1], [START], values, expected or values, [START + 3]]
        Example(dict(zip(inputs + outputs, data, strict=True)), model=model, name=name)


for word, values in (
    ("int64", [2**53 + 1, -(2**40), 7]),
    ("int8", [-128, 127, 7]),
    ("uint8", [255, 128, 7]),
    ("bfloat16", [2.0**100, -0.75, 7]),
    ("float8_e4m3fn", [448, -0.75, 7]),
    ("float8_e5m2", [57344, -0.75, 7]),
):
    probe(word, (f"TENSOR_{word.upper()}", [3]), values)
for bits in 4, 8:
    kind = (f"TENSOR_QUANT{bits}_SYMM_PER_BLOCK", [3], 0, 0, BLOCKS)
    probe(f"blocks_{bits}_bits", kind, [-7, 5, 3], "DEQUANTIZE", REAL, [-3.5, 2.5, 6])
