"""Starts Python processes that run a part of nncts."""

import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

from nncts.errors import UsageError

# Each process has a core to itself, so threads inside NumPy would only compete.
SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
# Imports and cases make many objects but few cycles, so Python need not look for those so often.
GC_THRESHOLD = 20_000
_READ_AT_START = ("LD_", "DYLD_", "PYTHON")
_SET_PDEATHSIG = 1


def python_command(module: str, function: str, *flags: str) -> list[str]:
    """A command that calls the function, and imports from the same places as this process."""
    here = str(Path(__file__).parents[2])
    # The working folder is left out: it may hold other people's code, beside their specs.
    places = [place for place in sys.path if Path(place).is_absolute()]
    start = f"import gc, sys; gc.set_threshold({GC_THRESHOLD}); sys.path[:] = {[*places, here]!a}"
    code = f"{start}; import {module}; {module}.{function}()"
    return [sys.executable, "-P", *flags, "-c", code]


def adopt_variables(variables: Mapping[str, str]) -> None:
    """Set them in this process, or raise UsageError if it is too late for one."""
    for name, value in variables.items():
        # Or another library than the one that the user meant would earn the passes.
        if name.startswith(_READ_AT_START) and os.environ.get(name) != value:
            raise UsageError(
                f"the setup's {name} cannot take effect in a process that is already running",
                f"set it for the command itself: env {name}=... nncts ...",
            )
    os.environ.update(variables)


def die_with_parent(wanted: bool = True) -> None:
    """So that not even SIGKILL leaves this process behind."""
    if sys.platform == "linux":
        import ctypes

        ctypes.pythonapi.prctl(_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL if wanted else 0))


def take_standard_streams() -> tuple[int, int]:
    """New descriptors for stdin and stdout. Afterwards a library reads nothing from stdin, and what
    it prints goes to stderr."""
    taken = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return taken


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def describe_exit(status: int) -> str:
    """A process's end, from its `returncode`."""
    if status >= 0:
        return f"exited with code {status}"
    return f"killed by {signal_name(status) or f'signal {-status}'}"


def signal_name(status: int) -> str:
    """Of the signal that ended a process, from its `returncode`; or an empty string."""
    return next((member.name for member in signal.Signals if member.value == -status), "")


def keep_freed_memory() -> None:
    """Stop glibc from handing each large array's pages back to the kernel, only to fault them in
    again for the next. It keeps blocks up to the size of the largest that it has seen freed.
    That saves about 5% of a whole run."""
    bytes(2**24)
