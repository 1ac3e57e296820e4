"""Drivers crash and hang; the run does not."""

import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import NNCTS, environment
from misbehaving import BACKEND, options, routed

INVALID = """
x = Input("x", "TENSOR_FLOAT32", "{2}")
y = Output("y", "TENSOR_FLOAT32", "{2}")
Model().Operation("GATHER", x, 7, [0, 1]).To(y)
Example({x: [1, 2], y: [1, 2]}).DisableLifeTimeVariation().ExpectFailure()
"""


@pytest.mark.parametrize(
    ("fault", "outcome", "said"),
    [
        ("segfault", "crash", "SIGSEGV"),
        ("abort", "crash", "SIGABRT"),
        ("orphan", "crash", "SIGABRT"),
        ("killed", "crash", "SIGKILL"),
        ("exit", "crash", "exited with code 0"),
        ("flood", "crash", "limit of 16 MiB"),
        ("hang", "timeout", "limit of 3 s"),
        ("decline", "unsupported", "no such kernel"),
        ("reject", "error", "rejected: bad model"),
        ("fail", "error", "out of SRAM"),
        ("loop", "timeout", "loop stopped"),
        ("bug", "internal", "a bug in the backend's adapter, not in the driver: KeyError"),
    ],
)
def test_misbehaviour_costs_one_case(cli, three_cases, fault, outcome, said):
    run = cli("run", three_cases, *options(fault=fault, on=2), "--timeout", 3)
    assert run.outcomes == ["pass", outcome, "pass"]
    assert said in run.observed[1]["message"]
    assert run.exit_code == (outcome != "unsupported")


@pytest.mark.parametrize("phase", ["convert", "prepare", "execute"])
def test_a_crash_has_its_phase_and_the_drivers_words(cli, three_cases, phase):
    run = cli("run", three_cases, *options(fault="segfault", on=2, phase=phase))
    assert (run.observed[1]["phase"], run.observed[1]["log"]) == (phase, "npu: bad descriptor")
    assert f"during {phase}" in run.stdout and "npu: bad descriptor" in run.stdout


def test_a_driver_may_use_standard_input_and_output(cli, three_cases):
    run = cli("run", three_cases, *options(fault="chatter"))
    assert run.outcomes == ["pass"] * 3
    assert "stray" not in run.output


@pytest.mark.parametrize(("fault", "said"), [("segfault", "bad descriptor"), ("bug", "oops")])
def test_a_backend_that_cannot_start_is_one_error(cli, three_cases, fault, said):
    run = cli("run", three_cases, *options(fault=fault, phase="start"))
    assert run.stderr.count("error:") == 1 and "cannot start" in run.stderr and said in run.stderr
    assert (run.exit_code, run.stored) == (2, None)


def test_a_driver_that_declines_everything_is_not_green(cli, three_cases):
    assert cli("run", three_cases, *options(fault="decline")).exit_code == 5


@pytest.mark.parametrize(
    ("how", "outcome"),
    [
        ({}, "pass"),
        ({"fault": "reject", "phase": "prepare"}, "pass"),
        ({"fault": "reject", "phase": "convert"}, "unsupported"),
        ({"fault": "decline"}, "unsupported"),
        ({"fault": "accept"}, "mismatch"),
        ({"fault": "fail"}, "error"),
        ({"fault": "loop"}, "timeout"),
        ({"fault": "bug"}, "internal"),
        ({"fault": "abort"}, "crash"),
    ],
)
def test_an_expected_failure_passes_only_by_the_drivers_rejection(cli, write, how, outcome):
    assert cli("run", write("bad.mod.py", INVALID), *options(**how)).outcomes == [outcome]


def test_an_unknown_operation_is_an_error_even_where_failure_is_expected(cli, write):
    run = cli("run", write("bad.mod.py", INVALID.replace("GATHER", "GATHR")))
    assert run.outcomes == ["error"]
    assert 'did you mean "GATHER"?' in run.stdout


def test_fail_fast(cli, three_cases):
    run = cli("run", three_cases, *options(fault="value", on=2), "--fail-fast")
    assert run.outcomes == ["pass", "mismatch"]
    assert "--fail-fast" in run.stored["incomplete"]


def test_in_process_has_no_worker(cli, three_cases):
    assert cli("run", three_cases, "--in-process").outcomes == ["pass"] * 3
    crashing = cli("run", three_cases, *options(fault="segfault"), "--in-process")
    assert crashing.exit_code == -signal.SIGSEGV


def test_retries_tell_flaky_from_steady(cli, three_cases):
    steady = cli("run", three_cases, *options(fault="abort", on=2), "--retries", 2)
    assert "flaky" not in steady.observed[1]
    flaky = cli("run", three_cases, *options(fault="flaky", on=2), "--retries", 2)
    assert flaky.observed[1]["flaky"] and flaky.exit_code == 1


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def start_hanging(folder, spec):
    command = [*NNCTS, "run", spec, *options(on=2), "--json", "run.json", "--junit", "junit.xml"]
    process = subprocess.Popen(command, cwd=folder, env=environment(FAULT="hang"))
    eventually((folder / "pids").exists)
    journal = folder / "run.json.partial"
    eventually(lambda: journal.exists() and b"neg_first" in journal.read_bytes())
    return process, (folder / "pids").read_text().split()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_reports_and_no_process(tmp_path, three_cases, number):
    process, pids = start_hanging(tmp_path, three_cases)
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    eventually(lambda: all(map(is_gone, pids)))
    stored = json.loads((tmp_path / "run.json").read_text())
    assert [result["case"]["name"] for result in stored["results"]] == ["neg_first"]
    assert number.name in stored["incomplete"]
    assert "the run is incomplete" in (tmp_path / "junit.xml").read_text()


def test_a_killed_run_loses_nothing_and_resumes(cli, tmp_path, three_cases):
    process, pids = start_hanging(tmp_path, three_cases)
    process.kill()
    process.wait()
    eventually(lambda: all(map(is_gone, pids)))
    cut = cli("report", "run.json")
    assert "1 passed" in cut.stdout and "cut off" in cut.stdout and cut.exit_code == 1

    other = cli("run", three_cases, "--json", "run.json", "--resume")
    assert "differs in its backend" in other.stderr
    resume = "run", three_cases, *options(on=2), "--json", "run.json", "--resume"
    first = json.loads(Path(tmp_path, "run.json.partial").read_text().splitlines()[1])["result"]
    resumed = cli(*resume)
    assert resumed.outcomes == ["pass"] * 3 and resumed.results[0] == first
    assert resumed.exit_code == 0 and not (tmp_path / "run.json.partial").exists()
    assert "is complete" in cli(*resume).stderr


def board(write, fault, recover="", on="2"):
    write(
        "config.yaml",
        f"""
        nncts:
          setups:
            board:
              backend: {BACKEND}
              options: {{on: {on}}}
              env: {{FAULT: {fault}}}
              timeout: 3
              jobs: 1
              recover: {recover}
              log: echo from the board
        """,
    )
    return "--backend", "board"


def test_a_lost_board_is_recovered_and_the_case_run_again(cli, write, three_cases):
    run = cli("run", three_cases, *board(write, "lose-board-once", "rm board-down"))
    assert (run.outcomes, run.exit_code) == (["pass", "rig", "pass"], 1)
    assert run.observed[1]["flaky"] and "$ rm board-down" in run.observed[1]["log"]


def test_a_retry_does_not_erase_a_death(cli, write, three_cases):
    more = write("other.mod.py", three_cases.read_text())
    run = cli("run", three_cases, more, *options(fault="dies-first"), "--jobs", 1)
    assert [(seen["flaky"], seen["log"]) for seen in run.observed] == [(True, "npu: bus error")] * 6
    assert run.exit_code == 1 and not run.stored["incomplete"]


@pytest.mark.parametrize("key", ["log", "recover"])
def test_a_command_of_blanks_is_refused(cli, write, three_cases, key):
    write("config.yaml", f'nncts: {{setups: {{npu: {{backend: ref, {key}: " "}}}}}}')
    run = cli("run", three_cases, "--backend", "npu")
    assert run.exit_code == 2 and key in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize("route", ["worker", "in-process", "served"])
def test_a_wrong_format_ends_the_run(cli, three_cases, route):
    run = cli("run", three_cases, *routed(route, fault="wrong-format", phase="convert"))
    assert run.exit_code == 2 and run.stderr.count("error:") == 1
    assert "it takes only ONNX" in run.stderr and "convert the file" in run.stderr


def test_an_exit_in_process_is_not_the_commands(cli, three_cases):
    run = cli("run", three_cases, *routed("in-process", fault="exit", on=2))
    assert (run.outcomes, run.exit_code) == (["pass", "crash", "pass"], 1)


@pytest.mark.parametrize("fault", ["lose-board", "hang-board"])
def test_a_case_that_takes_the_board_down_gets_no_verdict(cli, write, three_cases, fault):
    run = cli("run", three_cases, *board(write, fault, "rm board-down"))
    assert (run.outcomes, run.exit_code) == (["pass", "rig", "pass"], 1)


def test_a_dead_rig_stops_the_run_and_keeps_what_it_has(cli, write, three_cases):
    more = write("other.mod.py", three_cases.read_text())
    run = cli("run", three_cases, more, *board(write, "lose-board"))
    assert run.outcomes == ["pass", "rig", "rig", "rig"]
    assert "3 cases in a row" in run.stored["incomplete"]


def test_the_boards_log_goes_with_a_failure(cli, write, three_cases):
    run = cli("run", three_cases, *board(write, "value"))
    assert ["from the board" in seen.get("log", "") for seen in run.observed] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(("fault", "outcome"), [("segfault", "crash"), ("hang", "timeout")])
def test_workers_where_there_is_no_fork(cli, three_cases, fault, outcome):
    code = "from nncts.cli.app import main; import sys; sys.platform = 'darwin'; main()"
    arguments = "run", three_cases, *options(fault=fault, on=2), "--timeout", 3
    assert cli(*arguments, command=[sys.executable, "-c", code]).outcomes == [
        "pass",
        outcome,
        "pass",
    ]


def test_a_worker_killed_with_its_fork_server_gives_no_verdict(cli, three_cases):
    run = cli("run", three_cases, *options(fault="all-killed", on=2))
    assert (run.outcomes, run.exit_code) == (["pass", "rig", "pass"], 1)


def test_each_worker_has_a_temporary_folder_that_goes_with_it(cli, tmp_path, three_cases):
    (tmp_path / "tmp").mkdir()
    arguments = "run", "--op", "ADD", *options(fault="litter", phase="start"), "--jobs", 3
    run = cli(*arguments, env={"TMPDIR": str(tmp_path / "tmp")})
    assert run.exit_code == 0 and len(run.results) > 64
    assert not list((tmp_path / "tmp").iterdir())


def test_a_python_that_cannot_start_is_one_error(cli, write, three_cases):
    write("config.yaml", "nncts: {setups: {odd: {backend: ref, env: {PYTHONMALLOC: unheard-of}}}}")
    run = cli("run", three_cases, "--backend", "odd")
    assert run.exit_code == 2 and "cannot start" in run.stderr and "PYTHONMALLOC" in run.stderr


@pytest.mark.parametrize("served", [False, True])
def test_a_library_path_that_comes_too_late_is_refused(cli, write, three_cases, served):
    write("config.yaml", "nncts: {setups: {npu: {backend: ref, env: {LD_BIND_NOW: '1'}}}}")
    serve = "exec", "-o", f"command={shlex.join(NNCTS)} serve --backend npu"
    arguments = "run", three_cases, "--backend", *(serve if served else ("npu", "--in-process"))
    refused = cli(*arguments)
    assert refused.exit_code == 2 and "LD_BIND_NOW cannot take effect" in refused.stderr
    assert cli(*arguments, env={"LD_BIND_NOW": "1"}).outcomes == ["pass"] * 3


def test_a_refused_resume_changes_nothing(cli, write, tmp_path, three_cases):
    arguments = *options(fault="value", on=2), "--json", "run.json"
    cli("run", three_cases, *arguments, "--fail-fast", env={"RUNTIME": "npu 1"})
    before = (tmp_path / "run.json").read_bytes()
    other = write("other.mod.py", three_cases.read_text())
    for spec, runtime, said in (
        (three_cases, "npu 2", "another runtime"),
        (other, "npu 1", "other specs"),
    ):
        assert said in cli("run", spec, *arguments, "--resume", env={"RUNTIME": runtime}).stderr
    (tmp_path / "board-down").touch()
    assert "no board" in cli("run", three_cases, *arguments, "--resume").stderr
    assert (tmp_path / "run.json").read_bytes() == before


def test_rejections_alone_do_not_make_a_run_green(cli, write, three_cases):
    invalid = write("bad.mod.py", INVALID.replace("x: [1, 2], y: [1, 2]", "x: [9, 2], y: []"))
    assert cli("run", invalid).exit_code == 0
    run = cli("run", invalid, three_cases, *options(fault="decline", on="1+2+3"))
    assert (run.outcomes, run.exit_code) == (["pass"] + ["unsupported"] * 3, 5)
