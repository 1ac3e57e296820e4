"""The types and forms beyond the standard, against ONNX's reference and LiteRT's kernels."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.building import one_op_model, output, tensor
from nncts.errors import InvalidModel
from nncts.graph.types import (
    B8,
    BF16,
    F8_E4M3,
    F8_E5M2,
    F16,
    F32,
    I8,
    I32,
    I64,
    Q4_PER_BLOCK,
    Q8,
    Q8_PER_BLOCK,
    Q8_PER_CHANNEL,
    Q8_SIGNED,
    Q8_SYMM,
    Q16_SYMM,
    U8,
)  # fmt: skip
from nncts.ops.interpreter import interpret

RANDOM = np.random.default_rng(0)
REALS = RANDOM.normal(0, 3, (3, 40)).astype(np.float32)
WEIGHTS = RANDOM.integers(-127, 128, (5, 40)).astype(np.int8)
SCALES = RANDOM.uniform(0.002, 0.01, 5).astype(np.float32)
BY_CHANNEL = tensor(WEIGHTS, Q8_PER_CHANNEL, channel_scales=tuple(SCALES.tolist()))
HUGE = np.array([[2**53 + 1, 2**62 - 1, 7], [-(2**53) - 3, 2**31 + 5, 2**53]])


def ours(name, arguments, out, beyond_standard=True):
    model = replace(one_op_model(name, arguments, [out]), beyond_standard=beyond_standard)
    return interpret(model, [])[0]


def onnx(operator, *inputs, **attributes):
    """All the outputs of one node, from ONNX's own reference."""
    helper = pytest.importorskip("onnx.helper")
    from onnx.reference import ReferenceEvaluator

    feeds = {f"x{place}": np.asarray(values) for place, values in enumerate(inputs)}
    outputs = ["y", "scale", "zero"][: 3 if operator == "DynamicQuantizeLinear" else 1]
    node = helper.make_node(operator, list(feeds), outputs, **attributes)
    results = ReferenceEvaluator(node).run(None, feeds)
    return results if len(results) > 1 else results[0]


def onnx_type(type):
    return pytest.importorskip("onnx.helper").np_dtype_to_tensor_dtype(np.dtype(type.dtype))


def litert(operator, operands, out, version=1, **options):
    """One operator on LiteRT's reference kernels. The first operand is the model's input."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    import flatbuffers
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    model, graph, node = schema.ModelT(), schema.SubGraphT(), schema.OperatorT()
    model.version, model.buffers, graph.tensors = 3, [schema.BufferT()], []
    for place, operand in enumerate([*operands, out]):
        entry = schema.TensorT()
        entry.shape, entry.name = list(operand.shape), f"t{place}"
        entry.type = getattr(schema.TensorType, operand.type.dtype.upper())
        if scales := operand.channel_scales or [operand.scale] * bool(operand.scale):
            entry.quantization = schema.QuantizationParametersT()
            entry.quantization.scale = list(scales)
            entry.quantization.zeroPoint = [operand.zero_point] * len(scales)
        if place and operand.data:
            entry.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(operand.data, np.uint8)
        graph.tensors.append(entry)
    node.inputs, node.outputs = list(range(len(operands))), [len(operands)]
    if kind := options.pop("kind", ""):
        node.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        node.builtinOptions = getattr(schema, f"{kind}T")()
        vars(node.builtinOptions).update(options)
    code = schema.OperatorCodeT()
    code.builtinCode, code.version = getattr(schema.BuiltinOperator, operator), version
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    graph.inputs, graph.outputs, graph.operators = [0], node.outputs, [node]
    model.operatorCodes, model.subgraphs = [code], [graph]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, operands[0].value)
    interpreter.invoke()
    return interpreter.get_tensor(len(operands))


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def assert_within_a_step(actual, expected):
    assert actual.shape == expected.shape and np.ptp(expected.astype(int)) > 8
    assert np.abs(actual.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("type", [I64, I8, U8, BF16])
@pytest.mark.parametrize(
    ("name", "operator", "rest"),
    [("ADD", "Add", [0]), ("SUB", "Sub", [0]), ("MUL", "Mul", [0]), ("MAXIMUM", "Max", [])],
)
def test_arithmetic(name, operator, rest, type):
    a = (REALS[:2, :3] if type is BF16 else HUGE).astype(type.dtype)
    b = a[::-1].reshape(1, 1, 1, 2, 1, 3)
    actual = ours(name, [tensor(a, type), tensor(b, type), *rest], output(type))
    assert_same(actual, onnx(operator, a, b))


def test_integers_stay_exact():
    x, last = tensor(HUGE, I64), tensor([1], I64)
    for name, operator in ("REDUCE_SUM", "ReduceSum"), ("REDUCE_MAX", "ReduceMax"):
        assert_same(ours(name, [x, last, True], output(I64)), onnx(operator, HUGE, [1]))
    assert_same(ours("ARGMAX", [x, 0], output(I64)), onnx("ArgMax", HUGE, keepdims=0))
    assert_same(ours("GATHER", [x, 0, last], output(I64)), onnx("Gather", HUGE, [1]))
    product = ours("BATCH_MATMUL", [x, tensor([[1], [0], [0]], I64), False, False], output(I64))
    assert product.ravel().tolist() == HUGE[:, 0].tolist()
    near = [tensor([2**53 + 1], I64), tensor([2**53], I64)]
    assert ours("GREATER", near, output(B8)).all()
    assert ours("ARGMIN", [tensor([2**53 + 1, 2**53], I64), 0], output(I32)) == 1
    border = [tensor([1], I64), tensor([[1, 0]], I64), near[0]]
    assert ours("PAD_V2", border, output(I64)).tolist() == [2**53 + 1, 1]


PLAIN = F32, F16, BF16, I32, I64, I8, U8, B8, F8_E4M3, F8_E5M2


@pytest.mark.parametrize("source", PLAIN)
@pytest.mark.parametrize("target", PLAIN)
def test_casts(source, target):
    values = np.abs(REALS * 9).astype(source.dtype)
    if source is I64 and not target.is_float:
        values = HUGE
    elif source is F32 and target.bits == 8 and target.is_float:
        values = np.array([*REALS[0], 460, -1e6, np.inf, 2**-10, 17, 19], np.float32)
    actual = ours("CAST", [tensor(values, source)], output(target))
    assert_same(actual, onnx("Cast", values, to=onnx_type(target)))


def test_a_float_past_int64_saturates():
    assert ours("CAST", [tensor([1e30, -1e30])], output(I64)).tolist() == [2**63 - 1, -(2**63)]


@pytest.mark.parametrize("type", [F8_E4M3, F8_E5M2])
def test_float8_with_a_scale(type):
    scale, zero = np.float32(0.013), np.zeros((), type.dtype)
    stored = ours("QUANTIZE", [tensor(REALS)], output(type, scale))
    assert_same(stored, onnx("QuantizeLinear", REALS, scale, zero))
    real = ours("DEQUANTIZE", [tensor(stored, type, scale)], output(F32))
    assert_same(real, onnx("DequantizeLinear", stored, scale, zero))


@pytest.mark.parametrize("type", [Q4_PER_BLOCK, Q8_PER_BLOCK])
@pytest.mark.parametrize(("axis", "size", "counts"), [(1, 16, (5, 3)), (0, 2, (3, 40))])
def test_blocks(type, axis, size, counts):
    stored = (WEIGHTS >> (8 - type.bits)).astype(type.dtype)
    scales = np.random.default_rng(1).uniform(0.01, 0.1, counts).astype(np.float32)
    blocks = {"channel_scales": tuple(scales.ravel().tolist()), "channel_axis": axis}
    weights = tensor(stored, type, block_size=size, **blocks)
    real = onnx("DequantizeLinear", stored, scales, axis=axis, block_size=size)
    assert_same(ours("DEQUANTIZE", [weights], output()), real)
    layer = [tensor(REALS), weights, tensor(SCALES), 0]
    if axis == 1:
        expected = onnx("Gemm", REALS, real, SCALES, transB=1)
        assert np.allclose(ours("FULLY_CONNECTED", layer, output()), expected, atol=1e-4)
    else:
        with pytest.raises(InvalidModel, match="needs them along 1"):
            ours("FULLY_CONNECTED", layer, output())


def test_an_input_quantized_at_run_time_as_onnx_does():
    steps, scale, zero = onnx("DynamicQuantizeLinear", REALS)
    expected = onnx("MatMulInteger", steps, WEIGHTS.T, zero) * scale * SCALES
    layer = [tensor(REALS), BY_CHANNEL, tensor(np.zeros(5)), 0, 3]
    assert np.allclose(ours("FULLY_CONNECTED", layer, output()), expected, atol=1e-5)


@pytest.mark.parametrize("asymmetric", [False, True])
def test_an_input_quantized_at_run_time_as_litert_does(asymmetric):
    layer = [tensor(REALS), tensor(WEIGHTS, Q8_SYMM, 0.01), tensor(SCALES)]
    options = {"kind": "FullyConnectedOptions", "asymmetricQuantizeInputs": asymmetric}
    expected = litert("FULLY_CONNECTED", layer, output(shape=(3, 5)), 9, **options)
    actual = ours("FULLY_CONNECTED", [*layer, 0, 1 + asymmetric], output())
    assert np.allclose(actual, expected, atol=1e-4)
    assert not np.allclose(ours("FULLY_CONNECTED", [*layer, 0, 0], output()), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("type", "bias_type"), [(Q8_SIGNED, I32), (Q16_SYMM, I32), (Q16_SYMM, I64)]
)
def test_fully_connected_per_channel(type, bias_type):
    step = 12 / type.limits[1]
    x = tensor(np.clip(REALS / step, *type.limits), type, step)
    bias, out = tensor([900, -70, 0, 5, 3000], bias_type), output(type, 4 * step, shape=(3, 5))
    scaled = replace(bias, channel_scales=tuple((SCALES * np.float32(step)).tolist()))
    expected = litert("FULLY_CONNECTED", [x, BY_CHANNEL, scaled], out, kind="FullyConnectedOptions")
    assert_within_a_step(ours("FULLY_CONNECTED", [x, BY_CHANNEL, bias, 0], out), expected)


def test_an_int16_convolution_whose_sums_pass_32_bits():
    x = tensor(np.random.default_rng(2).integers(25000, 32767, (1, 4, 4, 128)), Q16_SYMM, 2**-10)
    filter, bias = tensor(np.full((1, 3, 3, 128), 127), Q8_SIGNED, 2**-7), tensor([5], I64, 2**-17)
    out = output(Q16_SYMM, 2, shape=(1, 2, 2, 1))
    options = {"kind": "Conv2DOptions", "padding": 1, "strideW": 1, "strideH": 1}
    expected = litert("CONV_2D", [x, filter, bias], out, **options)
    assert_within_a_step(ours("CONV_2D", [x, filter, bias, 2, 1, 1, 0], out), expected)


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_int16_arithmetic(name):
    a, b = tensor(REALS * 2000, Q16_SYMM, 0.0003), tensor(REALS[::-1] * 900, Q16_SYMM, 0.0011)
    out = output(Q16_SYMM, 0.0021, shape=a.shape)
    expected = litert(name, [a, b], out, kind=f"{name.title()}Options")
    assert_within_a_step(ours(name, [a, b, 0], out), expected)


@pytest.mark.parametrize(("type", "zero_point"), [(Q8, 120), (Q8_SIGNED, -3), (Q16_SYMM, 0)])
def test_requantizing(type, zero_point):
    x, out = tensor(WEIGHTS, Q8_SIGNED, 0.05, 7), output(type, 0.031, zero_point, WEIGHTS.shape)
    assert_within_a_step(ours("QUANTIZE", [x], out), litert("QUANTIZE", [x], out))


@pytest.mark.parametrize(
    ("name", "operator", "scale"), [("MEAN", "MEAN", 0.01), ("REDUCE_SUM", "SUM", 0.7)]
)
def test_rescaling_reductions(name, operator, scale):
    given = [tensor(WEIGHTS, Q8_SIGNED, 0.05, 7), tensor([1], I32)]
    out = output(Q8_SIGNED, scale, -5, (5,))
    expected = litert(operator, given, out, kind="ReducerOptions")
    assert_within_a_step(ours(name, [*given, 0 if name == "MEAN" else False], out), expected)


def test_broadcasting_batches():
    a, b = REALS.reshape(3, 1, 1, 5, 8), REALS.reshape(5, 8, 3)
    actual = ours("BATCH_MATMUL", [tensor(a), tensor(b), False, False], output())
    assert np.allclose(actual, onnx("MatMul", a, b), atol=1e-4) and actual.shape == (3, 1, 5, 5, 3)


def test_output_padding():
    x, filter = REALS.reshape(1, 5, 6, 4), REALS[:, :24].reshape(3, 3, 2, 4)
    given = [tensor(x), tensor(filter), tensor(np.zeros(3)), 0, 0, 1, 1, 3, 2, 0, False]
    geometry = {"pads": [1, 0, 1, 0], "strides": [2, 3], "output_padding": [1, 2]}
    expected = onnx(
        "ConvTranspose", x.transpose(0, 3, 1, 2), filter.transpose(3, 0, 1, 2), **geometry
    )
    actual = ours("TRANSPOSE_CONV_2D", [*given, 1, 2], output())
    assert np.allclose(actual.transpose(0, 3, 1, 2), expected, atol=1e-4)
    with pytest.raises(InvalidModel, match='"output_padding_height" must be less'):
        ours("TRANSPOSE_CONV_2D", [*given, 2, 0], output())


def test_ranks_0_and_8():
    x, order = REALS.reshape(3, 2, 1, 2, 5, 1, 2, 1), [7, 0, 3, 1, 6, 2, 5, 4]
    actual = ours("TRANSPOSE", [tensor(x), tensor(order, I64)], output())
    assert_same(actual, onnx("Transpose", x, perm=order))
    largest = [tensor(REALS), tensor([0, 1], I32), False]
    assert_same(ours("REDUCE_MAX", largest, output()), onnx("ReduceMax", REALS, keepdims=0))
    assert ours("REDUCE_MAX", largest, output(shape=[1])).shape == (1,)
    assert ours("REDUCE_MAX", largest, output(), beyond_standard=False).shape == (1,)
    assert ours("NEG", [tensor(2.0)], output()).tolist() == -2
    with pytest.raises(InvalidModel, match="at most 8"):
        ours("RELU", [tensor(x[None])], output())


@pytest.mark.parametrize(
    ("name", "arguments", "out"),
    [
        ("NEG", [tensor([1], I64)], output(I64)),
        ("RELU", [tensor(np.ones((1,) * 5))], output()),
        ("GATHER", [tensor([1]), 0, tensor([0], I64)], output()),
        ("BATCH_MATMUL", [tensor([[[1]]]), tensor([[1]]), False, False], output()),
        ("MEAN", [tensor([1], Q8, 0.5), tensor([0], I32), 0], output(Q8, 0.25)),
        ("FULLY_CONNECTED", [tensor([[1]]), tensor([[1]]), tensor([1]), 0, 0], output()),
        ("GELU", [tensor([1])], output()),
    ],
)
def test_without_the_line_the_error_names_it(name, arguments, out):
    assert ours(name, arguments, out).size == 1
    with pytest.raises(InvalidModel, match="# nncts: beyond-standard"):
        ours(name, arguments, out, beyond_standard=False)


def test_a_model_that_is_invalid_anyway_is_not_sent_to_the_line():
    with pytest.raises(InvalidModel, match=r"at most 4$"):
        ours("RELU", [tensor(np.ones((1,) * 9))], output(), beyond_standard=False)


@pytest.mark.parametrize("name", ["ARGMAX", "ARGMIN"])
def test_a_search_beside_nan_is_androids_loop(name):
    rows = np.random.default_rng(3).choice([np.nan, -np.inf, np.inf, 1, 2], (200, 4))
    expected = []
    for row in rows * (1 if name == "ARGMAX" else -1):
        best = 0
        for place, value in enumerate(row):
            best = place if value > row[best] else best
        expected.append(best)
    assert ours(name, [tensor(rows), 1], output(I32), beyond_standard=False).tolist() == expected
