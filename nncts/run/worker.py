"""A backend that outlives its crashes: restarts, retries, and the care of a rig."""

import os
import shlex
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from nncts.errors import BackendUnavailable, UsageError
from nncts.processes import adopt_variables, describe_exit
from nncts.results.records import Observation, Outcome
from nncts.run.messages import Job, Launch, Ready, log_tail
from nncts.run.nursery import Nursery
from nncts.run.process import WorkerProcess

RECOVER_SECONDS = 600
LOG_SECONDS = 60
_NEEDS_RESTART = (Outcome.CRASH, Outcome.TIMEOUT, Outcome.RIG)


class _InProcess:
    """Stands in for a worker process, so that a debugger sees the driver."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def start(self) -> Ready:
        from nncts.run.bench import Bench

        adopt_variables(self._launch.setup.env)
        self._bench = Bench(self._launch)
        return self._bench.ready

    def run(self, jobs: Sequence[Job]) -> Iterator[Observation | None]:
        return map(self._bench.run, jobs)

    def close(self) -> str:
        self._bench.close()
        return ""

    def kill(self) -> None:
        """There is no process to end."""

    release = kill


class Worker:
    """Belongs to one thread; only `abort` is for others."""

    def __init__(self, launch: Launch, nursery: Nursery | None = None) -> None:
        """A worker that shares no nursery must be used as a context manager."""
        self._launch = launch
        self._nursery = nursery or Nursery(launch.setup.env)
        self._process: WorkerProcess | _InProcess | None = None
        self._helper: subprocess.Popen[bytes] | None = None
        self._aborted = False
        for command in launch.setup.recover, launch.setup.log:
            try:
                shlex.split(command)
            except ValueError as error:
                raise UsageError(f"cannot read the command {command!r}: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is not None:
            self.abort()
        self.close()
        self._nursery.close()

    def start(self) -> Ready:
        """Raises BackendUnavailable."""
        if self._launch.in_process:
            self._process = _InProcess(self._launch)
        else:
            self._process = WorkerProcess(self._launch, self._nursery)
        try:
            if self._aborted:
                raise BackendUnavailable("the run has stopped")
            return self._process.start()
        except UsageError:
            self._discard()
            raise

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Observation | None]]:
        """Each job with what came of it, which is None if its mode does not apply."""
        setup = self._launch.setup
        # What follows a failure must happen before the driver goes on to the next case.
        careful = self._launch.retries or setup.log or setup.recover
        waiting = deque(jobs)
        while waiting and not self._aborted:
            for observed in self._attempt([waiting[0]] if careful else list(waiting)):
                job = waiting.popleft()
                needs_restart = observed is not None and observed.outcome in _NEEDS_RESTART
                if observed is not None and observed.outcome.failed and not self._aborted:
                    observed = self._follow_up(job, observed)
                if self._aborted:  # Then it was we who killed it.
                    return
                yield job, observed
                if needs_restart:
                    break

    def close(self) -> str:
        """Says what went wrong as the driver shut down, if anything."""
        warning = self._process.close() if self._process and not self._aborted else ""
        self._discard()
        return "" if self._aborted else warning

    def abort(self) -> None:
        self._aborted = True
        for process in self._process, self._helper:
            if process is not None:
                process.kill()

    def _attempt(self, jobs: Sequence[Job]) -> Iterator[Observation | None]:
        if lost := self._ensure_started():
            yield lost
        elif self._process is not None:
            yield from self._process.run(jobs)

    def _ensure_started(self) -> Observation | None:
        try:
            if self._process is None:
                self.start()
        except UsageError as error:
            return Observation(Outcome.RIG, f"the backend did not start again: {error}")
        return None

    def _follow_up(self, job: Job, failure: Observation) -> Observation | None:
        observed = self._settle(failure)
        if observed.outcome is Outcome.RIG:
            observed_again = self._again(job)
            if observed_again is None:
                return None
            observed = observed_again
        if observed.outcome.failed and observed.outcome is not Outcome.RIG:
            retries = (self._again(job) for _ in range(self._launch.retries))
            # Only a pass makes it flaky; failing in another way is still failing.
            if any(retry and retry.outcome is Outcome.PASS for retry in retries):
                return replace(observed, flaky=True)
        return observed

    def _again(self, job: Job) -> Observation | None:
        observed = next(self._attempt([job]))
        return self._settle(observed) if observed and observed.outcome.failed else observed

    def _settle(self, observed: Observation) -> Observation:
        """Collect the board's log for a failure, and get ready for the next case."""
        setup = self._launch.setup
        notes = [observed.log]
        if observed.outcome in _NEEDS_RESTART:
            self._discard()
        if setup.log and observed.outcome is not Outcome.RIG:
            notes.append(self._command(setup.log, LOG_SECONDS))
        # A dead board first looks like a hang; what tells them apart is whether it answers again.
        if observed.outcome is Outcome.TIMEOUT and (lost := self._ensure_started()):
            observed = replace(lost, message=f"{observed.message}, and {lost.message}")
        if setup.recover and observed.outcome is Outcome.RIG:
            notes.append(self._command(setup.recover, RECOVER_SECONDS))
        return replace(observed, log="\n".join(filter(None, notes)))

    def _command(self, command: str, seconds: float) -> str:
        """Run one of the setup's commands, and give its output."""
        if self._aborted:
            return ""
        environment = {**os.environ, **self._launch.setup.env}
        try:
            with tempfile.TemporaryFile() as output:
                self._helper = subprocess.Popen(
                    shlex.split(command),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=environment,
                )
                try:
                    status = self._helper.wait(seconds)
                finally:
                    self._helper.kill()
                ending = describe_exit(status) if status else ""
                return f"$ {command}\n{log_tail(output)}\n{ending}".strip()
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"$ {command}\n{error}"

    def _discard(self) -> None:
        if self._process is not None:
            self._process.release()
            self._process = None
