"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT, environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_worked_spec(cli, write):
    write("scaled.mod.py", blocks("writing-specs.md", "python")[0])
    for line in blocks("writing-specs.md", "sh")[0].splitlines():
        finished = cli(*shlex.split(line, comments=True)[1:])
        assert finished.exit_code == 0 and "warning:" not in finished.stdout, finished.output
    assert finished.outcomes == ["pass"] * 24


def test_the_settings_and_the_baseline(cli, write, three_cases):
    for settings in blocks("configuration.md", "yaml"):
        assert cli("run", three_cases, "--config", write("mine.yaml", settings)).exit_code == 0
    example = blocks("baselines.md", "yaml")[0]
    gate = "run", three_cases, "--baseline", write("known.yaml", example)
    assert 'this baseline is for litert, not "ref"' in cli(*gate).stderr
    write("known.yaml", example.replace("[litert]", "[litert, ref]"))
    assert cli(*gate).exit_code == 0


def python(*arguments, cwd):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=cwd, env=environment(), text=True)


def test_the_python_api(cli, write, tmp_path, three_cases):
    script, building, backend = blocks("python-api.md", "python")
    assert python(write("script.py", script), cwd=tmp_path).count(" pass ") == 10
    assert python(write("building.py", building), cwd=tmp_path) == "[2. 4. 6.]\n"
    write("my_backend.py", backend)
    assert cli("run", three_cases, "--backend", "my_backend:Negator").outcomes == ["pass"] * 3


def test_the_cases_under_pytest(tmp_path):
    example = ROOT / "examples" / "test_with_pytest.py"
    printed = python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", example, "-k", "softmax", cwd=tmp_path
    )
    assert int(re.search(r"(\d+) passed", printed)[1]) > 20
