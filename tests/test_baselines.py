import codecs
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from misbehaving import options


@pytest.fixture
def gate(cli, three_cases):
    """Runs three cases against known.yaml, with the fault on the second."""

    def run(fault, *arguments, on=2, spec=three_cases):
        return cli(
            "run", spec, *options(fault=fault, on=on), "--baseline", "known.yaml", *arguments
        )

    return run


def entries(tmp_path):
    return yaml.safe_load((tmp_path / "known.yaml").read_text()).get("known", [])


def pinned(tmp_path):
    return [
        name for e in entries(tmp_path) for cases in e.get("cases", {}).values() for name in cases
    ]


def known(write, *lines):
    return write("known.yaml", "\n".join(["nncts-baseline: 1", "known:", *lines]))


@pytest.mark.parametrize(
    ("before", "after", "exit_code", "said"),
    [
        ("value", "value", 0, "known failure: 1"),
        ("abort", "abort", 0, "known failure: 1"),
        ("decline", "decline", 0, "1 unsupported"),
        ("far", "value", 0, "known failure: 1"),
        ("decline", "nothing", 0, "gained support"),
        ("nothing", "value", 1, "new failure"),
        ("nothing", "decline", 1, "lost support"),
        ("value", "decline", 1, "lost support"),
        ("value", "abort", 1, "changed failure"),
        ("value", "shape", 1, "changed failure"),
        ("shape", "value", 1, "changed failure"),
        ("decline", "value", 1, "changed failure"),
        ("value", "far", 1, "error grew"),
        ("value", "everywhere", 1, "error grew"),
        ("value", "nan", 1, "error grew"),
        ("value", "nothing", 1, "now passes"),
    ],
)
def test_each_kind_of_change(gate, tmp_path, before, after, exit_code, said):
    assert gate(before, "--update-baseline").exit_code == 0
    run = gate(after, "--junit", "junit.xml")
    assert run.exit_code == exit_code and said in run.stdout
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert int(root.get("failures")) + int(root.get("errors")) == exit_code
    gate(after, "--update-baseline")
    assert gate(after).exit_code == 0


def test_an_update_keeps_reasons_and_unselected_entries_and_is_stable(gate, tmp_path):
    gate("value", "--update-baseline", on="1+2")
    path = tmp_path / "known.yaml"
    document = yaml.safe_load(path.read_text())
    for entry in document["known"]:
        entry["reason"] = "ticket 12: the sign unit"
    path.write_text(yaml.safe_dump(document))
    gate("nothing", "--update-baseline", "-k", "first")
    assert pinned(tmp_path) == ["neg_second"]
    gate("far", "--update-baseline")
    assert [entry["reason"] for entry in entries(tmp_path)] == ["ticket 12: the sign unit"]
    before = path.read_text()
    gate("far", "--update-baseline", "--jobs", 1)
    assert path.read_text() == before


def test_an_update_excuses_no_future_case(gate, write, three_cases):
    gate("value", "--update-baseline", on="1+2+3+4")
    write("neg.mod.py", three_cases.read_text().replace('("third", 3)', '("third", 3), ("4th", 4)'))
    assert "new failure: 1" in gate("value", on="1+2+3+4").stdout


def test_it_holds_in_another_checkout_by_folder_or_by_file(gate, tmp_path, three_cases):
    gate("value", "--update-baseline")
    before = (tmp_path / "known.yaml").read_text()
    (tmp_path / "else/where").mkdir(parents=True)
    shutil.copy(three_cases, tmp_path / "else/where")
    assert gate("value", spec="else").exit_code == 0
    gate("value", "--update-baseline", spec="else/where/neg.mod.py")
    assert (tmp_path / "known.yaml").read_text() == before


def test_a_shifted_suffix_is_noticed(gate, write, tmp_path, three_cases):
    unnamed = three_cases.read_text().replace(", name=name", "")
    write("neg.mod.py", unnamed)
    gate("value", "--update-baseline")
    (tmp_path / "known.yaml").write_text(
        (tmp_path / "known.yaml").read_text().replace("reason: ", "reason: mine ")
    )
    write("neg.mod.py", unnamed.replace('("second", 2)', '("new", 9), ("second", 2)'))
    run = gate("value", on="2+9")
    assert run.exit_code == 1
    assert "entry of this name is for a different case" in run.stdout
    assert 'knows this case as "neg_2"' in run.stdout
    gate("value", "--update-baseline")
    assert pinned(tmp_path) == ["neg_3"] and entries(tmp_path)[0]["reason"].startswith("mine")


def test_two_suites_with_one_name_share_a_baseline(gate, write, three_cases):
    first = write("aosp/specs/V1_0/neg.mod.py", three_cases.read_text())
    second = write("one/specs/V1_0/neg.mod.py", three_cases.read_text().replace("5", "6"))
    gate("value", "--update-baseline", spec=first)
    assert gate("value", spec=second).exit_code == 1
    gate("value", "--update-baseline", spec=second)
    assert [gate("value", spec=spec).exit_code for spec in (first, second, ".")] == [0, 0, 0]


def test_entries_that_match_nothing_are_flagged_and_pins_dropped(
    gate, write, tmp_path, three_cases
):
    known(write, "- {outcome: crash, name: 'gone_*'}")
    gate("value", "--update-baseline")
    write("neg.mod.py", three_cases.read_text().replace('("second", 2), ', ""))
    run = gate("value")
    assert run.exit_code == 0 and "gone_*" in run.stdout and "neg_second" in run.stdout
    gate("value", "--update-baseline")
    assert entries(tmp_path) == [{"outcome": "crash", "name": "gone_*"}]


@pytest.mark.parametrize(
    ("pattern", "exit_code"),
    [
        ("name: 'NEG_s*'", 0),
        ("name: second", 1),
        ("name: neg_second, op: ADD", 1),
        ("name: neg_second, op: neg, variation: float32, mode: plain", 0),
        ("name: neg_second, mode: twice", 1),
        ("op: NEG", 1),
    ],
)
def test_patterns(gate, write, pattern, exit_code):
    known(write, f"- {{outcome: mismatch, reason: ours, {pattern}}}")
    assert gate("value").exit_code == exit_code
    gate("value", "--update-baseline")
    assert gate("value").exit_code == 0


def test_a_case_marked_never_to_run_does_not_reach_the_driver(gate, write, tmp_path):
    known(write, "- {outcome: never-run, name: neg_second, reason: kills the board}")
    run = gate("lose-board", "--update-baseline")
    assert (run.outcomes, run.exit_code) == (["pass", "never-run", "pass"], 0)
    assert not (tmp_path / "board-down").exists()


def test_a_flaky_case_fails_unless_it_is_known(gate, tmp_path):
    gate("abort", "--update-baseline")
    assert "flaky: 1" in gate("flaky", "--retries", 1).stdout
    (tmp_path / "struck").unlink()
    gate("flaky", "--retries", 1, "--update-baseline")
    assert entries(tmp_path)[0]["outcome"] == "flaky"
    assert [gate(fault).exit_code for fault in ("abort", "nothing")] == [0, 0]


def test_a_fault_of_the_rig_never_becomes_known(gate, tmp_path):
    assert gate("lose-board", "--update-baseline").exit_code == 1
    assert pinned(tmp_path) == []


def test_report_updates_a_baseline_too(cli, three_cases):
    stored = cli("run", three_cases, *options(fault="value", on=2)).stored_at
    assert cli("report", stored).exit_code == 1
    cli("report", stored, "--baseline", "known.yaml", "--update-baseline")
    assert cli("report", stored, "--baseline", "known.yaml").exit_code == 0


def test_a_gtest_skip_list(gate, tmp_path):
    lines = "# ours\r\nGeneratedTests.neg_second\r\nGeneratedTests.gone\r\nValidationTest.*\r\n"
    lines += "TestGenerated/DynamicOutputShapeTest.Test/neg_first\r\n"
    (tmp_path / "known.yaml").write_bytes(codecs.BOM_UTF8 + lines.encode())
    run = gate("abort")
    assert run.exit_code == 0 and "gone" in run.stdout
    assert gate("abort", on="1+2").exit_code == 1
    assert "cannot be updated" in gate("abort", "--update-baseline").stderr


def test_ones_own_skip_list(cli, shared):
    corpus = shared / "corpus"
    arguments = "--baseline", corpus / "one-gtest-skip-list.txt", *options(fault="fail")
    run = cli("run", corpus / "one", "--case", "cast_float16_to_float16", *arguments)
    assert (run.outcomes, run.exit_code) == (["error"], 5)
    assert "known failure: 1" in run.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_as_windows_saves_it(gate, tmp_path, encoding):
    gate("value", "--update-baseline")
    path = tmp_path / "known.yaml"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert gate("value").exit_code == 0


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "known.yaml:1: it is neither"),
        (b"\xff\x00\x01", "known.yaml:1: "),
        (b"nncts-baseline: 2", "format version 2"),
        (b"nncts-baseline: 1\nknown:\n- outcome: crahs\n  name: x", "known.yaml:3: "),
        (
            b"nncts-baseline: 1\nknown:\n- outcome: crash\n  nmae: x",
            'known.yaml:4: unknown key "nmae"',
        ),
        (b"nncts-baseline: 1\nknown:\n- outcome: crash", "known.yaml:3: an entry needs"),
        (b"nncts-baseline: 1\nknown:\n- outcome: crash\n  name: *x", "known.yaml:4: aliases"),
        (b"nncts-baseline: 1\nknown:\n- outcome: crash\n  cases: {a: {b: 12", "known.yaml:"),
        (
            b"nncts-baseline: 1\nknown:\n- outcome: crash\n  cases: {a: {b: 12}}",
            "not a fingerprint",
        ),
        (b"Suite.one\nnot a name", "known.yaml:2: "),
    ],
)
def test_a_broken_baseline_is_refused_and_left_as_it_is(gate, tmp_path, content, said):
    (tmp_path / "known.yaml").write_bytes(content)
    run = gate("value", *["--update-baseline"] * bool(content))
    assert run.exit_code == 2 and said in run.stderr
    assert (tmp_path / "known.yaml").read_bytes() == content


def test_two_suites_that_look_alike_keep_all_their_entries(gate, write, three_cases):
    write("a/x/y/neg.mod.py", three_cases.read_text())
    write("b/x/y/neg.mod.py", three_cases.read_text().replace("5", "6"))
    gate("value", "--update-baseline", spec=".")
    assert "known failure: 3" in gate("value", spec=".").stdout


def test_a_reason_outlives_an_edit_of_its_case(gate, write, tmp_path, three_cases):
    gate("value", "--update-baseline")
    path = tmp_path / "known.yaml"
    path.write_text(path.read_text().replace("reason: ", "reason: mine "))
    write("neg.mod.py", three_cases.read_text().replace("5", "6"))
    gate("value", "--update-baseline")
    assert [entry["reason"][:4] for entry in entries(tmp_path)] == ["mine"]


def test_a_skip_list_with_nothing_left(gate, write):
    write("known.yaml", "# all fixed")
    assert [gate(fault).exit_code for fault in ("nothing", "value")] == [0, 1]


def test_known_bugs_of_an_adapter_alone_are_not_green(gate):
    assert gate("bug", "--update-baseline", on="1+2+3").exit_code == 5


def test_a_case_that_another_baseline_left_out_fails(cli, gate, write):
    known(write, "- {outcome: never-run, name: neg_second}")
    stored = gate("nothing").stored_at
    assert cli("report", stored, "--baseline", known(write)).exit_code == 1
