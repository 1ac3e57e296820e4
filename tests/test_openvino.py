"""Real runs on OpenVINO."""

import pytest
from conftest import ROOT
from msgspec.structs import replace

from benchmarks.building import one_op_model, output, tensor
from nncts.backends.precision import needed_precision
from nncts.graph.types import F16, F32, Q8

pytestmark = pytest.mark.usefixtures("openvino")

SPECS = ROOT / "specs"


@pytest.fixture
def run_openvino(cli):
    return lambda *arguments: cli("run", *arguments, "--backend", "openvino")


def test_an_invalid_model_is_rejected(run_openvino):
    run = run_openvino(SPECS / "invalid", "--op", "ADD,CONCATENATION", "-k", "*_no_broadcast")
    assert set(run.outcomes) == {"pass"}


def test_an_endless_loop_is_unsupported(run_openvino):
    (seen,) = run_openvino(SPECS / "control_flow", "--case", "loop_timeout").observed
    assert (seen["outcome"], seen["message"]) == ("unsupported", "OpenVINO has no loop timeout")


def test_an_output_that_shares_an_inputs_tensor_does_not_spoil_it(run_openvino, write):
    text = """
        # nncts: beyond-standard
        ONE = "TENSOR_FLOAT32", [1, 1, 1, 1]
        query, key, value = (Input(name, ONE) for name in ("query", "key", "value"))
        output, keys, values = (Output(name, ONE) for name in ("output", "keys", "values"))
        Model().Operation("ATTENTION", query, key, value).To(output, keys, values)
        numbers = {query: [1], key: [2], value: [3], output: [3], keys: [2], values: [3]}
        Example(numbers).DisableLifeTimeVariation()
        """
    assert run_openvino(write("present.mod.py", text)).outcomes == ["pass"]


def test_a_property_reaches_the_device(run_openvino, three_cases):
    run = run_openvino(three_cases, "--backend-option", "config.PERFORMANCE_HINT=LATENCY")
    assert run.outcomes == ["pass"] * 3


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("device=CPUU", 'did you mean "CPU"?'),
        ("device=AUTO", 'no OpenVINO device named "AUTO"'),
        ("config.PERFORMANCE_HIN=LATENCY", 'did you mean "PERFORMANCE_HINT"?'),
        ("config.PERFORMANCE_HINT=quick", '"config.PERFORMANCE_HINT" is refused'),
    ],
)
def test_a_wrong_option_is_one_error(run_openvino, three_cases, option, words):
    run = run_openvino(three_cases, "--backend-option", option)
    assert run.exit_code == 2
    assert run.output.count(words) == 1


@pytest.mark.parametrize(
    ("given", "made", "relaxed", "precision"),
    [
        (F32, F32, False, "float32"),
        (F32, F32, True, "float16"),
        (F16, F16, False, "float16"),
        (F16, F32, False, "float32"),
        (F16, Q8, True, "float32"),
    ],
)
def test_the_precision_asked_for_is_the_models(given, made, relaxed, precision):
    model = one_op_model("CAST", [tensor([1], given)], [output(made)])
    assert needed_precision(replace(model, relaxed=relaxed)) == precision


def test_a_relaxed_case_is_never_computed_in_bfloat16(run_openvino, shared):
    run = run_openvino(shared / "corpus/aosp/V1_1/conv_1_h3_w2_SAME_relaxed.mod.py")
    assert set(run.outcomes) == {"pass"}


def test_a_device_without_float32_runs_only_in_half_precision(cli, three_cases):
    npu = "run", three_cases, "--backend", "faulty_runtimes:openvino_npu"
    strict = cli(*npu)
    assert strict.outcomes == ["unsupported"] * 3
    assert "--half-precision" in strict.observed[0]["message"]
    relaxed = cli(*npu, "--half-precision")
    assert [(seen["outcome"], seen["precision"]) for seen in relaxed.observed] == [
        ("pass", "float16")
    ] * 3
