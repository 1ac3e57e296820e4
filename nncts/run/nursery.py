"""Starts worker processes.

On Linux they are forked from one process that has imported nncts but no driver, which makes each
further worker, and a restart after a crash, cheap. Elsewhere a fork is unsafe or missing, so each
starts afresh.
"""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from typing import IO, Any

from msgspec import Struct

from nncts.processes import SINGLE_THREADED, python_command
from nncts.run.messages import NUMBER, START_SECONDS

FORKS = sys.platform == "linux"


class Child(Struct, frozen=True):
    pid: int
    """It leads a process group, so that one signal ends all that the driver starts."""
    requests: IO[bytes]
    replies: IO[bytes]
    wait: Callable[[], int | None]
    """Gives its `returncode`, or None if it died with an ancestor. Call it once."""


class Nursery:
    """Several threads may share one."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._environment = {**SINGLE_THREADED, **os.environ, **variables}
        self._parent: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._lock = threading.Lock()

    def start(self, log: IO[bytes]) -> Child:
        """`log` gets the child's standard output and error."""
        if FORKS:
            return self._fork(log)
        process = self._python("main", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        assert process.stdin and process.stdout
        return Child(process.pid, process.stdin, process.stdout, process.wait)

    def close(self) -> None:
        if self._parent is not None:
            parent, control = self._parent
            parent.kill()
            parent.wait()
            control.close()

    def _python(self, function: str, **streams: Any) -> "subprocess.Popen[bytes]":
        command = python_command("nncts.run.worker_main", function, "-u")
        return subprocess.Popen(command, env=self._environment, start_new_session=True, **streams)

    def _living_parent(self, log: IO[bytes]) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        if self._parent is None or self._parent[0].poll() is not None:
            self.close()
            ours, theirs = socket.socketpair()
            with theirs:
                parent = self._python("fork_workers", stdin=theirs, stdout=log, stderr=log)
            self._parent = parent, ours
        return self._parent

    def _fork(self, log: IO[bytes]) -> Child:
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        news, their_news = socket.socketpair()
        with self._lock, their_news:
            parent, control = self._living_parent(log)
            theirs = [their_requests, their_replies, log.fileno(), their_news.fileno()]
            with contextlib.suppress(OSError):  # Then no pid comes back either.
                socket.send_fds(control, [b"+"], theirs)
        os.close(their_requests)
        os.close(their_replies)
        pid = _receive_number(news, START_SECONDS)

        def wait() -> int | None:
            with news:
                if pid is not None:
                    return _receive_number(news, None)
                parent.kill()
                return parent.wait()

        return Child(pid or parent.pid, os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), wait)


def _receive_number(news: socket.socket, seconds: float | None) -> int | None:
    try:
        news.settimeout(seconds)
        content = news.recv(NUMBER.size)
    except OSError:
        return None
    return NUMBER.unpack(content)[0] if content else None
