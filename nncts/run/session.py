"""One run: cases from specs go to a pool, and what comes back goes into the record."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from nncts.errors import UsageError
from nncts.results.baseline import Baseline
from nncts.results.records import LoadError, Observation, Outcome, Result, Run
from nncts.results.store import Journal
from nncts.results.verdicts import Verdict, judge
from nncts.run.messages import Job, Launch
from nncts.run.pool import Pool
from nncts.run.rerun import Failures, require_same_build
from nncts.run.selection import Selected
from nncts.run.sites import AnyWorker

_Alike = tuple[tuple[str, ...], str, tuple[str, ...], tuple[str, ...], tuple[str, ...]]
_FAILED_FAST = "stopped at the first failure (--fail-fast)"
_SLOW_PACE = 100
"""Cases in a second."""
_BYTES_AHEAD = 256 * 2**20


def _within_memory(selection: Iterator[Selected]) -> Iterator[Selected]:
    room = _BYTES_AHEAD
    while room > 0 and (selected := next(selection, None)):
        room -= sum(len(case.body) for _, case in selected.cases)
        yield selected


class Session:
    """Fills in `run`, which stays valid whenever and however the session ends."""

    def __init__(
        self,
        run: Run,
        launch: Launch,
        jobs: int | None = None,
        *,
        baseline: Baseline | None = None,
        fail_fast: bool = False,
        stored_at: Path | None = None,
        resumes: Run | None = None,
        repeats: Failures | None = None,
        on_verdict: Callable[[Verdict, float], None] = lambda verdict, progress: None,
    ) -> None:
        """`on_verdict` also gets the share of the run that is done."""
        self._run, self._baseline, self._fail_fast = run, baseline, fail_fast
        self._resumes, self._repeats, self._on_verdict = resumes, repeats, on_verdict
        earlier = [
            result
            for result in (resumes.results if resumes else [])
            if result.spec in run.specs and not result.observed.is_lost
        ]
        self._earlier = {(result.spec, result.key): result.observed for result in earlier}
        if resumes:
            run.driver = resumes.driver
        self._journal = Journal(stored_at, run, earlier) if stored_at else None
        self._shared: dict[_Alike, _Alike] = {}
        self._exact_passes: dict[Observation, Observation] = {}
        self.histories: list[list[Result]] = []
        """What each driver has run since it started, in order."""
        self._current: dict[AnyWorker, list[Result]] = {}
        self._specs_seen = self._jobs_seen = self._jobs_done = 0
        self._pool = Pool(launch, jobs, self._record)

    def conduct(self, jobs: Iterable[Job], seconds: float = math.inf) -> None:
        """Run the jobs. An error or interruption marks the run as incomplete, and propagates."""
        run = self._run
        try:
            with self._pool as pool:
                driver = pool.driver()
                if self._earlier and driver != run.driver:
                    had = ", ".join(filter(None, [run.driver.runtime, run.driver.device]))
                    message = f"--resume: the stored run had another runtime or device: {had}"
                    raise UsageError(message, "leave --resume out, to run every case on this one")
                run.driver, run.conditions = driver, pool.completed(run.conditions)
                if self._resumes:
                    require_same_build(self._resumes, run)
                pool.run(filter(self._needs_running, jobs), seconds)
                run.incomplete = pool.stopped
            self._record_shutdown()
        except BaseException as error:
            run.incomplete = str(error).partition("\n")[0] or "interrupted"
            if isinstance(error, UsageError) and not run.results:
                self._earlier.clear()  # It never began, so the stored run stays as it is.
            raise
        finally:
            if run.incomplete and self._resumes:
                unreached = self._earlier
                kept = [r for r in self._resumes.results if (r.spec, r.key) in unreached]
                run.results += kept
                run.carried_over += len(kept)
            run.sort()
            if self._journal:
                self._journal.close()

    def jobs_for(self, selection: Iterable[Selected]) -> Iterator[Job]:
        """Specs are read only as their cases are needed, until the run proves slow. Its time
        left can be told only from the number of its cases, and loading is then a small part."""
        noted, started = map(self._noted, selection), time.monotonic()
        ahead: deque[Selected] = deque()
        while selected := ahead.popleft() if ahead else next(noted, None):
            for job in selected.jobs(self._run.conditions.modes):
                yield job
                seconds = time.monotonic() - started
                if (
                    not ahead
                    and seconds > 1
                    and self._jobs_done - self._run.carried_over < seconds * _SLOW_PACE
                ):
                    ahead.extend(_within_memory(noted))

    def _noted(self, selected: Selected) -> Selected:
        spec = selected.spec.file.id
        self._specs_seen += 1
        self._run.specs[spec] = replace(self._run.specs[spec], digest=selected.digest)
        if problem := selected.spec.error:
            self._record_load_error(LoadError(spec, problem.line, problem.message))
        self._jobs_seen += len(selected.cases) * len(self._run.conditions.modes)
        return selected

    def _needs_running(self, job: Job) -> bool:
        case = job.case.info
        known = self._baseline and self._baseline.find(case, job.mode)
        with self._pool.lock:
            if observed := self._earlier.pop(
                (job.spec, (case.name, case.fingerprint, job.mode)), None
            ):
                self._record(job, observed, is_news=False)
                self._run.carried_over += 1
            elif known and known.outcome == "never-run":
                self._record(job, Observation(Outcome.NEVER_RUN, known.reason))
            else:
                return True
        return False

    def _record(
        self,
        job: Job,
        observed: Observation | None,
        worker: AnyWorker | None = None,
        is_news: bool = True,
    ) -> None:
        self._jobs_done += 1
        if observed is None:
            return
        # One copy of what many cases have alike more than halves the memory of a long run.
        info, share = job.case.info, self._shared.setdefault
        alike = info.operations, info.type, info.types, info.variations, info.families
        ops, type, types, variations, families = share(alike, alike)
        info = replace(
            info,
            operations=ops,
            type=type,
            types=types,
            variations=variations,
            families=families,
            forms=(),
        )
        if observed.error == 0 and not observed.mismatches:
            observed = self._exact_passes.setdefault(observed, observed)
        origin = self._run.specs[job.spec].origin
        failed_before = self._repeats is not None and self._repeats.failed(job, origin)
        result = Result(job.spec, job.position, info, observed, job.mode, failed_before)
        self._run.results.append(result)
        if worker is not None:
            self._add_to_history(worker, result)
        if self._journal and is_news:
            self._journal.add(result)
        verdict = judge(result, self._baseline)
        loaded = self._specs_seen / max(len(self._run.specs), 1)
        self._on_verdict(verdict, loaded * self._jobs_done / max(self._jobs_seen, 1))
        if self._fail_fast and verdict.standing.fails_build:
            self._pool.stop(_FAILED_FAST)

    def _add_to_history(self, worker: AnyWorker, result: Result) -> None:
        if worker not in self._current:
            self.histories.append(self._current.setdefault(worker, []))
        self._current[worker].append(result)
        if result.observed.outcome.ends_driver:
            del self._current[worker]

    def _record_shutdown(self) -> None:
        # The cases that are carried over were not run again, and may be what brought it about.
        stored = self._resumes.results if self._resumes else []
        earlier = (r.observed for r in stored if r.is_shutdown and not r.observed.is_lost)
        if failure := self._pool.shutdown_failure or next(earlier, None):
            self._run.carried_over += failure is not self._pool.shutdown_failure
            self._on_verdict(judge(self._run.add_shutdown_failure(failure), self._baseline), 1)

    def _record_load_error(self, error: LoadError) -> None:
        with self._pool.lock:
            self._run.load_errors.append(error)
            if self._journal:
                self._journal.add(error)
            if self._fail_fast:
                self._pool.stop(_FAILED_FAST)
