"""A worker process, seen from outside: started, fed, watched, and asked why it died."""

import contextlib
import math
import os
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nncts.errors import BackendUnavailable
from nncts.files import writing
from nncts.processes import describe_exit, signal_name
from nncts.processes.forks import START_SECONDS, ForkServer
from nncts.processes.streams import receive, send
from nncts.results.records import REFERENCE_PHASE, Observation, Outcome
from nncts.run.messages import (
    FLOOD_MIB,
    FLOODED,
    OVERWRITE,
    PHASE_FILE,
    PHASES,
    SHUTDOWN,
    Answer,
    Job,
    Launch,
    Ready,
    log_tail,
)

_LEAST_CLOSE_SECONDS = 5.0
_WATCH_SECONDS = 0.05
# Overwriting gets this long, and so many times what its case took.
_OVERWRITE_SECONDS, _OVERWRITE_FACTOR = 3.0, 10
_QUICK_BATCH, _QUICKEST_CASE_SECONDS = 64, 1e-4
_REFERENCE_SECONDS = 1800
_ready = msgspec.msgpack.Decoder(Ready)
_answers = msgspec.msgpack.Decoder(Answer)


class WorkerProcess:
    def __init__(self, launch: Launch, server: ForkServer) -> None:
        self._launch = launch
        with writing(Path("the temporary folder")):
            self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            chosen = launch.setup.env.get("TMPDIR", "")
            # Also the driver's, so that what a killed one leaves behind goes with it.
            self._scratch = tempfile.TemporaryDirectory(
                prefix="nncts-",
                dir=chosen if chosen and Path(chosen).is_dir() else None,
                ignore_cleanup_errors=True,
            )
            self._phase_file = Path(self._scratch.name, PHASE_FILE)
            self._phase_file.write_bytes(b"\0")
        self._child = child = server.start(self._log, os.fsencode(self._scratch.name))
        self._requests, self._replies = child.requests, child.replies
        self._deadline = self._overwrite_deadline = math.inf
        self._reference_seconds = 0.0
        self._killed_for: Observation | None = None
        for duty in child.wait, self._watch:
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
        self._deadline = math.inf
        if ready.failure:
            raise BackendUnavailable(f"{ready.failure}\n{log_tail(self._log)}".strip(), ready.hint)
        return ready

    def run(self, jobs: Sequence[Job], seconds: float) -> Iterator[Answer]:
        """One for each job, or up to the first that needs a restart or ends the batch."""
        self._deadline = time.monotonic() + self._launch.timeout
        with contextlib.suppress(OSError):  # Then no answer comes either.
            # One by one, so that no buffer holds them all.
            send(self._requests, len(jobs), seconds, *jobs)
        # Only quick cases come in large batches. Those, and not waking for each of their answers,
        # save 5% of a rerun of Android's suite.
        if len(jobs) >= _QUICK_BATCH:
            time.sleep(len(jobs) * _QUICKEST_CASE_SECONDS)
        for _ in jobs:
            yield self._answer()

    def close(self) -> Observation | None:
        """Let an idle backend shut down in order. Says how that failed, if it did."""
        allowed = max(_LEAST_CLOSE_SECONDS, self._launch.timeout)
        self._deadline = time.monotonic() + allowed
        failure = None
        with contextlib.suppress(OSError, EOFError):
            send(self._requests, 0)
            failure = receive(self._replies, _answers).observed
        self._child.ended.wait()
        death = self._death()
        if failure is not None:
            return replace(failure, log=f"{death.log}\n{failure.log}".strip())
        if self._child.status == 0:
            return None
        if death.outcome is Outcome.TIMEOUT:
            message = f"it did not end within {allowed:g} s (--timeout)"
            death = replace(death, message=message, seconds=allowed)
        return replace(death, phase=SHUTDOWN)

    def kill(self) -> None:
        """May be called from any thread."""
        self._child.kill()

    def release(self) -> None:
        self.kill()
        self._child.ended.wait()
        self._child.close_streams()
        self._log.close()
        self._scratch.cleanup()

    def _answer(self) -> Answer:
        timeout, verdict = self._launch.timeout, None
        self._deadline, self._reference_seconds = time.monotonic() + timeout, 0.0
        try:
            while (answer := receive(self._replies, _answers)).provisional:
                verdict = answer.observed
                allowed = _OVERWRITE_SECONDS + _OVERWRITE_FACTOR * (
                    verdict.seconds if verdict else 0
                )
                self._overwrite_deadline = time.monotonic() + allowed
                self._deadline = self._overwrite_deadline + timeout
            return answer
        except (EOFError, OSError):
            death = self._death()
            if death.phase == REFERENCE_PHASE:
                message = f"its reference died: {death.message}"
                return Answer(
                    Observation(Outcome.UNSUPPORTED, message, death.phase), driver_lost=True
                )
            if death.phase == OVERWRITE:
                return Answer(verdict, driver_lost=True, death=death)
            return Answer(death)
        finally:
            self._deadline = self._overwrite_deadline = math.inf

    def _phase(self) -> str:
        try:
            return PHASES[self._phase_file.read_bytes()[0] % len(PHASES)]
        except (OSError, IndexError):  # The driver has emptied its temporary folder.
            return ""

    def _watch(self) -> None:
        now = time.monotonic()
        while self._killed_for is None and not self._child.ended.wait(_WATCH_SECONDS):
            with contextlib.suppress(OSError, ValueError):  # It may just have been closed.
                if os.fstat(self._log.fileno()).st_size > FLOOD_MIB * 2**20:
                    self._killed_for = Observation(Outcome.CRASH, FLOODED)
            before, now = now, time.monotonic()
            # The time that a reference takes is not the driver's, but it has a limit too.
            if self._reference_seconds < _REFERENCE_SECONDS and self._phase() == REFERENCE_PHASE:
                self._reference_seconds += now - before
            if now > self._deadline + self._reference_seconds or (
                now > self._overwrite_deadline and self._phase() == OVERWRITE
            ):
                limit = self._launch.timeout
                message = f"no answer within the limit of {limit:g} s (--timeout)"
                self._killed_for = Observation(Outcome.TIMEOUT, message, seconds=limit)
        self.kill()

    def _death(self) -> Observation:
        # Its pipe closes a moment before it has an exit status.
        self._child.ended.wait(1)
        self.kill()
        self._child.ended.wait()
        status = self._child.status
        if self._killed_for is not None:
            cause = self._killed_for
        elif status is None:  # That ends every worker, so it is no verdict on this case.
            cause = Observation(Outcome.RIG, "the process that starts the workers was killed")
        else:
            cause = Observation(Outcome.CRASH, describe_exit(status), signal=signal_name(status))
        return replace(cause, phase=self._phase(), log=log_tail(self._log))
