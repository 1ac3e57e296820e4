"""Infinities, NaN, signed zero, subnormals, extremes and ties, where the answer is defined.

Expected values are IEEE 754's, from NumPy in float64. Left out, since sound drivers differ: the
maximum of a NaN, an activation of a NaN, and whether a subnormal is flushed to zero.
"""

import numpy as np

F32, I32, BOOL = "TENSOR_FLOAT32", "TENSOR_INT32", "TENSOR_BOOL8"
INF, NAN, HUGE, TINY = np.inf, np.nan, 3e38, 1e-40
KINDS = {"f": F32, "i": I32, "b": BOOL}
ARITHMETIC = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}
# Android's own kernels clamp these results to the largest finite number, even with no activation.
# Their cases end by clamping a little lower, so that both that number and infinity pass.
CLAMPING = {*ARITHMETIC, "RELU", "FULLY_CONNECTED", "CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D"}
CAP, RELU1, RELU6 = 3.3e38, 2, 3
np.seterr(all="ignore")


def declared(array):
    return KINDS[array.dtype.kind], list(array.shape)


def constant(values):
    array = np.array(values)
    return Parameter("constant", declared(array), array)


def probe(name, operation, arguments, expected, *then):
    """Arrays become inputs. `then` is further operations, with `...` for the result before."""
    if operation in CLAMPING and np.isinf(expected).any():
        then = ["MAXIMUM", ..., constant([-CAP])], ["MINIMUM", ..., constant([CAP])]
        expected = expected.clip(-CAP, CAP)
    inputs = {id(a): Input("input", declared(a)) for a in arguments if hasattr(a, "dtype")}
    values = {inputs[id(a)]: a for a in arguments if id(a) in inputs}
    model, output = Model(operation.lower()), Output("output", declared(expected))
    model.Operation(operation, *(inputs.get(id(a), a) for a in arguments))
    for step in then:
        result = Internal("result", declared(expected))
        model.To(result).Operation(*(result if a is ... else a for a in step))
    model.To(output)
    Example(values | {output: expected}, model=model, name=name).DisableLifeTimeVariation()


def row(*values):
    """Each value lands both in a full vector and in the tail."""
    return np.resize(np.array(values, float), 16 + len(values))


def pairs(*values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


for operation, function in ARITHMETIC.items():
    a, b = pairs(NAN, INF, -INF, 0, 1.5, -2)
    result = function(a, b)
    for name, left_out in ("infinities", np.isnan(result)), ("nan", np.isinf(result)):
        probe(name, operation, [a[~left_out], b[~left_out], 0], result[~left_out])
a, b = pairs(NAN, INF, -INF, 0, -0.0, HUGE, -1.5)
for operation, function in {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}.items():
    probe("nan_infinities_zeros", operation, [a, b], function(a, b))
a, b = pairs(INF, -INF, HUGE, -HUGE, 1.5)
probe("infinities", "MAXIMUM", [a, b], np.maximum(a, b))
probe("infinities", "MINIMUM", [a, b], np.minimum(a, b))
# A blend by multiplication lets the value that was not chosen through.
a, b, mask = row(NAN, 1, INF, 2, -INF), row(3, NAN, 4, -INF, 5), row(0, 1, 0, 1, 1) > 0
probe("other_value_is_not_finite", "SELECT", [mask, a, b], np.where(mask, a, b))

# Simplifications that hold for finite numbers only.
x = row(INF, -INF, NAN, 0, 2)
probe("by_constant_zero", "MUL", [x, constant([0.0]), 0], x * 0)
probe("of_itself", "SUB", [x, x, 0], x - x)
probe("by_itself", "DIV", [x, x, 0], x / x)
probe("of_itself", "NOT_EQUAL", [x, x], x != x)

far = row(INF, -INF, HUGE, -HUGE, 1e10, -1e10, 200, -200, 89, -104, 0.5)
finite = far[np.isfinite(far)]
for operation, x, function, *rest in (
    ("ABS", far, np.abs),
    ("NEG", far, np.negative),
    ("FLOOR", row(INF, -INF, HUGE, -HUGE, 2**23 + 1, -(2**23) + 0.5, -1e-30, 1 - 2**-24), np.floor),
    ("RELU", far, lambda x: x.clip(0)),
    ("RELU1", far, lambda x: x.clip(-1, 1)),
    ("RELU6", far, lambda x: x.clip(0, 6)),
    ("TANH", far, np.tanh),
    ("LOGISTIC", far, lambda x: 1 / (1 + np.exp(-x))),
    ("ELU", far, lambda x: np.where(x < 0, 2 * np.expm1(x), x), 2.0),
    ("HARD_SWISH", finite.clip(-1e37, 1e37), lambda x: x * (x + 3).clip(0, 6) / 6),
    (
        "EXP",
        row(INF, -INF, -HUGE, -1e10, -200, -104, -88, 0, 100, 1e10),
        lambda x: np.where(x > 89, INF, np.exp(x)),
    ),
    ("LOG", row(INF, 0, HUGE, 2e-38, 1), np.log),
    ("SQRT", row(INF, 0, HUGE, 2e-38, TINY, 4), np.sqrt),
    ("RSQRT", row(INF, 0, 2.0**126, 2.0**-126, 4), lambda x: 1 / np.sqrt(x)),
    ("PRELU", far, lambda x: np.where(x < 0, x / 4, x), constant([0.25])),
):
    probe("extremes", operation, [x, *rest], function(x))
x = row(NAN, 2, 0.25)
for operation, function in {"NEG": np.negative, "EXP": np.exp, "FLOOR": np.floor}.items():
    probe("nan", operation, [x], function(x))
a, b = pairs(-2.0, -1, 0, 1, 2, 3)
probe("zeros_and_negative_bases", "POW", [a, b], a**b)
a, b = row(2.0**100, 2.0**-100, 2.0**127, 3), row(2.0**99, 2.0**-101, 2.0**125, 2.0**-120)
probe("extremes", "DIV", [a, b, 0], a / b)
a, b = row(HUGE, -HUGE, 7e4, 2), row(HUGE, -HUGE, 7e4, 3)
probe("overflow", "ADD", [a, b, 0], row(INF, -INF, 14e4, 5))
probe("overflow_is_clamped", "MUL", [a, np.abs(b), RELU6], row(6, 0, 6, 6))

# The two zeros are equal, so only a division tells them apart.
zeros, factors, sign = row(0, -0.0, 2), row(-2, -2, 4), ["DIV", constant([1.0]), ..., RELU1]
probe("by_signed_zero", "DIV", [row(1, 1, 1), zeros, 0], 1 / zeros)
for operation, arguments, result in (
    ("NEG", [zeros], -zeros),
    ("ABS", [zeros], np.abs(zeros)),
    ("MUL", [zeros, factors, 0], zeros * factors),
):
    probe("signed_zero", operation, arguments, (1 / result).clip(-1, 1), sign)
# Flushed or not, a subnormal is next to nothing; read as a normal number, it is not.
x = row(TINY, -TINY, 1e-45, 0.5)
for operation, function in {"EXP": np.exp, "TANH": np.tanh, "SIN": np.sin}.items():
    probe("subnormals", operation, [x], function(x))

# A maximum that starts from a finite number, or a masked value that still counts.
low = np.array(
    [[-INF] * 4, [-HUGE, -INF, -3.2e38, -INF], [-7e4, -1e10, -9e4, -INF], [1, INF, 2, 3]]
)
probe("infinities", "REDUCE_MAX", [low, [1], False], low.max(1))
probe("infinities", "REDUCE_MIN", [-low, [1], False], -low.max(1))
probe("infinities", "ARGMAX", [low[1:, ::-1], 1], low[1:, ::-1].argmax(1))
probe("infinities", "ARGMIN", [-low[1:, ::-1], 1], low[1:, ::-1].argmax(1))
for name, rows in ("infinities", low), ("extremes", low[1:3].clip(-3.3e38)):
    image = rows.reshape(1, -1, 4, 1)
    probe(name, "MAX_POOL_2D", [image, 1, 1, 0, 0, 6, 1, 6, 1, 0], image.max(2, keepdims=True))
for name, mask in ("infinite_mask", -INF), ("lowest_mask", -HUGE):
    x = np.array([[mask, 1, 2, mask, 0], [mask] * 4 + [-3], [0.5, mask, mask, mask, 0.5]])
    probe(name, "SOFTMAX", [x, 1.0], np.exp(x) / np.exp(x).sum(1, keepdims=True))
x = np.array([[-1e30] * 4, [1e30, 0, -1e30, 1e30], [-1000, -1001, -1002, -1000]])
powers = np.exp(x - x.max(1, keepdims=True))
probe("rows_far_apart", "SOFTMAX", [x, 1.0], powers / powers.sum(1, keepdims=True))

# One value that is not finite must reach its own results, and no other.
for name, odd in ("infinity", INF), ("nan", NAN):
    x = np.arange(15.0).reshape(3, 5) - 4
    x[1, 0] = odd
    w, bias = np.arange(10.0).reshape(2, 5) % 3 + 1, constant([1.0, -2])
    expected, image = (x[:, None] * w).sum(2) + np.array([1, -2]), x.reshape(1, 1, 3, 5)
    probe(name, "FULLY_CONNECTED", [x, constant(w), bias, 0], expected)
    probe(name, "BATCH_MATMUL", [x, w, False, True], expected - [1, -2])
    arguments = [image, constant(w[:, None, None]), bias, 2, 1, 1, 0]
    probe(name, "CONV_2D", arguments, expected[None, None])
    probe(name, "REDUCE_SUM", [x, [1], False], x.sum(1))
    probe(name, "MEAN", [x, [0], 0], x.mean(0))
    probe(name, "GATHER", [x, 0, [2, 1, 0]], x[::-1])
    image = x.reshape(1, 5, 3, 1)
    probe(name, "AVERAGE_POOL_2D", [image, 2, 1, 1, 3, 1, 0], image.mean(2, keepdims=True))
    probe(name, "RESIZE_NEAREST_NEIGHBOR", [image, 6, 5, False], image.repeat(2, 2))
widths = constant([[1, 0], [0, 2]])
probe("infinity", "PAD_V2", [w, widths, -INF], np.pad(w, [(1, 0), (0, 2)], constant_values=-INF))
x = np.array([[0, 3, -2], [-1, -2, 4], [1e10, 1e-10, -2]])
probe("zero_and_signs", "REDUCE_PROD", [x, [1], False], x.prod(1))

# Of equal values, ARGMAX and ARGMIN give the first, also when they lie in different vectors.
ties = np.zeros([4, 70])
for index, places in enumerate([[3, 4], [17, 33, 65], [15, 16, 69], range(70)]):
    ties[index, places] = 2
for name, x, axis in ("ties", ties, 1), ("ties_on_first_axis", ties.T, 0):
    probe(name, "ARGMAX", [x, axis], x.argmax(axis))
    probe(name, "ARGMIN", [-x, axis], x.argmax(axis))

TOP = 2**31 - 1
a, b = pairs(TOP, -TOP - 1, TOP - 1, 2**24 + 1, 2**24, -1)
probe("int32_extremes", "GREATER", [a, b], a > b)
probe("int32_extremes", "MAXIMUM", [a, b], np.maximum(a, b))
probe("int32_extremes", "ADD", [a // 2, b // 2, 0], a // 2 + b // 2)
probe("int32_extremes", "MUL", [a % 46341, -(b % 46339), 0], a % 46341 * -(b % 46339))
x = row(2**31 - 128, -(2**31), 0.99999, -0.99999, 2.5, -2.5, 3.5, -0.0)
probe("toward_zero", "CAST", [x], np.trunc(x).astype(int))

for kind, low in ("TENSOR_QUANT8_ASYMM", 0), ("TENSOR_QUANT8_ASYMM_SIGNED", -128):
    x = row(INF, -INF, HUGE, -HUGE, 2**31, -(2**31), 2**16, 2**15, -(2**15), TINY, 3)
    source, output = Input("input", declared(x)), Output("output", (kind, [x.size], 0.5, low + 100))
    Model("quantize").Operation("QUANTIZE", source).To(output)
    expected = np.round(x * 2 + 100).clip(0, 255).astype(int) + low
    name = "extremes_quant8" + "_signed" * bool(low)
    Example({source: x, output: expected}, name=name).DisableLifeTimeVariation()

# Each mean would fit float16, but the sum behind it would not.
x = (np.arange(64.0).reshape(1, 4, 4, 4) % 7 + 20) * 1024
for operation, arguments in ("MEAN", [[1, 2], 1]), ("AVERAGE_POOL_2D", [2, 1, 1, 4, 4, 0]):
    probe("sum_beyond_float16", operation, [x, *arguments], x.mean((1, 2), keepdims=True))
