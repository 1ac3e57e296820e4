"""Failures come out as a few true causes."""

import re
import subprocess
import sys
from collections import Counter

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import ABORT, OPERATIONS, PASS, TYPES, UNSUPPORTED, result, suite, wrong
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


def tract(context, cause):
    frames = "".join(f"\n  {n}: tract_core::plan::eval_{len(context)}" for n in range(30))
    return f"{context}\n\nCaused by:\n    {cause}\n\nStack backtrace:{frames}"


def iree(op, said):
    return (
        "Error invoking IREE compiler tool iree-compile\nError code: 1\nDiagnostics:\n"
        f"/tmp/tmp{op}/m.mlir:{len(op)}:10: error: {said}\n"
        f'    %3 = torch.operator "onnx.{op.title()}"(%2) : (!torch.none)\n         ^\n\n'
        f"Invoked with:\n iree-compile /tmp/tmp{op}/m.mlir"
    )


ILLEGAL = "failed to legalize operation 'torch.operator' that was explicitly marked illegal"
MESSAGES = {
    "tract": (
        {
            "ADD": tract('Translating node #3 "t3" Add', "Unknown DatumType Bfloat16"),
            "PAD": tract("translating to fact: Tensor { dim: [3] }", "Unknown DatumType Bfloat16"),
            "TILE": "Unknown DatumType Bfloat16\n\nStack backtrace:\n   0: tract_onnx::parse",
            "RELU": tract("Failed analyse", "0: Infering facts\n    1: Impossible to unify F16"),
        },
        ["ADD, PAD and TILE (Unknown DatumType Bfloat16)", "RELU (Impossible to unify F16)"],
    ),
    "iree": (
        {
            "ADD": iree("ADD", "'linalg.broadcast' op input dim 0 should match init dim 1"),
            "PAD": iree("PAD", ILLEGAL),
            "TILE": iree("TILE", ILLEGAL),
        },
        [
            "ADD ('linalg.broadcast' op input dim 0 should match init dim 1)",
            f"PAD ({ILLEGAL}: onnx.Pad)",
            f"TILE ({ILLEGAL}: onnx.Tile)",
        ],
    ),
    "openvino": (
        {"ADD": "Exception from src/a.cpp:7:\nCheck 'x' failed at src/b.h:9:\nNo such layout"},
        ["No such layout"],
    ),
}


@pytest.mark.parametrize("runtime", MESSAGES)
@pytest.mark.parametrize("joined", [False, True], ids=["lines", "one line"])
def test_a_group_is_titled_by_the_line_that_gives_the_cause(runtime, joined):
    messages, expected = MESSAGES[runtime]
    messages = {op: " ".join(text.split()) if joined else text for op, text in messages.items()}
    found = titles(suite(lambda op, **_: op in messages and error(messages[op])))
    assert len(found) == len(expected) and not any("src/" in title for title in found)
    assert all(cause in title for cause, title in zip(expected, found, strict=True))


def test_a_first_line_that_every_message_has_gives_way_to_one_that_differs():
    def observe(op, type, **_):
        why = {"ADD": "the weights do not fit in 512 kB", "PAD": "stride 3 is too large"}.get(op)
        return why and error(f"The model compiler has given up\nin /tmp/{type}/m.bin\n{why}")

    assert titles(suite(observe)) == [
        "20 errors: ADD (the weights do not fit in 512 kB)",
        "20 errors: PAD (stride 3 is too large)",
    ]


def test_what_follows_a_cause_and_differs_for_each_case_does_not_split_it():
    def observe(op, type, variations, **_):
        dump = f"while lowering {type} {' '.join(variations)} of the graph"
        return op == "ADD" and error(f"the tiler has found no valid schedule\n{dump}")

    assert titles(suite(observe)) == ["20 errors: ADD (the tiler has found no valid schedule)"]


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
        for count, outcome in re.findall(r"(\d+) (crash|mismatch|error)", section):
            counts[heading, outcome] = int(count)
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


def test_a_failure_that_needs_several_operations_names_them_all(cli, onnxruntime):
    run = cli("run", "-b", "onnxruntime", "--op", "QUANTIZE", "-k", "requantized_*")
    assert "QUANTIZE and DEQUANTIZE together" in run.stdout and "mismatches: SIN" not in run.stdout
