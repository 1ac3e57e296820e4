"""The PyTorch converter and the `executorch` backend.

A worker takes ten seconds to import them, so each test makes one run and checks much of it. None
imports torch into pytest's own process, which holds the other runtimes.
"""

import json
import sys

import pytest

from nncts.backends.executorch_refusals import classify
from nncts.errors import DriverError, Rejected, Unsupported

PATIENT = "-j1", "--timeout", "300"  # The first import in a new environment compiles PyTorch.
BACKEND = "--backend", "executorch", *PATIENT
EAGER = *BACKEND, "-o", "eager=true"
# PyTorch's own fault, which docs/findings-executorch.md describes.
BYTES_IN_3D = "numeric_limits<integer_t>"

SPEC = """
    def case(name, type, operation, values, results, *more, varied=False):
        x, y = Input("x", type), Output("y", type)
        Model().Operation(operation, x, *more).To(y)
        example = Example({x: values, y: results}, name=name)
        if not varied:
            example.DisableLifeTimeVariation()

    FLOATS = ("TENSOR_FLOAT32", [2])
    case("neg", FLOATS, "NEG", [1, -2], [-1, 2], varied=True)
    case("abs", FLOATS, "ABS", [1, -2], [1, 2])
    case("relu", ("TENSOR_QUANT8_ASYMM_SIGNED", [2], 0.5, 0), "RELU", [4, -4], [4, 0])
    case("same", FLOATS, "RESHAPE", [1, 2], [1, 2], [2])
"""

INSPECT = """
    import glob, io, json, torch
    from nncts import api

    (case,) = api.load("dense.mod.py")
    inputs = [operand.value for operand in case.inputs]
    converted = api.convert("torch", case.model, inputs)
    calls = []
    for file in io.BytesIO(converted.content), *glob.glob("exported/*/model.pt2"):
        program = torch.export.load(file)
        outputs = program.module()(*map(torch.tensor, converted.feed(inputs)))
        assert not api.compare(case, [each.numpy() for each in outputs]).mismatches
        calls.append([str(n.target) for n in program.graph.nodes if n.op == "call_function"])
    print(json.dumps(calls))
"""


def by_name(run):
    return dict(zip(run.names, run.observed, strict=True))


def test_nothing_imports_torch_unless_it_is_chosen(cli, three_cases, write):
    traps = write("traps/torch/__init__.py", "import os; open('imported', 'w'); os._exit(9)")
    write("traps/executorch/__init__.py", "import torch")
    env = {"PYTHONPATH": str(traps.parents[1])}
    assert "executorch" in cli("backends", env=env).stdout
    assert cli("run", three_cases, "--backend", "ref", env=env).exit_code == 0
    everything = "from nncts import api; import nncts.convert.export, nncts.backends.command"
    assert cli("-c", everything, command=[sys.executable], env=env).exit_code == 0
    assert not (traps.parents[2] / "imported").exists()


def test_eager_pytorch_agrees_with_the_bundled_suite(executorch, cli):
    run = cli("run", *EAGER, "--sample", "1500")
    failed = [seen for seen in run.observed if seen["outcome"] not in ("pass", "unsupported")]
    assert [seen for seen in failed if BYTES_IN_3D not in seen["message"]] == []
    passed = [each["case"] for each in run.results if each["observed"]["outcome"] == "pass"]
    assert len(passed) > 0.7 * len(run.results)
    assert len({name for case in passed for name in case["operations"]}) >= 90
    types = {case["type"] for case in passed}
    assert types >= {"float32", "float16", "bfloat16", "quant8_asymm_signed"}


def test_eager_pytorch_agrees_on_random_cases(executorch, cli):
    run = cli("fuzz", *EAGER, "--seed", "1", "--cases", "300", "--no-shrink")
    assert set(run.outcomes) == {"pass", "unsupported"}, run.output
    assert run.outcomes.count("pass") > 200


def test_portable_kernels(executorch, cli):
    wanted = {
        "cast_plain_float16_to_float16": "pass",  # ExecuTorch makes its input its output.
        "branch_constant_true": "pass",
        "max_pool_3d_ceil_mode": "unsupported",
        "conv_3d_dilated": "unsupported",
        "gather_index_past_the_end": "pass",
        "embedding_lookup_negative_index": "pass",
        "layers_conv_2d_short_bias": "unsupported",  # No program with it can be exported.
        "elementwise_add_rank_5": "unsupported",  # PyTorch allows it.
        "add_mixed_types": "unsupported",
    }
    seen = by_name(cli("run", *BACKEND, "-k", ",".join(f"*{name}" for name in wanted)))
    for ending, outcome in wanted.items():
        assert {seen[name]["outcome"] for name in seen if name.endswith(ending)} == {outcome}, seen


def test_what_a_partitioner_leaves_is_unsupported(executorch, cli, write):
    options = "-o", "partitioner=torch_stacks:only", "-o", "partitioner.operators=[Neg, ReLU]"
    seen = by_name(cli("run", write("few.mod.py", SPEC), *BACKEND, *options))
    assert {name: each["outcome"] for name, each in seen.items()} == {
        "few_neg": "pass",
        "few_neg_all_inputs_as_internal": "pass",  # Its ADD only supplies the input.
        "few_abs": "unsupported",
        "few_relu": "pass",
        "few_same": "unsupported",
    }
    assert "leaves abs to the portable kernels" in seen["few_abs"]["message"]


def test_unwritten_outputs_and_changed_inputs_show(executorch, cli, three_cases):
    seen = by_name(cli("run", three_cases, *PATIENT, "--backend", "torch_stacks:Faulty"))
    assert [each["outcome"] for each in seen.values()] == ["pass", "mismatch", "mismatch"]
    assert "never written" in seen["neg_second"]["mismatches"][0]["explanation"]
    assert "changed input 0" in seen["neg_third"]["message"]


def test_a_program_has_the_pairs_that_pytorch_leaves(executorch, cli, write):
    spec = write(
        "dense.mod.py",
        """
        # nncts: beyond-standard
        x = Input("x", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 2], 0.5, 1))
        scales = SymmPerChannelQuantParams(channelDim=0, scales=[1, 2])
        type = ("TENSOR_QUANT8_SYMM_PER_CHANNEL", [2, 2])
        w = Parameter("w", type, [1, 2, 3, 4], extraParams=scales)
        b = Parameter("b", ("TENSOR_INT32", [2], 0, 0), [2, -40])
        y = Output("y", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 2], 1, -3))
        Model().Operation("FULLY_CONNECTED", x, w, b, 1).To(y)
        Example({x: [3, 5], y: [3, -3]}).DisableLifeTimeVariation()
        """,
    )
    assert cli("export", spec, "--format", "pt2").exit_code == 0
    shown = cli(write("inspect_it.py", INSPECT), command=[sys.executable])
    assert shown.exit_code == 0, shown.output
    calls = [
        "quantized_decomposed.dequantize_per_tensor.default",
        "quantized_decomposed.dequantize_per_channel.default",
        "aten.linear.default",
        "aten.relu.default",
        "quantized_decomposed.quantize_per_tensor.default",
    ]
    assert json.loads(shown.stdout) == [calls, calls]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["partitioner=xnpack"], 'did you mean "xnnpack"?'),
        (["eager=true", "partitioner=xnnpack"], "eager PyTorch has no partitioner"),
    ],
)
def test_a_wrong_option_is_one_message(executorch, cli, three_cases, options, said):
    run = cli("run", three_cases, *BACKEND, *[word for each in options for word in ("-o", each)])
    assert (run.exit_code, run.output.count(said)) == (2, 1), run.output


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("\"max_pool1d_impl\" not implemented for 'Char'", Unsupported),
        ("index out of range in self", Rejected),
        ("out of memory: not implemented for 'Half'", DriverError),
        ("Failed to define tensor 4 with code: xnn_status_invalid_parameter", DriverError),
        ("method->execute() failed with error 0x1", DriverError),
    ],
)
def test_messages(message, kind):
    refusal = classify(message, running=True)
    assert type(refusal) is kind and message in str(refusal)


@pytest.mark.parametrize(
    "mistake", ["IndexError: list index out of range", "TypeError: unsupported operand type(s)"]
)
def test_a_mistake_in_a_partitioner_is_a_failure(mistake):
    assert type(classify(mistake)) is DriverError
