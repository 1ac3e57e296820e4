"""Times commands, and samples their memory."""

import compileall
import contextlib
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import psutil

import nncts

NNCTS = str(Path(sys.executable).with_name("nncts"))
COMPILE_ONLY = """
import pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).rglob("*.mod.py")):
    compile(path.read_bytes(), str(path), "exec")
"""
Command = Sequence[str | Path]
Row = tuple[str, str, str]


class Timer:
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
            time.sleep(0.01)
        return largest / 2**20, together / 2**20


def print_table(rows: Callable[[Timer], Iterable[Row]], repeats: int) -> None:
    """On two cores, in a scratch folder."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # As pip does on installing. Specs and models have no cache: each run loads them anew.
    compileall.compile_dir(Path(nncts.__file__).parent, quiet=1)
    print("| work | target | measured |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Timer(Path(scratch), repeats)):
            print(f"| {' | '.join(row)} |", flush=True)
