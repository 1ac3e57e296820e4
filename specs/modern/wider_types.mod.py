"""NNAPI's and ONE's operations in each of the types that they have only beyond the standard.

Expected values are NumPy's, in float64 or in int64.
"""

# nncts: beyond-standard

import operator

import numpy as np

# Each type, with the least of its values here and the step between them.
TYPES = {
    "bfloat16": ("TENSOR_BFLOAT16", -3.75, 2**-4),
    "quant16": ("TENSOR_QUANT16_SYMM", -30001 / 8192, 487 / 8192),
    "int64": ("TENSOR_INT64", -(2**60) - 3, 2**54 + 2**31 + 1),
    "int8": ("TENSOR_INT8", -128, 2),
    "uint8": ("TENSOR_UINT8", 1, 2),
    "int32": ("TENSOR_INT32", -(2**30), 2**24 + 1),
    "bool": ("TENSOR_BOOL8", 0, 1),
    "float32": ("TENSOR_FLOAT32", -3.75, 2**-4),
}
INTEGERS = "int64", "int8", "uint8"
ORDERED = "bfloat16", "quant16", *INTEGERS
MOVABLE = *ORDERED, "int32", "bool"
NONE, VALID = 0, 2


def numbers(word, shape, start=0):
    """Up to 127 different ones, in no order."""
    _, least, step = TYPES[word]
    order = (np.arange(np.prod(shape)).reshape(shape) + start) * 37 % 127
    return order % 3 != 1 if word == "bool" else least + order * step


def probe(word, operation, arguments, *results, name="", scale=2**-13, of=None):
    """An array is an input in the type `word`, and a pair of a word and an array one in that type.

    `scale` is that of an int16 result, and `of` the results' type if it is not the inputs'.
    """
    values = {}

    def declare(role, given, own, scale=2**-13):
        own, array = given if isinstance(given, tuple) else (own, given)
        if not isinstance(array, np.ndarray):
            return array
        kind = TYPES[own][0], array.shape
        if own == "quant16":
            kind, array = (*kind, scale), np.clip(np.round(array / scale), -32768, 32767)
        operand = role(role.__name__.lower(), kind)
        values[operand] = array
        return operand

    operands = [declare(Input, argument, word) for argument in arguments]
    outputs = [declare(Output, result, of or word, scale) for result in results]
    Model(operation.lower()).Operation(operation, *operands).To(outputs)
    Example(values, name=name or word).DisableLifeTimeVariation()


def moves(word, index):
    """`index` makes a constant of indices, axes or sizes. Yields each operation's call."""
    x, y, image = (
        numbers(word, [3, 4, 5]),
        numbers(word, [3, 4, 5], 61),
        numbers(word, [1, 4, 6, 2]),
    )
    margins = [[1, 0], [0, 0], [2, 3]]
    fill = x.flat[7].item()
    stored = {
        "quant16": round(fill * 8192),
        "int64": Parameter("value", ("TENSOR_INT64", []), fill),
    }
    blocks = image.reshape(2, 2, 3, 2, 2)
    batched, deep = blocks.transpose(1, 3, 0, 2, 4), blocks.transpose(0, 2, 1, 3, 4)
    batched, deep = batched.reshape(4, 2, 3, 2), deep.reshape(1, 2, 3, 8)
    yield "RESHAPE", [x, index([5, -1])], x.reshape(5, 12)
    yield "SQUEEZE", [image, index([0])], image[0]
    yield "TRANSPOSE", [x, index([2, 0, 1])], x.transpose(2, 0, 1)
    yield "TILE", [x[0], index([2, 3])], np.tile(x[0], [2, 3])
    yield "PAD", [x, index(margins)], np.pad(x, margins)
    padded = np.pad(x, margins, constant_values=fill)
    yield "PAD_V2", [x, index(margins), stored.get(word, fill)], padded
    yield "MIRROR_PAD", [x, index(margins), 0], np.pad(x, margins, "reflect")
    yield "GATHER", [x, 1, index([3, 0, 3])], x[:, [3, 0, 3]]
    yield "EMBEDDING_LOOKUP", [index([2, 0]), x], x[[2, 0]]
    yield "SLICE", [x, index([1, 0, 2]), index([2, 3, 3])], x[1:, :3, 2:]
    bounds = index([0, 3, 1]), index([3, 0, 5]), index([2, -1, 3])
    yield "STRIDED_SLICE", [x, *bounds, 0, 0, 0], x[::2, 3:0:-1, 1::3]
    yield "REVERSE", [x, index([1])], x[:, ::-1]
    yield "SPLIT_V_EX", [x, index([2, 3]), [2], 2], x[..., :2], x[..., 2:]
    yield "SPACE_TO_BATCH_ND", [image, index([2, 2]), index([[0, 0], [0, 0]])], batched
    yield "BATCH_TO_SPACE_ND", [batched, index([2, 2])], image
    if word not in ("quant16", "int32"):
        yield "BROADCAST_TO_EX", [x[:, :1], index([3, 2, 5])], x[:, [0, 0]]
        yield "FILL", [index([3, 7]), stored.get(word, fill)], np.full([3, 7], fill)
    axis = index(1) if word == "float32" else 1
    yield "EXPAND_DIMS", [x, axis], x[:, None]
    yield "SPLIT", [x, axis, 2], x[:, :2], x[:, 2:]
    if word == "float32":
        return
    flags = numbers("bool", x.shape, 1)
    yield "CONCATENATION", [x, y[:, :1], 1], np.concatenate([x, y[:, :1]], 1)
    yield "PACK", [1, x[0], y[0]], np.stack([x[0], y[0]], 1)
    yield "UNPACK_EX", [x, 3, 0], *x
    yield "SELECT", [("bool", flags), x, y], np.where(flags, x, y)
    yield "SELECT_V2_EX", [("bool", flags[0]), x, y[0]], np.where(flags[0], x, y[0])
    yield "SPACE_TO_DEPTH", [image, 2], deep
    yield "DEPTH_TO_SPACE", [deep, 2], image
    yield "CHANNEL_SHUFFLE", [image, 2, 2], image[:, :, [0, 3, 1, 4, 2, 5]]
    yield "SHAPE_EX", [x], ("int64" if word == "int64" else "int32", np.array(x.shape))
    if word not in ("quant16", "int32", "bool"):
        band = [("int32", np.array([count])) for count in (1, 2)]
        yield "MATRIX_BAND_PART_EX", [x, *band], np.tril(np.triu(x, -1), 2)
        on, off = x[0, 0, 1:2], x[0, 0, 2:3]
        hot = np.where(np.eye(4, dtype=bool)[[3, 0, 1]], on, off)
        yield "ONE_HOT_EX", [("int64", np.array([3, 0, 1])), [4], on, off, -1], hot


def narrow(values):
    return Parameter("indices", ("TENSOR_INT32", np.shape(values)), values)


def wide(values):
    return Parameter("indices", ("TENSOR_INT64", np.shape(values)), values)


for word in MOVABLE:
    for call in moves(word, narrow):
        probe(word, *call)
    source, rank = (
        Input("input", (TYPES[word][0], [1, 2, 1], word == "quant16")),
        Output("rank", ("INT32", [])),
    )
    Model("rank").Operation("RANK", source).To(rank)
    Example({source: [1, 1], rank: 3}, name=word).DisableLifeTimeVariation()
for call in moves("float32", wide):
    probe("float32", *call, name="int64_indices")

COMPARISONS = {
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}


def orderings(word, x, name=""):
    """`x` is a matrix without equal values."""
    y = x[np.arange(x.shape[1]) % len(x), np.arange(x.shape[1])]
    for operation, function in COMPARISONS.items():
        probe(word, operation, [x, y], function(x, y), name=name, of="bool")
    probe(word, "MAXIMUM", [x, y], np.maximum(x, y), name=name)
    probe(word, "MINIMUM", [x, y], np.minimum(x, y), name=name)
    probe(word, "REDUCE_MAX", [x, [1], False], x.max(1), name=name)
    probe(word, "REDUCE_MIN", [x, [1], False], x.min(1), name=name)
    probe(word, "ARGMAX", [x, 1], x.argmax(1), name=name, of="int32")
    probe(word, "ARGMIN", [x, 1], x.argmin(1), name=name, of="int32")
    order = np.argsort(x)[:, :-4:-1]
    probe(word, "TOPK_V2", [x, 3], np.take_along_axis(x, order, 1), ("int32", order), name=name)


for word in ORDERED:
    orderings(word, numbers(word, [3, 19]))
steps = (numbers("int8", [3, 7], 5) + 128) // 2
# These differ only above bit 32, only below what float64 holds, and only in what float32 lacks.
orderings("int64", (steps - 60) * 2**32 + 7, "int64_same_low_half")
orderings("int64", steps + 2**61, "int64_past_53_bits")
orderings("int64", steps + 2**31 - 60, "int64_around_31_bits")

x, flags = numbers("float32", [3, 4, 5]), numbers("bool", [2, 7]) | [[False], [True]]
for operation, function in (
    ("REDUCE_SUM", np.sum),
    ("REDUCE_PROD", np.prod),
    ("REDUCE_MAX", np.max),
    ("REDUCE_MIN", np.min),
):
    probe("float32", operation, [x, wide([1]), False], function(x, 1), name="int64_axes")
probe("float32", "MEAN", [x, wide([0, 2]), 0], x.mean((0, 2)), name="int64_axes")
probe("bool", "REDUCE_ALL", [flags, wide([1]), False], flags.all(1), name="int64_axes")
probe("bool", "REDUCE_ANY", [~flags, wide([1]), False], (~flags).any(1), name="int64_axes")
probe("float32", "ARGMAX", [x, wide(1)], x.argmax(1), name="int64_indices", of="int64")
probe("float32", "ARGMIN", [x, wide(2)], x.argmin(2), name="int64_indices", of="int64")
order = np.argsort(-x)[..., :2]
results = np.take_along_axis(x, order, 2), ("int64", order)
probe("float32", "TOPK_V2", [x, 2], *results, name="int64_indices")

# No result overflows, and no quotient is negative unless it is exact.
for word, name, operation, a, b in (
    ("int8", "", "ADD", [-128, 100, -7, 0, 63], [127, 27, -121, -1, 64]),
    ("int8", "", "SUB", [-128, 100, -7, 0, 63], [-127, -27, 121, -1, 64]),
    ("int8", "", "MUL", [-128, 11, -7, 0, 63], [1, -11, -18, -1, 2]),
    ("int8", "", "DIV", [-128, 127, -7, 0, 63], [2, 10, -2, -1, -9]),
    ("uint8", "", "ADD", [128, 100, 7, 0, 254], [127, 29, 121, 1, 1]),
    ("uint8", "", "SUB", [255, 200, 7, 128, 63], [1, 129, 7, 127, 0]),
    ("uint8", "", "MUL", [255, 15, 7, 0, 127], [1, 17, 19, 200, 2]),
    ("uint8", "", "DIV", [255, 200, 7, 128, 63], [2, 129, 8, 127, 9]),
    ("int64", "past_32_bits", "ADD", [2**31 - 1, 2**40 + 3, -(2**31)], [1, 2**32 - 1, -5]),
    ("int64", "past_32_bits", "SUB", [2**32, -(2**31), 2**40], [1, 7, -(2**33) - 1]),
    ("int64", "past_32_bits", "MUL", [2**16 + 1, -(2**31) + 1, 2**33], [2**16, 3, -7]),
    ("int64", "past_32_bits", "DIV", [2**40, 2**32 + 9, -(2**35)], [11, 2**31, -3]),
    ("int64", "past_53_bits", "ADD", [2**53, 2**62 + 1, -(2**63) + 5], [1, 2**62 - 2, -5]),
    ("int64", "past_53_bits", "SUB", [2**60 + 1, -(2**53), 2**63 - 1], [2**60, 1, 2]),
    ("int64", "past_53_bits", "MUL", [2**31 + 1, 2**53 + 1, -(3**20)], [2**31 - 1, -3, 3**19]),
    ("int64", "past_53_bits", "DIV", [2**53 + 1, 2**63 - 1, 2**60 - 1], [1, 3, 2**30]),
):
    function = {"ADD": operator.add, "SUB": operator.sub, "MUL": operator.mul}
    expected = np.array([*map(function.get(operation, operator.floordiv), a, b)])
    probe(
        word,
        operation,
        [np.array(a), np.array(b), NONE],
        expected,
        name=f"{word}_{name}".strip("_"),
    )

for word in "int64", "int8":
    x = numbers(word, [19], 1)
    probe(word, "ABS", [x], np.abs(x))
    probe(word, "NEG", [x], -x)
x, y = numbers("int64", [3, 7]) // 8, numbers("int64", [7], 40) // 8
probe("int64", "ADD", [x, y, NONE], x + y, name="int64_broadcast")
probe("int64", "REDUCE_SUM", [x, [1], False], x.sum(1))
probe(
    "int64",
    "REDUCE_SUM",
    [np.full([2, 5], 2**30 + 1), [1], False],
    np.full(2, 5 * 2**30 + 5),
    name="sums_pass_32_bits",
)
probe("int32", "REDUCE_SUM", [x >> 31, [1], False], (x >> 31).sum(1))
factors = np.array([[2**20 + 1, -(2**20) + 3, 2**20 + 7], [3, 2**31 + 1, -5]])
probe("int64", "REDUCE_PROD", [factors, [1], False], factors.prod(1))
probe("int32", "REDUCE_PROD", [factors % 1021, [1], False], (factors % 1021).prod(1))
a, b = numbers("int64", [2, 3, 5]) >> 31, numbers("int64", [5, 3], 9) >> 32
probe("int64", "BATCH_MATMUL", [a, b, False, False], a @ b)
bounds = 2**53 + 1, 2**53 + 20, 3
probe("int64", "RANGE_EX", [*map(np.array, bounds)], np.array(range(*bounds)))
for word in "bfloat16", *INTEGERS:
    # The input is a second output too, so that zeros alone do not pass.
    x, kind = numbers(word, [7], 1), (TYPES[word][0], [7])
    source, zeros, turned = Input("input", kind), Output("zeros", kind), Output("turned", kind)
    model = Model("zeros_like_ex").Operation("ZEROS_LIKE_EX", source).To(zeros)
    model.Operation("REVERSE", source, [0]).To(turned)
    Example({source: x, zeros: [0] * 7, turned: x[::-1]}, name=word)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def pooled(function, image):
    return function(image.reshape(1, 2, 2, 2, 3, -1), axis=(2, 4))


for word in "bfloat16", "quant16":
    x, y, image = numbers(word, [3, 19]), numbers(word, [19], 70), numbers(word, [1, 4, 6, 3])
    probe(word, "ADD", [x, y, NONE], x + y, scale=0.00025)
    probe(word, "SUB", [x, y, NONE], x - y, scale=0.00025)
    probe(word, "MUL", [x, y, NONE], x * y, scale=0.0005)
    probe(word, "RELU", [x], np.maximum(x, 0))
    probe(word, "RELU1", [x], np.clip(x, -1, 1))
    probe(
        word,
        "RELU6",
        [x * (1 + (word == "bfloat16"))],
        np.clip(x * (1 + (word == "bfloat16")), 0, 6),
    )
    probe(word, "LOGISTIC", [x], 1 / (1 + np.exp(-x)), scale=2**-15)
    probe(word, "TANH", [x], np.tanh(x), scale=2**-15)
    probe(word, "SOFTMAX", [x[:, :5], 1.0], softmax(x[:, :5]), scale=2**-15)
    probe(word, "MEAN", [x[:, :5], [1], 0], x[:, :5].mean(1), scale=0.0001)
    probe(word, "REDUCE_SUM", [x, [0], False], x.sum(0), scale=0.0004)
    probe(word, "AVERAGE_POOL_2D", [image, VALID, 3, 2, 3, 2, NONE], pooled(np.mean, image))
    probe(word, "RESIZE_NEAREST_NEIGHBOR", [image, 12, 4, False], image.repeat(2, 2))
    halves = (image.repeat(2, 2)[:, :, :-1] + image.repeat(2, 2)[:, :, 1:]) / 2
    probe(word, "RESIZE_BILINEAR", [image, 11, 4, False, True, False], halves)
for word in "bfloat16", "quant16", "int8", "uint8":
    image = numbers(word, [1, 4, 6, 3])
    probe(word, "MAX_POOL_2D", [image, VALID, 3, 2, 3, 2, NONE], pooled(np.max, image))

x, y, image = (
    numbers("bfloat16", [3, 7]),
    numbers("bfloat16", [7], 70),
    numbers("bfloat16", [1, 4, 6, 3]),
)
above = np.abs(x) + 0.25
neighbours = np.pad(image**2, [(0, 0)] * 3 + [(1, 1)])
neighbours = neighbours[..., :-2] + neighbours[..., 1:-1] + neighbours[..., 2:]
normal = (image - image.mean((1, 2))) / np.sqrt(image.var((1, 2)) + 0.25)
for call in (
    ("DIV", [y, above, NONE], y / above),
    ("POW", [above, y / 2], above ** (y / 2)),
    ("PRELU", [x, y], np.where(x < 0, x * y, x)),
    ("SQUARED_DIFFERENCE_EX", [x, y], (x - y) ** 2),
    ("ABS", [x], np.abs(x)),
    ("NEG", [x], -x),
    ("EXP", [x * 16], np.exp(x * 16)),  # Past float16's range.
    ("FLOOR", [x], np.floor(x)),
    ("ROUND_EX", [x], np.round(x)),
    ("LOG", [above], np.log(above)),
    ("SQRT", [above * 2**40], np.sqrt(above * 2**40)),
    ("RSQRT", [above], above**-0.5),
    ("SIN", [x], np.sin(x)),
    ("COS_EX", [x], np.cos(x)),
    ("ELU", [x, 0.5], np.where(x < 0, 0.5 * np.expm1(x), x)),
    ("HARD_SWISH", [x], x * np.clip(x + 3, 0, 6) / 6),
    ("REDUCE_PROD", [x, [0], False], x.prod(0)),
    ("LOG_SOFTMAX", [x, 1.0, -1], np.log(softmax(x))),
    ("L2_NORMALIZATION", [x], x / np.linalg.norm(x, axis=1, keepdims=True)),
    ("L2_POOL_2D", [image, VALID, 3, 2, 3, 2, NONE], np.sqrt(pooled(np.mean, image**2))),
    (
        "LOCAL_RESPONSE_NORMALIZATION",
        [image, 1, 2.0, 0.5, 0.5],
        image / np.sqrt(2 + neighbours / 2),
    ),
    ("INSTANCE_NORMALIZATION", [image, 1.5, -0.5, 0.25, False], normal * 1.5 - 0.5),
):
    probe("bfloat16", *call)
