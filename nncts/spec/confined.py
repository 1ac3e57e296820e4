"""Has confined processes run specs. `docs/sandbox.md` says what holds."""

import os
import threading
import time
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from nncts.files import MIB
from nncts.processes import SINGLE_THREADED
from nncts.processes.forks import Child, ForkServer
from nncts.processes.streams import receive, send
from nncts.spec.messages import Reply, Request
from nncts.spec.modules import importable

_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH")
_MAX_MODULES = 64
_GRACE_SECONDS = 30
_replies = msgspec.msgpack.Decoder(Reply)


class Refused(Exception):
    """The spec gave no cases, for a reason that concerns the whole file."""


class _OutOfTime(Refused):
    pass


class SpecProcesses:
    """Several threads may ask at once, with the same limits. Nothing starts until one does."""

    def __init__(self) -> None:
        environment = {
            **SINGLE_THREADED,
            "PYTHONHASHSEED": "0",  # Keeps the order of a spec's sets the same on every run.
            "LD_BIND_NOW": "1",  # Or each child would look up symbols again.
            # Some builds of Python cannot start without these.
            **{name: os.environ[name] for name in _TO_START if name in os.environ},
        }
        forks = hasattr(os, "fork")
        self._server = ForkServer("nncts.spec.sandbox_main", ["-S"], environment, forks, "/")
        self._idle: dict[bool, list[Child]] = {False: [], True: []}
        """The processes for simple specs, by whether they may be unconfined."""

    def close(self) -> None:
        for idle in self._idle.values():
            with suppress(IndexError):
                while True:
                    _end(idle.pop())
        self._server.close()

    def ask(self, request: Request) -> Reply:
        """Raises Refused."""
        try:
            reply = self._exchange(replace(request, shared=True))
            if reply.is_whole or (reply.cannot_confine and not request.trusted):
                return reply
        except _OutOfTime:
            raise
        except Refused:
            pass
        # Only a process of its own shows that a failure is the spec's.
        deadline = time.monotonic() + 2 * request.limits.seconds + _GRACE_SECONDS
        while len(request.modules) < _MAX_MODULES and time.monotonic() < deadline:
            reply = self._exchange(request)
            if not importable(reply.needs_module):
                return reply
            # A confined process opens no file, so one that needs a module starts over with it.
            request = replace(request, modules=(*request.modules, reply.needs_module))
        raise Refused(f"it imports more than the limit of {_MAX_MODULES} modules, or too slowly")

    def _exchange(self, request: Request) -> Reply:
        limits, idle = request.limits, self._idle[request.trusted]
        child = timer = reply = None
        started = time.monotonic()
        try:
            with suppress(IndexError):
                child = idle.pop() if request.shared else None
            if child is None:
                with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                    child = self._server.start(nowhere)
            if request.trusted:  # Only a confined process is sure to limit its own time.
                timer = threading.Timer(limits.seconds + _GRACE_SECONDS, child.kill)
                timer.daemon = True
                timer.start()
            started = time.monotonic()
            send(child.requests, request)
            reply = receive(child.replies, _replies, limits.memory_mib * MIB)
            return reply
        except (EOFError, OSError):
            if time.monotonic() - started >= limits.seconds:
                message = f"it ran past the limit of {limits.seconds:g} s (limits.seconds)"
                raise _OutOfTime(message) from None
            raise Refused("its process ended without a proper answer") from None
        finally:
            if timer:
                timer.cancel()
            if child and request.shared and reply and (reply.is_whole or reply.is_not_simple):
                idle.append(child)
            elif child:
                _end(child)


def _end(child: Child) -> None:
    child.kill()
    child.wait()
    child.close_streams()
