"""The sandbox's helper process, seen from outside. Quick to import, so that it can start early."""

import atexit
import os
import socket
import subprocess
import threading

from nncts.processes import SINGLE_THREADED, python_command

_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH")


def helper_command(function: str) -> list[str]:
    return python_command("nncts.spec.helper", function, "-S")


def helper_environment() -> dict[str, str]:
    return {
        **SINGLE_THREADED,
        "PYTHONHASHSEED": "0",  # Keeps the order of a spec's sets the same on every run.
        "LD_BIND_NOW": "1",  # Or each child would look up symbols again.
        # Some builds of Python cannot start without these.
        **{name: os.environ[name] for name in _TO_START if name in os.environ},
    }


class Forks:
    """A source of fresh processes, each of which answers one request."""

    def __init__(self) -> None:
        self._sending = threading.Lock()
        self._control, theirs = socket.socketpair()
        with theirs:
            self._helper = subprocess.Popen(
                helper_command("serve"),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=helper_environment(),
                cwd="/",
                start_new_session=True,
            )

    def ask(self, request: bytes, seconds: float, most_bytes: int) -> bytearray:
        """Several threads may ask at once."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs, self._sending:
                socket.send_fds(self._control, [b"+"], [theirs.fileno()])
            ours.settimeout(seconds)
            ours.sendall(request)
            ours.shutdown(socket.SHUT_WR)
            answer = bytearray()
            while len(answer) <= most_bytes and (part := ours.recv(2**16)):
                answer += part
            return answer

    def close(self) -> None:
        self._helper.kill()  # Its children die with it.
        self._helper.wait()
        self._control.close()


_started_early: list[Forks] = []


def start_early() -> None:
    """Have a helper import NumPy meanwhile, for the next `take_forks`."""
    if forks := take_forks():
        _started_early.append(forks)
        atexit.register(forks.close)  # The command may end before it takes it.


def take_forks() -> Forks | None:
    """None on a system without `fork`. Close it when done."""
    if _started_early:
        return _started_early.pop()
    return Forks() if hasattr(os, "fork") else None
