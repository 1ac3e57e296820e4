"""The lowering, on targets made for the purpose, and the fairness of what is converted."""

import numpy as np
import pytest
from conftest import import_runtime
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.building import ints, one_op_model, output, tensor
from nncts.backends.catalog import start_backend
from nncts.convert.converted import convert
from nncts.convert.lowering import Scaling, Symbol, Target, lower
from nncts.errors import Rejected, Unsupported
from nncts.graph.types import F16, I32, NNAPI_TYPES, Q8, Q8_SIGNED, Role
from nncts.ops.interpreter import interpret
from nncts.ops.window import SAME, VALID

BACKENDS = {"tflite": "litert", "onnx": "onnxruntime"}
OPERATORS = {"CONV_2D", "TRANSPOSE", "RELU6", "QUANTIZE", "DEQUANTIZE", "RESHAPE", "CAST"}
PLAIN = Target("plain", NNAPI_TYPES, OPERATORS)


@pytest.fixture(scope="module", params=BACKENDS)
def format(request):
    request.getfixturevalue(BACKENDS[request.param])
    return request.param


@pytest.fixture(scope="module")
def backend(format):
    return start_backend(BACKENDS[format], {})


def ones(*shape):
    return tensor(np.ones(shape))


def fed(name, arguments, outputs):
    """A model whose first argument is its input, and that input."""
    model = one_op_model(name, arguments, outputs)
    first, *others = model.main.operands
    operands = (replace(first, role=Role.INPUT, data=None), *others)
    return replace(model, main=replace(model.main, operands=operands, inputs=(0,))), [first.value]


def convolution(pads=(0, 0, 0, 0), activation=0):
    arguments = [ones(1, 5, 5, 2), ones(4, 3, 3, 2), ones(4), *pads, 1, 1, activation]
    return fed("CONV_2D", arguments, [output()])


def ops(lowered):
    return [node.op + "*" * node.tested for node in lowered.main.nodes]


def test_a_target_chooses_layout_and_fusion():
    case = convolution(activation=3)
    (fused,) = lower(*case, replace(PLAIN, fuses={"CONV_2D"})).main.nodes
    assert (fused.activation, fused["filter"].shape) == (3, (4, 3, 3, 2))
    apart = lower(*case, replace(PLAIN, channels_first=True))
    assert ops(apart) == ["TRANSPOSE", "CONV_2D*", "RELU6*", "TRANSPOSE"]
    assert apart.main.nodes[1]["filter"].shape == (4, 2, 3, 3)


@pytest.mark.parametrize(
    ("pads", "padding"), [((0, 0, 0, 0), VALID), ((1, 1, 1, 1), SAME), ((2, 0, 1, 1), None)]
)
def test_explicit_padding_is_named_where_it_can_be(pads, padding):
    (node,) = lower(*convolution(pads), PLAIN).main.nodes
    assert node["padding"] == padding
    assert [(span.before, span.after) for span in node["spans"]] == [pads[2:], pads[:2]]


def test_each_part_of_a_move_has_its_own_qdq_pair():
    case = fed("CHANNEL_SHUFFLE", [tensor([1, 2, 3, 4], Q8, 0.5, 3), 2, 0], [output(Q8, 0.5, 3)])
    parts = ("RESHAPE*", "TRANSPOSE*", "RESHAPE*")
    expected = [op for part in parts for op in ("DEQUANTIZE", part, "QUANTIZE")]
    assert ops(lower(*case, replace(PLAIN, qdq=True))) == expected


def test_scales_take_the_shape_of_their_kind():
    weights = Symbol(Q8_SIGNED, (2, 5))
    kinds = Scaling((1,)), Scaling((1, 2), axis=0), Scaling((1, 2, 3, 4), axis=1, block_size=4)
    assert [kind.array(weights).shape for kind in kinds] == [(), (2,), (2, 2)]


def test_a_rewrite_has_one_name(format):
    case = fed("CHANNEL_SHUFFLE", [tensor([1, 2], F16), 2, 0], [output(F16)])
    rewrites = convert(format, *case, widen_float16=True).rewrites
    assert rewrites == ("compute float16 in float32", "decompose CHANNEL_SHUFFLE")


def test_an_operation_on_constants_is_marked(format):
    case = "NEG", [ones(2)], [output()]
    assert convert(format, one_op_model(*case), []).folded_to_constants
    assert not convert(format, *fed(*case)).folded_to_constants


def run(backend, model, inputs):
    return backend.prepare(backend.convert(model, inputs)).execute(inputs, 2)


@pytest.mark.parametrize(
    ("name", "arguments", "type"),
    [
        ("ADD", [ones(1, 1, 1, 1, 2), ones(2), 0], None),  # A declared rule.
        ("ADD", [ints([1]), ints([2]), 1], I32),  # One that only the kernel checks.
        ("SOFTMAX", [ones(1, 2), -1.0], None),
    ],
)
def test_what_only_nnapi_forbids_is_not_converted(format, name, arguments, type):
    with pytest.raises(Unsupported, match=f"forbids what NNAPI does here: {name}"):
        convert(format, *fed(name, arguments, [output(type) if type else output()]))


@pytest.mark.parametrize(
    ("name", "arguments", "out"),
    [
        ("ADD", [ones(2, 3), ones(2, 4), 0], output()),
        ("RESHAPE", [ones(2, 3), ints([2, 4])], output()),
        ("GATHER", [ones(2, 3), 0, ints([2])], output()),
        ("ARGMAX", [ones(2, 4, 0), 2], output(I32)),
    ],
)
def test_what_the_format_forbids_too_reaches_the_runtime(backend, name, arguments, out):
    with pytest.raises(Rejected):
        run(backend, *fed(name, arguments, [out]))


def test_the_formats_differ_in_what_they_forbid(format):
    case = fed("PAD", [ones(4), ints([[-1, 0]])], [output()])
    if format == "tflite":
        assert convert(format, *case).content
    else:
        with pytest.raises(Unsupported, match="no known rule of ONNX"):
            convert(format, *case)


def test_integer_division_by_zero_is_not_asked_of_a_format(format):
    with pytest.raises(Unsupported, match="divides an integer by 0"):
        convert(format, *fed("DIV", [ints([1]), ints([0]), 0], [output(I32)]))


def agree(backend, case, steps=0):
    for got, wanted in zip(run(backend, *case), interpret(*case), strict=True):
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), atol=steps, strict=True)


STORED = st.lists(st.integers(0, 255), min_size=3, max_size=3)
SCALING = st.tuples(st.sampled_from([0.25, 0.5, 1.5]), st.integers(0, 255))


@given(st.sampled_from(["MAXIMUM", "MINIMUM"]), STORED, STORED, SCALING, SCALING, SCALING)
def test_picking_among_different_scales(backend, name, a, b, first, second, out):
    arguments = [tensor(a, Q8, *first), tensor(b, Q8, *second)]
    agree(backend, fed(name, arguments, [output(Q8, *out)]), steps=1)


@given(st.lists(st.integers(0, 2), min_size=3, max_size=6), st.integers(1, 3))
def test_top_k_prefers_the_last_of_equals(backend, values, k):
    agree(backend, fed("TOPK_V2", [tensor(values), k], [output(), output(I32)]))


def test_a_cast_to_bytes_saturates(backend):
    agree(backend, fed("CAST", [ints([-1, 7, 256])], [output(Q8, 1.0, 0)]))


def tflite_file(case):
    import_runtime("ai_edge_litert")
    from ai_edge_litert.schema_py_generated import ModelT

    return ModelT.InitFromPackedBuf(convert("tflite", *case).content, 0)


GROUPED = [ones(1, 1, 1, 4), ones(2, 1, 1, 2), ones(2), VALID, 1, 1, 2, 0, False]


def depthwise(dilation):
    return [ones(1, 5, 5, 1), ones(1, 2, 2, 1), ones(1), VALID, 1, 1, 1, 0, False, dilation, 1]


@pytest.mark.parametrize(
    ("name", "arguments", "out", "version"),
    [
        ("DEPTHWISE_CONV_2D", depthwise(1), output(), 1),
        ("DEPTHWISE_CONV_2D", depthwise(2), output(), 2),
        ("GROUPED_CONV_2D", GROUPED, output(), 6),
        ("RESIZE_BILINEAR", [ones(1, 2, 2, 1), 3, 3, False, False, True], output(), 3),
        ("RELU", [tensor([1], Q8_SIGNED, 0.5, 0)], output(Q8_SIGNED, 0.5, 0), 2),
        ("CAST", [ones(2)], output(F16), 5),
    ],
)
def test_tflite_operators_have_their_true_version(name, arguments, out, version):
    (code,) = tflite_file(fed(name, arguments, [out])).operatorCodes
    assert code.version == version


def test_a_tflite_file_runs_by_its_signature():
    import_runtime("ai_edge_litert")
    from ai_edge_litert.interpreter import Interpreter

    model, (values,) = fed("NEG", [ones(2)], [output()])
    runner = Interpreter(model_content=convert("tflite", model, [values]).content)
    assert runner.get_signature_runner("serving_default")(input_0=values)["output_0"].sum() == -2
