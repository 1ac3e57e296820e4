"""How much faster 16 Dask workers are than one, with a driver that sleeps for 0.5 s in each case.

    python -m benchmarks.cluster [--cases N] [WORKERS...]

Each time is that of the whole `nncts run --cluster` command, on a cluster that has just started.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

DRIVER = """
import time
from nncts.backends.ref import Reference

class Slow(Reference):
    def prepare(self, program):
        time.sleep(0.5)
        return super().prepare(program)
"""
SPEC = """
for n in range({cases}):
    x, y = Input("x", "TENSOR_FLOAT32", "{{2}}"), Output("y", "TENSOR_FLOAT32", "{{2}}")
    Model().Operation("NEG", x).To(y)
    Example({{x: [n, 5], y: [-n, -5]}}, name=f"n{{n}}").DisableLifeTimeVariation()
"""
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@contextmanager
def dask(program: str, folder: Path, *arguments: str) -> Iterator[None]:
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *arguments]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, stderr=quiet, start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()


def seconds(workers: int, cases: int) -> float:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "slow.py").write_text(DRIVER)
        (folder / "many.mod.py").write_text(SPEC.format(cases=cases))
        found = "--scheduler-file", os.fspath(folder / "scheduler.json")
        stack.enter_context(dask("scheduler", folder, "--port", "0", *found))
        for _ in range(workers):
            own = "--nthreads", "1", "--no-nanny", "--local-directory", "."
            stack.enter_context(dask("worker", folder, *own, *found))
        with Client(scheduler_file=found[1]) as client:
            client.wait_for_workers(workers)
            address = client.scheduler.address
        command = ["run", "many.mod.py", "--backend", "slow:Slow", "--cluster", address]
        started = time.perf_counter()
        ran = subprocess.run(
            [sys.executable, "-m", "nncts", *command], cwd=folder, capture_output=True, text=True
        )
        if ran.returncode or f"{cases:,} passed" not in ran.stdout:
            raise SystemExit(ran.stdout + ran.stderr)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workers", type=int, nargs="*", default=[1, 16])
    parser.add_argument("--cases", type=int, default=1600)
    given = parser.parse_args()
    print(f"| Dask workers | {given.cases:,} cases | speed-up |\n|---|---|---|")
    times = []
    for workers in given.workers:
        times.append(seconds(workers, given.cases))
        print(f"| {workers} | {times[-1]:.1f} s | {times[0] / times[-1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
