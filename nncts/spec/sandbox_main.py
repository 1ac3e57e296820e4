"""The program of a spec's process. Its fork server starts by exec, with an empty environment, and
never reads a spec itself, so a child inherits nothing of the user's and nothing of another spec."""

import contextlib
import os
import random
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import msgspec

from nncts.processes import keep_freed_memory, take_standard_streams
from nncts.processes.fork_server import become_child
from nncts.spec.execute import execute, prepare_interpreter
from nncts.spec.messages import MIB, Reply, Request
from nncts.spec.modules import importable
from nncts.spec.seccomp import Confinement

if sys.platform == "linux":
    import resource

_decode = msgspec.msgpack.Decoder(Request).decode
_encode = msgspec.msgpack.Encoder().encode


def main() -> NoReturn:
    process = _SpecProcess()
    become_child()
    try:
        process.answer(*take_standard_streams())
    finally:
        os._exit(1)


class _SpecProcess:
    """Where one spec runs. Each page that a forked child touches costs it a fault, so all that can
    be done ahead is done on creation."""

    def __init__(self) -> None:
        os.environ.clear()
        keep_freed_memory()
        prepare_interpreter()
        self._confinement = Confinement()
        if sys.platform != "win32":
            # The default action of SIGALRM ends the process; once confined, it cannot change that.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        if sys.platform == "linux":
            pages = int(Path("/proc/self/statm").read_bytes().split()[0])
            self._memory_in_use = pages * resource.getpagesize()

    def answer(self, incoming: int, outgoing: int) -> NoReturn:
        self._outgoing = outgoing
        self._request = request = _decode(b"".join(iter(lambda: os.read(incoming, 2**16), b"")))
        random.seed(0)  # Python reseeds it after a fork.
        for module in request.modules:
            with contextlib.suppress(ImportError):
                import_module(module)
        sys.meta_path[:] = [self]
        self._limit(request)
        failure = self._confinement.apply()
        if failure and not request.trusted:
            self._reply(Reply(cannot_confine=failure))
        self._reply(execute(request))

    def find_spec(self, name: str, path: object = None, target: object = None) -> NoReturn:
        """Python's hook for an import of what is not loaded yet."""
        if importable(name) and name not in self._request.modules:
            self._reply(Reply(needs_module=name))
        raise ModuleNotFoundError(f'"{name}" is not among the modules that a spec may import')

    def _reply(self, reply: Reply) -> NoReturn:
        rest = memoryview(_encode(reply))
        while rest:
            rest = rest[os.write(self._outgoing, rest) :]
        os.close(self._outgoing)
        os._exit(0)

    def _limit(self, request: Request) -> None:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, request.limits.seconds)
        if sys.platform == "linux":
            most = self._memory_in_use + request.limits.memory_mib * MIB
            inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
            if inherited != resource.RLIM_INFINITY:
                most = min(most, inherited)
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
