"""A backend that outlives its crashes: restarts, retries, and the care of a rig."""

import math
import os
import shlex
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from nncts.errors import BackendUnavailable, UsageError, WrongFormat
from nncts.processes import adopt_variables, describe_exit
from nncts.processes.forks import ForkServer
from nncts.results.records import Observation, Outcome
from nncts.run.messages import SHUTDOWN, Answer, Job, Launch, Ready, log_tail
from nncts.run.process import WorkerProcess
from nncts.run.worker_server import worker_server

RECOVER_SECONDS = 600
LOG_SECONDS = 60


def _exit(error: SystemExit) -> Observation:
    """Left alone, a driver's `sys.exit(0)` would become the command's."""
    return Observation(Outcome.CRASH, f"exited with code {error.code or 0}")


class _InProcess:
    """Stands in for a worker process, so that a debugger sees the driver."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def start(self) -> Ready:
        from nncts.run.runner import JobRunner

        adopt_variables(self._launch.setup.env)
        try:
            self._runner = JobRunner(self._launch)
        except SystemExit as error:
            name = self._launch.setup.backend
            raise BackendUnavailable(f'"{name}" cannot start: {_exit(error).message}') from None
        return self._runner.ready

    def run(self, jobs: Sequence[Job], seconds: float) -> Iterator[Answer]:
        deadline = time.monotonic() + seconds
        for job in jobs:
            try:
                answer = self._runner.run(job)
            except SystemExit as error:
                answer = Answer(_exit(error))
            yield replace(answer, ends_batch=time.monotonic() > deadline)

    def close(self) -> Observation | None:
        try:
            return self._runner.close()
        except SystemExit as error:
            return replace(_exit(error), phase=SHUTDOWN) if error.code else None

    def kill(self) -> None:
        """There is no process to end."""

    release = kill


class Worker:
    """Belongs to one thread; only `abort` is for others."""

    def __init__(self, launch: Launch, server: ForkServer | None = None) -> None:
        """A worker that shares no server must be used as a context manager."""
        self._launch = launch
        self._server = server or worker_server(launch.setup.env)
        self._process: WorkerProcess | _InProcess | None = None
        self._command_process: subprocess.Popen[bytes] | None = None
        self._aborted = False
        self._survived_a_case = False
        for key, command in ("recover", launch.setup.recover), ("log", launch.setup.log):
            try:
                if command and not shlex.split(command):
                    raise ValueError("it names no program")
            except ValueError as error:
                raise UsageError(f"cannot read the setup's {key}, {command!r}: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None and self._process is not None:
            self._process.close()
        self._discard()
        self._server.close()

    def start(self) -> Ready:
        """Raises BackendUnavailable."""
        if self._launch.in_process:
            self._process = _InProcess(self._launch)
        else:
            self._process = WorkerProcess(self._launch, self._server)
        try:
            if self._aborted:
                raise BackendUnavailable("the run has stopped")
            return self._process.start()
        except UsageError:
            self._discard()
            raise

    def run(
        self, jobs: Sequence[Job], seconds: float = math.inf
    ) -> Iterator[tuple[Job, Observation | None]]:
        """Each job with what came of it, which is None if its mode does not apply.

        After `seconds`, no further job starts. Raises WrongFormat.
        """
        setup = self._launch.setup
        # What follows a failure must happen before the driver goes on to the next case.
        careful = self._launch.retries or setup.log or setup.recover
        waiting, deadline = deque(jobs), time.monotonic() + seconds
        while waiting and not self._aborted:
            for answer in self._attempt([waiting[0]] if careful else list(waiting), seconds):
                job, observed = waiting.popleft(), self._settle(answer)
                if observed is not None and observed.outcome.failed:
                    observed = self._follow_up(job, observed)
                elif observed is not None and answer.death:
                    observed = self._after_death(job, observed, answer.death)
                if self._aborted:  # Then it was we who killed it.
                    return
                yield job, observed
                if answer.needs_restart or answer.ends_batch:
                    break
            if (seconds := deadline - time.monotonic()) <= 0:
                return

    def close(self) -> Observation | None:
        """Says how the driver failed as it shut down, if it did."""
        # A crash on the last case must not spare a driver that otherwise works this test.
        if self._survived_a_case and not self._aborted:
            self._ensure_started()
        failure = self._process.close() if self._process and not self._aborted else None
        self._discard()
        if failure is None or self._aborted:
            return None
        message = f"the driver did not shut down in order: {failure.message}"
        return _with_log(replace(failure, message=message), self._board_log(failure))

    def abort(self) -> None:
        self._aborted = True
        for process in self._process, self._command_process:
            if process is not None:
                process.kill()

    def _attempt(self, jobs: Sequence[Job], seconds: float = math.inf) -> Iterator[Answer]:
        if lost := self._ensure_started():
            yield Answer(lost)
        elif self._process is not None:
            yield from self._process.run(jobs, seconds)

    def _ensure_started(self) -> Observation | None:
        try:
            if self._process is None and not self._aborted:
                self.start()
        except UsageError as error:
            return Observation(Outcome.RIG, f"the backend did not start again: {error}")
        return None

    def _follow_up(self, job: Job, failure: Observation) -> Observation:
        if failure.outcome is Outcome.RIG:
            # The driver itself may have taken the rig down, so a retry must not erase that.
            second = self._again(job)
            if second is None:
                return failure
            if not second.outcome.failed:
                return replace(failure, flaky=True)
            first = f"on the first try: {failure.message}\n{failure.log}".strip()
            log = f"{first}\non the second try:\n{second.log}" if second.log else first
            return replace(second, log=log, flaky=second.outcome is not Outcome.RIG)
        retries = (self._again(job) for _ in range(self._launch.retries))
        # Only a pass makes it flaky; failing in another way is still failing.
        passed = any(retry and retry.outcome is Outcome.PASS for retry in retries)
        return replace(failure, flaky=passed)

    def _after_death(self, job: Job, verdict: Observation, death: Observation) -> Observation:
        """Other data may be to blame, unless the driver cannot execute the case's own twice."""
        again = self._again(replace(job, confirms=True))
        if again is not None and again.outcome.failed:
            return replace(again, message=f"executed twice: {again.message}")
        return _with_log(verdict, f"on other data, {death.outcome}: {death.message}\n{death.log}")

    def _again(self, job: Job) -> Observation | None:
        return None if self._aborted else self._settle(next(self._attempt([job]), Answer()))

    def _settle(self, answer: Answer) -> Observation | None:
        """Collect the board's log for a failure, and get ready for the next case."""
        if answer.wrong_format:
            raise WrongFormat(*answer.wrong_format)
        observed = answer.observed
        if answer.needs_restart:
            self._discard()
        else:
            self._survived_a_case = True
        if observed is not None and observed.outcome.failed:
            observed = _with_log(observed, self._board_log(observed))
            # A dead board first looks like a hang; unlike a hung driver, it does not answer again.
            if observed.outcome is Outcome.TIMEOUT and (lost := self._ensure_started()):
                message = f"{observed.message}, and {lost.message}"
                observed = replace(lost, message=message, log=observed.log)
            if observed.outcome is Outcome.RIG:
                return _with_log(observed, self._recover())
        if answer.driver_lost and self._ensure_started():  # Or the next case would be blamed.
            self._recover()
        return observed

    def _board_log(self, failure: Observation) -> str:
        reachable = failure.outcome is not Outcome.RIG
        return self._command(self._launch.setup.log, LOG_SECONDS) if reachable else ""

    def _recover(self) -> str:
        return self._command(self._launch.setup.recover, RECOVER_SECONDS)

    def _command(self, command: str, seconds: float) -> str:
        """Run one of the setup's commands, and give its output."""
        if self._aborted or not command:
            return ""
        environment = {**os.environ, **self._launch.setup.env}
        try:
            with tempfile.TemporaryFile() as output:
                self._command_process = subprocess.Popen(
                    shlex.split(command),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=environment,
                )
                try:
                    status = self._command_process.wait(seconds)
                finally:
                    self._command_process.kill()
                ending = describe_exit(status) if status else ""
                return f"$ {command}\n{log_tail(output)}\n{ending}".strip()
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"$ {command}\n{error}"

    def _discard(self) -> None:
        if self._process is not None:
            self._process.release()
            self._process = None


def _with_log(observed: Observation, more: str) -> Observation:
    return replace(observed, log=f"{observed.log}\n{more}".strip()) if more else observed
