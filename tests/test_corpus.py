"""The public suites on the reference backend."""

from collections import Counter

import pytest


@pytest.mark.parametrize(("suite", "count", "rejected"), [("starter", 127, 0), ("aosp", 9602, 61)])
def test_every_case_passes(cli, shared, suite, count, rejected):
    run = cli("run", shared / "corpus" / suite, "--backend", "ref")
    assert Counter(run.outcomes) == {"pass": count}
    assert sum(result["case"].get("expect_failure", 0) for result in run.results) == rejected
    assert (f"{rejected} of them expected failures" in run.stdout) == bool(rejected)
    assert run.exit_code == 0


@pytest.mark.parametrize("mode", ["unknown-shapes", "signed", "twice"])
def test_aosp_passes_in_each_mode(cli, shared, mode):
    run = cli("run", shared / "corpus" / "aosp", "--mode", mode)
    assert set(run.outcomes) == {"pass"}
    assert {result["mode"] for result in run.results} == {mode}
    assert len(run.results) > (1500 if mode == "signed" else 9500)


def test_check_finds_no_error_in_aosp(cli, shared):
    checked = cli("check", shared / "corpus" / "aosp")
    assert "621 specs: 0 errors" in checked.stderr
    assert checked.exit_code == 0


def test_variation_filter_knows_real_types(cli, shared):
    densify = shared / "corpus" / "starter" / "densify_1.mod.py"
    names = cli("list", densify, "--variation", "quant16_symm").stdout.split()
    assert names == ["densify_1_float32_2", "densify_1_float32_all_tensors_as_inputs_2"]
    assert not any(
        "float32" in name for name in cli("list", densify, "--variation", "float32").stdout.split()
    )


def test_results_do_not_depend_on_jobs(cli, shared):
    def facts(jobs):
        results = cli("run", shared / "corpus" / "aosp" / "V1_3", "--jobs", jobs).results
        for result in results:
            del result["observed"]["seconds"]
        return results

    assert facts(1) == facts(5)


# Specs that are themselves wrong: the rejection that shows it, and the evidence.
SPLIT_SIZES = '"sizes" is [8, 8], but must add up to 2'
WRONG_SPECS = {
    # These split an axis of 2 into outputs that have 1 along it, yet give each output's number of
    # elements as its size. ONE's other SPLIT_V_EX specs give sizes along the axis.
    "split_v_ex_4D_float_2_nnfw.mod.py": SPLIT_SIZES,
    "split_v_ex_4D_float_3_nnfw.mod.py": SPLIT_SIZES,
    "split_v_ex_4D_int32_2_nnfw.mod.py": SPLIT_SIZES,
    "split_v_ex_4D_int32_3_nnfw.mod.py": SPLIT_SIZES,
    "split_v_ex_4D_int32_4_nnfw.mod.py": SPLIT_SIZES,
    # NNAPI fixes this scale at 1/128. The spec's own expected values are right only at 1/128: at
    # the 2e-07 that it declares, no output could reach a length of 1.
    "l2_normalization_quant8_nnfw.mod.py": '"output" has scale 2e-07',
}


@pytest.mark.parametrize(("suite", "count", "wrong"), [("one", 2389, 9), ("older", 64, 0)])
def test_samsungs_and_older_specs_pass(cli, shared, suite, count, wrong):
    run = cli("run", shared / "corpus" / suite)
    assert Counter(run.outcomes) == Counter({"pass": count - wrong, "error": wrong})
    assert not run.stored["load_errors"]
    for result in run.results:
        if result["observed"]["outcome"] == "error":
            assert WRONG_SPECS[result["spec"]] in result["observed"]["message"]
