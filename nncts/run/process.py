"""A worker process, seen from outside: started, fed, watched, and asked why it died."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from nncts.errors import BackendUnavailable
from nncts.files import writing
from nncts.processes import SINGLE_THREADED, describe_exit, python_command
from nncts.results.records import Observation, Outcome
from nncts.run.messages import (
    FLOOD_MIB,
    FLOODED,
    PHASES,
    Job,
    Launch,
    Ready,
    log_tail,
    receive,
    send,
)

START_SECONDS = 60.0
CLOSE_SECONDS = 5.0
_WATCH_SECONDS = 0.05
_ready = msgspec.msgpack.Decoder(Ready)
_observations: "msgspec.msgpack.Decoder[Observation | None]" = msgspec.msgpack.Decoder(
    Observation | None
)


class WorkerProcess:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        with writing(Path("the temporary folder")):
            # Also the driver's, so that what a killed one leaves behind goes with it.
            self._scratch = tempfile.TemporaryDirectory(prefix="nncts-", ignore_cleanup_errors=True)
            self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self._phase = Path(self._scratch.name, "phase").open("w+b", buffering=0)  # noqa: SIM115
            self._phase.write(b"\0")
        self._process = subprocess.Popen(
            [*python_command("nncts.run.worker_main", "main", "-u"), self._phase.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**SINGLE_THREADED, **os.environ, "TMPDIR": self._scratch.name, **launch.setup.env},
            start_new_session=True,  # So that one signal ends all that the driver starts.
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._deadline: float | None = None
        self._killed_for: Observation | None = None
        self._released = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def start(self) -> Ready:
        """Wait for the backend, or raise BackendUnavailable."""
        allowed = max(START_SECONDS, self._launch.timeout)
        self._deadline = time.monotonic() + allowed
        try:
            send(self._requests, self._launch)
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
            send(self._requests, jobs)
            for _ in jobs:
                self._deadline = time.monotonic() + self._launch.timeout
                observed = receive(self._replies, _observations)
                self._deadline = None
                yield observed
        except (EOFError, OSError):
            yield self._death()

    def close(self) -> None:
        """Let an idle backend shut down in order."""
        self._deadline = time.monotonic() + CLOSE_SECONDS
        with contextlib.suppress(OSError, EOFError):
            send(self._requests, [])
            receive(self._replies, _observations)

    def kill(self) -> None:
        """May be called from any thread."""
        if self._released.is_set():
            return
        with contextlib.suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()

    def release(self) -> None:
        self.kill()
        self._released.set()
        self._process.wait()
        for stream in self._requests, self._replies, self._log, self._phase:
            with contextlib.suppress(OSError):
                stream.close()
        self._scratch.cleanup()

    def _watch(self) -> None:
        log = self._log.fileno()
        while not self._released.wait(_WATCH_SECONDS):
            deadline = self._deadline
            with contextlib.suppress(OSError):
                if os.fstat(log).st_size > FLOOD_MIB * 2**20:
                    self._killed_for = Observation(Outcome.CRASH, FLOODED)
            if deadline is not None and time.monotonic() > deadline:
                limit = self._launch.timeout
                message = f"no answer within the limit of {limit:g} s (--timeout)"
                self._killed_for = Observation(Outcome.TIMEOUT, message, seconds=limit)
            # A child of a dead worker could keep its pipe open, and us waiting.
            if self._killed_for or self._process.poll() is not None:
                self.kill()
                return

    def _death(self) -> Observation:
        # Its pipe closes a moment before it has an exit status.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.kill()
        status = self._process.wait()
        cause = self._killed_for or Observation(Outcome.CRASH, describe_exit(status))
        self._phase.seek(0)
        phase = PHASES[self._phase.read(1)[0] % len(PHASES)]
        return msgspec.structs.replace(cause, phase=phase, log=log_tail(self._log))
