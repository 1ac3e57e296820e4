"""Real runs on ONNX Runtime: how much passes, what is found, and what never counts as a pass."""

from collections import Counter

import pytest
from conftest import ROOT

pytestmark = pytest.mark.usefixtures("onnxruntime")

SPECS = ROOT / "specs"


@pytest.fixture
def run_ort(cli):
    def run(path, *options, more=()):
        settings = [word for option in options for word in ("--backend-option", option)]
        return cli("run", path, "--backend", "onnxruntime", "--jobs", 1, *settings, *more)

    return run


def failures(run):
    return Counter(
        (result["case"]["operations"][0], result["observed"]["outcome"])
        for result in run.results
        if result["observed"]["outcome"] not in ("pass", "unsupported")
        and not result["case"].get("expect_failure")
    )


def test_pooling_passes_without_optimizations(run_ort):
    assert set(run_ort(SPECS / "pooling", "optimization=none").outcomes) == {"pass"}


def test_signed_max_pooling_passes_where_int8_is_allowed(run_ort):
    more = ["--op", "MAX_POOL_2D", "--variation", "quant8_signed"]
    run = run_ort(SPECS / "pooling", "session.qdqisint8allowed=1", more=more)
    assert set(run.outcomes) == {"pass"}


@pytest.mark.parametrize("mode", ["unknown-shapes", "signed", "twice"])
def test_modes(run_ort, mode):
    more = ["--mode", mode, "--op", "AVERAGE_POOL_2D,L2_POOL_2D"]
    run = run_ort(SPECS / "pooling", more=more)
    assert run.outcomes.count("pass") >= 10
    assert failures(run) == {}


def test_rewrites_are_recorded(run_ort):
    run = run_ort(SPECS / "convolution", more=["-k", "conv_2d_3x3_on_rgb_quant8"])
    recorded = {rewrite for seen in run.observed for rewrite in seen["rewrites"]}
    assert recorded >= {"transpose the layout", "transpose the weights", "quantize as QDQ"}


def test_an_endless_loop_is_stopped(run_ort):
    run = run_ort(SPECS / "control_flow", more=["--case", "loop_timeout"])
    assert run.outcomes == ["pass"]


def test_lack_of_support_never_passes_an_expected_failure(run_ort, write):
    spec = write(
        "valid.mod.py",
        """
        x = Input("x", "TENSOR_FLOAT32", "{1, 1, 1, 2}")
        y = Output("y", "TENSOR_FLOAT32", "{1, 1, 1, 2}")
        Model().Operation("LOCAL_RESPONSE_NORMALIZATION", x, 1, 1.0, 0.0, 0.5).To(y)
        Example({x: [1, 2], y: [1, 2]}).ExpectFailure().DisableLifeTimeVariation()
        """,
    )
    (seen,) = run_ort(spec).observed
    assert seen["outcome"] == "unsupported"
    assert seen["message"].startswith("ONNX Runtime's LRN needs a positive alpha: ")


def test_a_subgraph_of_another_shape_is_not_run(run_ort, write):
    spec = write(
        "misfit.mod.py",
        """
        def branch():
            x, y = Input("x", "TENSOR_FLOAT32", "{3}"), Output("y", "TENSOR_FLOAT32", "{0}")
            return Model().Operation("NEG", x).To(y)

        flag, x = Input("flag", "TENSOR_BOOL8", "{1}"), Input("x", "TENSOR_FLOAT32", "{2}")
        y = Output("y", "TENSOR_FLOAT32", "{2}")
        model = Model().Operation("IF", flag, branch(), branch(), x).To(y)
        example = Example({flag: [True], x: [1, 2], y: [-1, -2]}, model=model)
        example.ExpectFailure().DisableLifeTimeVariation()
        """,
    )
    (seen,) = run_ort(spec).observed
    assert seen["outcome"] == "unsupported"
    assert '"then_graph" has' in seen["message"]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("provider=CPUExecutonProvider", 'did you mean "CPUExecutionProvider"?'),
        ("provider=NoSuchThing", 'no execution provider named "NoSuchThing'),
        ("provider=rknpu", "this build of ONNX Runtime lacks RknpuExecutionProvider"),
        ("provider_library=./missing.so", "cannot load the provider"),
        ("device=gpu", "needs a plugin provider"),
        ("provider.device_id=1", "takes no provider.* option"),
        ("optimization=basik", 'did you mean "basic"?'),
        ("threads=many", '"threads" is "many"'),
        ("session.disable_cpu_ep_fallback=0", "cannot be set"),
    ],
)
def test_a_wrong_option_is_one_error(run_ort, three_cases, option, words):
    run = run_ort(three_cases, option)
    assert run.exit_code == 2
    assert run.output.count(words) == 1
    assert "Traceback" not in run.output


@pytest.fixture
def idle_provider(onnxruntime):
    """A provider that claims no node."""
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("this build has no AzureExecutionProvider")
    return "provider=AzureExecutionProvider"


def test_fallback_to_the_cpu_is_unsupported(run_ort, three_cases, idle_provider):
    run = run_ort(three_cases, idle_provider)
    assert run.outcomes == ["unsupported"] * 3
    assert run.observed[0]["message"].startswith("the provider left a node on the CPU: ")


def test_a_provider_that_claims_nothing_earns_nothing(run_ort, idle_provider):
    """Not by constant folding, by a removed node, or by the runtime's own check of a model."""
    operations = "ADD,CAST,RESHAPE,RANK,FILL,DENSIFY,TRANSPOSE,IF,WHILE,RANGE_EX,SHAPE_EX"
    run = run_ort(SPECS, idle_provider, more=["--op", operations])
    assert set(run.outcomes) == {"unsupported"}


@pytest.mark.parametrize(
    ("given", "needed", "tf32", "asked"),
    [
        ({}, "float32", "0", "float32"),
        ({}, "float16", "1", "float16"),
        ({"use_tf32": "1"}, "float32", "1", "float16"),
    ],
)
def test_cuda_may_use_tf32_only_for_a_relaxed_model(given, needed, tf32, asked):
    from nncts.backends.onnxruntime_providers import Provider
    from nncts.backends.precision import Precision

    cuda = Provider("CUDAExecutionProvider", given)
    assert cuda.options_for(Precision(needed)) == ({"use_tf32": tf32}, asked)
