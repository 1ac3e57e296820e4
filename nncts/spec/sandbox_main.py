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
from msgspec.structs import replace

from nncts.files import MIB
from nncts.processes import keep_freed_memory, take_standard_streams
from nncts.processes.fork_server import become_child
from nncts.processes.streams import receive, send
from nncts.spec.execute import execute, prepare_interpreter
from nncts.spec.messages import Reply, Request
from nncts.spec.modules import importable
from nncts.spec.seccomp import Confinement

if sys.platform == "linux":
    import resource

_requests = msgspec.msgpack.Decoder(Request)


def main() -> NoReturn:
    process = _SpecProcess()
    become_child()
    try:
        process.answer(*take_standard_streams())
    finally:
        os._exit(1)


class _SpecProcess:
    """Where one spec runs, or else any number of simple ones. Each page that a forked child touches
    costs it a fault, so all that can be done ahead is done on creation."""

    def __init__(self) -> None:
        os.environ.clear()
        keep_freed_memory()
        prepare_interpreter()
        self._confinements = {shared: Confinement(sets_timer=shared) for shared in (False, True)}
        if sys.platform != "win32":
            # The default action of SIGALRM ends the process; once confined, it cannot change that.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        if sys.platform == "linux":
            pages = int(Path("/proc/self/statm").read_bytes().split()[0])
            self._memory_in_use = pages * resource.getpagesize()

    def answer(self, incoming: int, outgoing: int) -> NoReturn:
        requests, self._replies = os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")
        self._request = request = receive(requests, _requests)
        random.seed(0)  # Python reseeds it after a fork.
        for module in request.modules:
            with contextlib.suppress(ImportError):
                import_module(module)
        sys.meta_path[:] = [self]
        self._limit_memory(request)
        _set_timer(request.limits.seconds)
        failure = self._confinements[request.shared].apply()
        if failure and not request.trusted:
            self._end_with(Reply(cannot_confine=failure))
        while True:
            reply = replace(execute(request), cannot_confine=failure)
            if not request.shared:
                self._end_with(reply)
            _set_timer(0)
            send(self._replies, reply)
            request = replace(receive(requests, _requests), shared=True)
            _set_timer(request.limits.seconds)

    def find_spec(self, name: str, path: object = None, target: object = None) -> NoReturn:
        """Python's hook for an import of what is not loaded yet."""
        if importable(name) and name not in self._request.modules:
            self._end_with(Reply(needs_module=name))
        raise ModuleNotFoundError(f'"{name}" is not among the modules that a spec may import')

    def _end_with(self, reply: Reply) -> NoReturn:
        send(self._replies, reply)
        os._exit(0)

    def _limit_memory(self, request: Request) -> None:
        if sys.platform == "linux":
            most = self._memory_in_use + request.limits.memory_mib * MIB
            inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
            if inherited != resource.RLIM_INFINITY:
                most = min(most, inherited)
            resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _set_timer(seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
