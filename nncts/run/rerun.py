"""What a stored run means for the next one: its failures to run again, or its rest to finish."""

from collections.abc import Sequence
from pathlib import Path

from nncts.errors import UsageError
from nncts.results.groups import group_failures
from nncts.results.records import Conditions, Mode, Run
from nncts.results.store import journal_path, load_run
from nncts.run.messages import Job
from nncts.spec.discovery import SpecFile


class Failures:
    """A stored run's failures, or one group of them."""

    def __init__(self, path: Path, group: int | None) -> None:
        self.run = load_run(path)
        groups = group_failures(self.run.results)
        if group is not None:
            if group > len(groups):
                raise UsageError(f"--group: {path} has {len(groups)} groups of failures")
            groups = [groups[group - 1]]
        self._results = [result for each in groups for result in each.members]
        self._broken = [] if group else [error.spec for error in self.run.load_errors]
        self._keys = {result.key for result in self._results}
        # By place as well as by content, so that a case is still found after its spec is mended.
        origins = {spec: record.origin for spec, record in self.run.specs.items()}
        self._places = {(origins[r.spec], r.case.name, r.mode) for r in self._results}
        self._broken_origins = {origins[spec] for spec in self._broken}

    @property
    def modes(self) -> tuple[Mode, ...]:
        failed = {result.mode for result in self._results}
        return tuple(mode for mode in Mode if mode in failed) or (Mode.PLAIN,)

    def _specs(self) -> list[str]:
        failed = {*(result.spec for result in self._results), *self._broken}
        return [spec for spec, record in self.run.specs.items() if spec in failed and record.path]

    @property
    def paths(self) -> list[Path]:
        return [Path(self.run.specs[spec].path) for spec in self._specs()]

    def among(self, files: Sequence[SpecFile]) -> list[SpecFile]:
        names = {path.name for path in self.paths}
        return [file for file in files if file.path.name in names]

    def include(self, job: Job, origin: str) -> bool:
        case = job.case.info
        return (
            (case.name, case.fingerprint, job.mode) in self._keys
            or (origin, case.name, job.mode) in self._places
            or origin in self._broken_origins
            or self.run.conditions.fuzz_seed is not None  # Its specs hold just a shrunk case each.
        )


def resumable(path: Path | None, conditions: Conditions, files: Sequence[SpecFile]) -> Run | None:
    """The stored run to go on with, or None if there is none yet."""
    if path is None:
        raise UsageError("--resume needs --json FILE, the run to go on with")
    if not (path.exists() or journal_path(path).exists()):
        return None
    stored = load_run(path)
    # Its passes may be of an earlier build of the driver.
    if not stored.gap:
        raise UsageError(f"--resume: the run in {path} is complete", "leave --resume out")
    for field in "backend", "options", "tolerances", "modes", "filters", "shard":
        if getattr(stored.conditions, field) != getattr(conditions, field):
            raise UsageError(f"--resume: the run in {path} differs in its {field}")
    if missing := {result.spec for result in stored.results} - {file.id for file in files}:
        raise UsageError(f"--resume: the run in {path} has other specs, such as {min(missing)}")
    return stored
