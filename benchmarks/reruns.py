"""Times the main jobs with nothing cached and again, beside Android's generator."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.timing import COMPILE_ONLY, NNCTS, Command, Row, Timer, minilm

HEADING = "work, on two cores", "first run", "again"
# It is told to write nothing, so it only runs the specs and applies their variations.
EXPAND = """
import pathlib, sys
sys.path.insert(0, sys.argv[1])
import test_generator as generator
for folder in sorted({path.parent for path in pathlib.Path(sys.argv[2]).rglob("*.mod.py")}):
    generator.FileNames.fileIndex = 0
    generator.FileNames.InitializeFileLists(str(folder), None)
    generator.MightNeedRegeneration = lambda: True
    generator.Run(InitializeFiles=lambda **_: None, DumpExample=lambda *_, **__: None)
"""


def rerun_rows(timer: Timer, aosp: Path, generator: Path | None, turns: int) -> Iterator[Row]:
    whole: Command = [NNCTS, "run", aosp, "--junit", "junit.xml"]
    one_case: Command = [NNCTS, "run", minilm(), "-b", "onnxruntime", "--case", _a_node(timer)]
    works: list[tuple[str, Command, str, str]] = [
        ("Android's suite on `ref`, with JUnit", whole, "1.7 B", "0.75 B"),
        ("the same with `--op GATHER`", [*whole, "--op", "GATHER"], "1.1 B", "0.25 B"),
        ("`nncts list` of it", [NNCTS, "list", aosp], "1.1 B", "0.25 B"),
        ("the bundled suite on `ref`", [NNCTS, "run"], "1 B", ""),
        ("one `--case` of float32 MiniLM", one_case, "", "1 B"),
    ]

    def turn() -> Iterator[float]:
        yield timer.seconds([sys.executable, "-c", COMPILE_ONLY, aosp], 1)
        for _, command, _, _ in works:
            yield timer.seconds(command, 1)
            yield timer.seconds(command, 1, cached=True)

    # In turns, so that a machine whose speed drifts treats all alike.
    b, *times = map(median, zip(*(list(turn()) for _ in range(turns)), strict=True))

    def cell(seconds: float, target: str = "") -> str:
        return f"{seconds:.2f} s, {seconds / b:.2f} B" + f" (target {target})" * bool(target)

    yield "B: one process that only compiles Android's specs", f"{b:.2f} s", ""
    for (work, _, *targets), first, again in zip(works, times[::2], times[1::2], strict=True):
        yield work, cell(first, targets[0]), cell(again, targets[1])
    if generator:
        theirs = timer.seconds([sys.executable, "-c", EXPAND, generator, aosp], 1)
        yield "Android's generator, which only expands the specs", cell(theirs), ""
        yield (
            "how many times as fast the whole run is",
            f"{theirs / times[0]:.1f} (target 6)",
            f"{theirs / times[1]:.1f} (target 12)",
        )


def _a_node(timer: Timer) -> str:
    """A product from the middle of the model."""
    names = timer.output([NNCTS, "list", minilm(), "--op", "MatMul", "--variation", "node"]).split()
    return names[len(names) // 2]
