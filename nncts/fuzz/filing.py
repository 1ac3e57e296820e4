"""What follows a campaign's cases: each cause of failure is shrunk, checked and written out."""

import itertools
import math
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nncts.files import require_folder, write_text
from nncts.fuzz.causes import CauseFinder, FailureCause
from nncts.fuzz.generate import Generator
from nncts.fuzz.known import is_known
from nncts.graph.types import OperandType
from nncts.results.baseline import Baseline
from nncts.results.records import Mode, Observation, Outcome, Result, Run
from nncts.results.traits import cause_line, symptom, type_class
from nncts.run.history import needed_before
from nncts.run.messages import Job, Launch
from nncts.run.pool import RIG_FAULTS_IN_A_ROW
from nncts.run.sites import BATCH, AnyWorker, one_worker
from nncts.spec.discovery import SUFFIX, SpecFile
from nncts.spec.messages import Limits
from nncts.spec.sandbox import Sandbox
from nncts.spec.writer import write_spec

_LEAST_SHRINKING_TIMEOUT = 1.0
_SLOWDOWN = 20
"""While shrinking, a case has hung if it takes this many times as long as any that answered."""
_COMMENT_WIDTH = 98
_MOST_NAMED = 5
_MOST_HISTORIES = 3
_FURTHEST = 1024
_LOST = f"the rig failed on {RIG_FAULTS_IN_A_ROW} cases in a row"
_NOT_AGAIN = "did not fail again as a spec, alone or after the cases before it"


class _SingleJobs:
    """Runs single jobs, until the rig is lost: each further try would wait for its recovery."""

    def __init__(self, worker: AnyWorker) -> None:
        self._worker, self._faults = worker, 0

    @property
    def is_lost(self) -> bool:
        return self._faults >= RIG_FAULTS_IN_A_ROW

    def result(self, job: Job) -> Result:
        observed = Observation(Outcome.RIG, _LOST)
        if not self.is_lost:
            ((_, answer),) = self._worker.run([job])
            observed = answer or Observation(Outcome.NEVER_RUN)
            self._faults = self._faults + 1 if observed.outcome is Outcome.RIG else 0
        return Result(job.spec, job.position, job.case.info, observed, job.mode)

    def last_result(self, jobs: Sequence[Job]) -> Result:
        """On a driver that has run nothing but these."""
        result = [self.result(job) for job in jobs][-1]
        self._worker.close()
        return result


class Filed(Struct, frozen=True):
    """A cause of failure."""

    members: list[Result]
    name: str
    file: SpecFile | None
    """None if the baseline knows it."""


class Filing:
    def __init__(
        self,
        run: Run,
        generator: Generator,
        launch: Launch,
        folder: Path,
        baseline: Baseline | None,
        on_trouble: Callable[[str], None],
    ) -> None:
        self._run, self._generator, self._launch = run, generator, launch
        self._folder, self._baseline, self._on_trouble = folder, baseline, on_trouble

    def causes(self) -> Iterator[Filed]:
        """Each cause of the run's failures, with the spec that reproduces it."""
        if not any(result.observed.outcome.failed for result in self._run.results):
            return
        causes, unrepeated = self._shrunk()
        with one_worker(self._launch) as worker, Sandbox(Limits(), trusted=True) as sandbox:
            self._rig, self._sandbox = _SingleJobs(worker), sandbox
            for cause in causes:
                if filed := self._filed(cause):
                    yield filed
                else:
                    unrepeated += cause.members
            for _ in range(_MOST_HISTORIES):
                if not unrepeated:
                    break
                first = min(unrepeated, key=lambda result: result.position)
                members = [result for result in unrepeated if _are_alike(first, result)]
                unrepeated = [result for result in unrepeated if not _are_alike(first, result)]
                if filed := self._with_history(first, members):
                    yield filed
                else:
                    what = f"has no spec: {_LOST}" if self._rig.is_lost else _NOT_AGAIN
                    self._on_trouble(f"{first.case.name} {what}")

    def _shrunk(self) -> tuple[list[FailureCause], list[Result]]:
        launch, results = self._launch, self._run.results
        answered = [r.observed.seconds for r in results if r.observed.outcome != Outcome.TIMEOUT]
        patience = max(_SLOWDOWN * max(answered, default=math.inf), _LEAST_SHRINKING_TIMEOUT)
        with one_worker(replace(launch, timeout=min(launch.timeout, patience))) as worker:
            rig = _SingleJobs(worker)
            finder = CauseFinder(self._generator, lambda fuzzed: rig.result(fuzzed.job(0)))
            causes = finder.causes(results)
        if rig.is_lost:
            self._on_trouble(f"shrinking stopped: {_LOST}")
        return causes, [] if rig.is_lost else finder.unrepeated

    def _filed(self, cause: FailureCause) -> Filed | None:
        name = _name(cause.minimal.result, sorted(cause.features))
        if self._baseline and is_known(
            _possible_names(cause), cause.minimal.result, self._baseline
        ):
            return Filed(cause.members, name, None)
        others = {op for place in cause.places for op, _ in place}
        # A driver that reads stale memory may fail the smallest version only now and then.
        for version in cause.versions[:: -max(len(cause.versions) // 3, 1)]:
            comment = _comment(self._run, version.result, others)
            text = write_spec(version.fuzzed.with_bounds(), comment)
            if file := self._written(name, text, version.result):
                return Filed(cause.members, name, file)
        return None

    def _with_history(self, failed: Result, members: list[Result]) -> Filed | None:
        """A spec of several cases, for a failure that needs what earlier ones left behind."""
        name, case = _name(failed, ["after_others"]), cache(self._generator.case)
        if self._baseline and is_known([name], failed, self._baseline):
            return Filed(members, name, None)

        def fails_after(numbers: Sequence[int]) -> bool:
            jobs = [replace(case(n).job(n), mode=failed.mode) for n in (*numbers, failed.position)]
            return symptom(self._rig.last_result(jobs)) == symptom(failed)

        earlier = sorted(r.position for r in self._run.results if r.position < failed.position)
        needed = needed_before(earlier[-_FURTHEST:], fails_after)
        # `nncts run` would spread more cases over several workers.
        if needed is None or len(needed) >= BATCH:
            return None
        notes = [f"The failure needs {case(n).case.name} to have run before it." for n in needed]
        notes.append(_comment(self._run, failed, set()))
        numbered = zip([*needed, failed.position], notes, strict=True)
        text = "\n".join(write_spec(case(n).with_bounds(), note) for n, note in numbered)
        file = self._written(name, text, failed)
        return Filed(members, name, file) if file else None

    def _written(self, name: str, text: str, failed: Result) -> SpecFile | None:
        """Only if it fails as `nncts run` would run it: from the text, on a fresh driver."""
        path = _free_path(self._folder, name, text)
        with tempfile.TemporaryDirectory() as folder:
            write_text(draft := Path(folder, path.name), text)
            cases = self._sandbox.load(SpecFile(draft, path.name)).cases
        jobs = [Job(path.name, 0, case, failed.mode) for case in cases]
        if not jobs or symptom(self._rig.last_result(jobs)) != symptom(failed):
            return None
        require_folder(self._folder)
        write_text(path, text)
        return SpecFile(path, path.name)


def _are_alike(one: Result, other: Result) -> bool:
    is_related = not set(one.case.operations).isdisjoint(other.case.operations)
    return is_related and (symptom(one), one.mode) == (symptom(other), other.mode)


def _possible_names(cause: FailureCause) -> set[str]:
    """Another seed may first meet the cause in any operation and type that it strikes."""
    result, features = cause.minimal.result, sorted(cause.features)
    alike = [
        replace(result.case, operations=(op,), type=type.label)
        for place in cause.places
        for op, kind in (place if len(result.case.operations) == 1 else ())
        for type in OperandType
        if type_class(type.label) == kind
    ]
    return {_name(replace(result, case=case), features) for case in (result.case, *alike)}


def _name(result: Result, features: Sequence[str]) -> str:
    """The same for a cause under any seed, as far as shrinking gets it there."""
    operations = result.case.operations[:_MOST_NAMED]
    words = [*operations, result.case.type, *features[:_MOST_NAMED], result.observed.outcome]
    return "".join(c if c.isalnum() else "_" for c in "_".join(words).lower())


def _free_path(folder: Path, stem: str, text: str) -> Path:
    """One that is unused, or has just this text."""
    numbers = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    paths = (folder / f"{stem}{number}{SUFFIX}" for number in numbers)
    return next(
        path
        for path in paths
        if not (path.exists() or path.is_symlink())
        or (path.is_file() and path.read_bytes() == text.encode())
    )


def _comment(run: Run, result: Result, operations: set[str]) -> str:
    case, observed = result.case, result.observed
    driver = ", ".join(filter(None, [run.driver.runtime, run.driver.device]))
    lines = [f"{' then '.join(case.operations)} on {case.type}: {cause_line(observed)}"]
    for mismatch in observed.mismatches[:1]:
        lines += [
            f"At {list(worst.index)}, expected {worst.expected} but got {worst.actual}."
            for worst in mismatch.worst[:1]
        ]
    if others := sorted(operations - {*case.operations}):
        lines.append(f"Also with {', '.join(others)}.")
    if result.mode is not Mode.PLAIN:
        lines.append(f"Run it with --mode {result.mode}.")
    lines.append(
        f"Made by nncts fuzz from {case.name} (seed {run.conditions.fuzz_seed}), on "
        f"{run.conditions.backend}" + (f" ({driver})." if driver else ".")
    )
    return "\n".join(textwrap.fill(line, _COMMENT_WIDTH) for line in lines)
