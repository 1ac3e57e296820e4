"""What `--update-baseline` must keep, and when it must change nothing."""

import shutil
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import ABORT, PASS, UNSUPPORTED, result, stored, wrong
from misbehaving import options

from nncts.results.baseline import load_baseline
from nncts.results.baseline_edit import save_update
from nncts.results.baseline_update import updated
from nncts.results.gist import gist
from nncts.results.globs import GlobIndex
from nncts.results.records import Observation, Outcome
from nncts.results.store import load_run
from nncts.results.verdicts import assess

GATE = "--baseline", "known.yaml"
UPDATE = *GATE, "--update-baseline"


def error(message):
    return Observation(Outcome.ERROR, message)


@pytest.fixture
def report(cli, tmp_path):
    """Reports on cases with these observations, by name."""

    def call(observed, *arguments, **more):
        results = [result(name, each) for name, each in observed.items()]
        return cli("report", stored(tmp_path / "made.json", results, **more), *arguments)

    return call


def test_an_update_needs_its_backend_and_says_what_it_did(cli, tmp_path, three_cases):
    first = cli("run", three_cases, *options(fault="value", on=2), *UPDATE)
    assert "added: 1 case\n  neg_second: mismatch" in first.stdout
    before = (tmp_path / "known.yaml").read_bytes()
    for arguments, said in (
        (UPDATE, "needs --backend"),
        (("--backend", "ref", *UPDATE), 'is for misbehaving:Misbehaving, not "ref"'),
        (GATE, '"backends:"'),
    ):
        refused = cli("run", three_cases, *arguments)
        assert refused.exit_code == 2 and said in refused.stderr
    assert (tmp_path / "known.yaml").read_bytes() == before
    assert "removed: 1 case\n  neg_second" in cli("run", three_cases, *options(), *UPDATE).stdout


def test_a_dead_device_neither_updates_nor_passes_a_gate(report, write):
    known = write("known.yaml", "nncts-baseline: 1\nknown: [{outcome: error, name: '*'}]")
    before = known.read_bytes()
    dead = {f"case_{n}": ABORT for n in range(12)}
    refused = report(dead, *UPDATE)
    assert refused.exit_code == 2 and "none passed" in refused.stderr
    assert known.read_bytes() == before
    assert report(dict.fromkeys("abc", error("device not found")), *GATE).exit_code == 5


def test_a_known_error_must_keep_its_message(report):
    report({"a": PASS, "b": error("stride 3 is wrong at 0x7f3a; see /tmp/a1/log")}, *UPDATE)
    same = report({"a": PASS, "b": error("stride 3 is wrong at 0x5c; see /tmp/zz/log")}, *GATE)
    assert same.exit_code == 0
    changed = report({"a": PASS, "b": error("device not found")}, *GATE)
    assert changed.exit_code == 1 and "changed failure" in changed.stdout


def test_a_status_code_is_part_of_a_messages_gist():
    assert gist(error("status 4 after 12 ms")) == gist(error("status 4 after 9.5 ms"))
    assert gist(error("status 4")) != gist(error("status 6"))


def test_a_pattern_may_name_its_message(report, write):
    write("known.yaml", "nncts-baseline: 1\nknown: [{outcome: error, name: b, message: Stride}]")
    gates = (report({"a": PASS, "b": error(said)}, *GATE) for said in ("bad stride", "no device"))
    assert [gate.exit_code for gate in gates] == [0, 1]


def test_a_name_that_ends_like_a_mode_passes_its_own_baseline(report):
    observed = {"a": PASS, "a [twice]": ABORT, "b\n# c: d": ABORT}
    assert [report(observed, *arguments).exit_code for arguments in (UPDATE, GATE)] == [0, 0]


COMMENTED = """\
# note 1
nncts-baseline: 1  # note 2
known:
  # note 3
  - outcome: crash  # note 4
    reason: |
      ticket #12
    cases:
      spec.mod.py:
        # note 5
        a: '0123456789'  # note 6
        b: '0123456789'

  - {outcome: unsupported, cases: {spec.mod.py: {c: '0123456789'}}}  # note 7
  -
    cases:
      spec.mod.py: {d: '0123456789',  # note 8
        e: '0123456789'}
    outcome: crash
  - {outcome: never-run, name: "z*"}
# note 9"""


def test_an_update_changes_only_the_lines_of_its_cases(report, write):
    known = write("known.yaml", COMMENTED)
    assert report({"a": wrong(), "b": ABORT, "p": PASS}, *UPDATE).exit_code == 0
    text = known.read_text()
    assert yaml.safe_load(text)["backends"] == ["driver"]
    assert "error=1e+30 wrong=1  # note 6\n" in text
    lost = set(COMMENTED.splitlines()) - set(text.splitlines())
    assert sorted(line.split()[0] for line in lost) == ["a:", "b:"]


@given(
    st.dictionaries(
        st.sampled_from(["a", "b", "c", "d", "e", "0", "x: #y", "long" * 40]),
        st.sampled_from([PASS, ABORT, UNSUPPORTED, wrong(), error("it's: #1\n'so'")]),
    ),
    st.sampled_from([COMMENTED, COMMENTED.replace("\n", "\r\n"), "{nncts-baseline: 1} # note 1"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_update_keeps_every_comment_and_is_stable(observed, text, encoding):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "known.yaml")
        path.write_bytes(text.encode(encoding))
        results = [result(name, each) for name, each in observed.items()]
        run = load_run(stored(Path(folder, "run.json"), results))
        contents = []
        for _ in range(2):
            save_update(path, path.read_bytes(), updated(load_baseline(path), run))
            contents.append(path.read_bytes().decode(encoding))
        assert not any(v.standing.fails_build for v in assess(run, load_baseline(path)).verdicts)
    assert contents[0] == contents[1] and contents[0].count("# note") == text.count("# note")


def test_an_update_keeps_another_checkouts_entries(cli, write, tmp_path, three_cases):
    def update(checkout):
        cli("run", f"{checkout}/specs", *options(fault="value", on=2), *UPDATE)
        pins = load_baseline(tmp_path / "known.yaml").pins.values()
        return sorted((pin.checkout, pin.name) for pin in pins)

    for checkout, number in ("a", "5"), ("b", "6"):
        (tmp_path / checkout / ".git").mkdir(parents=True)
        write(f"{checkout}/specs/neg.mod.py", three_cases.read_text().replace("5", number))
    only = shutil.copy(three_cases, tmp_path / "a/specs/only.mod.py")
    update("a")
    assert update("b") == [("a", "neg_second"), ("a", "only_second"), ("b", "neg_second")]
    only.unlink()
    assert update("a") == [("a", "neg_second"), ("b", "neg_second")]


def test_an_edit_during_the_run_stays_and_a_second_run_is_refused(cli, write, three_cases):
    write(
        "meddling.py",
        """
        import subprocess, sys
        from misbehaving import Misbehaving

        class Backend(Misbehaving):
            def describe(self):
                with open("known.yaml", "a") as file:
                    file.write("- {outcome: crash, name: mine}\\n")
                second = [sys.executable, "-m", "nncts", "run", "neg.mod.py", "-b", "ref"]
                with open("second.txt", "w") as said:
                    for more in "--json run.json", "--baseline known.yaml --update-baseline":
                        subprocess.run(second + more.split(), stderr=said)
                return super().describe()
        """,
    )
    known = write("known.yaml", "nncts-baseline: 1\nknown:\n")
    arguments = "-b", "meddling:Backend", "-o", "fault=value", "-o", "on=2", "--json", "run.json"
    assert cli("run", three_cases, *arguments, "-j", 1, *UPDATE).exit_code == 0
    assert "name: mine" in known.read_text() and "neg_second" in known.read_text()
    assert known.with_name("second.txt").read_text().count("another nncts run is writing") == 2
    assert not list(known.parent.glob(".*.lock"))


def test_a_skip_list_as_powershell_saves_it(report, tmp_path):
    (tmp_path / "known.yaml").write_text("GeneratedTests.*roken_?\r\n", "utf-16")
    assert report({"a": PASS, "broken_1": ABORT}, *GATE).exit_code == 0


@given(st.lists(st.text("abAB*?[]!", max_size=8)), st.text("ab[", max_size=8))
def test_the_index_finds_what_trying_each_glob_finds(globs, name):
    globs += [f"*{name[1:]}", f"{name[:-1]}?", name]
    expected = {n for n, glob in enumerate(globs) if fnmatchcase(name, glob.lower())}
    assert GlobIndex((glob, n) for n, glob in enumerate(globs)).matching(name) == expected


def test_a_spot_check_is_green_only_on_failures_that_a_dead_device_would_not_give(
    cli, write, three_cases
):
    driver = """
        import os
        from nncts import api

        class Backend(api.Backend):
            def prepare(self, program):
                raise api.Rejected(os.environ["WORDS"])
    """
    write("refusing.py", driver)

    def run(words, *arguments):
        return cli("run", three_cases, "-b", "refusing:Backend", *arguments, env={"WORDS": words})

    known, picked = three_cases.with_name("known.yaml"), ("--op", "NEG")
    assert run("device not found", "--shard", "1/1", *UPDATE).exit_code == 2
    assert not known.exists()
    assert run("stride 3 is wrong", *picked, *UPDATE).exit_code == 0
    assert "message=stride * is wrong" in known.read_text()
    assert run("stride 3 is wrong", *picked, "--shard", "1/1", *GATE).exit_code == 5
    known.write_text(known.read_text().replace(" message=stride * is wrong", ""))
    assert run("device not found", *picked, *UPDATE).exit_code == 5
    assert "device not found" not in known.read_text()


def test_a_crash_is_pinned_by_its_signal(cli, tmp_path, three_cases):
    run = cli("run", three_cases, *options(fault="segfault", phase="close"), *UPDATE)
    assert run.observed[-1]["signal"] == "SIGSEGV"
    assert "message=SIGSEGV\n" in (tmp_path / "known.yaml").read_text()
    assert gist(ABORT) == gist(Observation(Outcome.CRASH, "other words", signal="SIGABRT"))
