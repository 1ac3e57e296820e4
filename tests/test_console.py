"""What a run prints: little if it is green, and else one example for each cause."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import ABORT, OPERATIONS, PASS, UNSUPPORTED, result, stored, suite, wrong
from msgspec.structs import replace

from nncts.compare.tolerances import PRESETS, Preset, Rule
from nncts.report.console import Detail, print_report
from nncts.report.overview import caveats, overall
from nncts.report.unsupported import unsupported_reasons
from nncts.results.baseline import Baseline, Entry
from nncts.results.records import Conditions, Mode, Observation, Outcome, Run, Shard, SpecRecord
from nncts.results.verdicts import assess

COMPARISONS = "EQUAL", "LESS", "GREATER"
FAILURE = result("bad", ABORT)
GOOD = result("good", PASS)


def declined(message):
    return Observation(Outcome.UNSUPPORTED, message)


def mixed(op, type, **_):
    return (op in COMPARISONS and "quant8" in type and ABORT) or (op == "TILE" and UNSUPPORTED)


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:02}")


def sixty_causes():
    failures = [
        result(f"bad_{n}_{k}", wrong(), (f"OP_{n}",), f"type{n % 15}")
        for n in range(60)
        for k in range(2)
    ]
    passes = [
        result(f"good_{n}_{k}", PASS, (f"OP_{n}",), f"type{n % 15}")
        for n in range(60)
        for k in range(9)
    ]
    reasons = [result(f"no_{n}", declined(f"it lacks {word(n)}"), ("ADD",)) for n in range(40)]
    return failures + passes + reasons


def made(results, **conditions):
    specs = {"spec.mod.py": SpecRecord("spec.mod.py", "spec.mod.py")}
    return Run(conditions=Conditions("0", "driver", **conditions), specs=specs, results=results)


def test_a_green_run_is_a_table_by_family_and_the_verdict(cli):
    run = cli("run", "--op", "EQUAL,LESS,RELU", "--variation", "float32")
    count = len(run.results)
    assert len(run.output.splitlines()) <= 15 and run.stdout.split()[:2] == ["family", "passed"]
    table = run.stdout.partition("\n\n")[0]
    rows = dict(re.findall(r"(\w+(?: \w+)*)  +(\d+)(?=  |$)", table, re.MULTILINE))
    assert "comparisons" in rows and sum(map(int, rows.values())) == count
    assert run.stdout.splitlines()[-2] == f"All {count} passed"
    assert run.stdout.splitlines()[-1].startswith(f"{count} cases: {count} passed")
    assert "\nEQUAL " in cli("report", run.stored_at, "-v").stdout


def test_a_green_run_imports_no_rich(cli, three_cases):
    assert " rich" not in cli("run", three_cases, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr


@pytest.mark.parametrize("terminal", [False, True])
def test_a_green_gate_stays_short_whatever_it_has_to_say(capsys, monkeypatch, terminal):
    flaky = [result(f"bad_flaky_{n}", replace(ABORT, flaky=True, log="a\nb")) for n in range(9)]
    run = made(sixty_causes() + flaky, modes=tuple(Mode), half_precision=True)
    gone = [Entry("failure", name=f"gone_{n}*") for n in range(30)]
    baseline = Baseline(
        patterns=[Entry("flaky", name="bad_*"), Entry("unsupported", name="no_*"), *gone]
    )
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    print_report(assess(run, baseline), Detail())
    shown = capsys.readouterr().out
    assert len(shown.splitlines()) <= 12
    assert not terminal or max(map(len, shown.splitlines())) <= 80
    for said in "No new failures; 129 known", "bad_flaky_0", "gone_0", "it lacks", "half precision":
        assert said in " ".join(shown.split())


def test_a_red_run_shows_what_failed_an_example_and_last_the_causes(cli, tmp_path):
    shown = cli("report", stored(tmp_path / "run.json", suite(mixed))).stdout
    table = [row.split() for row in shown.partition("Each cell")[0].splitlines()]
    assert table == [
        ["operation", "all", "quant8", "q8", "signed"],
        *([op, "12", "8F", "4F", "4F"] for op in sorted(COMPARISONS)),
    ]
    assert shown.count("rerun:") == 1 and "\x1b" not in shown
    assert "20 unsupported: no such kernel (TILE on 5 types)" in shown
    assert shown.splitlines()[-4:-1] == [
        "  1. 24 crashes: comparisons on quant8 inputs (SIGABRT)",
        "",
        "24 failed",
    ]


@pytest.mark.parametrize("columns", [40, 80, 140])
def test_verbose_gives_the_whole_matrix(cli, tmp_path, columns):
    path = stored(tmp_path / "run.json", suite(mixed))
    table = cli("report", path, "-v", env={"COLUMNS": str(columns)}).stdout.split("Each cell")[0]
    assert max(map(len, table.splitlines())) <= columns
    cells = {
        op: [cell for row in map(str.split, table.splitlines()) if op in row for cell in row[1:]]
        for op in OPERATIONS
    }
    assert cells["LESS"] == ["12", "8F", "4", "4", "4", "4F", "4F"]
    assert cells["TILE"] == ["20U", *["4U"] * 5] and cells["ADD"] == ["20", *["4"] * 5]


@pytest.mark.parametrize(("asked", "count"), [((), 2), (("--max-failures", 3), 3)])
def test_each_cause_has_one_example_before_any_has_two(cli, tmp_path, asked, count):
    results = suite(lambda op, **_: {"ADD": wrong(), "RELU": ABORT}.get(op))
    shown = cli("report", stored(tmp_path / "run.json", results), *asked).stdout
    names = re.findall("^FAIL (.*)", shown, re.MULTILINE)
    assert names[:2] == ["relu_float32", "add_float32"] and len(names) == count


def test_sixty_causes_fit_a_few_screens(cli, tmp_path):
    path = stored(tmp_path / "run.json", sixty_causes())
    shown = cli("report", path, env={"COLUMNS": "80"}).stdout
    assert len(shown.splitlines()) < 150 and shown.count("rerun:") == 10
    assert max(map(len, shown.partition("Each cell")[0].splitlines())) <= 80
    assert "... and 80 failures in 40 more groups" in shown
    whole = cli("report", path, "-v").stdout
    assert whole.count("rerun:") == 60 and " 60. 2 mismatches" in whole


def test_a_red_gate_is_about_what_is_new(cli, write, tmp_path):
    known = write("known.yaml", "")
    cli(
        "report",
        stored(tmp_path / "a.json", suite(mixed)),
        "--baseline",
        known,
        "--update-baseline",
    )
    news = {
        "ADD": wrong(),
        "PAD": declined("no room for PAD"),
        "RELU": declined("no room for RELU"),
    }
    later = stored(tmp_path / "b.json", suite(lambda op, **case: news.get(op) or mixed(op, **case)))
    shown = cli("report", later, "--baseline", known).stdout
    assert "EQUAL" not in shown and "24 known failures in 1 more group" in shown
    assert "\n40 lost support: no room for PAD/RELU" in shown and shown.count("rerun:") == 2
    assert shown.splitlines()[-3] == "20 new failures, 40 lost support; 24 known"


def test_a_long_message_is_capped_and_the_place_follows_it(cli, tmp_path):
    lines = [
        "x" * 3000,
        *(f"line {n}" for n in range(200)),
        "the cause",
        "Stack backtrace:",
        "0: f",
    ]
    path = stored(
        tmp_path / "run.json", [result("a", Observation(Outcome.ERROR, "\n".join(lines)))]
    )
    shown = cli("report", path, "--junit", "j.xml", "--markdown", "s.md").stdout
    assert len(shown) < 1500 and "| the cause\n  at spec.mod.py:1\n" in shown
    for page in "j.xml", "s.md":
        text = (tmp_path / page).read_text()
        assert "x" * 1001 not in text and "line 100" not in text and "more lines" in text
        assert "| 0: f\nat spec.mod.py:1\n" in text


def test_a_cause_in_the_middle_of_a_capped_message_is_not_lost(cli, tmp_path):
    message = f"{'banner ' * 40}m.mlir:8:1: error: no such lowering %3 = {'operand ' * 40}"
    path = stored(tmp_path / "run.json", [result("a", Observation(Outcome.ERROR, message))])
    assert "\n  cause: no such lowering\n" in cli("report", path).stdout


@pytest.mark.parametrize(
    ("results", "knows", "words"),
    [
        ([GOOD] * 1378, False, "All 1,378 passed"),
        ([GOOD, result("no", UNSUPPORTED)], False, "No failures; 1 passed, 1 unsupported"),
        ([GOOD, FAILURE, FAILURE], False, "2 failed"),
        ([GOOD, FAILURE], True, "No new failures; 1 known"),
        ([FAILURE, result("new", ABORT)], True, "1 new failure; 1 known"),
        ([result("bad", PASS)], True, "1 known failure now passes"),
        ([FAILURE] * 10, True, "Nothing passed; 10 known"),
        ([result("no", UNSUPPORTED)], False, "Nothing was tested"),
    ],
)
def test_the_verdict_in_words(results, knows, words):
    baseline = Baseline(patterns=[Entry("failure", name="bad")]) if knows else None
    assert overall(assess(made(results), baseline)) == words


def test_the_notes_say_how_a_run_differs_from_a_plain_one():
    assert not caveats(made([], tolerances=PRESETS[Preset.DEFAULT]))
    rules = Rule(atol=9), *PRESETS[Preset.CTS]
    notes = caveats(made([], tolerances=rules, shard=Shard(2, 8), modes=(Mode.TWICE,)))
    assert "2 of 8" in notes["shard"] and "twice" in notes["modes"]
    assert "1 configured rule and cts" in notes["tolerances"]


def test_reasons_that_differ_in_names_or_numbers_are_one():
    messages = [
        *(f"no kernel for {op}({n}) in node 't{n}'" for n, op in enumerate(OPERATIONS)),
        *(f"rank {rank} is too high" for rank in (5, 6)),
        *(f"the device lacks float16: {word(n)} says no" for n in range(5)),
        "the delegate left it on the CPU",
    ]
    reasons = unsupported_reasons(result("a", declined(message)) for message in messages)
    assert [(len(reason.members), reason.text) for reason in reasons] == [
        (12, "no kernel for * in node *"),
        (5, "the device lacks float16"),
        (2, "rank * is too high"),
        (1, "the delegate left it on the CPU"),
    ]


@given(st.lists(st.text("aB_1 :,'\"[]()\n", max_size=30), max_size=12))
def test_each_unsupported_case_has_one_reason(messages):
    results = [result(f"case_{n}", declined(message)) for n, message in enumerate(messages)]
    reasons = unsupported_reasons([*results, GOOD])
    assert sorted(r.case.name for each in reasons for r in each.members) == sorted(
        r.case.name for r in results
    )
    assert all(reason.text and reason.text.isprintable() for reason in reasons)
