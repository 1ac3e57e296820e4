"""Times nncts against baselines measured in the same run, and prints a Markdown table.

python -m benchmarks.speed [AOSP_SPECS] [--repeats N]
"""

import argparse
import compileall
import contextlib
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

import nncts
from nncts.processes import SINGLE_THREADED

NNCTS = str(Path(sys.executable).with_name("nncts"))
COMPILE_ONLY = """
import pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).rglob("*.mod.py")):
    compile(path.read_bytes(), str(path), "exec")
"""
TWO_AT_ONCE = """
import subprocess, sys
sys.exit(max(process.wait() for process in [subprocess.Popen(sys.argv[1:]) for _ in range(2)]))
"""
CONVOLUTIONS = "from benchmarks.kernels import convolution_ratios as r; print(*r().values())"
Command = Sequence[str | Path]
Row = tuple[str, str, str]


class Bench:
    def __init__(self, scratch: Path, repeats: int) -> None:
        self.scratch, self._repeats = scratch, repeats

    def _start(self, command: Command) -> "subprocess.Popen[bytes]":
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, cwd=self.scratch, stdout=quiet, stderr=quiet)

    def seconds(self, command: Command, repeats: int = 0, exit_code: int = 0) -> float:
        """The median wall time."""
        times = []
        for _ in range(repeats or self._repeats):
            started = time.perf_counter()
            if self._start(command).wait() != exit_code:
                raise SystemExit(f"unexpected exit code from {shlex.join(map(str, command))}")
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    def mebibytes(self, command: Command) -> tuple[float, float]:
        """The peak resident size of the largest process, and of all together, by sampling."""
        process = self._start(command)
        largest = together = 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(process.pid)
                sizes = [p.memory_info().rss for p in (root, *root.children(recursive=True))]
                largest, together = max(largest, *sizes), max(together, sum(sizes))
        return largest / 2**20, together / 2**20


def corpus_rows(bench: Bench, aosp: Path) -> Iterator[Row]:
    baseline: Command = [sys.executable, "-c", COMPILE_ONLY, aosp]
    whole: Command = [NNCTS, "run", aosp, "--junit", "junit.xml"]
    # In turns, so that a machine whose speed drifts treats all alike.
    twice: Command = [sys.executable, "-c", TWO_AT_ONCE, *baseline]
    gather: Command = [*whole, "--op", "GATHER"]
    commands: list[Command] = [baseline, twice, whole, gather, [NNCTS, "list", aosp]]
    turns = [[bench.seconds(command, 1) for command in commands] for _ in range(9)]
    b, both, one, filtered, listed = map(statistics.median, zip(*turns, strict=True))
    ratios = [turn[2] / turn[0] for turn in turns]
    yield "B: one process that only compiles the corpus", "", f"{b:.2f} s"
    yield "two such processes at once (1 B on two free cores)", "", f"{both / b:.2f} B"

    def in_b(*arguments: str | Path, exit_code: int = 0) -> str:
        return f"{bench.seconds([NNCTS, *arguments], exit_code=exit_code) / b:.2f} B"

    largest, together = bench.mebibytes(whole)
    yield "the corpus on `ref`, with JUnit", "1.0 B, at most 1.6 B", f"{one / b:.2f} B"
    yield "its best and worst turn", "", f"{min(ratios):.2f} B, {max(ratios):.2f} B"
    yield "its largest process", "190 MiB", f"{largest:.0f} MiB"
    yield "the same with `--op GATHER`", "0.9 B", f"{filtered / b:.2f} B"
    yield "`nncts list` of the corpus", "0.9 B", f"{listed / b:.2f} B"
    for runtime in "litert", "onnxruntime":
        stored = "--json", f"{runtime}.json"
        measured = in_b(*whole[1:], "--backend", runtime, *stored, exit_code=1)
        yield f"the corpus on `{runtime}`", "4 B", measured
    serve = "--backend", "exec", "-o", f"command={shlex.quote(NNCTS)} serve --backend ref"
    yield "the corpus through `exec` and `nncts serve`", "5 B", in_b(*whole[1:], *serve)

    for copy in range(10):
        shutil.copytree(aosp, bench.scratch / "ten" / str(copy), copy_function=shutil.copyfile)
    tenfold = [NNCTS, "run", "ten", "--junit", "junit.xml"]
    yield "ten copies of the corpus: time", "11 times one", f"{bench.seconds(tenfold, 1) / one:.1f}"
    ten_largest, ten_together = bench.mebibytes(tenfold)
    yield "ten copies: largest process", "2 times one", f"{ten_largest / largest:.2f}"
    yield "ten copies: all processes together", "2 times one", f"{ten_together / together:.2f}"

    yield "`nncts check` of the corpus", "", in_b("check", aosp)
    reports = "--junit", "junit.xml", "--html", "page.html", "--markdown", "summary.md"
    yield (
        "`nncts report` of the `litert` run, all formats",
        "",
        in_b("report", "litert.json", *reports, exit_code=1),
    )
    yield (
        "`nncts diff` of the two runtimes",
        "",
        in_b("diff", "litert.json", "onnxruntime.json", exit_code=1),
    )
    yield "the bundled suite on `ref`", "", in_b("run")
    fuzz = bench.seconds([NNCTS, "fuzz", "-b", "litert", "--cases", "6000", "--seed", "1"], 1, 1)
    yield (
        "`nncts fuzz` on `litert`, shrinking included",
        "300 cases/s",
        f"{6000 / fuzz:.0f} cases/s",
    )


def start_up_rows(bench: Bench, aosp: Path) -> Iterator[Row]:
    def seconds(*command: str | Path) -> float:
        return bench.seconds(command, repeats=15)

    small = next(aosp.rglob("add.mod.py"))
    numpy = seconds(sys.executable, "-c", "import numpy")
    yield 'N: `python -c "import numpy"`', "", f"{numpy:.3f} s"
    commands: list[tuple[str, str, Command]] = [
        ("one small spec, from start to verdict", "3 N", ["run", small]),
        ("`nncts --help`", "1.5 N", ["--help"]),
        ("`nncts show` of one small spec", "", ["show", small]),
        ("`nncts export` of one small spec", "", ["export", small, "--format", "tflite"]),
        ("`nncts ops`", "", ["ops"]),
        ("`nncts backends`", "", ["backends"]),
    ]
    for work, target, arguments in commands:
        yield work, target, f"{seconds(NNCTS, *arguments) / numpy:.2f} N"


def convolution_rows() -> Iterator[Row]:
    command = [sys.executable, "-c", CONVOLUTIONS]
    ratios = subprocess.check_output(command, env=os.environ | SINGLE_THREADED).split()
    for type, ratio in zip(("float32", "quant8"), ratios, strict=True):
        work = f"CONV_2D, 1x224x224x32, 3x3 to 64 channels, {type}"
        yield work, "3 float64 matrix products", f"{float(ratio):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aosp", nargs="?", type=Path, default=Path("../shared/corpus/aosp"))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    aosp = arguments.aosp.resolve()
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # As pip does on installing. Specs have no cache: each run compiles them anew.
    compileall.compile_dir(Path(nncts.__file__).parent, quiet=1)
    print("| work | target | measured |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.repeats)
        for rows in corpus_rows(bench, aosp), start_up_rows(bench, aosp), convolution_rows():
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
