import json
import os
import subprocess
import sys
import tempfile
import textwrap
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings

from nncts.backends.catalog import NO_TELEMETRY

ROOT = Path(__file__).parents[1]
NNCTS = [sys.executable, "-m", "nncts"]

os.environ.update(NO_TELEMETRY)
# Or each of the many processes that the tests start would compile all of nncts anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.pop("PYTEST_ADDOPTS", None)  # Already read, and not meant for a nested pytest.
# One cache for all the tests, which is not the user's.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="nncts-cache-", ignore_cleanup_errors=True)
    os.environ["XDG_CACHE_HOME"] = _cache.name
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--record-skips", type=Path, help="List the skipped tests in this file.")
    parser.addoption("--only-skips", type=Path, help="Run only the tests that this file lists.")


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--record-skips"):
        skipped = terminalreporter.stats.get("skipped", [])
        path.write_text("".join(f"{report.nodeid}\n" for report in skipped))


def pytest_collection_modifyitems(config, items):
    if path := config.getoption("--only-skips"):
        listed = set(path.read_text().splitlines())
        # A module that skips as it is imported is listed by its file.
        items[:] = [item for item in items if listed & {item.nodeid, item.nodeid.split("::")[0]}]


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds the public suites."""
    folder = ROOT.parent / "shared"
    if not (folder / "corpus").is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("the public suites are not in ../shared")
    return folder


def import_runtime(module):
    """A missing runtime skips the test, except in CI."""
    load = import_module if os.environ.get("CI") else pytest.importorskip
    return load(module)


@pytest.fixture(scope="session")
def litert():
    return import_runtime("ai_edge_litert")


@pytest.fixture(scope="session")
def onnxruntime():
    return import_runtime("onnxruntime")


@pytest.fixture(scope="session")
def openvino():
    return import_runtime("openvino")


@pytest.fixture(scope="session")
def executorch():
    """Only its namespace, which imports no torch."""
    return import_runtime("executorch")


class Finished:
    """A finished command. For `run`, also the results that it stored."""

    def __init__(self, process, stored_at):
        self.exit_code = process.returncode
        self.stdout, self.stderr = process.stdout, process.stderr
        self.output = process.stdout + process.stderr
        self.stored_at = stored_at
        self.stored = json.loads(stored_at.read_bytes()) if stored_at.exists() else None

    @property
    def results(self):
        assert self.stored, self.output
        return self.stored["results"]

    @property
    def observed(self):
        return [result["observed"] for result in self.results]

    @property
    def outcomes(self):
        return [observed["outcome"] for observed in self.observed]

    @property
    def names(self):
        return [result["case"]["name"] for result in self.results]


def environment(**extra):
    """One in which the backends in this folder can be imported."""
    return {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "COLUMNS": "140", **extra}


@pytest.fixture
def cli(tmp_path):
    """Runs nncts in an empty folder. A `run` stores its results, unless told where to."""
    count = 0

    def call(*arguments, env=None, cwd=tmp_path, command=NNCTS, **how):
        nonlocal count
        count += 1
        stored_at = tmp_path / f"stored-{count}.json"
        arguments = [str(argument) for argument in arguments]
        if "--json" in arguments:
            stored_at = cwd / arguments[arguments.index("--json") + 1]
        elif arguments[:1] in (["run"], ["fuzz"]):
            arguments += ["--json", str(stored_at)]
        process = subprocess.run(
            [*command, *arguments],
            cwd=cwd,
            env=environment(**(env or {})),
            capture_output=True,
            text=True,
            timeout=900,
            **how,
        )
        return Finished(process, stored_at)

    return call


@pytest.fixture
def write(tmp_path):
    """Writes dedented text to a file in the test's folder, and gives its path."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def three_cases(write):
    """neg_first, neg_second and neg_third, whose inputs start with 1, 2 and 3."""
    return write(
        "neg.mod.py",
        """
        for name, start in ("first", 1), ("second", 2), ("third", 3):
            x = Input("x", "TENSOR_FLOAT32", "{3}")
            y = Output("y", "TENSOR_FLOAT32", "{3}")
            Model().Operation("NEG", x).To(y)
            example = Example({x: [start, 5, -7], y: [-start, -5, 7]}, name=name)
            example.DisableLifeTimeVariation()
        """,
    )


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The C driver, and the small NNAPI libraries that tests run it on."""
    from drivers import Built

    return Built(tmp_path_factory.mktemp("built"))
