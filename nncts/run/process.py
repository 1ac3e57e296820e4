"""A worker process, seen from outside: started, fed, watched, and asked why it died."""

import contextlib
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from nncts.errors import BackendUnavailable
from nncts.files import writing
from nncts.processes import describe_exit
from nncts.results.records import Observation, Outcome
from nncts.run.messages import (
    FLOOD_MIB,
    FLOODED,
    PHASE_FILE,
    PHASES,
    START_SECONDS,
    Job,
    Launch,
    Ready,
    log_tail,
    receive,
    send,
)
from nncts.run.nursery import Nursery

CLOSE_SECONDS = 5.0
_WATCH_SECONDS = 0.05
_QUICK_CASE_SECONDS = 0.0002
_ready = msgspec.msgpack.Decoder(Ready)
_observations: "msgspec.msgpack.Decoder[Observation | None]" = msgspec.msgpack.Decoder(
    Observation | None
)


class WorkerProcess:
    def __init__(self, launch: Launch, nursery: Nursery) -> None:
        self._launch = launch
        with writing(Path("the temporary folder")):
            # Also the driver's, so that what a killed one leaves behind goes with it.
            self._scratch = tempfile.TemporaryDirectory(prefix="nncts-", ignore_cleanup_errors=True)
            self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self._phase = Path(self._scratch.name, PHASE_FILE)
            self._phase.write_bytes(b"\0")
        self._child = child = nursery.start(self._log)
        self._requests, self._replies = child.requests, child.replies
        self._deadline: float | None = None
        self._killed_for: Observation | None = None
        self._status: int | None = 0
        self._ended = threading.Event()
        for duty in self._await_end, self._watch:
            threading.Thread(target=duty, daemon=True).start()

    def start(self) -> Ready:
        """Wait for the backend, or raise BackendUnavailable."""
        allowed = max(START_SECONDS, self._launch.timeout)
        self._deadline = time.monotonic() + allowed
        try:
            send(self._requests, (self._launch, os.fsencode(self._scratch.name)))
            ready = receive(self._replies, _ready)
        except (EOFError, OSError):
            death = self._death()
            cause = f"no answer in {allowed:g} s" if death.outcome == "timeout" else death.message
            ready = Ready(failure=f'"{self._launch.setup.backend}" cannot start: {cause}')
        self._deadline = None
        if ready.failure:
            raise BackendUnavailable(f"{ready.failure}\n{log_tail(self._log)}".strip(), ready.hint)
        return ready

    def run(self, jobs: Sequence[Job]) -> Iterator[Observation | None]:
        """One for each job, or up to and including the one that the process died on."""
        try:
            self._deadline = time.monotonic() + self._launch.timeout
            send(self._requests, len(jobs), *jobs)  # One by one, so that no buffer holds them all.
            for remaining in reversed(range(len(jobs))):
                asked = time.monotonic()
                self._deadline = asked + self._launch.timeout
                observed = receive(self._replies, _observations)
                self._deadline = None
                had_to_wait = time.monotonic() - asked > _QUICK_CASE_SECONDS / 2
                yield observed
                # Waking for each result would cost a fifth of a quick case, so let them gather.
                if had_to_wait and remaining:
                    time.sleep(remaining * _QUICK_CASE_SECONDS)
        except (EOFError, OSError):
            yield self._death()

    def close(self) -> str:
        """Let an idle backend shut down in order. Says what went wrong with that, if anything."""
        self._deadline = time.monotonic() + CLOSE_SECONDS
        with contextlib.suppress(OSError, EOFError):
            send(self._requests, 0)
            receive(self._replies, _observations)
        death = self._death()
        if self._status == 0:
            return ""
        cause = f"it took over {CLOSE_SECONDS:g} s" if death.outcome == "timeout" else death.message
        return f"the driver did not shut down in order: {cause}\n{death.log}".strip()

    def kill(self) -> None:
        """May be called from any thread."""
        if self._ended.is_set():
            return
        pid = self._child.pid
        with contextlib.suppress(OSError):
            if sys.platform != "win32":
                os.killpg(pid, signal.SIGKILL)
        with contextlib.suppress(OSError):  # It has no group in its first moment, or on Windows.
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def release(self) -> None:
        self.kill()
        self._ended.wait()
        for stream in self._requests, self._replies, self._log:
            with contextlib.suppress(OSError):
                stream.close()
        self._scratch.cleanup()

    def _await_end(self) -> None:
        self._status = self._child.wait()
        self.kill()  # Its children, which could keep its pipe open, and us waiting.
        self._ended.set()

    def _watch(self) -> None:
        while self._killed_for is None and not self._ended.wait(_WATCH_SECONDS):
            deadline = self._deadline
            with contextlib.suppress(OSError, ValueError):  # It may just have been closed.
                if os.fstat(self._log.fileno()).st_size > FLOOD_MIB * 2**20:
                    self._killed_for = Observation(Outcome.CRASH, FLOODED)
            if deadline is not None and time.monotonic() > deadline:
                limit = self._launch.timeout
                message = f"no answer within the limit of {limit:g} s (--timeout)"
                self._killed_for = Observation(Outcome.TIMEOUT, message, seconds=limit)
        self.kill()

    def _death(self) -> Observation:
        # Its pipe closes a moment before it has an exit status.
        self._ended.wait(1)
        self.kill()
        self._ended.wait()
        if self._killed_for is not None:
            cause = self._killed_for
        elif self._status is None:  # That ends every worker, so it is no verdict on this case.
            cause = Observation(Outcome.RIG, "a process that the worker descends from was killed")
        else:
            cause = Observation(Outcome.CRASH, describe_exit(self._status))
        phase = PHASES[self._phase.read_bytes()[0] % len(PHASES)]
        return msgspec.structs.replace(cause, phase=phase, log=log_tail(self._log))
