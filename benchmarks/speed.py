"""Times nncts against baselines measured in the same run, and prints a Markdown table.

python -m benchmarks.speed [AOSP_SPECS] [--repeats N]
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchmarks.timing import COMPILE_ONLY, NNCTS, Command, Row, Timer, print_table
from nncts.processes import SINGLE_THREADED

TWO_AT_ONCE = """
import subprocess, sys
sys.exit(max(process.wait() for process in [subprocess.Popen(sys.argv[1:]) for _ in range(2)]))
"""
CONVOLUTIONS = "from benchmarks.kernels import convolution_ratios as r; print(*r().values())"


def corpus_rows(timer: Timer, aosp: Path) -> Iterator[Row]:
    baseline: Command = [sys.executable, "-c", COMPILE_ONLY, aosp]
    whole: Command = [NNCTS, "run", aosp, "--junit", "junit.xml"]
    # In turns, so that a machine whose speed drifts treats all alike.
    twice: Command = [sys.executable, "-c", TWO_AT_ONCE, *baseline]
    gather: Command = [*whole, "--op", "GATHER"]
    commands: list[Command] = [baseline, twice, whole, gather, [NNCTS, "list", aosp]]
    turns = [[timer.seconds(command, 1) for command in commands] for _ in range(9)]
    b, both, one, filtered, listed = map(statistics.median, zip(*turns, strict=True))
    ratios = [turn[2] / turn[0] for turn in turns]
    yield "B: one process that only compiles the corpus", "", f"{b:.2f} s"
    yield "two such processes at once (1 B on two free cores)", "", f"{both / b:.2f} B"

    def in_b(*arguments: str | Path, exit_code: int = 0) -> str:
        return f"{timer.seconds([NNCTS, *arguments], exit_code=exit_code) / b:.2f} B"

    largest, together = timer.mebibytes(whole)
    yield "the corpus on `ref`, with JUnit", "at most 1.7 B", f"{one / b:.2f} B"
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
        shutil.copytree(aosp, timer.scratch / "ten" / str(copy), copy_function=shutil.copyfile)
    tenfold = [NNCTS, "run", "ten", "--junit", "junit.xml"]
    yield "ten copies of the corpus: time", "11 times one", f"{timer.seconds(tenfold, 1) / one:.1f}"
    ten_largest, ten_together = timer.mebibytes(tenfold)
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
    yield "the bundled suite on `ref`", "1 B", in_b("run")
    fuzz = timer.seconds([NNCTS, "fuzz", "-b", "litert", "--cases", "6000", "--seed", "1"], 1, 1)
    yield (
        "`nncts fuzz` on `litert`, shrinking included",
        "300 cases/s",
        f"{6000 / fuzz:.0f} cases/s",
    )


def start_up_rows(timer: Timer, aosp: Path) -> Iterator[Row]:
    def seconds(*command: str | Path) -> float:
        return timer.seconds(command, repeats=15)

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
    print_table(
        lambda timer: chain(
            corpus_rows(timer, aosp), start_up_rows(timer, aosp), convolution_rows()
        ),
        arguments.repeats,
    )


if __name__ == "__main__":
    main()
