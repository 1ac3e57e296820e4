"""The host's end: a program that answers requests on its stdin and stdout."""

import math
import os
import select
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nncts.backends.programs import start
from nncts.backends.protocol.fields import Malformed, Reader, word
from nncts.backends.protocol.frames import (
    MAX_PAYLOAD,
    PARTING,
    READ_SIZE,
    Frame,
    FrameFinder,
    FrameKind,
)
from nncts.backends.protocol.messages import FIRST_VERSION, decode_failure
from nncts.errors import ConfirmedFailure, DriverCrash, RigFault, Unsupported
from nncts.processes import describe_exit

_FIRST_PROBE_SECONDS = 0.25
_LONGEST_PROBE_SECONDS = 2.0
_EXIT_SECONDS = 3.0
_SHUTDOWN_SECONDS = 120.0
_SSH_FAILURE = 255
_ADB_FAILURES = (0, 1)
_SHELL_SIGNALS = range(129, 193)


class Connection:
    def __init__(self, command: Sequence[str]) -> None:
        self._process = start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        os.set_blocking(self._stdin.fileno(), False)
        self._program = Path(command[0]).name
        self._frames = FrameFinder(_log_stray)
        self._unsent = bytearray()
        # Random, so that not even a reply left over from an earlier connection can fit.
        self._sequence = int.from_bytes(os.urandom(3))
        self.version = FIRST_VERSION
        self.supervised = False
        """The far side has promised to say so if the driver dies."""

    @property
    def closed(self) -> bool:
        return self._stdin.closed

    def ask(self, kind: FrameKind, payload: bytes, seconds: float = math.inf) -> Reader:
        """The reply's payload. Raises the failure that it reports, Malformed or TimeoutError."""
        if self.closed:
            raise RigFault("the connection to the driver is closed")
        if len(payload) > MAX_PAYLOAD:
            raise Unsupported("the case is past the driver protocol's limit of 1 GiB")
        reply = self._await(self._send(kind, payload), seconds)
        if reply.kind != FrameKind.DONE:
            raise decode_failure(Reader(reply.payload))
        return Reader(reply.payload)

    def shut_down(self) -> None:
        """End the requests, and raise how the far side then fails, if it does."""
        if self.closed:
            return
        self._unsent.clear()
        self._stdin.close()
        try:
            self._await_end(time.monotonic() + _SHUTDOWN_SECONDS)
        except Malformed as error:
            raise ConfirmedFailure(f"its last message is malformed: {error}") from None
        finally:
            self.close()

    def close(self) -> None:
        self._stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._stdout.close()

    def _send(self, kind: FrameKind, payload: bytes) -> int:
        self._sequence += 1
        self._unsent += Frame(kind, self._sequence, payload).encode()
        self._write()
        return self._sequence

    def _await(self, sequence: int, seconds: float) -> Frame:
        """Requests are answered in order, so a reply is lost once a later one arrives. A HELLO,
        sent as a probe, thus tells a lost reply from a slow driver without any time limit."""
        started = time.monotonic()
        pause = _FIRST_PROBE_SECONDS
        probe_at = started + pause
        while True:
            if (reply := self._take_reply(sequence)) is not None:
                return reply
            now = time.monotonic()
            if now >= probe_at:
                if now - started > seconds:
                    raise TimeoutError
                self._frames.skip_truncated()
                self._send(FrameKind.HELLO, word(self.version))
                pause = min(2 * pause, _LONGEST_PROBE_SECONDS)
                probe_at = now + pause
            elif not self._transfer(probe_at - now):
                self._frames.skip_truncated()
                if (reply := self._take_reply(sequence)) is not None:
                    return reply
                raise self._ended()

    def _await_end(self, deadline: float) -> None:
        is_open = True
        while is_open and time.monotonic() < deadline:
            is_open = self._transfer(_FIRST_PROBE_SECONDS)
            if (failure := self._take_reply(PARTING)) is not None:
                raise decode_failure(Reader(failure.payload))
        try:
            status = self._process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            raise ConfirmedFailure(f"it did not end within {_SHUTDOWN_SECONDS:g} s") from None
        # With no case left to retry, only ssh itself gets the benefit of the doubt.
        if status == _SSH_FAILURE and self._program != "ssh":
            raise DriverCrash(f"{self._program}: {describe_exit(status)}")
        if status:
            raise self._ended()

    def _take_reply(self, sequence: int) -> Frame | None:
        while (frame := self._frames.take()) is not None:
            if frame.kind == FrameKind.DIED:
                self.close()
                raise DriverCrash(f"the driver died: {Reader(frame.payload).text()}")
            if frame.kind in (FrameKind.DONE, FrameKind.FAILED):
                if frame.sequence == sequence:
                    return frame
                if PARTING < sequence < frame.sequence <= self._sequence:
                    raise ConfirmedFailure(
                        "the driver's reply was garbled, cut short or never sent"
                    )
        return None

    def _transfer(self, seconds: float) -> bool:
        """Move whatever bytes can move; False once no more will come."""
        # Both ways at once, or a far side that prints while we write would block us both.
        writers = [self._stdin] if self._unsent else []
        readable, writable, _ = select.select([self._stdout], writers, [], seconds)
        if readable:
            data = os.read(self._stdout.fileno(), READ_SIZE)
            self._frames.feed(data)
            if not data:
                return False
        if writable:
            self._write()
        # A process that it started may keep the pipe open.
        return bool(readable or writable) or self._process.poll() is None

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # What it wrote before it went tells why.
            self._unsent.clear()

    def _ended(self) -> Exception:
        """What it means that the stream ended without last words."""
        self.close()
        status = self._process.returncode
        adb_failed = self._program == "adb" and status in _ADB_FAILURES
        if self.supervised or status == _SSH_FAILURE or adb_failed:
            return RigFault(f"the connection was lost ({self._program}: {describe_exit(status)})")
        if status in _SHELL_SIGNALS:
            status = 128 - status
        return DriverCrash(f"{self._program}: {describe_exit(status)}")


def _log_stray(data: bytes) -> None:
    sys.stderr.buffer.write(data)
    sys.stderr.buffer.flush()
