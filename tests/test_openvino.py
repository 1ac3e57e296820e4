"""Real runs on OpenVINO. It compiles slowly, so only CI runs the whole Android suite."""

import os

import pytest
from conftest import ROOT
from msgspec.structs import replace

from benchmarks.building import one_op_model, output, tensor
from nncts.backends.openvino_refusals import classify
from nncts.errors import DriverError, Rejected, Unsupported
from nncts.graph.types import F16, F32, Q8

pytestmark = pytest.mark.usefixtures("openvino")

SPECS = ROOT / "specs"


@pytest.fixture
def run_openvino(cli):
    return lambda *arguments: cli("run", *arguments, "--backend", "openvino")


def test_android_suite(run_openvino, shared):
    share = [] if os.environ.get("CI") else ["--shard", "1/30"]
    run = run_openvino(shared / "corpus/aosp", *share)
    assert run.outcomes.count("pass") >= 0.85 * len(run.outcomes) > 100


def test_an_invalid_model_is_rejected(run_openvino):
    run = run_openvino(SPECS / "invalid", "--op", "ADD,CONCATENATION", "-k", "*_no_broadcast")
    assert set(run.outcomes) == {"pass"}


def test_an_endless_loop_is_unsupported(run_openvino):
    (seen,) = run_openvino(SPECS / "control_flow", "--case", "loop_timeout").observed
    assert (seen["outcome"], seen["message"]) == ("unsupported", "OpenVINO has no loop timeout")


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
        (F32, F32, False, "f32"),
        (F32, F32, True, "f16"),
        (F16, F16, False, "f16"),
        (F16, F32, False, "f32"),
        (F16, Q8, True, "f32"),
    ],
)
def test_the_precision_asked_for_is_the_models(given, made, relaxed, precision):
    from nncts.backends.precision import needed_precision

    model = one_op_model("CAST", [tensor([1], given)], [output(made)])
    assert needed_precision(replace(model, relaxed=relaxed)) == precision


@pytest.mark.parametrize(
    ("complaint", "kind"),
    [
        ("Argument shapes are inconsistent.", Rejected),
        ("Arguments do not have the same element type.", DriverError),
        ("Ranks above 5 are not supported.", Unsupported),
    ],
)
def test_in_doubt_a_refusal_is_no_rejection(complaint, kind):
    message = f"While validating node 'opset1::Add' with friendly_name 'Add_3':\n{complaint}"
    assert type(classify(message)) is kind
