"""The operations beyond NNAPI, in each of their types, against ONNX Runtime and `onnx.reference`.

Each ONNX model is built here, so no converter has a part in it. ONNX Runtime judges wherever it has
a kernel, and `onnx.reference` elsewhere.
"""

import math
import zlib

import numpy as np
import pytest
from conftest import import_runtime
from hypothesis import given
from hypothesis import strategies as st

from nncts.graph.info import Dialect
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import B8, BF16, F16, F32, I32, I64, Q8_SYMM, Q16_SYMM, OperandType, Role
from nncts.ops.error_function import erf, erfc
from nncts.ops.interpreter import interpret
from nncts.ops.registry import operations

MODERN = {name: op for name, op in operations().items() if op.dialect is Dialect.MODERN}
DRAWS = 10
TOLERANCES = {F32: 2e-5, F16: 2**-7, BF16: 2**-4}
SCALARS = {bool: OperandType.BOOL, int: OperandType.INT32, float: OperandType.FLOAT32}


def described(array, type, scale=0.0, zero_point=0):
    array = np.asarray(array).astype(type.dtype)
    return Operand("", type, array.shape, Role.CONSTANT, scale, zero_point, data=array.tobytes())


class Draw:
    """Random arguments in one type."""

    def __init__(self, type, seed):
        self.type, self.random = type, np.random.default_rng(seed)
        self.scale = (2**-12 if type is Q16_SYMM else 0.03125) * type.is_quantized
        self.zero_point = sum(type.limits) // 2 + 9 if "ASYMM" in type else 0

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def real(self, low, high):
        return float(np.float32(self.random.uniform(low, high)))

    def pick(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.pick(False, True)

    def shape(self, least=0, most=5):
        return [self.integer(1, 4) for _ in range(self.integer(least, most))]

    def some(self, **options):
        """The others take their defaults, which are so confirmed too."""
        return {name: value for name, value in options.items() if self.flag()}

    def tensor(self, shape, limit=4, whole=2**63):
        type = self.type
        if type.is_float:
            return described(self.random.uniform(-limit, limit, shape), type)
        low, high = type.limits or (0, 1)
        values = self.random.integers(max(low, -whole), min(high, whole), shape, endpoint=True)
        return described(values, type, self.scale, self.zero_point)

    def indices(self, values, sizes):
        from_end = self.random.integers(0, 2, np.shape(values)) * np.array(sizes)
        return described(values - from_end, I64)


# Each of these gives the tensors in ONNX's order, and the attributes.


def unary(**ranges):
    def arguments(draw):
        options = {name: draw.real(*span) for name, span in ranges.items()}
        return {"input": draw.tensor(draw.shape(1), 6)}, draw.some(**options)

    return arguments


def gelu(draw):
    options = draw.some(approximate=draw.pick("none", "tanh", "tanh"))
    return {"input": draw.tensor(draw.shape(), 6)}, options


def clamp(draw):
    bounds = {name: draw.tensor([]) for name in ("min", "max")}
    if draw.type.is_quantized:
        bounds = {name: described(draw.real(-3, 3), F32) for name in bounds}
    return {"input": draw.tensor(draw.shape())} | {
        n: draw.pick(b, b, None) for n, b in bounds.items()
    }, {}


def mod(draw):
    fmod, shape = draw.flag(), draw.shape()
    a = draw.tensor(shape, 20)
    b = draw.tensor(shape[draw.integer(0, len(shape)) :], 4, 2**35).value
    return {"a": a, "b": described(np.where(b == 0, 3, b), draw.type)}, {"fmod": fmod}


def rms_norm(draw):
    shape = [*draw.shape(0, 3), draw.integer(3, 9)]
    options = draw.some(axis=draw.integer(-len(shape), len(shape) - 1), epsilon=draw.real(0, 1))
    scale = draw.tensor(shape[options.get("axis", -1) :], 1)
    return {"input": draw.tensor(shape), "scale": scale}, options


def layer_norm(draw):
    tensors, options = rms_norm(draw)
    return tensors | draw.some(bias=draw.tensor(tensors["scale"].shape, 1)), options


def group_norm(draw):
    groups = draw.integer(1, 3)
    channels = groups * draw.integer(1, 3)
    x = draw.tensor([draw.integer(1, 2), channels, *draw.shape(0, 2), 5])
    tensors = {"input": x, "scale": draw.tensor([channels], 1), "bias": draw.tensor([channels], 1)}
    return tensors, {"num_groups": groups} | draw.some(epsilon=draw.real(0, 1))


def attention(draw):
    batches, groups, queries, keys, size, width = draw.shape(6, 6)
    heads, past, joined = groups * draw.integer(1, 3), draw.pick(0, 0, 1, 3), draw.flag()

    def tensor(heads, tokens, size):
        shape = [batches, tokens, heads * size] if joined else [batches, heads, tokens, size]
        return draw.tensor(shape, 1.5)

    shape = [*draw.pick([], [batches, 1], [batches, heads]), queries, past + keys]
    mask = draw.pick(None, draw.tensor(shape, 2), described(draw.random.random(shape) < 0.7, B8))
    tensors = {
        "query": tensor(heads, queries, size),
        "key": tensor(groups, keys, size),
        "value": tensor(groups, keys, width),
        "attn_mask": mask,
    }
    if past:
        tensors["past_key"] = draw.tensor([batches, groups, past, size], 1.5)
        tensors["past_value"] = draw.tensor([batches, groups, past, width], 1.5)
    options = draw.some(is_causal=True, scale=draw.real(0.1, 1), softcap=draw.real(1, 3))
    return tensors, options | ({"q_num_heads": heads, "kv_num_heads": groups} if joined else {})


def rope(draw):
    batches, heads, tokens, pairs = draw.shape(4, 4)
    options = draw.some(
        interleaved=True, rotary_embedding_dim=2 * draw.integer(1, pairs), num_heads=heads
    )
    joined = "num_heads" in options
    shape = [batches, tokens, heads * 2 * pairs] if joined else [batches, heads, tokens, 2 * pairs]
    ids = draw.pick(None, described(draw.random.integers(0, 7, [batches, tokens]), I64))
    cache = [
        *([7] if ids else [batches, tokens]),
        options.get("rotary_embedding_dim", 2 * pairs) // 2,
    ]
    caches = {name: draw.tensor(cache, 1) for name in ("cos_cache", "sin_cache")}
    return {"input": draw.tensor(shape, 2), **caches, "position_ids": ids}, options


def cumsum(draw):
    shape = draw.shape(1)
    axis = described(draw.integer(-len(shape), len(shape) - 1), draw.pick(I32, I64))
    x = draw.tensor(shape, whole=2 ** (draw.type.bits - 4))
    return {"input": x, "axis": axis}, draw.some(exclusive=True, reverse=True)


def gather_nd(draw):
    shape = draw.shape(1)
    batches = draw.integer(0, len(shape) - 1)
    sizes = shape[batches : draw.integer(batches + 1, len(shape))]
    values = draw.random.integers(0, sizes, [*shape[:batches], *draw.shape(0, 2), len(sizes)])
    options = {"batch_dims": batches} if batches else {}
    return {"input": draw.tensor(shape), "indices": draw.indices(values, sizes)}, options


def gather_elements(draw):
    shape = draw.shape(1)
    options = draw.some(axis=draw.integer(-len(shape), len(shape) - 1))
    axis, places = options.get("axis", 0), [draw.integer(1, size) for size in shape]
    places[axis] = draw.integer(1, 6)
    indices = draw.indices(draw.random.integers(0, shape[axis], places), shape[axis])
    return {"input": draw.tensor(shape), "indices": indices}, options


def scatter_nd(draw):
    shape = draw.shape(1)
    sizes = shape[: draw.integer(1, len(shape))]
    plain = not draw.type.is_quantized and draw.type is not B8
    options = draw.some(reduction=draw.pick("add", "mul", "max", "min")) if plain else {}
    count = draw.integer(1, min(math.prod(sizes), 3))
    places = draw.random.choice(math.prod(sizes), count, replace=bool(options))
    indices = draw.indices(np.stack(np.unravel_index(places, sizes), -1), sizes)
    whole = 3 if options else 2**63
    updates = draw.tensor([count, *shape[len(sizes) :]], 2, whole)
    return {"input": draw.tensor(shape, 2, whole), "indices": indices, "updates": updates}, options


def window(draw, rank):
    taps = [draw.integer(1, 3) for _ in range(rank)]
    if draw.flag():
        auto_pad = draw.pick("VALID", "SAME_UPPER", "SAME_LOWER")
        options = {"auto_pad": auto_pad, "strides": [draw.integer(1, count) for count in taps]}
    else:
        options = draw.some(
            strides=[draw.integer(1, 3) for _ in taps],
            dilations=[draw.integer(1, 2) for _ in taps],
            pads=[draw.integer(0, count - 1) for count in taps * 2],
        )
    return [draw.integer(1, 2), *(draw.integer(5, 7) for _ in taps)], taps, options


def conv(rank):
    def arguments(draw):
        shape, taps, options = window(draw, rank)
        options |= draw.some(group=draw.integer(2, 3), kernel_shape=taps)
        groups, depth = options.get("group", 1), draw.integer(1, 2)
        filters = [groups * draw.integer(1, 2), *taps, depth]
        weights, bias = draw.tensor(filters, 0.3), draw.tensor(filters[:1], 1)
        if draw.type.is_quantized:
            type = Q8_SYMM if draw.type is Q16_SYMM else draw.type
            values = draw.random.integers(-60, 60, filters) + draw.zero_point
            weights = described(values, type, 2**-8, draw.zero_point)
            bias = described(draw.random.integers(-9000, 9000, filters[0]), I32, draw.scale / 256)
        x = draw.tensor([*shape, groups * depth], 2)
        return {"input": x, "filter": weights} | draw.some(bias=bias), options

    return arguments


def pool(rank, **more):
    def arguments(draw):
        shape, taps, options = window(draw, rank)
        options |= draw.some(**more) | ({} if "auto_pad" in options else draw.some(ceil_mode=True))
        return {"input": draw.tensor([*shape, 3])}, {"kernel_shape": taps, **options}

    return arguments


COUNTERPARTS = {
    "GELU": ("Gelu", gelu),
    "ERF": ("Erf", unary()),
    "SILU": ("Swish", unary(alpha=(0.5, 2))),
    "SOFTPLUS": ("Softplus", unary()),
    "LEAKY_RELU": ("LeakyRelu", unary(alpha=(-1, 2))),
    "HARD_SIGMOID": ("HardSigmoid", unary(alpha=(0.1, 1), beta=(0, 1))),
    "CLAMP": ("Clip", clamp),
    "CEIL": ("Ceil", unary()),
    "SIGN": ("Sign", unary()),
    "MOD": ("Mod", mod),
    "LAYER_NORM": ("LayerNormalization", layer_norm),
    "RMS_NORM": ("RMSNormalization", rms_norm),
    "GROUP_NORM": ("GroupNormalization", group_norm),
    "ATTENTION": ("Attention", attention),
    "ROPE": ("RotaryEmbedding", rope),
    "CUMSUM": ("CumSum", cumsum),
    "GATHER_ND": ("GatherND", gather_nd),
    "GATHER_ELEMENTS": ("GatherElements", gather_elements),
    "SCATTER_ND": ("ScatterND", scatter_nd),
    **{f"CONV_{n}D": ("Conv", conv(n)) for n in (1, 3)},
    **{f"MAX_POOL_{n}D": ("MaxPool", pool(n)) for n in (1, 3)},
    **{f"AVERAGE_POOL_{n}D": ("AveragePool", pool(n, count_include_pad=True)) for n in (1, 3)},
}


def ours(op, draw, tensors, options, count):
    operands = []
    for arg in [*op.forms[0].variants()][-1]:
        value = tensors.get(arg.name) or options.get(arg.name)
        if isinstance(value, str):
            value = next(code for code, word in arg.values.names.items() if word == value)
        if value is None:
            value = Operand("", F32, (), Role.OMITTED)
        elif not isinstance(value, Operand):
            value = described(value, I32 if isinstance(value, list) else SCALARS[type(value)])
        elif arg.scalar and value.type is F32:
            value = described(value.value, OperandType.FLOAT32)
        operands.append(value)
    inputs, outputs = np.split(np.arange(len(operands) + count), [len(operands)])
    operands += [Operand("", draw.type, (), Role.OUTPUT, draw.scale, draw.zero_point)] * count
    call = Operation(op.name, tuple(inputs), tuple(outputs))
    graph = Graph(tuple(operands), (call,), (), tuple(outputs))
    return interpret(Model(graph, beyond_standard=True), [])


def onnx_model(onnx, name, draw, tensors, options, count):
    """Quantized tensors go through DequantizeLinear and QuantizeLinear, and images get their
    channels first."""
    helper, nodes, constants, feeds = onnx.helper, [], [], {}
    windowed = name in ("Conv", "MaxPool", "AveragePool")

    def requantized(node, source, target, scale, zero_point):
        for role, value in ("scale", np.float32(scale)), ("zero", zero_point):
            constants.append(onnx.numpy_helper.from_array(np.asarray(value), f"{target}_{role}"))
        nodes.append(
            helper.make_node(node, [source, f"{target}_scale", f"{target}_zero"], [target])
        )
        return target

    def feed(key, tensor):
        if tensor is None:
            return ""
        value = tensor.value
        feeds[key] = np.moveaxis(value, -1, 1).copy() if windowed and key != "bias" else value
        if not tensor.scale:
            return key
        zero_point = value.dtype.type(tensor.zero_point)
        return requantized("DequantizeLinear", key, f"{key}_real", tensor.scale, zero_point)

    def info(key, dtype, shape=None):
        return helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(dtype), shape)

    inputs, outputs = [feed(*item) for item in tensors.items()], ["y", "keys", "values"][:count]
    attributes = {key: int(v) if isinstance(v, bool) else v for key, v in options.items()}
    nodes.append(helper.make_node(name, inputs, outputs, **attributes))
    dtype = np.dtype(draw.type.dtype)
    if draw.scale:
        outputs = [requantized("QuantizeLinear", "y", "q", draw.scale, dtype.type(draw.zero_point))]
    given = [info(key, value.dtype, value.shape) for key, value in feeds.items()]
    graph = helper.make_graph(nodes, name, given, [info(key, dtype) for key in outputs], constants)
    # Only from 28 on does Mod floor the quotient of floats.
    opset = helper.make_opsetid("", 28 if name == "Mod" else 24)
    return helper.make_model(graph, opset_imports=[opset], ir_version=11), feeds, windowed


def theirs(onnxruntime, name, draw, tensors, options, count):
    if (name, draw.type) == ("MaxPool", BF16):
        # `onnx.reference` gets its padding wrong, and a maximum is the same in a wider type.
        wider = {"input": described(tensors["input"].value, F32)}
        (result,) = theirs(onnxruntime, name, Draw(F32, 0), wider, options, count)
        return [result.astype(BF16.dtype)]
    onnx = import_runtime("onnx")
    model, feeds, windowed = onnx_model(onnx, name, draw, tensors, options, count)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if draw.type is BF16 or (name, draw.type) == ("ScatterND", F16):
        runner = import_runtime("onnx.reference").ReferenceEvaluator(model)
    else:
        runner = onnxruntime.InferenceSession(
            model.SerializeToString(), settings, ["CPUExecutionProvider"]
        )
    results = runner.run(None, feeds)
    return [np.moveaxis(result, 1, -1) if windowed else result for result in results]


def test_every_operation_has_a_counterpart():
    assert COUNTERPARTS.keys() == MODERN.keys()


@pytest.mark.parametrize(("name", "type"), [(n, t) for n, op in MODERN.items() for t in op.types])
def test_a_kernel_agrees_with_onnx(onnxruntime, name, type):
    counterpart, arguments = COUNTERPARTS[name]
    for seed in range(DRAWS):
        draw = Draw(type, [seed, zlib.crc32(f"{name} {type}".encode())])
        tensors, options = arguments(draw)
        call = draw, tensors, options, 3 if "past_key" in tensors else 1
        pairs = zip(ours(MODERN[name], *call), theirs(onnxruntime, counterpart, *call), strict=True)
        for got, wanted in pairs:
            said = f"seed {seed}: {options}"
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), said
            if type.is_float or type.is_quantized:
                atol, rtol = (TOLERANCES[type],) * 2 if type.is_float else (1, 0)
                np.testing.assert_allclose(
                    got.astype(float), wanted.astype(float), rtol, atol, err_msg=said
                )
            else:
                np.testing.assert_array_equal(got, wanted, said)


def test_the_error_function_of_a_large_array():
    x = np.linspace(-4, 4, 3 * 7001).reshape(3, -1).T
    np.testing.assert_allclose(erf(x), np.vectorize(math.erf)(x), 0, 1e-11)


@given(st.lists(st.floats(-10, 10, width=32) | st.floats(width=32), min_size=1))
def test_the_error_function_is_as_precise_as_float32(numbers):
    with np.errstate(invalid="ignore"):
        for function, exact in (erf, math.erf), (erfc, math.erfc):
            wanted = [exact(number) for number in numbers]
            np.testing.assert_allclose(function(np.array(numbers)), wanted, 2**-23, 1e-46)
