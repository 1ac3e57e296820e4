"""Failures come out as a few true causes."""

import re
import subprocess
import sys
from collections import Counter

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import ABORT, OPERATIONS, PASS, TYPES, UNSUPPORTED, result, stored, suite, wrong
from msgspec.structs import replace

from nncts.results.groups import group_failures
from nncts.results.records import Mode, Observation, Outcome
from nncts.results.store import load_run

COMPARISONS = "EQUAL", "LESS", "GREATER"
WRONG = wrong()


def titles(results):
    return [group.title for group in group_failures(results)]


def error(message):
    return Observation(Outcome.ERROR, message)


def quantized_comparisons_abort(op, type, **_):
    return op in COMPARISONS and "quant8" in type and ABORT


@pytest.mark.parametrize(
    ("observe", "expected"),
    [
        (quantized_comparisons_abort, ["24 crashes: comparisons on quant8 inputs (SIGABRT)"]),
        (lambda op, **_: op == "TILE" and UNSUPPORTED, []),
        (
            lambda op, **_: op in ("TILE", "PAD", "RELU", "GATHER") and WRONG,
            [f"20 mismatches: {op}" for op in ("GATHER", "PAD", "RELU", "TILE")],
        ),
        (
            lambda op, type, **_: (op, type) in [("ADD", "int32"), ("MUL", "float16")] and WRONG,
            ["4 mismatches: ADD on int32 inputs", "4 mismatches: MUL on float16 inputs"],
        ),
        (
            lambda op, variations, **_: op == "CONV_2D" and "nchw" in variations and WRONG,
            ["10 mismatches: CONV_2D with the nchw variation"],
        ),
        (
            lambda op, type, **_: (type == "float16" or op == "TILE") and WRONG,
            ["48 mismatches: 12 operations on float16 inputs", "16 mismatches: TILE"],
        ),
        (
            lambda op, type, **_: type == "int32" and error(f"{op} has no kernel for 32 bit ints"),
            [
                "48 errors: 12 operations on int32 inputs "
                "(such as: ADD has no kernel for 32 bit ints)"
            ],
        ),
        (
            lambda op, **_: op in ("PAD", "TILE") and error("rejected: OP_FAILED"),
            ["20 errors: PAD (rejected: OP_FAILED)", "20 errors: TILE (rejected: OP_FAILED)"],
        ),
        (
            lambda op, **_: op in ("PAD", "TILE", "RELU", "GATHER") and wrong(f"axes: {op}"),
            ["80 mismatches: 4 operations (axes)"],
        ),
        (
            lambda op, **_: {"ADD": wrong("offset: 1"), "MUL": wrong("factor: 2")}.get(op),
            ["20 mismatches: ADD (offset)", "20 mismatches: MUL (factor)"],
        ),
        (
            lambda op, type, **_: op == "PAD" and {"int32": ABORT, "float32": WRONG}.get(type),
            ["4 crashes: PAD on int32 inputs (SIGABRT)", "4 mismatches: PAD on float32 inputs"],
        ),
    ],
)
def test_planted_causes_come_back(observe, expected):
    assert titles(suite(observe)) == expected


def test_a_rerun_of_failures_alone_keeps_their_causes_apart():
    results = suite(lambda op, **_: op in ("TILE", "PAD", "RELU", "GATHER") and WRONG)
    assert titles([r for r in results if r.observed is WRONG]) == titles(results)


def test_a_driver_that_fails_everything_has_one_cause():
    results = [result(f"case_{n}", ABORT, (f"OP_{n}",)) for n in range(50)]
    assert titles(results) == ["50 crashes: 50 operations (SIGABRT)"]


def test_a_crash_in_a_loop_is_not_blamed_on_what_the_loop_holds():
    loop = result("loop", ABORT, ("WHILE", "LESS", "ZZZ"))
    assert titles([replace(loop, case=replace(loop.case, about=("WHILE",)))]) == [
        "1 crash: WHILE (SIGABRT)"
    ]


def test_results_without_families_take_them_from_the_declarations():
    old = [
        replace(r, case=replace(r.case, families=())) for r in suite(quantized_comparisons_abort)
    ]
    assert titles(old) == ["24 crashes: comparisons on quant8 inputs (SIGABRT)"]


def test_a_mode_is_a_cause():
    results = suite(lambda mode, **_: mode is Mode.TWICE and WRONG, (Mode.PLAIN, Mode.TWICE))
    assert titles(results) == ["240 mismatches: 12 operations in twice mode"]


def test_a_model_of_several_operations_is_blamed_on_the_one_that_fails_alone():
    results = suite(lambda op, **_: op == "GATHER" and WRONG)
    results += [result(op, WRONG, ("GATHER", op)) for op in OPERATIONS[:8]]
    assert titles(results) == ["28 mismatches: GATHER"]


def test_names_tell_failures_from_passes_where_nothing_else_does():
    results = [result("add_flat", PASS), result("add_wide", WRONG), result("add_wide_2", WRONG)]
    assert titles(results) == ["2 mismatches: ADD in add_wide*"]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([PASS, UNSUPPORTED, ABORT, WRONG, wrong("a:"), wrong("b:"), error("")]),
            st.lists(st.sampled_from(OPERATIONS), max_size=2, unique=True).map(tuple),
            st.sampled_from(TYPES),
            st.sampled_from([(), ("nchw",), ("relaxed",)]),
        ),
        min_size=20,
        max_size=80,
    ),
    st.randoms(),
)
def test_each_failure_is_in_one_group_whatever_the_order(kinds, random):
    results = [result(f"case_{n}", *kind, position=n) for n, kind in enumerate(kinds)]
    groups = group_failures(results)
    members = sorted((r for group in groups for r in group.members), key=lambda r: r.position)
    assert members == [r for r in results if r.observed.outcome.failed]
    assert all(r.observed.outcome is group.outcome for group in groups for r in group.members)
    random.shuffle(results)
    assert group_failures(results) == groups


def test_grouping_needs_no_numpy():
    code = "import sys, nncts.report.console; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("columns", [40, 80, 140])
def test_the_console_has_the_matrix_and_then_the_groups(cli, tmp_path, columns):
    def observe(op, type, **_):
        return quantized_comparisons_abort(op, type) or (op == "TILE" and UNSUPPORTED)

    path = stored(tmp_path / "run.json", suite(observe))
    output = cli("report", path, env={"COLUMNS": str(columns)}).stdout
    table, rest = output.split("Each cell")
    assert max(map(len, table.splitlines())) <= columns
    cells = {
        op: [cell for row in map(str.split, table.splitlines()) if op in row for cell in row[1:]]
        for op in ("LESS", "TILE")
    }
    assert cells["LESS"] == ["12", "8F", "4", "4", "4", "4F", "4F"]
    assert cells["TILE"] == ["20U", *["4U"] * 5]
    assert rest.splitlines()[-3] == "  1. 24 crashes: comparisons on quant8 inputs (SIGABRT)"
    assert "\x1b" not in output


def test_the_console_shows_a_failure_of_each_cause_first(cli, tmp_path):
    results = suite(lambda op, **_: {"ADD": WRONG, "RELU": ABORT}.get(op))
    output = cli("report", stored(tmp_path / "run.json", results), "--max-failures", 2).stdout
    shown = [line for line in output.splitlines() if line.startswith("FAIL")]
    assert shown == ["FAIL add_float32", "FAIL relu_float32"]


# The start of each finding's heading in the docs, by the start of its groups' causes.
LITERT_FINDINGS = {
    "comparisons on quant8 inputs": "Quantized comparisons",
    "BIDIRECTIONAL_SEQUENCE_RNN": "A batch-major bidirectional RNN",
}


def documented_failures():
    """How many of Android's cases each finding accounts for, by heading and outcome."""
    page = (ROOT / "docs" / "findings-litert.md").read_text(encoding="utf-8")
    part = page.partition("## Optimized and reference kernels")[2].partition("\n## ")[0]
    counts = Counter()
    for section in part.split("\n### ")[1:]:
        heading = next((h for h in LITERT_FINDINGS.values() if section.startswith(h)), section)
        for outcome, count in re.findall(r"(Crash|Mismatch|Error)e?s: (\d+)", section):
            counts[heading, outcome.lower()] = int(count)
    return counts


def test_literts_groups_on_androids_suite_are_the_documented_findings(cli, shared):
    pytest.importorskip("ai_edge_litert")
    run = cli("run", shared / "corpus" / "aosp", "--backend", "litert")
    groups = group_failures(load_run(run.stored_at).results)
    assert len(groups) <= 15
    counts = Counter()
    for group in groups:
        finding = LITERT_FINDINGS[group.cause.partition(" (")[0]]
        counts[finding, group.outcome] += len(group.members)
    assert counts == documented_failures()
