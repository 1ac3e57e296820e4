"""Times commands, and samples their memory."""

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
from collections.abc import Callable, Iterable, Sequence
from functools import cache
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
        self._cache = scratch / "cache"

    def _start(
        self, command: Command, stdout: int = subprocess.DEVNULL
    ) -> "subprocess.Popen[bytes]":
        variables = os.environ | {"XDG_CACHE_HOME": str(self._cache)}
        return subprocess.Popen(
            command, cwd=self.scratch, env=variables, stdout=stdout, stderr=subprocess.DEVNULL
        )

    def output(self, command: Command) -> str:
        return self._start(command, subprocess.PIPE).communicate()[0].decode()

    def seconds(
        self, command: Command, repeats: int = 0, exit_code: int = 0, cached: bool = False
    ) -> float:
        """The median wall time. Unless `cached`, each run starts with an empty cache."""
        times = []
        for _ in range(repeats or self._repeats):
            if not cached:
                shutil.rmtree(self._cache, ignore_errors=True)
            started = time.perf_counter()
            if self._start(command).wait() != exit_code:
                raise SystemExit(f"unexpected exit code from {shlex.join(map(str, command))}")
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    def mebibytes(self, command: Command) -> tuple[float, float]:
        """The peak resident size of the largest process, and of all together, by sampling."""
        shutil.rmtree(self._cache, ignore_errors=True)
        process = self._start(command)
        largest = together = 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(process.pid)
                sizes = [p.memory_info().rss for p in (root, *root.children(recursive=True))]
                largest, together = max(largest, *sizes), max(together, sum(sizes))
            time.sleep(0.01)
        return largest / 2**20, together / 2**20


@cache
def minilm() -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def print_table(
    rows: Callable[[Timer], Iterable[Row]],
    repeats: int,
    heading: Row = ("work", "target", "measured"),
) -> None:
    """On two cores, in a scratch folder."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # As pip does on installing.
    compileall.compile_dir(Path(nncts.__file__).parent, quiet=1)
    print(f"| {' | '.join(heading)} |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Timer(Path(scratch), repeats)):
            print(f"| {' | '.join(row)} |", flush=True)
