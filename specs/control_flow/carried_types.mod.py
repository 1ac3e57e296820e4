"""The operand types that IF and WHILE carry. Expected values are the inputs, swapped or counted."""

FLAG, COUNT, DATA = ("TENSOR_BOOL8", [1]), ("TENSOR_INT32", [1]), ("TENSOR_FLOAT32", [2, 3])
WHOLE = ("INT32", [])
CHANNELS = SymmPerChannelQuantParams(channelDim=0, scales=[0.5, 2.0])


def declare(kind):
    channels = CHANNELS if kind[0].endswith("PER_CHANNEL") else None
    return Input("input", kind, extraParams=channels)


def start(input_types, output_types):
    inputs = [declare(kind) for kind in input_types]
    outputs = [Output("output", kind) for kind in output_types]
    return Model().IdentifyInputs(*inputs).IdentifyOutputs(*outputs), inputs, outputs


def pick(kind, index):
    model, inputs, (output, step) = start([kind, kind, COUNT], [kind, COUNT])
    model.Operation("CAST", inputs[index]).To(output)
    return model.Operation("ADD", inputs[2], [index + 1], 0).To(step)


def while_below_three(types):
    model, inputs, (proceed,) = start(types, [FLAG])
    return model.Operation("LESS", inputs[types.index(COUNT)], [3]).To(proceed)


def swap(kind):
    model, (a, b, counter), outputs = start([kind, kind, COUNT], [kind, kind, COUNT])
    model.Operation("CAST", b).To(outputs[0]).Operation("CAST", a).To(outputs[1])
    return model.Operation("ADD", counter, [1], 0).To(outputs[2])


def probe(name, operation, leading, given, results):
    """`given` and `results` are pairs of a type and its values."""
    inputs = {declare(kind): values for kind, values in given}
    outputs = {Output("output", kind): values for kind, values in results}
    model = Model(operation.lower()).Operation(operation, *leading, *inputs).To(*outputs)
    Example(inputs | outputs, model=model, name=name)


for kind, x, y in (
    (("TENSOR_BOOL8", [3]), [1, 0, 0], [0, 1, 1]),
    (("TENSOR_QUANT8_SYMM", [3], 0.5), [-127, 5, 90], [127, -60, 33]),
    (("TENSOR_QUANT16_SYMM", [3], 0.5), [-32768, 5, 900], [32767, -600, 33]),
    (("TENSOR_QUANT16_ASYMM", [3], 0.5, 9), [65535, 5, 900], [40000, 600, 33]),
):
    name, given = kind[0].removeprefix("TENSOR_").lower(), [(kind, x), (kind, y), (COUNT, [0])]
    branches = [Parameter("condition", FLAG, [False]), pick(kind, 0), pick(kind, 1)]
    probe(name, "IF", branches, given, [(kind, y), (COUNT, [2])])
    loop = [while_below_three([kind, kind, COUNT]), swap(kind)]
    probe(name, "WHILE", loop, given, [(kind, y), (kind, x), (COUNT, [3])])

# No operation gives these types, so they can only be passed in. None reads a UINT32 either.
PASSED = [
    (("TENSOR_QUANT8_SYMM_PER_CHANNEL", [2, 3]), [2, -4, 6, 1, 3, -5]),
    (("FLOAT32", []), [1.5]),
    (("FLOAT16", []), [-4.0]),
    (("BOOL", []), [True]),
    (("UINT32", []), [7]),
]
SUMS, FILLED = ("TENSOR_FLOAT32", [2, 1]), ("TENSOR_FLOAT16", [3])
CARRIED = [WHOLE, SUMS, FILLED, COUNT]
given = [*zip(CARRIED, [[9], [0, 0], [0, 0, 0], [0]], strict=True), *PASSED]
types = [kind for kind, _ in given]


def use_passed():
    """Gives the matrix's rank, its row sums plus the float32, the float16 thrice, and a count."""
    model, inputs, (rank, sums, filled, count) = start(types, CARRIED)
    counter, matrix, single, half, keep_axes, _ = inputs[3:]
    real, offsets, rows = Internal("real", DATA), Internal("offsets", SUMS), Internal("rows", SUMS)
    model.Operation("DEQUANTIZE", matrix).To(real).Operation("RANK", real).To(rank)
    model.Operation("REDUCE_SUM", real, [1], keep_axes).To(rows)
    model.Operation("FILL", [2, 1], single).To(offsets).Operation("ADD", rows, offsets, 0).To(sums)
    return model.Operation("FILL", [3], half).To(filled).Operation("ADD", counter, [3], 0).To(count)


results = list(zip(CARRIED, [[2], [3.5, -0.5], [-4, -4, -4], [3]], strict=True))
branches = [Parameter("condition", FLAG, [True]), use_passed(), use_passed()]
probe("scalars_and_per_channel", "IF", branches, given, results)
probe("scalars_and_per_channel", "WHILE", [while_below_three(types), use_passed()], given, results)
