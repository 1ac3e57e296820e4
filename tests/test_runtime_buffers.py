"""Tensors on their way into and out of the runtimes."""

import numpy as np
import pytest
from drivers import MUST_FAIL
from hypothesis import given
from hypothesis import strategies as st

from nncts.backends.buffers import marked_unwritten, unwritten
from nncts.backends.catalog import start_backend
from nncts.backends.runtime_program import RuntimeProgram
from nncts.convert.converted import Converted
from nncts.convert.outline import GraphOutline, NodeOutline
from nncts.errors import Unsupported
from nncts.graph.bits import packed, unpacked
from nncts.graph.model import Graph, Model, Native
from nncts.graph.types import F32, OperandType

TYPES = {type.dtype: type for type in OperandType}
VALUES = np.float32([[0, 1, 1], [1, 0, 1], [1, 1, 0]])


@given(st.sampled_from(sorted(TYPES)), st.lists(st.integers(0, 3), max_size=3), st.randoms())
def test_packing_loses_nothing(name, shape, random):
    values = np.reshape([random.randrange(2) for _ in range(np.prod(shape, dtype=int))], shape)
    values = values.astype(np.float32).astype(name)
    stored = packed(values)
    assert stored.size == -(-values.size * TYPES[name].bits // 8)
    assert unpacked(stored, values.dtype, shape).tobytes() == values.tobytes()


def test_what_a_second_run_leaves_unwritten_shows_in_the_first():
    second = unwritten(np.dtype("uint8"), [3])
    second[0] = 7
    (marked,) = marked_unwritten([np.uint8([1, 2, 3])], lambda: [second])
    assert marked.tolist() == [1, 0xA5, 0xA5]


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_an_output_that_is_never_written_fails(cli, request, write, runtime):
    request.getfixturevalue(runtime)
    spec = write(
        "zeros.mod.py",
        """
        x, y = Input("x", "TENSOR_FLOAT32", "{2}"), Output("y", "TENSOR_FLOAT32", "{2}")
        Model().Operation("RELU", x).To(y)
        Example({x: [-1, -2], y: [0, 0]}).DisableLifeTimeVariation()
        """,
    )
    (seen,) = cli("run", spec, "--backend", f"faulty_runtimes:idle_{runtime}").observed
    assert seen["outcome"] == "mismatch"
    assert "written" in str(seen["mismatches"])


def test_a_refusal_after_an_invalid_model_has_run_is_no_pass(cli, onnxruntime, write):
    spec = write("invalid.mod.py", MUST_FAIL.format(operation="MAXIMUM"))
    says = {"SAYS": "INVALID_ARGUMENT : Non-zero status code"}
    early, late = (
        cli("run", spec, "--backend", f"faulty_runtimes:{when}_onnxruntime", env=says).outcomes
        for when in ("failing", "late")
    )
    assert (early, late) == (["pass"], ["error"])


def execute(runtime, converted, inputs):
    model = Model(Graph((), (), (), ()), native=Native("onnx", b""))
    backend = start_backend(runtime, {})
    return backend.prepare(RuntimeProgram(model, converted)).execute(inputs, 2)


def onnx_casts(dtype, opset=24, ir_version=11, operator="Cast"):
    """One input is cast from the type, and another to it."""
    from onnx import helper

    narrow = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [
        helper.make_tensor_value_info(name, type, VALUES.shape)
        for name, type in zip("abcd", [narrow, 1, 1, narrow], strict=True)
    ]
    nodes = [
        helper.make_node(operator, "a", "c", to=1),
        helper.make_node("Cast", "b", "d", to=narrow),
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "casts", ports[:2], ports[2:]),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=ir_version,
    )
    return Converted(model.SerializeToString(), (0, 1), 2)


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize(
    "dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4", "uint4", "int64", "bool"]
)
def test_onnx_runtimes_take_and_give_every_type(request, runtime, dtype):
    request.getfixturevalue(runtime)
    wide, narrow = execute(runtime, onnx_casts(dtype), [VALUES.astype(dtype), VALUES.copy()])
    assert (wide.dtype, narrow.dtype) == (np.float32, dtype)
    assert wide.tolist() == narrow.astype(np.float32).tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    ("runtime", "how"),
    [
        ("onnxruntime", {"opset": 99}),
        ("onnxruntime", {"ir_version": 99}),
        ("onnxruntime", {"operator": "Fold"}),
        ("onnxruntime", {"dtype": "float6_e2m3fn"}),
        ("openvino", {"operator": "Fold"}),
        ("openvino", {"dtype": "float8_e4m3fnuz"}),
    ],
)
def test_what_an_onnx_runtime_lacks_is_unsupported(request, runtime, how):
    request.getfixturevalue(runtime)
    how = {"dtype": "int32", **how}
    with pytest.raises(Unsupported):
        execute(runtime, onnx_casts(**how), [VALUES.astype(how["dtype"]), VALUES.copy()])


def tflite_cast(source, target, code=None):
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def tensor(type):
        name = type.dtype.upper()
        return schema.TensorT(shape=list(VALUES.shape), type=getattr(schema.TensorType, name))

    code = code or schema.BuiltinOperator.CAST
    graph = schema.SubGraphT(
        tensors=[tensor(source), tensor(target)],
        inputs=[0],
        outputs=[1],
        operators=[schema.OperatorT(inputs=[0], outputs=[1])],
    )
    operator = schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)
    model = schema.ModelT(3, [operator], [graph], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    outline = GraphOutline((0,), (1,), (source, target), (NodeOutline("CAST", (0,), (1,)),))
    return Converted(bytes(builder.Output()), (0,), 1, outline=(outline,))


@pytest.mark.parametrize("dtype", ["bfloat16", "int4", "int64"])
def test_litert_takes_and_gives_every_type(litert, dtype):
    (wide,) = execute("litert", tflite_cast(TYPES[dtype], F32), [VALUES.astype(dtype)])
    (narrow,) = execute("litert", tflite_cast(F32, TYPES[dtype]), [VALUES.copy()])
    assert (wide.dtype, narrow.dtype) == (np.float32, dtype)
    assert wide.tolist() == narrow.astype(np.float32).tolist() == VALUES.tolist()


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
def test_litert_takes_and_gives_float8(litert, dtype):
    """Its CAST lacks the type, and SQUEEZE only copies."""
    from ai_edge_litert.schema_py_generated import BuiltinOperator

    converted = tflite_cast(TYPES[dtype], TYPES[dtype], BuiltinOperator.SQUEEZE)
    (copy,) = execute("litert", converted, [VALUES.astype(dtype)])
    assert (copy.dtype, copy.astype(np.float32).tolist()) == (dtype, VALUES.tolist())


def test_an_operator_newer_than_litert_is_unsupported(litert):
    with pytest.raises(Unsupported, match="9999"):
        execute("litert", tflite_cast(F32, F32, code=9999), [VALUES.copy()])
