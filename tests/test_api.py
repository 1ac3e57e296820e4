"""Building, changing and looking into models through `nncts.api`, and what summaries say."""

import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT

from examples.vendor_ops import OPERATIONS
from nncts import api
from nncts.ops import registry

F32 = api.OperandType.TENSOR_FLOAT32
SPEC = """
    type = "TENSOR_FLOAT32", [2]
    x, t, y = Input("x", type), Internal("t", type), Output("y", type)
    whole = Input("whole", ("TENSOR_INT32", [2]))
    def case(name, model, given, expected):
        example = Example({given: [1, 2], y: expected}, model=model, name=name)
        return example.DisableLifeTimeVariation()
    case("cast", Model().Operation("CAST", whole).To(t).Operation("NEG", t).To(y), whole, [-1, -2])
    case("ones", Model().Operation("ADDV2_EX", x, x, 0).To(y), x, [2, 4])
    case("bad", Model().Operation("ADD", x, x, 9).To(y), x, [2, 4]).ExpectFailure()
"""
WIDER = """# nncts: beyond-standard
for rank in 4, 5:
    x, y = (kind(n, ("TENSOR_FLOAT32", [1] * rank)) for kind, n in ((Input, "x"), (Output, "y")))
    Model().Operation("RELU6", x).To(y)
    Example({x: [7], y: [6]}, name=f"rank{rank}").DisableLifeTimeVariation()
"""


def pooled():
    builder = api.ModelBuilder()
    x = builder.input(F32, [1, 2, 2, 1])
    doubled = builder.add("MUL", x, [2.0], activation="relu6")
    window = {"filter_width": 2, "filter_height": 2, "stride_width": 1, "stride_height": 1}
    builder.output(builder.add("AVERAGE_POOL_2D", doubled, padding="valid", activation=0, **window))
    return builder.build(), doubled


def test_a_built_model_runs_and_shows_its_values_and_arguments():
    model, doubled = pooled()
    values = api.trace(model, [np.arange(1, 5, dtype="f4").reshape(1, 2, 2, 1)])
    assert values[doubled].ravel().tolist() == [2, 4, 6, 6]
    assert values[model.main.outputs[0]].item() == 4.5
    named = api.arguments(model.main, model.main.operations[1])
    assert (named["input"], named["padding"], named["nchw"]) == (doubled, 2, False)


def test_changing_a_model_leaves_the_original():
    model, doubled = pooled()
    builder = api.ModelBuilder(model)
    builder.output(doubled, shape=[1, 2, 2, 1])
    assert (len(builder.build().main.outputs), len(model.main.outputs)) == (2, 1)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"activaton": 0}, 'did you mean "activation"'),
        ({}, "no form"),
        ({"activation": "x"}, "one of"),
    ],
)
def test_a_wrong_argument_is_named(named, message):
    builder = api.ModelBuilder()
    with pytest.raises(api.InvalidModel, match=message):
        builder.add("ADD", builder.input(F32, [1]), [1.0], **named)


def test_a_decomposition_passes_the_vendors_own_cases(monkeypatch):
    monkeypatch.setitem(registry.operations(), OPERATIONS[0].name, OPERATIONS[0])
    for case in api.load(ROOT / "examples/leaky_relu.mod.py"):
        assert api.decompose(case.model, keep=lambda op: op.tflite_custom) is case.model
        model = api.decompose(case.model)
        assert {operation.type for operation in model.main.operations} <= {"PRELU", "ADD"}
        values = api.trace(model, [given.value for given in case.inputs])
        assert not api.compare(case, [values[index] for index in model.main.outputs]).mismatches


def test_a_mode_and_the_example_that_cuts_graphs(write):
    spec = write("some.mod.py", SPEC)
    case, backend = api.load(spec)[0], api.start("ref")
    assert api.run(case, backend, mode="unknown-shapes").outcome is api.Outcome.PASS
    assert api.run(case, backend, mode=api.Mode.SIGNED).outcome is api.Outcome.UNSUPPORTED
    command = [sys.executable, ROOT / "examples/first_wrong_operation.py", "ref", spec]
    assert subprocess.check_output(command, text=True).count(": none") == 2


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        (["--variation", "invalid"], ["some_bad"]),
        (["--variation", "one"], ["some_ones"]),
        (["--variation", "modern"], ["wider_rank5"]),
        (["--variation", "nnapi"], ["some_cast", "some_bad", "wider_rank4"]),
        (["--op", "NEG"], ["some_cast"]),
    ],
)
def test_selecting_by_dialect(cli, write, selection, names):
    listed = cli("list", write("some.mod.py", SPEC), write("wider.mod.py", WIDER), *selection)
    assert [word for word in listed.stdout.split() if word.startswith(("some_", "wider_"))] == names


def test_a_case_is_not_about_the_cast_around_its_operation(cli, write):
    (result,) = cli("run", write("some.mod.py", SPEC), "--op", "NEG").results
    assert (result["case"]["operations"], result["case"]["about"]) == (["CAST", "NEG"], ["NEG"])


def test_a_model_file_loads_as_cases(tmp_path):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    text = '<ir_version: 9, opset_import: ["": 18]> g (float[3] x) => (float[3] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "neg.onnx")
    case = api.load(tmp_path / "neg.onnx")[0]
    assert not api.compare(case, [-case.inputs[0].value]).mismatches
