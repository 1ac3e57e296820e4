"""The benchmark of faulty drivers: the suite in specs/ catches each one."""

import sys

from conftest import ROOT

BENCHMARK = [sys.executable, "-m", "benchmarks.faulty_drivers"]
BACKEND = ["--backend", "benchmarks.faulty_drivers.driver:Faulty", "--backend-option"]


def test_specs_catch_every_fault_by_a_mismatch(cli):
    # The benchmark counts only mismatches, and ends with an error on an internal one.
    count = cli("--only", "specs", command=BENCHMARK, cwd=ROOT)
    assert count.exit_code == 0, count.output
    *rows, total = [line.split(" | ") for line in count.stdout.splitlines()[2:]]
    assert len(rows) >= 100
    # No definition fixes the sign of NaN, and PyTorch gives 0 too.
    assert [row[0] for row in rows if row[1] == "MISSED"] == ["| sign_of_nan_is_zero"]
    assert total[1] == f"{len(rows) - 1} of {len(rows)}"


def test_a_sample_catches_more_than_the_best_of_ten_random_ones(cli):
    chosen, others = cli("--sample", 400, command=BENCHMARK, cwd=ROOT).stdout.splitlines()
    randoms = [int(word) for word in others.split() if word.isdigit()]
    assert len(randoms) == 10
    assert int(chosen.split()[3]) > max(randoms)


def test_a_fault_fails_its_own_operation_and_no_other(cli):
    fault = "fault=max_pool_starts_from_zero"
    run = cli("run", "specs/pooling", *BACKEND, fault, "--jobs", 1, cwd=ROOT)
    failed = [r for r in run.results if r["observed"]["outcome"] != "pass"]
    assert {(*r["case"]["operations"], r["observed"]["outcome"]) for r in failed} == {
        ("MAX_POOL_2D", "mismatch")
    }
    assert run.exit_code == 1


def test_an_unknown_fault_is_refused(cli):
    run = cli("run", "specs/pooling", *BACKEND, "fault=nothing", cwd=ROOT)
    assert 'no fault is named "nothing"' in run.output
    assert run.exit_code == 2


def test_a_faulty_cache_needs_the_case_before(cli):
    def outcomes(*selection):
        fault = "fault=weights_cache_knows_only_types_and_shapes"
        return cli("run", "specs/fusion", *selection, *BACKEND, fault, "-j", 1, cwd=ROOT).outcomes

    name = "rewrites_neighbors_by_depthwise_filter"
    assert outcomes("-k", name) == ["pass", "mismatch"]
    assert outcomes("--case", f"{name}_1") == ["pass"]
