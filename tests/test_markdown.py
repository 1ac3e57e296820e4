"""The Markdown summary, as a Markdown parser reads it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import ABORT, PASS, UNSUPPORTED, result, stored, suite, wrong
from markdown_it import MarkdownIt

from nncts.graph.info import BackendInfo
from nncts.report.markdown import render_markdown
from nncts.results.records import LoadError, Observation, Outcome
from nncts.results.store import load_run
from nncts.results.verdicts import assess

to_html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


@pytest.fixture
def markdown(cli, tmp_path):
    def render(*arguments):
        cli("report", *arguments, "--markdown", "summary.md")
        return (tmp_path / "summary.md").read_text(encoding="utf-8")

    return render


def test_a_run_writes_its_summary(cli, three_cases, tmp_path):
    assert cli("run", three_cases, "--markdown", "summary.md").exit_code == 0
    text = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert text.startswith("## ✅ nncts on `ref`: All 3 passed\n\n**3 cases: 3 passed, 0 failed**")
    assert "| `NEG` | ✓3 |" in text


def test_causes_lead_and_a_baseline_excuses_them(cli, markdown, tmp_path):
    results = suite(lambda op, **_: {"ADD": wrong("offset: 1"), "PAD": UNSUPPORTED}.get(op))
    path = stored(tmp_path / "run.json", results)
    text = markdown(path)
    assert text.index("**20 mismatches**: `ADD (offset)`") < text.index("<details>")
    assert "rerun: nncts run spec.mod.py --case add_float32 --backend driver" in text
    assert "| `PAD` | ○4 | ○4 | ○4 | ○4 | ○4 |" in text
    cli("report", path, "--baseline", "known.yaml", "--update-baseline")
    text = markdown(path, "--baseline", "known.yaml")
    assert "✅" in text
    assert "**20 mismatches** (known)" in text
    assert "rerun:" not in text


def test_each_run_has_a_section_and_no_trouble_is_hidden(markdown, tmp_path):
    passes = [result("fine", PASS)]
    broken = [LoadError("spec.mod.py", 3, "no such name")]
    text = markdown(
        stored(tmp_path / "a.json", passes, incomplete="cut off"),
        stored(tmp_path / "b.json", passes, load_errors=broken),
        stored(tmp_path / "c.json", [result("declined", UNSUPPORTED)], "other"),
    )
    assert re.findall("^## (.*)", text, re.MULTILINE) == [
        "❌ nncts on `driver #1`: Incomplete",
        "❌ nncts on `driver #2`: 1 spec did not load",
        "❌ nncts on `other`: Nothing was tested",
    ]
    assert "**Incomplete:** `cut off`" in text
    assert "spec.mod.py:3: no such name" in text


def test_it_fits_a_job_page_however_much_fails(markdown, tmp_path):
    crashes = [
        Observation(Outcome.CRASH, f"x{n}" + "語" * 999, log="語" * 999) for n in range(2000)
    ]
    results = [result("case", c, (f"OP_{n}",), f"type_{n % 400}") for n, c in enumerate(crashes)]
    paths = [stored(tmp_path / f"{n}.json", results) for n in range(3)]
    text = markdown(*paths)
    assert len(text.encode()) < 2**19
    assert text.count("and 1,950 more") == 3


MARKUP = [*"`|\\*_\n\r #a", "```", "<b>", "</details>", "[a](b)", "~~", "&amp;", "\x1b"]


@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=8).map("".join))
def test_foreign_text_changes_no_structure(tmp_path_factory, text):
    def tags(text):
        failure = Observation(Outcome.ERROR, text, log=text)
        path = stored(
            tmp_path_factory.getbasetemp() / "foreign.json",
            [result(text, failure, (text,), text), result("other", ABORT, (text,), text)],
            text,
            text,
            driver=BackendInfo(text),
            labels={text: text},
            incomplete=text,
            load_errors=[LoadError("spec.mod.py", 1, text)],
        )
        return re.findall(r"</?\w+", to_html(render_markdown([assess(load_run(path))])))

    assert tags(text) == tags("plain")
