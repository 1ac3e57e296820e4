import json
import shutil
import tempfile
from pathlib import Path

import made_up_runs as made
import numpy as np
import pytest
from conftest import NNCTS
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import ABORT, PASS
from misbehaving import options
from msgspec.structs import replace

from nncts.compare.mismatch import Element, Mismatch
from nncts.errors import UsageError
from nncts.files import replacing
from nncts.graph.info import CaseInfo
from nncts.results import records
from nncts.results.baseline import load_baseline
from nncts.results.store import Journal, journal_path, load_run, save_run

FORMAT_1 = Path(__file__).parent / "formats"


def facts(results):
    return [{**result, "observed": {**result["observed"], "seconds": 0}} for result in results]


def test_a_report_comes_from_the_stored_run_alone(cli, tmp_path, three_cases):
    labels = "--label", "build=7", "--junit", "first.xml"
    run = cli("run", three_cases, *options(fault="nan", on=2), *labels)
    assert run.stored["labels"] == {"build": "7"} and run.stored["conditions"]["tolerances"]
    assert run.observed[1]["mismatches"][0]["excerpt"]["actual"] == ["nan", -5, 7]
    three_cases.unlink()
    again = cli("report", run.stored_at, "--junit", "second.xml")
    assert (again.stdout, again.exit_code) == (run.stdout, 1)
    assert (tmp_path / "second.xml").read_bytes() == (tmp_path / "first.xml").read_bytes()


def test_three_merged_shards_equal_the_whole(cli, shared):
    arguments = "run", shared / "corpus/aosp/V1_1", "-K", "mobilenet", *options(fault="value")
    whole = cli(*arguments)
    shards = [cli(*arguments, "--shard", f"{number}/3") for number in (1, 2, 3)]
    assert max(len(shard.results) for shard in shards) < 1.1 * len(whole.results) / 3
    files = [shard.stored_at for shard in shards]
    merged = cli("report", *reversed(files), "--json", "merged.json")
    assert facts(merged.results) == facts(whole.results)
    assert merged.stored["conditions"] == whole.stored["conditions"]
    assert "shard 2/3" in cli("report", *files[::2]).stderr
    assert "more than once" in cli("report", *files, files[0]).stderr
    other = cli(*arguments, "--shard", "3/3", "--tolerance", "cts").stored_at
    assert "tolerances differ" in cli("report", *files[:2], other).stderr


@pytest.mark.parametrize("change", [('"first"', '"third_too"'), ("5, -7", "5, -8")])
def test_shards_of_two_versions_of_a_spec_do_not_merge(cli, write, three_cases, change):
    arguments = "run", three_cases, "-K", "third", "--shard"
    first = cli(*arguments, "1/2").stored_at
    assert cli("report", first, cli(*arguments, "2/2").stored_at).exit_code == 0
    write(three_cases.name, three_cases.read_text().replace(*change))
    assert "neg.mod.py differs" in cli("report", first, cli(*arguments, "2/2").stored_at).stderr


def test_from_reruns_failures_or_one_group(cli, write, three_cases):
    write("other.mod.py", three_cases.read_text().replace('"NEG"', '"NGE"'))
    stored = cli("run", ".", *options(fault="abort", on=2)).stored_at
    assert "--from needs --backend" in cli("run", "--from", stored).stderr
    again = cli("run", "--from", stored, "--backend", "ref")
    assert again.names == ["neg_second", "other_first", "other_second", "other_third"]
    group = cli("run", "--from", stored, "--group", 2, "--backend", "ref")
    assert (group.names, group.exit_code) == (["neg_second"], 0)
    write("other.mod.py", three_cases.read_text())
    assert cli("run", "--from", stored, "--backend", "ref").outcomes == ["pass"] * 4


def test_dump_saves_failing_tensors_inside_its_folder(cli, write, tmp_path, three_cases):
    write("neg.mod.py", three_cases.read_text().replace('"second"', '"/../../x"'))
    cli("run", three_cases, *options(fault="value", on=2), "--dump", "dump")
    (path,) = (tmp_path / "dump").iterdir()
    with np.load(path) as arrays:
        saved = {name: array.tolist() for name, array in arrays.items()}
    assert saved == {"input_0": [2, 5, -7], "expected_0": [-2, -5, 7], "actual_0": [-1, -5, 7]}


@pytest.mark.parametrize(
    ("before", "after", "said", "exit_code"),
    [
        ("nothing", "nothing", "unchanged: 3 cases", 0),
        ("nothing", "abort", "broke: 1 case\n  neg_second: pass -> crash", 1),
        ("value", "nothing", "fixed: 1 case", 0),
        ("nothing", "decline", "lost support: 1 case", 1),
        ("decline", "nothing", "gained support: 1 case", 0),
        ("value", "far", "error grew: 1 case", 1),
        ("value", "everywhere", "error grew: 1 case", 1),
        ("value", "shape", "fails differently: 1 case", 1),
        ("nothing", "lose-board", "the rig failed on 2", 1),
        ("value", "abort", "fails differently: 1 case", 1),
    ],
)
def test_diff(cli, three_cases, before, after, said, exit_code):
    runs = (cli("run", three_cases, *options(fault=fault, on=2)) for fault in (before, after))
    compared = cli("diff", *(run.stored_at for run in runs))
    assert said in compared.stdout and compared.exit_code == exit_code


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\x00", b'{"format": "nncts-results", "ver'])
def test_what_is_no_result_file_is_refused(cli, tmp_path, content):
    (tmp_path / "run.json").write_bytes(content)
    refused = cli("report", "run.json")
    assert (
        refused.exit_code == 2 and "run.json: it is not a whole nncts result file" in refused.stderr
    )


def test_files_of_format_1_still_open(cli, three_cases):
    """Also pins the fingerprints, on which users' baselines depend."""
    baseline = "--baseline", FORMAT_1 / "baseline-1.yaml"
    assert "known failure: 1" in cli("report", FORMAT_1 / "results-1.json", *baseline).stdout
    assert cli("run", three_cases, *options(fault="value", on=2), *baseline).exit_code == 0


@pytest.mark.parametrize(
    ("files", "exit_codes", "said"),
    [
        ("every-outcome.json", [1, 0], "known failure: 15\n24 cases: 5 passed, 15 failed"),
        ("shard-1.json shard-2.json", [1, 0], "known failure: 6\n11 cases: 3 passed, 6 failed"),
        ("broken.json", [1, 1], "1 passed, 1 failed (1 rig), 1 spec did not load"),
        ("fuzz.json", [0, 0], "2 cases: 2 passed"),
    ],
)
def test_the_first_releases_files_give_the_verdicts_that_it_gave(cli, files, exit_codes, said):
    paths = [FORMAT_1 / "1" / name for name in files.split()]
    runs = cli("report", *paths), cli("report", *paths, "--baseline", FORMAT_1 / "1/known.yaml")
    assert [run.exit_code for run in runs] == exit_codes and said in runs[1].stdout


@pytest.mark.parametrize("path", sorted(FORMAT_1.rglob("*.json")), ids=lambda path: path.name)
def test_the_first_releases_runs_open_whole(tmp_path, path):
    save_run(load_run(path), tmp_path / "again.json")
    old, new = (json.loads(each.read_bytes()) for each in (path, tmp_path / "again.json"))
    assert old.pop("conditions").items() <= new["conditions"].items() and old.items() <= new.items()


def test_an_update_of_the_first_releases_baseline_loses_nothing(cli, tmp_path):
    old = shutil.copy(FORMAT_1 / "1/known.yaml", tmp_path)
    before = load_baseline(Path(old))
    run = cli("report", FORMAT_1 / "1/every-outcome.json", "--baseline", old, "--update-baseline")
    after = load_baseline(Path(old))
    assert "added 0, removed 0, changed 0" in run.stdout and after.backends == ("assorted:Driver",)
    assert [replace(pin, message="") for pin in after.pins.values()] == list(before.pins.values())
    assert (
        after.patterns == before.patterns and "message=stride * is wrong" in Path(old).read_text()
    )


def test_diff_fails_on_cases_that_vanish_and_on_new_ones_that_fail(cli, tmp_path):
    one = made.stored(tmp_path / "one.json", [made.result("a", PASS)])
    two = made.stored(tmp_path / "two.json", [made.result("a", PASS), made.result("b", PASS)])
    bad = made.stored(tmp_path / "bad.json", [made.result("a", PASS), made.result("b", ABORT)])
    vanished, new = cli("diff", two, one), cli("diff", one, bad)
    assert vanished.exit_code == 1 and "only in the first run: 1 case\n  b" in vanished.stdout
    assert new.exit_code == 1 and "new, and failing: 1 case\n  b: crash" in new.stdout
    assert (
        cli("diff", one, two).exit_code == cli("diff", two, one, "--allow-missing").exit_code == 0
    )


def test_from_fails_on_failures_that_are_declined_or_gone(cli, write, three_cases):
    failed = cli("run", three_cases, *options(fault="value", on="1+2")).stored_at
    assert cli("list", "--from", failed).stdout.split() == ["neg_first", "neg_second"]
    declined = cli("run", "--from", failed, *options(fault="decline", on=2))
    assert declined.exit_code == 1 and "is now declined" in declined.stdout
    write("neg.mod.py", three_cases.read_text().replace('("second", 2), ', ""))
    gone = cli("run", "--from", failed, *options())
    assert gone.exit_code == 1 and "1 stored failure, such as neg_second" in gone.stdout


def test_export_takes_the_selection_of_run(cli, tmp_path, three_cases, onnxruntime):
    failed = cli("run", three_cases, *options(fault="value", on=2), "--mode", "unknown-shapes")
    assert cli("export", "--format", "onnx", "--from", failed.stored_at).exit_code == 0
    (folder,) = (tmp_path / "exported").iterdir()
    assert folder.name.startswith("neg_second_unknown_shapes")


def test_lifetime_variations_keep_their_fingerprints(cli, write):
    spec = """
        x = Input("x", "TENSOR_FLOAT32", "{2}")
        y = Output("y", "TENSOR_FLOAT32", "{2}")
        Model().Operation("MUL", x, Parameter("k", "TENSOR_FLOAT32", "{1}", [2]), 0).To(y)
        Example({x: [1, 2], y: [2, 4]})
    """
    found = [r["case"]["fingerprint"] for r in cli("run", write("mul.mod.py", spec)).results]
    assert found == ["288efbd717", "e4a18b968e", "7db5fea63d", "65d961d9c3"]


numbers = st.integers(-(2**31), 2**31) | st.floats(allow_nan=False, allow_infinity=False)
texts = st.text(max_size=12)
elements = st.builds(
    Element, st.tuples(st.integers(0, 9)), numbers, numbers | st.just("nan"), st.floats(0, 9)
)
observations = st.builds(
    records.Observation,
    st.sampled_from(records.Outcome),
    texts,
    error=st.none() | st.floats(0, 1e30),
    mismatches=st.tuples(st.builds(Mismatch, texts, texts, worst=st.tuples(elements))),
    log=texts,
    flaky=st.booleans(),
)
infos = st.builds(
    CaseInfo,
    texts,
    st.integers(0, 99),
    texts,
    st.tuples(texts),
    texts,
    st.just(()),
    st.tuples(texts),
)


@st.composite
def runs(draw):
    pairs = draw(st.lists(st.tuples(infos, observations), min_size=1, max_size=4))
    return records.Run(
        conditions=records.Conditions("1", draw(texts)),
        labels=draw(st.dictionaries(texts, texts, max_size=2)),
        specs={"a": records.SpecRecord(draw(texts), "a")},
        results=[records.Result("a", position, *pair) for position, pair in enumerate(pairs)],
    )


@given(runs())
def test_a_stored_run_opens_whole(run):
    with tempfile.TemporaryDirectory() as folder:
        save_run(run, Path(folder, "run.json"))
        assert load_run(Path(folder, "run.json")) == run


@given(runs(), st.floats(0, 1))
def test_a_journal_cut_anywhere_keeps_its_whole_lines(run, share):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.json")
        journal = Journal(path, run)
        for result in run.results:
            journal.add(result)
        journal.close()
        content = journal_path(path).read_bytes()
        kept = content[: int(len(content) * share)]
        journal_path(path).write_bytes(kept)
        if len(kept) < content.index(b"\n"):
            with pytest.raises(UsageError):
                load_run(path)
        else:
            assert load_run(path).results == run.results[: max(kept.count(b"\n") - 1, 0)]


def test_shards_of_another_spec_or_runtime_are_refused(cli, write, three_cases):
    def shard(number, **env):
        return cli("run", three_cases, *options(), "--shard", f"{number}/2", env=env).stored_at

    first = shard(1)
    assert "runtimes or devices differ" in cli("report", first, shard(2, RUNTIME="new")).stderr
    write("neg.mod.py", three_cases.read_text().replace('("first", 1)', '("0", 0), ("first", 1)'))
    assert "neg.mod.py differs" in cli("report", first, shard(2)).stderr


def test_a_rerun_keeps_the_run_that_it_came_from(cli, write, tmp_path, three_cases):
    write("config.yaml", "nncts: {reports: {json: run.json}}")
    cli("run", three_cases, *options(fault="value", on=2), "--json", "run.json")
    before = (tmp_path / "run.json").read_bytes()
    rerun = [*NNCTS, "run", "--from", "run.json", "--backend", "ref"]
    assert cli(command=rerun).exit_code == 0
    for target in "run.json", "config.yaml":
        assert "two purposes" in cli("--junit", target, command=rerun).stderr
    assert (tmp_path / "run.json").read_bytes() == before


def test_two_writers_with_one_pid_keep_their_files_apart(tmp_path):
    """As two shards in containers that share a folder are."""
    with replacing(tmp_path / "1.json") as one, replacing(tmp_path / "2.json") as other:
        one.write(b"1")
        other.write(b"2")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "1.json": "1",
        "2.json": "2",
    }
