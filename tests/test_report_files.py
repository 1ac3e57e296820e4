"""What reports may replace, and what they say of a run that did not go as planned."""

import json
import re
from xml.etree import ElementTree

import pytest
from conftest import NNCTS
from made_up_runs import ABORT, PASS, result, stored
from misbehaving import options

from nncts.results.records import Observation, Outcome
from nncts.results.store import Journal, load_run

PAGES = "--junit", "j.xml", "--html", "r.html", "--markdown", "s.md"


def pages(folder):
    return [(folder / name).read_text() for name in PAGES[1::2]]


@pytest.mark.parametrize(
    "mistake",
    [("--backend", ""), ("--jobs", "0"), ("gone.mod.py",), options(fault="abort", phase="start")],
)
def test_a_run_that_cannot_start_says_so_and_keeps_the_stored_results(
    cli, tmp_path, three_cases, mistake
):
    stored(tmp_path / "run.json", [result("earlier", PASS)])
    run = cli("run", three_cases, *mistake, *PAGES, "--json", "run.json")
    assert run.exit_code == 2 and all("did not start" in page for page in pages(tmp_path))
    assert ElementTree.parse(tmp_path / "j.xml").getroot().get("errors") == "1"
    assert run.names == ["earlier"] and "did not start" in run.stored["incomplete"]
    assert cli("report", "run.json").exit_code == 1


def test_a_mistake_in_the_config_reaches_the_reports_that_it_names(cli, write, three_cases):
    write("config.yaml", "nncts: {reports: {junit: j.xml}, timeot: 3}")
    assert cli("run", three_cases).exit_code == 2
    assert "timeot" in three_cases.with_name("j.xml").read_text()


def test_a_killed_run_leaves_no_green_report(cli, write, tmp_path, three_cases):
    killer = """
        import os, pathlib
        from misbehaving import Misbehaving

        class Backend(Misbehaving):
            def prepare(self, program):
                os.kill(int(pathlib.Path("pid").read_text()), 9)
                os._exit(1)
    """
    write("killer.py", killer)
    cli("report", stored(tmp_path / "old.json", [result("earlier", PASS)]), *PAGES)
    shell = ["sh", "-c", 'echo $$ > pid; exec "$@"', "sh", *NNCTS]
    run = cli(
        "run", three_cases, "-b", "killer:Backend", *PAGES, "--json", "old.json", command=shell
    )
    assert run.exit_code == -9 and run.names == ["earlier"]
    assert cli("report", "old.json").exit_code == 1
    assert all("was killed" in page for page in pages(tmp_path))


@pytest.mark.parametrize(
    ("flag", "name", "content"),
    [
        ("--junit", "known", "nncts-baseline: 1"),
        ("--html", "skip.txt", "# ours\nGeneratedTests.add"),
        ("--markdown", "settings", "nncts:\n  jobs: 1"),
        ("--junit", "driver", "#!/bin/sh"),
        ("--html", "driver.py", "import os"),
        ("--json", "model.tflite", "\x1c\0\0\0TFL3"),
        ("--json", "later.json", '{"format": "nncts-results", "version": 2}'),
    ],
)
def test_no_report_replaces_the_users_work(cli, write, tmp_path, flag, name, content):
    path = write(name, content)
    made = stored(tmp_path / "made.json", [result("a", PASS)])
    refused = cli("report", made, f"{flag}={name}")
    assert refused.exit_code == 2 and "would replace it" in refused.stderr
    assert path.read_text() == content


def test_no_report_replaces_a_stored_run_of_another_kind(cli, write, tmp_path):
    first, _ = (stored(tmp_path / f"n{n}.json", [result("a", PASS)]) for n in (1, 2))
    before = first.read_bytes()
    write("config.yaml", "nncts: {reports: {json: n1.json}}")
    fuzz = "fuzz", "--cases", 1, "--op", "NEG"
    assert cli(command=[*NNCTS, *map(str, fuzz)]).exit_code == 0
    assert cli(*fuzz, "--json", "n1.json").exit_code == 2
    for flag in "--html", "--json":
        assert cli("report", flag, "n1.json", "n2.json").exit_code == 2
    assert first.read_bytes() == before


@pytest.mark.parametrize("baseline", ["known: []", "known: [{outcome: flaky, name: b}]"])
def test_every_report_shows_a_flaky_case_with_its_log(cli, write, tmp_path, baseline):
    died = Observation(Outcome.RIG, "the board went down", log="npu: watchdog", flaky=True)
    made = stored(tmp_path / "made.json", [result("a", PASS), result("b", died)])
    write("known.yaml", f"nncts-baseline: 1\n{baseline}")
    run = cli("report", made, *PAGES, "--baseline", "known.yaml")
    assert run.exit_code == int("flaky" not in baseline)
    for text in run.stdout, *pages(tmp_path):
        assert "flaky" in text and "npu: watchdog" in text


def test_a_failed_shutdown_is_a_result(cli, tmp_path, three_cases):
    faulty = options(fault="segfault", phase="close")
    run = cli("run", three_cases, *faulty, *PAGES)
    assert (run.exit_code, run.names[-1], run.outcomes[-1]) == (1, "driver_shutdown", "crash")
    for text in run.stdout, *pages(tmp_path):
        assert "driver_shutdown" in text and "npu: bad descriptor" in text
    assert cli("run", "--from", run.stored_at, *faulty).names == run.names
    mended = cli("run", "--from", run.stored_at, *options())
    assert (mended.exit_code, mended.outcomes) == (0, ["pass"] * 3)
    assert cli("diff", run.stored_at, mended.stored_at).exit_code == 0
    assert "broke: 1 case\n  driver_shutdown" in cli("diff", mended.stored_at, run.stored_at).stdout

    shards = [cli("run", three_cases, *faulty, "--shard", f"{n}/2").stored_at for n in (1, 2)]
    gate = "--baseline", "known.yaml"
    assert (
        cli("report", *shards, "--json", "all.json", *gate, "--update-baseline").names == run.names
    )
    assert cli("report", run.stored_at, *gate).exit_code == 0
    assert (
        "removed: 1 case" in cli("run", three_cases, *options(), *gate, "--update-baseline").stdout
    )


def test_a_failed_shutdown_fails_a_fuzzing_campaign(cli):
    run = cli("fuzz", "--cases", 2, "--op", "NEG", *options(fault="segfault", phase="close"))
    assert (run.exit_code, run.outcomes) == (1, ["pass", "pass", "crash"])
    assert "rerun: nncts fuzz --seed 0 --first 0 --cases 2" in run.stdout


def test_half_precision_marks_every_report(cli, tmp_path, three_cases):
    run = cli("run", three_cases, *options(fault="far", on=2), "--half-precision", *PAGES)
    assert run.stored["conditions"]["half_precision"] and "--half-precision" in run.stdout
    assert all("judged as relaxed" in text for text in (run.stdout, *pages(tmp_path)))


def test_details_give_precision_and_reference(cli, tmp_path):
    observed = Observation(Outcome.ERROR, "no", precision="float16", reference="onnx.reference")
    shown = cli("report", stored(tmp_path / "made.json", [result("a", observed)])).stdout
    assert "precision asked for: float16\n  expected values from: onnx.reference" in shown


def test_foreign_text_is_no_command_to_a_ci_runner(cli, write, tmp_path, three_cases):
    text = "x\n::error::one\r::error::two\u2028::error::three ##[error] ##vso[task.complete]"
    failure = Observation(Outcome.ERROR, f"::error::{text}", log=text)
    made = stored(tmp_path / "made.json", [result(f"::{text}", failure)], incomplete=text)
    write("neg.mod.py", three_cases.read_text().replace('"second"', json.dumps(text)))
    clean = stored(tmp_path / "clean.json", [result("a", PASS)])
    for command in (
        ("report", made, "--baseline", "known.yaml", "--update-baseline"),
        ("diff", clean, made),
        ("list", three_cases),
        ("run", three_cases, *options(fault="value", on=2)),
    ):
        output = cli(*command).output
        assert "error::three" in output and "##[" not in output and "##vso[" not in output
        assert not any(line.lstrip().startswith("::") for line in output.splitlines())


@pytest.mark.parametrize("mistake", ["--resume", "-b", "--label", "-j", "--fail-fast=1"])
def test_no_green_report_survives_a_mistake_before_its_option(cli, tmp_path, three_cases, mistake):
    stored(tmp_path / "run.json", [result("earlier", PASS)])
    run = cli("run", three_cases, mistake, *PAGES, "--json", "run.json")
    assert run.exit_code == 2 and all("did not start" in page for page in pages(tmp_path))
    assert run.names == ["earlier"] and run.stored["not_started"]


@pytest.mark.parametrize(
    "section",
    [
        "\n  jobs: [1\n  reports:\n    junit: j.xml  # ours\n    # html: other.xml\n",
        "\r\n  reports:\r\n\tjunit: 'j.xml'\r\n",
        "\n  reports:\n    hmtl: r.html\n    junit: j.xml\n  setups:\n    json: other.xml\n",
        " {reports: {junit: j.xml}, jobs: [}\n",
    ],
)
def test_a_config_that_cannot_be_read_still_reaches_its_reports(cli, write, three_cases, section):
    ours, other = (write(name, "green") for name in ("j.xml", "other.xml"))
    write("config.yaml", f"nncts:{section}other:\n  reports:\n    html: other.xml\n")
    assert cli("run", three_cases).exit_code == 2
    assert "did not start" in ours.read_text() and other.read_text() == "green"


def test_no_other_command_removes_a_killed_runs_journal(cli, tmp_path):
    made = stored(tmp_path / "made.json", [result("a", PASS)])
    journal = Journal(tmp_path / "k.json", load_run(made))
    journal.add(result("a", PASS))
    journal.close()
    before = (tmp_path / "k.json.partial").read_bytes()
    for command in ("fuzz", "--cases", 1, "--op", "NEG"), ("report", made):
        refused = cli(*command, "--json", "k.json")
        assert refused.exit_code == 2 and "k.json.partial" in refused.stderr
    assert (tmp_path / "k.json.partial").read_bytes() == before


def test_a_run_stored_without_families_is_grouped_like_one_with_them(cli, tmp_path):
    results = [result(op.lower(), ABORT, (op,)) for op in ("LESS", "GREATER", "EQUAL")]
    made = stored(tmp_path / "made.json", [*results, result("add", PASS)])
    shown = cli("report", made).stdout
    made.write_text(re.sub(r',"families":\[.*?\]', "", made.read_text()))
    assert "families" not in made.read_text() and cli("report", made).stdout == shown
