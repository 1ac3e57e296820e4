"""After a run: runs some of its failures alone, and finds what those that then pass need.

A driver may keep something from one case that spoils a later one. A command that ran only the
later case would pass, and its reader would take the failure for a fluke.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from nncts.errors import UsageError
from nncts.results.baseline import Baseline
from nncts.results.groups import group_failures
from nncts.results.records import REFERENCE_PHASE, EarlierCase, Mode, Outcome, Result, Run
from nncts.results.traits import Symptom, symptom
from nncts.results.verdicts import judge
from nncts.run.history import needed_before
from nncts.run.messages import Job, Launch
from nncts.run.sites import AnyWorker, one_worker

_MOST_CAUSES, _MOST_OF_A_CAUSE = 10, 10
_CHECKS_SHARE, _CHECKS_SECONDS = 0.1, 3
"""Checking failures alone may take this share of the run's time, or else so many seconds."""
_SEARCH_SHARE, _SEARCH_SECONDS = 0.5, 20
"""The same, once one has passed alone."""
_CONFIRMATIONS = 2
"""A driver that fails at random must not get an innocent case blamed."""


class _GivenUp(Exception):
    """The time is up, the rig has failed, or a spec has changed."""


def isolate_failures(
    run: Run,
    baseline: Baseline | None,
    histories: Sequence[Sequence[Result]],
    launch: Launch,
    job_for: Callable[[Result], Job | None],
    seconds: float,
) -> None:
    """Marks the run's results. `histories` has what each driver ran from its start, in order,
    and `seconds` is what the run took."""
    # Each check would end in the same hang, and a backend in this process cannot start anew.
    if launch.in_process or any(r.is_shutdown and _has_hung(r) for r in run.results):
        return
    places = {
        id(result): (history, place)
        for history in histories
        for place, result in enumerate(history)
        if place and _may_need_others(result) and judge(result, baseline).standing.fails_build
    }
    if not places:
        return
    causes = ([r for r in g.members if id(r) in places] for g in group_failures(run.results))
    waiting = [members[:_MOST_OF_A_CAUSE] for members in causes if members][:_MOST_CAUSES]
    plain = replace(launch, retries=0, dump="", setup=replace(launch.setup, log=""))
    marked: dict[int, Result] = {}
    try:
        with suppress(UsageError), one_worker(plain) as worker:
            search = _Search(run, worker, job_for, seconds)
            for failure, *others in waiting:
                with suppress(_GivenUp):
                    if search.passes_alone(failure):
                        waiting += [others] if others else []
                        marked[id(failure)] = _marked(failure, ())
                        history, place = places[id(failure)]
                        marked[id(failure)] = _marked(
                            failure, search.needs(failure, history[:place])
                        )
    finally:
        run.results = [marked.get(id(result), result) for result in run.results]


def _has_hung(result: Result) -> bool:
    return result.observed.outcome is Outcome.TIMEOUT


def _may_need_others(result: Result) -> bool:
    observed = result.observed
    is_drivers = observed.outcome is not Outcome.RIG and observed.phase != REFERENCE_PHASE
    return observed.outcome.failed and is_drivers and not observed.flaky


def _marked(failure: Result, needed: Sequence[Result]) -> Result:
    needs = tuple(EarlierCase(r.spec, r.case.name, r.mode) for r in needed)
    return replace(failure, observed=replace(failure.observed, passes_alone=True, needs=needs))


class _Search:
    def __init__(
        self, run: Run, worker: AnyWorker, job_for: Callable[[Result], Job | None], seconds: float
    ) -> None:
        self._worker, self._job_for = worker, job_for
        self._ranks = {spec: rank for rank, spec in enumerate(run.specs)}
        started = time.monotonic()
        self._deadline = started + max(_CHECKS_SHARE * seconds, _CHECKS_SECONDS)
        self._search_deadline = started + max(_SEARCH_SHARE * seconds, _SEARCH_SECONDS)
        self._blamed: set[int] = set()

    def passes_alone(self, failure: Result) -> bool:
        return self._symptom_of(failure, [failure]) is None

    def needs(self, failure: Result, history: Sequence[Result]) -> list[Result]:
        """Nothing, if the history does not bring the failure back."""
        self._deadline = self._search_deadline
        wanted, known = symptom(failure), dict[tuple[int, ...], bool]({(): False})

        def fails_after(some: list[Result]) -> bool:
            if (key := tuple(map(id, some))) not in known:
                known[key] = self._symptom_of(failure, [*some, failure]) == wanted
            return known[key]

        # Most state belongs to one operation, and one case may have spoiled many.
        operations = set(failure.case.operations)
        blamed = [r for r in history if id(r) in self._blamed]
        related = [r for r in history if not operations.isdisjoint(r.case.operations)]
        found = (needed_before(some, fails_after) for some in (blamed, related, history))
        needed = next(filter(None, found), [])
        with suppress(_GivenUp):
            for _ in range(_CONFIRMATIONS if needed else 0):
                again = self._symptom_of(failure, self._as_one_command([*needed, failure]))
                if again != wanted or not self.passes_alone(failure):
                    return []
        self._blamed.update(map(id, needed))
        return needed

    def _as_one_command(self, results: Sequence[Result]) -> list[Result]:
        """What `nncts run` makes of these cases: each in every mode named, in the specs' order."""
        cases = {(self._ranks[r.spec], r.position): r for r in results}
        modes = [mode for mode in Mode if any(result.mode is mode for result in results)]
        return [replace(cases[place], mode=mode) for place in sorted(cases) for mode in modes]

    def _symptom_of(self, failure: Result, cases: Sequence[Result]) -> Symptom | None:
        """How the failure's case fails among these, on a driver that runs nothing else."""
        if time.monotonic() + sum(r.observed.seconds for r in cases) > self._deadline:
            raise _GivenUp
        jobs = [job for job in map(self._job_for, cases) if job]
        if len(jobs) < len(cases):
            raise _GivenUp
        answers = list(self._worker.run(jobs))
        self._worker.close()
        if any(observed and observed.outcome is Outcome.RIG for _, observed in answers):
            self._deadline = self._search_deadline = 0
            raise _GivenUp
        place = failure.spec, failure.position, failure.mode
        (observed,) = [seen for job, seen in answers if (job.spec, job.position, job.mode) == place]
        failed = observed is not None and observed.outcome.failed
        return symptom(replace(failure, observed=observed)) if failed else None
