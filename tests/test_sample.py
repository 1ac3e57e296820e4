"""`--sample`, and what a long run says of its time."""

import io
import random
from contextlib import redirect_stderr

import pytest
from conftest import ROOT

from nncts.graph.info import CaseInfo
from nncts.report.progress import progress
from nncts.results.records import Observation, Outcome, Result
from nncts.results.verdicts import judge
from nncts.run.sampling import sampling_order

POOLING = ROOT / "specs" / "pooling"
FAULTY = ["-b", "benchmarks.faulty_drivers.driver:Faulty", "-o", "fault=max_pool_starts_from_zero"]


def made_up_cases(seed):
    draw = random.Random(seed)
    return [
        (
            "spec",
            CaseInfo(
                f"case_{number}",
                draw.randrange(20),
                "",
                (draw.choice("ABCDE"),),
                draw.choice(["float32", "float16", "quant8_asymm", "int32"]),
                (),
                tuple(draw.sample(["relaxed", "nchw"], draw.randrange(2))),
                forms=tuple(draw.sample(range(30), draw.randrange(4))),
            ),
        )
        for number in range(draw.randrange(1, 120))
    ]


@pytest.mark.parametrize("seed", range(30))
def test_operations_come_first_then_types_then_forms(seed):
    cases = made_up_cases(seed)
    order = list(sampling_order(cases))
    assert sorted(order) == list(range(len(cases)))
    picks = [cases[place][1] for place in order]
    for kind in (lambda case: case.operations), (lambda case: (case.operations, case.type)):
        kinds = set(map(kind, picks))
        assert set(map(kind, picks[: len(kinds)])) == kinds
    forms = {form for case in picks for form in case.forms}
    assert {form for case in picks[: len(kinds) + len(forms)] for form in case.forms} == forms
    backwards = cases[::-1]
    assert [backwards[place][1] for place in sampling_order(backwards)] == picks


def test_list_run_and_shards_agree(cli):
    names = cli("list", POOLING, "--sample", 12).stdout.split()
    run = cli("run", POOLING, "--sample", 12)
    assert [r["case"]["name"] for r in run.results] == names
    assert len(names) == 12
    assert "sample of 12" in run.stdout
    assert not any("forms" in r["case"] for r in run.results)
    shards = [cli("list", POOLING, "--sample", 12, "--shard", f"{i}/2") for i in (1, 2)]
    assert [len(shard.stdout.split()) for shard in shards] == [6, 6]
    assert sorted(name for shard in shards for name in shard.stdout.split()) == sorted(names)


def test_a_sample_is_of_what_filters_and_modes_leave(cli):
    signed = cli("run", POOLING, "--sample", 3, "--mode", "signed", "--op", "MAX_POOL_2D")
    assert [r["case"]["operations"] for r in signed.results] == [["MAX_POOL_2D"]] * 3


def test_an_update_from_a_sample_keeps_the_other_entries(cli, tmp_path):
    baseline = tmp_path / "known.yaml"
    command = "run", POOLING, *FAULTY, "--baseline", baseline, "--update-baseline"
    cli(*command, cwd=ROOT)
    whole = baseline.read_text()
    assert whole.count("max_pool") > 6
    assert cli(*command, "--sample", 6, cwd=ROOT).exit_code == 0
    assert baseline.read_text() == whole


def test_shards_of_different_samples_do_not_merge(cli, tmp_path):
    files = tmp_path / "1.json", tmp_path / "2.json"
    for number, file in enumerate(files, 1):
        cli("run", POOLING, "--sample", 4 * number, "--shard", f"{number}/2", "--json", file)
    assert "their uses of --sample differ" in cli("report", *files).output


def piped_lines(cases, seconds_each, carried_over=0):
    """With the time of each."""
    case = CaseInfo("case", 1, "", ("ADD",), "float32", (), ())
    verdict = judge(Result("spec", 0, case, Observation(Outcome.PASS)), None)
    now, lines = 0.0, []
    with redirect_stderr(io.StringIO()) as stream, progress("advice", lambda: now) as on_verdict:
        for done in range(1, cases + 1):
            now += seconds_each if done > carried_over else 1e-5
            on_verdict(verdict, done / cases)
            lines += [(now, line) for line in stream.getvalue().splitlines()[len(lines) :]]
    return lines


def test_a_quick_run_prints_no_progress():
    assert piped_lines(9000, 0.001) == []


def test_a_run_of_five_minutes_prints_little_and_no_advice():
    lines = [line for _, line in piped_lines(3000, 0.1)]
    assert len(lines) == 3
    assert lines[0].endswith("0 failing, about 5 minutes left")


@pytest.mark.parametrize("carried_over", [0, 5000])
def test_a_long_run_gets_its_advice_once_and_early(carried_over):
    lines = piped_lines(3600 + carried_over, 1, carried_over)
    ((when, line),) = [(when, line) for when, line in lines if "advice" in line]
    assert when < 15
    assert line == "about 60 minutes to go; advice"
