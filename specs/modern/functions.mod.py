"""Activations and other functions of one or two values. Expected values are Python's own math."""

# nncts: beyond-standard

import math

import numpy as np

TYPES = {"float64": "FLOAT32", "int32": "INT32", "int64": "INT64", "int8": "INT8", "uint8": "UINT8"}
NARROW = "relaxed", "float16", "bfloat16"


def probe(name, operation, definition, *arrays, **options):
    """Gives the example, its inputs and its output. The arrays broadcast."""
    kind = f"TENSOR_{TYPES[arrays[0].dtype.name]}"
    stretched = np.broadcast_arrays(*arrays)
    values = {Input("input", (kind, a.shape)): a.ravel().tolist() for a in arrays}
    output = Output("output", (kind, stretched[0].shape))
    Model(operation.lower()).Operation(operation, *values, **options).To(output)
    values[output] = list(map(definition, *(a.ravel().tolist() for a in stretched)))
    return Example(values, name=name), *values


def quantized(source, output, low, high):
    """For inputs that are sixteenths, and results from `low` to `high`."""
    scale = (high - low) / 250
    zero_point = round(-low / scale) + 2
    for kind, shift in ("TENSOR_QUANT8_ASYMM", 0), ("TENSOR_QUANT8_ASYMM_SIGNED", -128):
        types = {source: (kind, 1 / 16, 109 + shift), output: (kind, scale, zero_point + shift)}
        yield DataTypeConverter().Identify(types)
    kind, scale = "TENSOR_QUANT16_SYMM", max(-low, high) / 3000
    types = {source: (kind, 1 / 2048, 0), output: (kind, scale, 0)}
    yield DataTypeConverter(name="quant16").Identify(types)


def gelu(x):
    return x / 2 * (1 + math.erf(x / math.sqrt(2)))


def gelu_tanh(x):
    return x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def softplus(x):
    return math.log(math.exp(x) + 1)


def clamp(low=-math.inf, high=math.inf):
    return lambda x: min(max(x, low), high)


def sign(x):
    return (x > 0) - (x < 0)


# Every value of a byte, which each narrow float holds exactly too.
sixteenths = (np.arange(259) * 101 % 256 - 109) / 16
# These use all 24 bits of a float32.
dense = np.float32(np.sin(np.arange(105) * 1.7) * 5.3).astype(float).reshape(3, 5, 7)

for name, operation, definition, options in (
    ("exact", "GELU", gelu, {}),
    ("tanh", "GELU", gelu_tanh, {"approximate": "tanh"}),
    ("plain", "ERF", math.erf, {}),
    ("plain", "SILU", lambda x: x / (1 + math.exp(-x)), {}),
    ("plain", "SOFTPLUS", softplus, {}),
    ("slope", "LEAKY_RELU", lambda x: max(x, 0.3 * x), {"alpha": 0.3}),
    ("default", "HARD_SIGMOID", lambda x: clamp(0, 1)(0.2 * x + 0.5), {}),
    ("both_bounds", "CLAMP", clamp(-1.5, 2.75), {"min": -1.5, "max": 2.75}),
):
    example, source, output = probe(
        f"{name}_every_byte", operation, definition, sixteenths, **options
    )
    ends = min(map(definition, sixteenths.tolist())), max(map(definition, sixteenths.tolist()))
    example.AddVariations(*NARROW, *quantized(source, output, min(ends[0], 0), ends[1]))
    probe(f"{name}_every_bit", operation, definition, dense, **options)
    probe(f"{name}_rank_0", operation, definition, np.array(-1.625), **options)
    probe(f"{name}_rank_8", operation, definition, dense.reshape(1, 3, 1, 5, 1, 1, 7, 1), **options)

# exp() of the larger ones overflows float32.
large = np.array([-3000.0, -100, -89, -20, -11, 0, 11, 20, 89, 100, 3000])
probe("large_inputs", "GELU", gelu, large)
probe("tanh_large_inputs", "GELU", gelu_tanh, large, approximate="tanh")
probe("large_inputs", "ERF", math.erf, large)
probe("large_inputs", "SILU", lambda x: x * (1 + math.tanh(x / 2)) / 2, large)
probe("large_inputs", "SOFTPLUS", lambda x: x if x > 40 else softplus(x), large)

probe("quick_gelu", "SILU", lambda x: x / (1 + math.exp(-1.702 * x)), dense, alpha=1.702)
probe("default", "LEAKY_RELU", lambda x: max(x, 0.01 * x), dense)
# Neither is max(x, alpha * x), which only serves slopes from 0 to 1.
probe("steep", "LEAKY_RELU", lambda x: x if x > 0 else 2.5 * x, dense, alpha=2.5)
probe("negative_slope", "LEAKY_RELU", lambda x: x if x > 0 else -0.5 * x, dense, alpha=-0.5)
probe("sixth", "HARD_SIGMOID", lambda x: clamp(0, 6)(x + 3) / 6, dense, alpha=1 / 6)
probe("shifted", "HARD_SIGMOID", lambda x: clamp(0, 1)(0.4 * x + 0.1), dense, alpha=0.4, beta=0.1)

example, source, output = probe("no_bounds", "CLAMP", clamp(), sixteenths)
example.AddVariations(*quantized(source, output, -12, 10), includeDefault=False)
probe("only_min", "CLAMP", clamp(low=-0.7), dense, min=-0.7)
probe("only_max", "CLAMP", clamp(high=-0.7), dense, max=-0.7)
probe("as_relu6", "CLAMP", clamp(0, 6), dense * 2, min=0, max=6)
probe("crossed_bounds", "CLAMP", lambda x: 1, dense, min=2.0, max=1.0)
low, high = (
    Parameter("min", ("TENSOR_FLOAT32", []), -2),
    Parameter("max", ("TENSOR_FLOAT32", []), 3),
)
probe("tensor_bounds", "CLAMP", clamp(-2, 3), dense, min=low, max=high)

for operation, definition in ("CEIL", math.ceil), ("SIGN", sign):
    probe("every_byte", operation, definition, sixteenths)[0].AddVariations(*NARROW)
    probe("rank_5", operation, definition, dense.reshape(3, 1, 5, 1, 7))
beside_whole = [1000 + 2**-14, -1000 - 2**-14, 1 + 2**-23, 1 - 2**-24, 1e-30, -0.5, 7, 2.0**40]
probe("every_bit", "CEIL", math.ceil, np.array(beside_whole))
probe("tiny_and_infinite", "SIGN", sign, np.array([1e-30, -1e-30, 0, -0.0, np.inf, -np.inf, 3e38]))


def truncated(a, b):
    return sign(a) * (abs(a) % abs(b))


# Quotients stay clear of whole numbers, unless the division is exact.
dividends, divisors = (
    np.arange(-17, 18).reshape(5, 7) * 0.75,
    np.array([[2], [-4], [1], [8], [-0.5]]),
)
full = np.array([2.0**24 - 1, 3 - 2.0**24, 4099.0625, -70001.5])
for name, definition, options in (
    ("floored", lambda a, b: a % b, {}),
    ("fmod", truncated, {"fmod": 1}),
):
    example, *_ = probe(name, "MOD", definition, dividends, divisors, **options)
    example.AddVariations("float16", "bfloat16")
    probe(f"{name}_every_bit", "MOD", definition, full, np.array([[8.0], [-2]]), **options)
    for dtype, some, by in (
        ("int8", [-128, 127, -7, 7, 0, 100, -1], [3, -3, 127, -128]),
        ("uint8", [255, 128, 7, 0, 200], [3, 130, 255]),
        ("int32", [2**31 - 1, -(2**31), 2**24 + 1, -7, 7], [3, -10, 2**30 + 1]),
        ("int64", [2**31 + 5, -(2**40) - 1, 2**32, -7, 7], [3, -10, 2**33 + 1]),
    ):
        a, b = np.array(some, dtype), np.array(by, dtype)[:, None]
        probe(f"{name}_{dtype}", "MOD", definition, a, b, **options)
    a, b = np.array([2**53 + 1, -(2**62) - 3, 2**63 - 1]), np.array([[10], [2**53 + 3]])
    probe(f"{name}_past_53_bits", "MOD", definition, a, b, **options)

for dtype, low, high in (
    ("int8", -100, 3),
    ("uint8", 5, 200),
    ("int32", -(2**24) - 1, 2**30 + 1),
    ("int64", -(2**31) - 5, 2**53 + 1),
):
    limits = np.iinfo(dtype)
    edges = [limits.min, low - 1, low, low + 1, 0, 1, high - 1, high, high + 1, limits.max]
    probe(dtype, "CLAMP", clamp(low, high), np.array(edges, dtype), min=low, max=high)
    probe(dtype, "SIGN", sign, np.array(edges, dtype))
# The lower half of each is 0, or has the other sign.
probe("past_32_bits", "SIGN", sign, np.array([2**32, -(2**32), 2**31, -(2**31) - 1, 2**62]))
