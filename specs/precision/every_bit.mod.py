"""Values that need all of float32. Expected values are the definitions in float64.

TF32 and float16 keep 11 bits, and bfloat16 keeps 8. In a sum of products, one factor has about 20
bits and the other few, so that every partial sum is exact in float32, in any order.
"""

import numpy as np

F32 = "TENSOR_FLOAT32"


def fine(*shape, low=-1, high=1, bits=20, phase=0):
    shares = (np.arange(1, np.prod(shape) + 1) ** 1.5 * 0.6180339887 + phase / 7) % 1
    values = np.round((low + shares * (high - low)) * 2**bits) / 2**bits
    return values.astype(np.float32).astype(float).reshape(shape)


def coarse(*shape):
    return np.round(fine(*shape, low=-1.4, high=1.4, phase=3))


def constant(array):
    return Parameter("constant", (F32, list(array.shape)), array)


def probe(name, operation, arguments, expected, kind=F32):
    """Each array among the arguments becomes an input."""
    inputs = {id(a): Input("input", (F32, list(a.shape))) for a in arguments if hasattr(a, "dtype")}
    output = Output("output", (kind, list(expected.shape)))
    model = Model(operation.lower())
    model.Operation(operation, *(inputs.get(id(a), a) for a in arguments)).To(output)
    values = {inputs[id(a)]: a for a in arguments if id(a) in inputs}
    Example(values | {output: expected}, model=model, name=name).DisableLifeTimeVariation()


a, b = fine(2, 19, low=-4, high=4, bits=24), fine(2, 19, low=0.5, high=3, bits=24, phase=1)
for operation, function, rest in (
    ("ADD", np.add, [0]),
    ("SUB", np.subtract, [0]),
    ("MUL", np.multiply, [0]),
    ("DIV", np.divide, [0]),
    ("MAXIMUM", np.maximum, []),
    ("MINIMUM", np.minimum, []),
    ("PRELU", lambda x, slope: np.where(x < 0, x * slope, x), []),
):
    for name, second in ("input", b), ("constant", b[0]), ("scalar", b[0, :1]):
        given = second if name == "input" else constant(second)
        probe(name, operation, [a, given, *rest], function(a, second))
probe(None, "POW", [b, constant(a[0] / 4)], b ** (a[0] / 4))
for operation, x, function in (
    ("ABS", a, np.abs),
    ("NEG", a, np.negative),
    ("RELU", a, lambda x: x.clip(0)),
    ("RELU1", a, lambda x: x.clip(-1, 1)),
    ("RELU6", a * 2, lambda x: x.clip(0, 6)),
    ("EXP", a / 2, np.exp),
    ("LOG", b, np.log),
    ("SIN", a / 2, np.sin),
    ("SQRT", b, np.sqrt),
    ("RSQRT", b, lambda x: x**-0.5),
    ("TANH", a, np.tanh),
    ("LOGISTIC", a, lambda x: 1 / (1 + np.exp(-x))),
    ("HARD_SWISH", a, lambda x: x * (x + 3).clip(0, 6) / 6),
    ("FLOOR", np.arange(-9, 10) - 2.0**-18, np.floor),
):
    probe(None, operation, [x], function(x))
SCALAR = float(np.float32(1.2344))
probe(None, "ELU", [a, SCALAR], np.where(a < 0, SCALAR * np.expm1(a), a))
logits = SCALAR * a[:, :5]
shares = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
probe(None, "SOFTMAX", [a[:, :5], SCALAR], shares)
probe(None, "LOG_SOFTMAX", [a[:, :5], SCALAR, -1], np.log(shares))

# Neighbors in float32 are one number in any narrower type.
close = 1 + (np.arange(19) * 7 % 19) * 2.0**-23
probe(None, "ARGMAX", [close[None], 1], close[None].argmax(1), "TENSOR_INT32")
probe(None, "LESS", [close, constant(close[::-1])], close < close[::-1], "TENSOR_BOOL8")
probe(None, "EQUAL", [close, constant(close[3:4])], close == close[3], "TENSOR_BOOL8")
whole = 2**24 - np.arange(1, 20) * 4099
probe(None, "CAST", [whole * 1.0], whole, "TENSOR_INT32")

probe(None, "TRANSPOSE", [a, [1, 0]], a.T)
probe(None, "CONCATENATION", [a, constant(b), 0], np.concatenate([a, b]))
probe(None, "GATHER", [constant(a), 1, [18, 0, 7]], a[:, [18, 0, 7]])
probe(None, "EMBEDDING_LOOKUP", [[1, 0, 1], constant(a)], a[[1, 0, 1]])
widths = Parameter("paddings", ("TENSOR_INT32", [2, 2]), [0, 1, 1, 0])
probe(None, "PAD_V2", [a, widths, SCALAR], np.pad(a, [(0, 1), (1, 0)], constant_values=SCALAR))

image = fine(1, 4, 4, 3)
cells = image.reshape(1, 2, 2, 2, 2, 3)
for operation, expected in (
    ("AVERAGE_POOL_2D", cells.mean((2, 4))),
    ("MAX_POOL_2D", cells.max((2, 4))),
    ("L2_POOL_2D", np.sqrt((cells**2).mean((2, 4)))),
):
    probe(None, operation, [image, 2, 2, 2, 2, 2, 0], expected)
for operation, function in ("REDUCE_SUM", np.sum), ("REDUCE_PROD", np.prod), ("REDUCE_MIN", np.min):
    probe(None, operation, [image, [1], False], function(image, 1))
probe(None, "MEAN", [image, [1, 2], 0], image.mean((1, 2)))
probe(None, "L2_NORMALIZATION", [image], image / np.sqrt((image**2).sum(3, keepdims=True)))
spread = np.sqrt(image.var((1, 2), keepdims=True) + 0.01)
expected = (image - image.mean((1, 2), keepdims=True)) / spread * SCALAR - 0.3
probe(None, "INSTANCE_NORMALIZATION", [image, SCALAR, -0.3, 0.01, False], expected)
expected = image / (SCALAR + 0.7 * (image**2).sum(3, keepdims=True)) ** 0.6
probe(None, "LOCAL_RESPONSE_NORMALIZATION", [image, 2, SCALAR, 0.7, 0.6], expected)
# Sevenths are no short binary fractions.
mix = np.array([np.interp(np.arange(7) * 4 / 7, range(4), row) for row in np.eye(4)])
probe(None, "RESIZE_BILINEAR", [image, 7, 7], np.einsum("byxc,yi,xj->bijc", image, mix, mix))


def patches(x):
    return np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))


def factors(name, input_shape, weights_shape, terms):
    """With a bias, the magnitudes add up to less than 2**24 times the last bit."""
    bits = 24 - (terms + 1).bit_length()
    if name == "input":
        return (
            fine(*input_shape, bits=bits),
            coarse(*weights_shape),
            fine(weights_shape[0], bits=bits),
        )
    return coarse(*input_shape), fine(*weights_shape, bits=bits), fine(weights_shape[0], bits=bits)


# Drivers use their matrix units from some size on, so each product comes in two sizes.
for size, depth, units in ("small", 3, 5), ("large", 32, 32):
    for name in "input", "weights":
        label = f"{size}_{name}"
        x, w, bias = factors(name, [units, 2 * depth], [units, 2 * depth], 2 * depth)
        probe(label, "FULLY_CONNECTED", [x, constant(w), constant(bias), 0], x @ w.T + bias)
        probe(label, "BATCH_MATMUL", [x[None], w.T[None], False, False], x[None] @ w.T)
        x, w = x.reshape(1, 1, units, -1), w.reshape(units, 1, 1, -1)
        weights, expected = [constant(w), constant(bias)], x @ w[:, 0, 0].T + bias
        probe(f"pointwise_{label}", "CONV_2D", [x, *weights, 2, 1, 1, 0], expected)
        probe(label, "TRANSPOSE_CONV_2D", [x, *weights, 0, 0, 0, 0, 1, 1, 0, False], expected)

        # Winograd's transforms are not exact, so these results are kept well below 1.
        x, w, bias = factors(name, [1, 4, 5, depth], [units, 3, 3, depth], 9 * depth)
        w = w / 2 ** (depth.bit_length() - 1)
        bias = bias / 2 ** (depth.bit_length() - 1)
        expected = np.einsum("byxcij,oijc->byxo", patches(x), w) + bias
        probe(label, "CONV_2D", [x, constant(w), constant(bias), 2, 1, 1, 0], expected)
for name in "input", "weights":
    x, w, bias = factors(name, [1, 4, 5, 6], [6, 3, 3, 1], 9)
    expected = np.einsum("byxcij,cij->byxc", patches(x), w[..., 0]) + bias
    rest = [constant(bias), 2, 1, 1]
    probe(name, "DEPTHWISE_CONV_2D", [x, constant(w.transpose(3, 1, 2, 0)), *rest, 1, 0], expected)
    probe(name, "GROUPED_CONV_2D", [x, constant(w), *rest, 6, 0, False], expected)

# Whole numbers pass through any type, so the bits that matter here exist only between operations.
x = np.arange(1.0, 20)
for name, first, second, expected in (
    ("quotient", ("DIV", 7), ("MUL", 3), x / 7 * 3),
    ("offset", ("ADD", 8192), ("SUB", 8190), x + 2),
    ("beyond_float16", ("MUL", 2**20), ("DIV", 2**19), x * 2),
    ("below_float16", ("DIV", 2**30), ("MUL", 2**31), x * 2),
):
    for folded in False, True:
        data = (F32, [19])
        source, between, output = Input("input", data), Internal("t", data), Output("output", data)
        result = Internal("folded", data) if folded else output
        model, start = Model(f"intermediate_{name}"), constant(x) if folded else source
        model.Operation(first[0], start, constant(np.array(first[1:])), 0).To(between)
        model.Operation(second[0], between, constant(np.array(second[1:])), 0).To(result)
        if folded:
            model.Operation("ADD", source, result, 0).To(output)
        Example({source: x, output: expected + x * folded}, name="folded" if folded else None)

# A scale has all its bits too.
steps = np.arange(19) * 14
source = Input("input", ("TENSOR_QUANT8_ASYMM", [19], SCALAR / 64, 3))
output = Output("output", (F32, [19]))
Model("dequantize").Operation("DEQUANTIZE", source).To(output)
Example({source: steps, output: (steps - 3) * SCALAR / 64}).DisableLifeTimeVariation()

# Constants far from 1 do not survive a fixed number of decimals, or a narrower exponent.
probe("tiny_constant", "MUL", [a * 2.0**80, constant(b[0, :1] / 2.0**80), 0], a * b[0, :1])
probe("huge_constant", "DIV", [a * 2.0**80, constant(b[0] * 2.0**80), 0], a / b[0])
