"""Times nncts against baselines measured in the same run, and prints Markdown tables.

python -m benchmarks.speed [AOSP_SPECS] [--generator FOLDER] [--repeats N]
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchmarks.reruns import HEADING, rerun_rows
from benchmarks.timing import COMPILE_ONLY, NNCTS, Command, Row, Timer, print_table
from nncts.processes import SINGLE_THREADED

CONVOLUTIONS = "from benchmarks.kernels import convolution_ratios as r; print(*r().values())"


def corpus_rows(timer: Timer, aosp: Path) -> Iterator[Row]:
    whole: Command = [NNCTS, "run", aosp, "--junit", "junit.xml"]
    b, one = timer.seconds([sys.executable, "-c", COMPILE_ONLY, aosp]), timer.seconds(whole)
    yield "B", "", f"{b:.2f} s"

    def in_b(*arguments: str | Path, exit_code: int = 0) -> str:
        seconds = timer.seconds([NNCTS, *arguments], exit_code=exit_code, cached=True)
        return f"{seconds:.2f} s, {seconds / b:.2f} B"

    largest, together = timer.mebibytes(whole)
    yield "the corpus on `ref`: its largest process", "190 MiB", f"{largest:.0f} MiB"
    for runtime in "litert", "onnxruntime":
        stored = "--json", f"{runtime}.json"
        measured = in_b(*whole[1:], "--backend", runtime, *stored, exit_code=1)
        yield f"the corpus on `{runtime}`", "4 B", measured
    serve = "--backend", "exec", "-o", f"command={shlex.quote(NNCTS)} serve --backend ref"
    yield "the corpus through `exec` and `nncts serve`", "5 B", in_b(*whole[1:], *serve)

    yield "`nncts check` of the corpus", "", in_b("check", aosp)

    for copy in range(10):
        shutil.copytree(aosp, timer.scratch / "ten" / str(copy), copy_function=shutil.copyfile)
    # Or nine of the copies would come from the cache.
    tenfold = [NNCTS, "run", "ten", "--junit", "junit.xml", "--no-cache"]
    yield "ten copies of the corpus: time", "11 times one", f"{timer.seconds(tenfold, 1) / one:.1f}"
    ten_largest, ten_together = timer.mebibytes(tenfold)
    yield "ten copies: largest process", "2 times one", f"{ten_largest / largest:.2f}"
    yield "ten copies: all processes together", "2 times one", f"{ten_together / together:.2f}"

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
    sample = "run", aosp, "--sample", "400"
    timer.seconds([NNCTS, *sample], 1)
    yield "`--sample 400` of the corpus", "", in_b(*sample)


def start_up_rows(timer: Timer, aosp: Path) -> Iterator[Row]:
    def seconds(*command: str | Path) -> float:
        return timer.seconds(command, repeats=15, cached=True)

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
        took = seconds(NNCTS, *arguments)
        yield work, target, f"{took:.2f} s, {took / numpy:.2f} N"


def convolution_rows() -> Iterator[Row]:
    command = [sys.executable, "-c", CONVOLUTIONS]
    ratios = subprocess.check_output(command, env=os.environ | SINGLE_THREADED).split()
    for type, ratio in zip(("float32", "quant8"), ratios, strict=True):
        work = f"CONV_2D, 1x224x224x32, 3x3 to 64 channels, {type}"
        yield work, "3 float64 matrix products", f"{float(ratio):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aosp", nargs="?", type=Path, default=Path("../shared/corpus/aosp"))
    parser.add_argument("--generator", type=Path, help="Android's tools/test_generator")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    aosp = arguments.aosp.resolve()
    generator, turns = (
        arguments.generator and arguments.generator.resolve(),
        2 * arguments.repeats + 1,
    )
    print_table(lambda timer: rerun_rows(timer, aosp, generator, turns), 1, HEADING)
    print()
    print_table(
        lambda timer: chain(
            corpus_rows(timer, aosp), start_up_rows(timer, aosp), convolution_rows()
        ),
        arguments.repeats,
    )


if __name__ == "__main__":
    main()
