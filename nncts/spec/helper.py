"""The process that specs are forked from. It starts by exec, with an empty environment, and never
reads a spec itself, so a child inherits nothing of the user's and nothing of another spec's."""

import contextlib
import gc
import os
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import msgspec

from nncts.spec.execute import execute, fix_randomness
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
    confinement = Confinement()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the children.
    gc.freeze()
    while connections := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            try:
                _answer(connections[0], connections[0], confinement)
            finally:
                os._exit(1)
        os.close(connections[0])


def once() -> None:
    """Answer one request on standard input, for systems without `fork`."""
    _answer(os.dup(0), os.dup(1), Confinement())


def _answer(incoming: int, outgoing: int, confinement: Confinement) -> NoReturn:
    null = os.open(os.devnull, os.O_RDWR)
    for standard in 0, 1, 2:
        os.dup2(null, standard)
    with open(incoming, "rb", buffering=0, closefd=False) as stream:
        request = _decode(stream.readall())
    replies = open(outgoing, "wb")  # noqa: SIM115

    def reply(content: Reply) -> NoReturn:
        replies.write(_encode(content))
        replies.close()
        os._exit(0)

    class Imports:
        @staticmethod
        def find_spec(name: str, *_: object) -> None:
            if importable(name) and name not in request.modules:
                reply(Reply(needs_module=name))
            raise ModuleNotFoundError(f'"{name}" is not among the modules that a spec may import')

    os.environ.clear()
    fix_randomness()
    for module in request.modules:
        with contextlib.suppress(ImportError):
            import_module(module)
    sys.meta_path[:] = [Imports]
    _limit(request)
    failure = confinement.apply()
    if failure and not request.trusted:
        reply(Reply(cannot_confine=failure))
    reply(execute(request))


def _limit(request: Request) -> None:
    if sys.platform != "win32":
        # The default action of SIGALRM ends the process, and once confined it cannot change that.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.setitimer(signal.ITIMER_REAL, request.limits.seconds)
    if sys.platform == "linux":
        in_use = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        most = in_use + request.limits.memory_mib * MIB
        inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
        if inherited != resource.RLIM_INFINITY:
            most = min(most, inherited)
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
