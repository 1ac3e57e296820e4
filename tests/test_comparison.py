import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from misbehaving import options

from nncts import api

ARGMAX = """
x = Input("x", "TENSOR_FLOAT32", "{3}")
y = Output("y", "TENSOR_INT32", "{1}")
Model().Operation("ARGMAX", x, 0).To(y)
Example({x: [1, 9, 2], y: [1]}).DisableLifeTimeVariation()
"""
MULTINOMIAL = """
x = Input("x", "TENSOR_FLOAT32", "{2, 3}")
y = Output("y", "TENSOR_INT32", "{2, 3000}")
Model().Operation("RANDOM_MULTINOMIAL", x, 3000, [3, 4]).To(y)
Example({x: [0, 1, 3, 3, 0, 1], y: [0] * 6000}).WithMultinomialDistributionTolerance(0.04)
"""


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("value", "values"),
        ("nan", "values"),
        ("shape", "shape"),
        ("type", "type"),
        ("list", "type"),
        ("masked", "type"),
        ("none", "count"),
        ("extra", "count"),
    ],
)
def test_a_wrong_output_fails(cli, three_cases, fault, kind):
    run = cli("run", three_cases, *options(fault=fault, on=2))
    assert run.outcomes == ["pass", "mismatch", "pass"]
    assert run.observed[1]["mismatches"][0]["kind"] == kind
    assert run.exit_code == 1


def test_a_failure_says_where_what_and_how_to_rerun(cli, three_cases):
    run = cli("run", three_cases, *options(fault="value", on=2))
    for said in "neg.mod.py:5", "1 of 3 elements are wrong", "float32: 1e-05 + 5.96e-07":
        assert said in run.stdout
    assert ["[0]", "-2.0", "-1.0", "1.12e-05"] in map(str.split, run.stdout.splitlines())
    command = run.stdout.partition("rerun: nncts ")[2].splitlines()[0].split()
    again = cli(*command)
    assert (again.names, again.outcomes) == (["neg_second"], ["mismatch"])


def test_failures_are_capped_with_a_count_of_the_rest(cli, three_cases):
    run = cli("run", three_cases, *options(fault="value"), "--max-failures", 1)
    assert run.stdout.count("rerun:") == 1
    assert "2 more failures" in run.stdout


def test_an_index_that_is_off_by_one_passes_only_androids_rules(cli, write):
    arguments = "run", write("argmax.mod.py", ARGMAX), *options(fault="value")
    assert cli(*arguments).outcomes == ["mismatch"]
    assert cli(*arguments, "--tolerance", "cts").outcomes == ["pass"]


def test_exact_allows_nothing(cli, three_cases):
    arguments = "run", three_cases, *options(fault="slightly", on=1)
    assert cli(*arguments).exit_code == 0
    assert cli(*arguments, "--tolerance", "EXACT").outcomes == ["mismatch", "pass", "pass"]


@pytest.mark.parametrize(
    ("condition", "failures"),
    [("op: neg", 0), ("op: ADD", 3), ("type: float32", 0), ("type: int32", 3), ("name: '*d'", 1)],
)
def test_configured_tolerances(cli, write, three_cases, condition, failures):
    write("config.yaml", f"nncts:\n  tolerances:\n    - {{{condition}, atol: 2e0}}\n")
    arguments = "run", three_cases, *options(fault="value")
    assert cli(*arguments).outcomes.count("mismatch") == failures
    assert cli(*arguments, "--tolerance", "exact").outcomes.count("mismatch") == 3


def test_a_rule_for_a_vendors_operation_binds_only_its_setup(cli, write, three_cases):
    setup = "{backend: ref, tolerances: [{op: XYZZY}]}"
    write("config.yaml", f"nncts: {{setups: {{npu: {setup},\n other: {setup}}}}}")
    assert cli("run", three_cases).exit_code == 0
    run = cli("run", three_cases, "--backend", "npu")
    assert run.exit_code == 2 and 'config.yaml:1: no operation is named "XYZZY"' in run.stderr


def test_a_sample_is_judged_by_its_distribution(cli, write):
    spec = write("multinomial.mod.py", MULTINOMIAL)
    assert cli("run", spec).outcomes == ["pass"]
    for fault in "count-up", "far":
        (observed,) = cli("run", spec, *options(fault=fault)).observed
        assert observed["mismatches"][0]["kind"] == "distribution"


def passes(type, expected, actual, name="case", relaxed=False):
    type = api.OperandType(type)
    output = api.Operand(
        "y", type, (1,), api.Role.OUTPUT, data=np.array(expected, type.dtype).tobytes()
    )
    case = api.Case(name, api.Model(api.Graph((), (), (), ()), relaxed=relaxed), (), (output,))
    return not api.compare(case, [np.array([actual], type.dtype)]).mismatches


def test_default_tolerances_end_where_androids_do():
    assert passes("TENSOR_FLOAT32", 0, 0.99e-5) and not passes("TENSOR_FLOAT32", 0, 1.01e-5)
    assert passes("TENSOR_FLOAT32", 2**20, 2**20 + 5 / 8)
    assert not passes("TENSOR_FLOAT32", 2**20, 2**20 + 6 / 8)
    for type, relaxed in ("TENSOR_FLOAT16", False), ("TENSOR_FLOAT32", True):
        assert passes(type, 1, 1 + 10 / 1024, relaxed=relaxed)
        assert not passes(type, 1, 1 + 11 / 1024, relaxed=relaxed)
    quant8 = "TENSOR_QUANT8_ASYMM"
    assert passes(quant8, 7, 8) and not passes(quant8, 7, 9) and not passes(quant8, 0, 255)
    assert passes(quant8, 7, 10, "mobilenet_v1") and not passes(quant8, 7, 11, "mobilenet_v1")
    assert not passes("TENSOR_BOOL8", True, False)
    assert not passes("TENSOR_INT32", 2**31 - 1, 2**31 - 2)


def test_a_boolean_that_was_never_written_is_not_true():
    output = api.Operand("y", api.OperandType.TENSOR_BOOL8, (1,), api.Role.OUTPUT, data=b"\1")
    case = api.Case("case", api.Model(api.Graph((), (), (), ())), (), (output,))
    assert api.compare(case, [np.frombuffer(b"\xa5", bool)]).mismatches


@given(st.floats(width=32, allow_nan=False), st.sampled_from([np.nan, np.inf, -np.inf]))
def test_what_is_not_finite_matches_only_itself(number, special):
    assert passes("TENSOR_FLOAT32", number, special) == (number == special)
    assert passes("TENSOR_FLOAT32", special, number) == (number == special)


def test_a_float_that_was_never_written_is_not_an_expected_nan():
    assert passes("TENSOR_FLOAT32", np.nan, -np.float32(np.nan))
    assert not passes("TENSOR_FLOAT32", np.nan, np.frombuffer(b"\xff" * 4, np.float32)[0])
