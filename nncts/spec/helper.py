"""The process that specs are forked from. It starts by exec, with an empty environment, and never
reads a spec itself, so a child inherits nothing of the user's and nothing of another spec's."""

import contextlib
import gc
import os
import random
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import msgspec

from nncts.processes import keep_freed_memory
from nncts.spec.execute import execute, prepare_interpreter
from nncts.spec.messages import MIB, Reply, Request
from nncts.spec.modules import importable
from nncts.spec.seccomp import Confinement

if sys.platform == "linux":
    import resource

_decode = msgspec.msgpack.Decoder(Request).decode
_encode = msgspec.msgpack.Encoder().encode


def serve() -> None:
    """Fork a child for each connection that arrives on the socket that is standard input."""
    control = socket.socket(fileno=0)
    cell = _Cell()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the children.
    while connections := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            try:
                cell.answer(connections[0], connections[0])
            finally:
                os._exit(1)
        os.close(connections[0])


def once() -> None:
    """Answer one request on standard input, for systems without `fork`."""
    _Cell().answer(os.dup(0), os.dup(1))


class _Cell:
    """Where one spec runs. Each page that a forked child touches costs it a fault, so all that can
    be done ahead is done on creation."""

    def __init__(self) -> None:
        os.environ.clear()
        keep_freed_memory()
        prepare_interpreter()
        self._confinement = Confinement()
        self._null = os.open(os.devnull, os.O_RDWR)
        if sys.platform != "win32":
            # The default action of SIGALRM ends the process; once confined, it cannot change that.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        if sys.platform == "linux":
            pages = int(Path("/proc/self/statm").read_bytes().split()[0])
            self._memory_in_use = pages * resource.getpagesize()
        gc.freeze()

    def answer(self, incoming: int, outgoing: int) -> NoReturn:
        for standard in 0, 1, 2:
            os.dup2(self._null, standard)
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
