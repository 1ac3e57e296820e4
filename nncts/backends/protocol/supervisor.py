"""Runs the driver's end in a child process, to report its death and to end it if the host goes.

Through ssh or adb, the host can neither see a signal nor send one.
"""

import faulthandler
import mmap
import os
import select
import signal
import tempfile
import time
from contextlib import suppress
from shutil import rmtree

from nncts.backends.protocol.fields import text
from nncts.backends.protocol.frames import PARTING, Frame, FrameKind
from nncts.processes import describe_exit, die_with_parent, take_standard_streams

_WATCH_MILLISECONDS = 25
_BUSY_SECONDS = 1.0
_SHUTDOWN_SECONDS = 100.0
_HANGUP = select.POLLHUP | getattr(select, "POLLRDHUP", 0)


class Streams:
    """The way to the host, which the supervisor and its child share."""

    def __init__(self) -> None:
        self.requests, replies = take_standard_streams()
        self.replies = os.fdopen(replies, "wb")
        self._shutting_down = mmap.mmap(-1, 1)

    def announce_shutdown(self) -> None:
        """The child has read all requests, and may take its time to end."""
        self._shutting_down[0] = 1

    @property
    def patience(self) -> float:
        """How long the child may live once the requests have ended."""
        host_waits = not _hung_up(self.replies.fileno(), 0, events=0)
        return _SHUTDOWN_SECONDS if self._shutting_down[0] and host_waits else _BUSY_SECONDS


def supervise() -> Streams:
    """Returns only in the child."""
    streams = Streams()
    # Out of the host's process group, to outlive its end and clear up after the driver.
    with suppress(PermissionError):  # It leads a session already.
        os.setpgid(0, 0)
    scratch = _scratch_folder()
    child = os.fork()
    with suppress(ProcessLookupError):
        os.setpgid(child, child)
    if child == 0:
        die_with_parent()
        faulthandler.enable()
        if scratch:
            os.environ["TMPDIR"] = tempfile.tempdir = scratch
        return streams
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    status, last_words = None, ""
    try:
        with suppress(KeyboardInterrupt):
            status = _watch(child, streams)
            if status is None:
                last_words = "it did not end after its last request, and was killed"
            elif status or not _hung_up(streams.requests, 0):
                last_words = describe_exit(status)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)
    if status is None:
        os.waitpid(child, 0)
    if scratch:
        rmtree(scratch, ignore_errors=True)
    if last_words:
        with suppress(OSError):
            os.write(
                streams.replies.fileno(), Frame(FrameKind.DIED, PARTING, text(last_words)).encode()
            )
    raise SystemExit(0 if status == 0 else 1)


def _scratch_folder() -> str:
    """For what a killed driver leaves behind. A board may have no place to write to."""
    try:
        return tempfile.mkdtemp(prefix="nncts-")
    except OSError:
        return ""


def _watch(child: int, streams: Streams) -> int | None:
    """The child's exit status, or None if it outlives the requests for too long."""
    ended_at = None
    while ended_at is None or time.monotonic() < ended_at + streams.patience:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        if ended_at is not None:
            time.sleep(_WATCH_MILLISECONDS / 1000)
        elif _hung_up(streams.requests, _WATCH_MILLISECONDS):
            ended_at = time.monotonic()
    return None


def _hung_up(stream: int, milliseconds: int, events: int = _HANGUP) -> bool:
    """With no events, only a stream that is closed in both directions counts."""
    poller = select.poll()
    poller.register(stream, events)
    return bool(poller.poll(milliseconds))
