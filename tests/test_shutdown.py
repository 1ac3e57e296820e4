"""A driver that fails as it shuts down fails the run."""

import sys

import pytest
from conftest import NNCTS
from drivers import messages, through_exec
from misbehaving import options, routed


@pytest.mark.parametrize(
    ("route", "fault", "outcome", "said"),
    [
        ("worker", "segfault", "crash", "SIGSEGV"),
        ("worker", "segfault-at-exit", "crash", "SIGSEGV"),
        ("worker", "abort-in-destructor", "crash", "SIGABRT"),
        ("worker", "decline", "error", "no such kernel"),
        ("served", "segfault", "crash", "SIGSEGV"),
        ("served", "fail", "error", "out of SRAM"),
        ("in-process", "fail", "error", "out of SRAM"),
        ("in-process", "exit-3", "crash", "code 3"),
    ],
)
def test_on_every_route(cli, three_cases, route, fault, outcome, said):
    run = cli("run", three_cases, *routed(route, fault=fault, phase="close"))
    assert (run.outcomes, run.exit_code) == (["pass"] * 3 + [outcome], 1)
    assert said in messages(run)[3]
    assert "segfault" not in fault or "npu: bad descriptor" in run.observed[3]["log"]


def test_a_crash_on_the_last_case_does_not_hide_it(cli, three_cases):
    backend = "-b", "served_backends:CrashesTwice"
    assert cli("run", three_cases, *backend).outcomes == ["pass", "pass", "crash", "crash"]


def test_a_hang(cli, three_cases):
    run = cli("run", three_cases, *options(fault="hang", phase="close"), "--timeout", 5)
    assert (run.outcomes[3:], run.exit_code) == (["timeout"], 1)


def test_a_slow_shutdown_behind_serve_is_no_failure(cli, three_cases):
    assert cli("run", three_cases, *routed("served", fault="slow", phase="close")).exit_code == 0


def test_one_worker_of_several_is_enough(cli):
    run = cli("run", "--op", "ADD", "--jobs", 2, *options(fault="flaky", phase="close"))
    assert run.exit_code == 1 and run.outcomes.count("crash") == 1


def test_a_program_that_exits_with_an_error(cli, three_cases):
    wrapper = "import subprocess, sys; subprocess.run(sys.argv[1:]); sys.exit(-1)"
    command = sys.executable, "-c", wrapper, *NNCTS, "serve", "-b", "ref"
    run = cli("run", three_cases, *through_exec(*command))
    assert (run.outcomes[3:], run.exit_code) == (["crash"], 1)
