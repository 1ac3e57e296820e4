"""Runs the driver's end in a child process, to report its death and to end it if the host goes.

Through ssh or adb, the host can neither see a signal nor send one.
"""

import faulthandler
import os
import select
import signal
import time
from contextlib import suppress
from typing import BinaryIO

from nncts.backends.protocol.fields import text
from nncts.backends.protocol.frames import Frame, Kind
from nncts.processes import describe_exit

_WATCH_MILLISECONDS = 25
_CLOSING_SECONDS = 1.0
_HANGUP = select.POLLHUP | getattr(select, "POLLRDHUP", 0)


def supervise() -> tuple[int, BinaryIO]:
    """Returns only in the child, with the streams of requests and of replies."""
    requests, replies = _take_standard_streams()
    # Out of the host's process group, to outlive its end and clear up after the driver.
    with suppress(PermissionError):  # It leads a session already.
        os.setpgid(0, 0)
    child = os.fork()
    with suppress(ProcessLookupError):
        os.setpgid(child, child)
    if child == 0:
        faulthandler.enable()
        return requests, replies
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    status = None
    try:
        with suppress(KeyboardInterrupt):
            status = _watch(child, requests)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)
    if status is None:
        os.waitpid(child, 0)
        raise SystemExit(1)
    if status or not _hung_up(requests, 0):
        with suppress(OSError):
            os.write(replies.fileno(), Frame(Kind.DIED, 0, text(describe_exit(status))).encode())
    raise SystemExit(1 if status else 0)


def _take_standard_streams() -> tuple[int, BinaryIO]:
    """Afterwards a library reads nothing from stdin, and what it prints goes to stderr."""
    requests, replies = os.dup(0), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return requests, replies


def _watch(child: int, requests: int) -> int | None:
    """The child's exit status, or None if it is still busy a while after the host has gone."""
    give_up_at = None
    while give_up_at is None or time.monotonic() < give_up_at:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        if give_up_at is not None:
            time.sleep(_WATCH_MILLISECONDS / 1000)
        elif _hung_up(requests, _WATCH_MILLISECONDS):
            give_up_at = time.monotonic() + _CLOSING_SECONDS
    return None


def _hung_up(requests: int, milliseconds: int) -> bool:
    poller = select.poll()
    poller.register(requests, _HANGUP)
    return bool(poller.poll(milliseconds))
