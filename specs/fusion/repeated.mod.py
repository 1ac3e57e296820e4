"""Subgraphs, and what drivers keep of them. Expected values are the same steps in Python.

Each WHILE has a body that changes an operand that is usually constant. A driver that packs
weights once, caches an offset, or adds to what its output held, is right only the first time.
"""

import numpy as np

F32, I32 = "TENSOR_FLOAT32", "TENSOR_INT32"
COUNT, ROUNDS = (I32, [1]), 3


def pattern(*shape):
    return (np.arange(np.prod(shape)) ** 2 * 3 // 2 % 5 - 2.0).reshape(shape)


def declared(array):
    return I32 if array.dtype.kind == "i" else F32, list(array.shape)


def constant(array):
    return Parameter("constant", declared(array), array)


def loop(name, operation, arguments, function, argument, step=None):
    """Adds up `function(argument)`, while `argument` grows by `step` in each round."""
    step = np.flip(argument) / 2 + 1 if step is None else np.array(step)
    result = sum(function(argument + number * step) for number in range(ROUNDS))
    kinds = declared(result), declared(argument), COUNT

    state, proceed = [Input("state", kind) for kind in kinds], Output("go", ("TENSOR_BOOL8", [1]))
    condition = Model().IdentifyInputs(*state).IdentifyOutputs(proceed)
    condition.Operation("LESS", state[2], [ROUNDS]).To(proceed)

    state, following = [Input("state", k) for k in kinds], [Output("next", k) for k in kinds]
    body, term = Model().IdentifyInputs(*state).IdentifyOutputs(*following), Internal("t", kinds[0])
    body.Operation(operation, *(state[1] if a is ... else a for a in arguments)).To(term)
    increases = term, constant(step), [1]
    for old, increase, new in zip(state, increases, following, strict=True):
        body.Operation("ADD", old, increase, 0).To(new)

    start, first = Input("start", kinds[0]), Input("argument", kinds[1])
    output = Output("output", kinds[0])
    model = Model(name).Operation("WHILE", condition, body, start, first, [0]).To(output)
    values = {start: np.ones(result.shape), first: argument, output: result + 1}
    Example(values, model=model).DisableLifeTimeVariation()


x, w, b = pattern(3, 5), pattern(4, 5), pattern(4)
image, kernel = pattern(1, 2, 3, 5), w.reshape(4, 1, 1, 5)
X, W, B, IMAGE = map(constant, (x, w, b, image))
loop("dense_weights", "FULLY_CONNECTED", [X, ..., B, 0], lambda v: x @ v.T + b, w)
loop("dense_bias", "FULLY_CONNECTED", [X, W, ..., 0], lambda v: x @ w.T + v, b)
loop("dense_input", "FULLY_CONNECTED", [..., W, B, 0], lambda v: v @ w.T + b, x)
loop("matmul", "BATCH_MATMUL", [X, ..., False, True], lambda v: x @ v.T, w)
for operation, rest in ("CONV_2D", [2, 1, 1, 0]), ("TRANSPOSE_CONV_2D", [0] * 4 + [1, 1, 0, False]):
    name = operation.lower()
    loop(name, operation, [IMAGE, ..., B, *rest], lambda v: image @ v[:, 0, 0].T + b, kernel)
arguments = [IMAGE, ..., constant(x[0]), 2, 1, 1, 1, 0]
loop("depthwise", "DEPTHWISE_CONV_2D", arguments, lambda v: image * v + x[0], kernel[1:2])
loop("prelu_slopes", "PRELU", [X, ...], lambda v: np.where(x < 0, x * v, x), x[1])
loop("factor", "MUL", [X, ..., 0], lambda v: x * v, np.array([2.0]))
loop("sum", "REDUCE_SUM", [..., [0], False], lambda v: v.sum(0), x)
loop("maximum", "REDUCE_MAX", [..., [1], False], lambda v: v.max(1), x, [-3.0])
loop("indices", "GATHER", [X, 1, ...], lambda v: x[:, v], np.array([0, 4, 1]), [2, -1, 1])
loop("lookups", "EMBEDDING_LOOKUP", [..., W], lambda v: w[v], np.array([0, 3]), [1, -1])
arguments = [W, ..., [2, 3]]
loop(
    "slice_start",
    "SLICE",
    arguments,
    lambda v: w[v[0] :, v[1] :][:2, :3],
    np.array([0, 2]),
    [1, -1],
)


def branch(operation, amount):
    source, result = Input("source", declared(x)), Output("result", declared(x))
    return Model().Operation(operation, source, constant(amount), 0).To(result)


# Optimizers inline a branch whose condition is constant. Two IFs differ in their branches alone,
# and what they read is needed again afterwards.
for chosen in False, True:
    flag, source = Parameter("flag", ("TENSOR_BOOL8", [1]), [chosen]), Input("input", declared(x))
    before, first, second, both = (Internal("t", declared(x)) for _ in range(4))
    model, output = Model("constant_condition"), Output("output", declared(x))
    model.Operation("NEG", source).To(before)
    for result, amount in (first, w[0]), (second, w[1] + 3):
        model.Operation("IF", flag, branch("MUL", amount), branch("SUB", amount), before).To(result)
    model.Operation("SUB", first, second, 0).To(both).Operation("ADD", both, before, 0).To(output)
    change = np.multiply if chosen else np.subtract
    expected = change(-x, w[0]) - change(-x, w[1] + 3) - x
    Example({source: x, output: expected}, model=model, name=str(chosen).lower())
