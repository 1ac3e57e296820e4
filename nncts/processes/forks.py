"""A fork server, seen from outside. `fork_server.py` is its inside.

The server imports a module once, and forks a child for each request, which makes a child cheap.
Specs and workers have a server each, since a worker needs the user's environment and a spec must
not see it.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

from nncts.processes import python_command
from nncts.processes.fork_server import NUMBER, SERVING

START_SECONDS = 60.0


class Child:
    """A process that leads a group, so that one signal ends all that it starts."""

    def __init__(
        self, pid: int, requests: IO[bytes], replies: IO[bytes], wait: Callable[[], int | None]
    ) -> None:
        self.requests, self.replies = requests, replies
        self._pid, self._wait = pid, wait
        self.ended = threading.Event()
        self.status: int | None = None
        """Once it has ended: its `returncode`, or None if it died with its server."""

    def wait(self) -> None:
        """Call it once."""
        self.status = self._wait()
        if self.status is None:  # Otherwise the server has ended its group.
            self.kill()
        self.ended.set()

    def kill(self) -> None:
        """May be called from any thread."""
        if self.ended.is_set():
            return
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                os.kill(self._pid, signal.SIGTERM)
            else:
                os.killpg(self._pid, signal.SIGKILL)

    def close_streams(self) -> None:
        for stream in self.requests, self.replies:
            with contextlib.suppress(OSError):
                stream.close()


class ForkServer:
    """Gives processes that run `module.main()`. Several threads may share one.

    Without `forks`, where a fork is missing or unsafe, each process starts afresh.
    """

    def __init__(
        self,
        module: str,
        flags: Sequence[str],
        environment: Mapping[str, str],
        forks: bool,
        folder: str | None = None,
    ) -> None:
        self._command = python_command(module, "main", *flags)
        self._environment, self._forks, self._folder = environment, forks, folder
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        """Start the server now, so that it imports while the caller goes on."""
        if self._forks:
            with self._lock:
                self._living_server(None)

    def start(self, log: IO[bytes], scratch: bytes = b"") -> Child:
        """`log` gets the child's standard error. The server removes `scratch` if we are killed."""
        return self._fork(log, scratch) if self._forks else self._spawn(log)

    def close(self) -> None:
        """Its children die with it."""
        with self._lock:
            self._closed = True
            self._end_server()

    def _python(self, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [*self._command, *arguments],
            env=self._environment,
            cwd=self._folder,
            start_new_session=True,
            **streams,
        )

    def _spawn(self, log: IO[bytes]) -> Child:
        process = self._python(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        assert process.stdin and process.stdout

        def wait() -> int:
            status = process.wait()
            child.kill()
            return status

        child = Child(process.pid, process.stdin, process.stdout, wait)
        return child

    def _fork(self, log: IO[bytes], scratch: bytes) -> Child:
        with self._lock:
            server, control = self._living_server(log)
            (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
            news, their_news = socket.socketpair()
            theirs = [their_requests, their_replies, log.fileno(), their_news.fileno()]
            with their_news, contextlib.suppress(OSError):  # Then no pid comes back either.
                socket.send_fds(control, [b"+" + scratch], theirs)
        os.close(their_requests)
        os.close(their_replies)
        pid = _receive_number(news, START_SECONDS)

        def wait() -> int | None:
            with news:
                status = None if pid is None else _receive_number(news, None)
            if status is None:
                server.kill()
                server.wait()
            return server.returncode if pid is None else status

        return Child(pid or server.pid, os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), wait)

    def _living_server(
        self, log: IO[bytes] | None
    ) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        if self._closed:
            raise BrokenPipeError("the fork server is closed")
        if self._server is None or self._server[0].poll() is not None:
            self._end_server()
            ours, theirs = socket.socketpair()
            with theirs:
                output = log or subprocess.DEVNULL
                self._server = self._python(SERVING, stdin=theirs, stdout=output, stderr=log), ours
        return self._server

    def _end_server(self) -> None:
        if self._server is not None:
            server, control = self._server
            self._server = None
            server.kill()
            server.wait()
            control.close()


def _receive_number(news: socket.socket, seconds: float | None) -> int | None:
    try:
        news.settimeout(seconds)
        content = news.recv(NUMBER.size)
    except OSError:
        return None
    return NUMBER.unpack(content)[0] if content else None
