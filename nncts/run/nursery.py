"""Starts the processes of one worker, one after another.

On Linux they are forked from a process that has imported nncts but no driver, which makes a restart
after a crash cheap. Elsewhere a fork is unsafe or missing, so each starts afresh.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

from msgspec import Struct

from nncts.files import writing
from nncts.processes import SINGLE_THREADED, python_command
from nncts.run.messages import NUMBER, START_SECONDS

FORKS = sys.platform == "linux"


class Child(Struct, frozen=True):
    pid: int
    """It leads a process group, so that one signal ends all that the driver starts."""
    requests: IO[bytes]
    replies: IO[bytes]
    wait: Callable[[], int]
    """Gives its `returncode`. Call it once, and let it return before the next child starts."""


class Nursery:
    def __init__(self, variables: Mapping[str, str]) -> None:
        with writing(Path("the temporary folder")):
            # Also the driver's, so that what a killed one leaves behind goes with it.
            self._scratch = tempfile.TemporaryDirectory(prefix="nncts-", ignore_cleanup_errors=True)
            self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            """The children's standard output and error."""
            self.phase = Path(self._scratch.name, "phase")
            """A byte that the children map into their memory."""
            self.phase.write_bytes(b"\0")
        scratch = {"TMPDIR": self._scratch.name}
        self._environment = {**SINGLE_THREADED, **os.environ, **scratch, **variables}
        self._parent: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def start(self) -> Child:
        self.log.truncate(0)
        self.log.seek(0)
        if FORKS:
            return self._fork()
        process = self._python("main", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdin and process.stdout
        return Child(process.pid, process.stdin, process.stdout, process.wait)

    def close(self) -> None:
        self._end_parent()
        self.log.close()
        self._scratch.cleanup()

    def _python(self, function: str, **streams: Any) -> "subprocess.Popen[bytes]":
        command = [*python_command("nncts.run.worker_main", function, "-u"), str(self.phase)]
        return subprocess.Popen(
            command, stderr=self.log, env=self._environment, start_new_session=True, **streams
        )

    def _fork(self) -> Child:
        if self._parent is None:
            ours, theirs = socket.socketpair()
            with theirs:
                self._parent = self._python("fork_workers", stdin=theirs, stdout=self.log), ours
        parent, control = self._parent
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        with contextlib.suppress(OSError):  # Then no pid comes back either.
            socket.send_fds(control, [b"+"], [their_requests, their_replies])
        os.close(their_requests)
        os.close(their_replies)

        def wait() -> int:
            status = _receive_number(control, None) if pid else None
            if status is None:  # The parent has died, and its child with it.
                self._end_parent()
                return parent.returncode
            return status

        pid = _receive_number(control, START_SECONDS)
        return Child(pid or parent.pid, os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), wait)

    def _end_parent(self) -> None:
        if self._parent is not None:
            (parent, control), self._parent = self._parent, None
            parent.send_signal(signal.SIGKILL)
            parent.wait()
            control.close()


def _receive_number(control: socket.socket, seconds: float | None) -> int | None:
    try:
        control.settimeout(seconds)
        content = control.recv(NUMBER.size)
    except OSError:
        return None
    return NUMBER.unpack(content)[0] if content else None
