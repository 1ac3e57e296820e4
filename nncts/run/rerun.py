"""What a stored run means for the next one: its failures to run again, or its rest to finish."""

from collections.abc import Sequence
from pathlib import Path

from nncts.errors import UsageError
from nncts.graph.info import CaseInfo
from nncts.results.builds import resume_difference
from nncts.results.paths import PortablePaths
from nncts.results.records import Mode, Result, Run
from nncts.results.store import journal_path, load_run
from nncts.run.messages import Job
from nncts.spec.discovery import SpecFile


class Failures:
    """A stored run's failures, or one group of them."""

    def __init__(self, path: Path, group: int | None) -> None:
        from nncts.results.groups import group_failures

        self.run = load_run(path)
        groups = group_failures(self.run.results)
        if group is not None:
            if group > len(groups):
                raise UsageError(f"--group: {path} has {len(groups)} groups of failures")
            groups = [groups[group - 1]]
        failures = [result for each in groups for result in each.members]
        self._failures = [result for result in failures if not result.is_shutdown]
        self._results = self.run.results  # Any case may have brought a failed shutdown about.
        needs = {(c.spec, c.name, c.mode) for result in failures for c in result.observed.needs}
        self.need_one_worker = bool(needs)
        if failures == self._failures:
            needed = [r for r in self._results if (r.spec, r.case.name, r.mode) in needs]
            self._results = failures + needed
        self._broken = [] if group else [error.spec for error in self.run.load_errors]
        self._wanted = _marks(self.run, self._results)
        self._failed = _marks(self.run, self._failures)
        self._broken_origins = {self.run.specs[spec].origin for spec in self._broken}

    @property
    def modes(self) -> tuple[Mode, ...]:
        failed = {result.mode for result in self._results}
        return tuple(mode for mode in Mode if mode in failed) or (Mode.PLAIN,)

    def _specs(self) -> list[str]:
        failed = {*(result.spec for result in self._results), *self._broken}
        return [spec for spec, record in self.run.specs.items() if spec in failed and record.path]

    @property
    def paths(self) -> list[Path]:
        """On this machine, wherever the stored run had them."""
        paths = PortablePaths(self.run)
        return [paths.spec_here(self.run.specs[spec]) for spec in self._specs()]

    def among(self, files: Sequence[SpecFile]) -> list[SpecFile]:
        names = {path.name for path in self.paths}
        return [file for file in files if file.path.name in names]

    def include(self, job: Job, origin: str) -> bool:
        return (
            self.failed(job, origin)
            or not self._wanted.isdisjoint(_marks_of(job.case.info, job.mode, origin))
            or origin in self._broken_origins
        )

    def failed(self, job: Job, origin: str) -> bool:
        if self.run.conditions.fuzz_seed is not None:  # Its specs hold just a shrunk case each.
            return True
        return not self._failed.isdisjoint(_marks_of(job.case.info, job.mode, origin))

    def missing_from(self, rerun: Run) -> list[Result]:
        """The failures that the rerun has no result for."""
        stored, found = self.run, _marks(rerun, rerun.results)
        if stored.conditions.fuzz_seed is not None:
            return [result for result in self._failures if not stored.specs[result.spec].path]
        return [result for result in self._failures if found.isdisjoint(_marks(stored, [result]))]


def _marks_of(case: CaseInfo, mode: Mode, origin: str) -> list[object]:
    """By place as well as by content, so that a case is still found after its spec is mended."""
    return [(case.name, case.fingerprint, mode), (origin, case.name, mode)]


def _marks(run: Run, results: Sequence[Result]) -> set[object]:
    return {mark for r in results for mark in _marks_of(r.case, r.mode, run.specs[r.spec].origin)}


def require_same_build(stored: Run, run: Run, name: str = "the stored run") -> None:
    if difference := resume_difference(stored, run):
        message = f"--resume: {name} differs in its {difference}"
        raise UsageError(message, "leave --resume out, to run every case anew")


def resumable(path: Path | None, run: Run) -> Run | None:
    """The stored run to go on with, or None if there is none yet."""
    if path is None:
        raise UsageError("--resume needs --json FILE, the run to go on with")
    if not (path.exists() or journal_path(path).exists()):
        return None
    stored = load_run(path)
    # Its passes may be of an earlier build of the driver.
    if stored.not_started or not stored.gap:
        raise UsageError(f"--resume: the run in {path} is complete", "leave --resume out")
    require_same_build(stored, run, f"the run in {path}")
    if missing := {r.spec for r in stored.results if not r.is_shutdown} - run.specs.keys():
        raise UsageError(f"--resume: the run in {path} has other specs, such as {min(missing)}")
    return stored
