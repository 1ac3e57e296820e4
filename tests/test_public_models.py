"""Sound runtimes on public models, and the references against ONNX's own tests."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from small_models import onnx_model, weights


@pytest.mark.parametrize(
    ("model", "backend", "arguments"),
    [
        ("silero_vad.onnx", "openvino", ["--shard", "1/4"]),
        ("magika.onnx", "onnxruntime", ["--variation", "node"]),
        (
            "ppocr4_rec.onnx",
            "onnxruntime",
            ["--op", "BatchNormalization,AveragePool", "--variation", "node,whole"],
        ),
        ("vww_96_int8.tflite", "litert", ["-o", "kernels=xnnpack", "--variation", "node,whole"]),
        ("qwen_fc_blockwise.tflite", "litert", ["-o", "kernels=xnnpack"]),
        ("toy_llm_kv_cache.tflite", "litert", ["--variation", "whole"]),
        ("selfie_segmentation.tflite", "litert", ["-o", "kernels=xnnpack", "--shard", "1/24"]),
    ],
)
def test_a_sound_runtime_raises_no_alarm(cli, shared, request, model, backend, arguments):
    request.getfixturevalue(backend)
    run = cli("run", shared / "models" / model, "-b", backend, *arguments)
    assert run.exit_code == 0 and "pass" in run.outcomes, run.output
    assert "own reference" not in run.stdout and "reference fails" not in run.stdout


@pytest.mark.parametrize("direction", ["random", "up"])
def test_a_step_in_every_quantized_result_is_allowed(cli, shared, litert, direction):
    model, driver = shared / "models/vww_96_int8.tflite", "model_drivers:OneStepOff"
    run = cli("run", model, "-b", driver, "-o", f"direction={direction}")
    assert run.exit_code == 0 and run.outcomes.count("pass") > 100, run.output


def test_a_result_that_no_draw_moved_may_still_cross_a_step(shared, litert):
    from model_drivers import OneStepOff

    from nncts import api

    cases = api.load(shared / "models/vww_96_int8.tflite")
    (case,) = (each for each in cases if each.name.endswith("activation_26/Relu..Identity_int8"))
    seen = [api.run(case, OneStepOff({"seed": str(seed)})) for seed in range(60)]
    assert {observed.outcome for observed in seen} == {"pass"}
    assert max(observed.error for observed in seen) == 1


@pytest.mark.parametrize(("backend", "least"), [("ref", 2100), ("onnxruntime", 1575)])
def test_onnxs_node_tests(cli, onnxruntime, backend, least):
    run = cli("run", "onnx:node", "-b", backend)
    assert run.outcomes.count("pass") >= least
    assert not {"internal", "crash"} & set(run.outcomes)


def agree(node, arrays, opset):
    """The mended reference against ONNX Runtime."""
    import onnxruntime

    from nncts.backends.references.onnx_reference import OnnxReference
    from nncts.convert.native.onnx_file import from_proto

    declared = ", ".join(f"float{list(values.shape)} {name}" for name, values in arrays.items())
    document = onnx_model(node, declared, "float y", opset=opset)
    document.graph.output[0].type.tensor_type.ClearField("shape")
    (theirs,) = onnxruntime.InferenceSession(document.SerializeToString()).run(None, arrays)
    model = from_proto(document).model
    (ours,) = OnnxReference().compute(model, model.main.operations[0], list(arrays.values()))
    assert ours.shape == theirs.shape and ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def pair(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


@settings(max_examples=150)
@given(pair(5, 9), pair(2, 3), pair(1, 3), pair(1, 2), pair(0, 1), pair(0, 1), st.data())
def test_mended_windows(onnxruntime, size, kernel, strides, dilations, before, after, data):
    flag = data.draw(st.integers(0, 1))
    padding = data.draw(st.sampled_from(["", "SAME_UPPER", "SAME_LOWER"]))
    given = f"kernel_shape = {kernel}, strides = {strides}"
    if padding:
        # ONNX Runtime departs from the definition where such padding would be negative.
        assume(all(s <= k for s, k in zip(strides, kernel, strict=True)))
        given += f', auto_pad = "{padding}"'
    else:
        given += f", dilations = {dilations}, pads = {before + after}"
    x = {"x": weights(2, 4, *size)}
    ceil = f"ceil_mode = {0 if padding else data.draw(st.integers(0, 1))}"
    agree(f"y = MaxPool<{given}, {ceil}>(x)", x, 22)
    agree(f"y = AveragePool<{given}, {ceil}, count_include_pad = {flag}>(x)", x, 22)
    more = {"w": weights(4, 3, *kernel), "b": weights(3 * (flag + 1))}
    agree(f"y = ConvTranspose<{given}, group = {flag + 1}>(x, w, b)", x | more, 22)


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", ["", "<axis = 0>", "<axis = -2>"])
@pytest.mark.parametrize("opset", [11, 13])
def test_mended_axes(onnxruntime, operator, axis, opset):
    agree(f"y = {operator}{axis}(x)", {"x": weights(2, 3, 4)}, opset)


def test_a_loop_stacks_its_scanned_rounds(onnxruntime):
    from onnx.reference import ReferenceEvaluator

    from nncts.backends.references.onnx_mends import MENDS

    body = "c (int64 i, bool go) => (bool on, float[2, 3] t) { on = Identity(go)\n t = Neg(x) }"
    constants = {"rounds": np.int64(4), "yes": True}
    model = onnx_model(
        f"y = Loop<body = {body}>(rounds, yes)", "float[2, 3] x", "float[4, 2, 3] y", constants
    )
    (y,) = ReferenceEvaluator(model, new_ops=MENDS).run(None, {"x": weights(2, 3)})
    assert y.tolist() == [(-weights(2, 3)).tolist()] * 4
