"""The converter's files, as the schema's own reader sees them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nncts.convert.converted import convert
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import F32, Q8, OperandType, Role
from nncts.ops import registry
from nncts.ops.declaration import FLOAT, OUTPUT, Arg, Op, scalar, takes

pytestmark = pytest.mark.usefixtures("litert")


def read(operation, *operands):
    """The file of one operation, whose first operand is its input and last its output."""
    from ai_edge_litert.schema_py_generated import ModelT

    last = len(operands) - 1
    graph = Graph(operands, (Operation(operation, tuple(range(last)), (last,)),), (0,), (last,))
    values = np.zeros(operands[0].shape, operands[0].type.dtype)
    content = convert("tflite", Model(graph), [values]).content
    return content, ModelT.InitFromPackedBuf(content, 0)


@given(
    st.text(max_size=40),
    st.binary(min_size=1, max_size=70),
    st.floats(2**-10, 8, width=32),
    st.integers(0, 255),
)
def test_tensors_survive_the_file_and_constants_are_aligned(name, data, scale, zero_point):
    def operand(role, data=None):
        return Operand(name, Q8, shape, role, scale, zero_point, data=data)

    shape = (1, len(data))
    operands = operand(Role.INPUT), operand(Role.CONSTANT, data), operand(Role.OUTPUT)
    content, model = read("MAXIMUM", *operands)
    (graph,) = model.subgraphs
    tensor = graph.tensors[graph.operators[0].inputs[1]]
    assert tensor.name.decode().startswith(name)
    assert len({each.name for each in graph.tensors} - {b""}) == len(graph.tensors)
    assert tuple(tensor.shape) == shape
    assert (*tensor.quantization.scale, *tensor.quantization.zeroPoint) == (scale, zero_point)
    stored = model.buffers[tensor.buffer].data
    assert stored.tobytes() == data
    assert (stored.ctypes.data - np.frombuffer(content, np.uint8).ctypes.data) % 16 == 0


def test_a_vendors_operation_is_a_custom_operator(monkeypatch):
    from flatbuffers import flexbuffers

    forms = takes(Arg("input"), scalar("gain", FLOAT), optional=[[scalar("times", default=2)]])
    amplify = Op("AMPLIFY", None, (F32,), forms, OUTPUT, np.negative, tflite_custom="Amplify")
    monkeypatch.setitem(registry.operations(), "AMPLIFY", amplify)
    _, model = read(
        "AMPLIFY",
        Operand("x", F32, (2,), Role.INPUT),
        Operand("gain", OperandType.FLOAT32, (), Role.CONSTANT, data=np.float32(1.5).tobytes()),
        Operand("y", F32, (2,), Role.OUTPUT),
    )
    (operator,) = model.subgraphs[0].operators
    assert model.operatorCodes[operator.opcodeIndex].customCode == b"Amplify"
    assert list(operator.inputs) == list(model.subgraphs[0].inputs)
    assert flexbuffers.Loads(operator.customOptions.tobytes()) == {"gain": 1.5, "times": 2}
