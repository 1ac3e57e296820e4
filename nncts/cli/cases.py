"""The cases that a command's options select."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from nncts.cli import options as o
from nncts.cli import settings
from nncts.config import Config
from nncts.errors import UsageError
from nncts.files import real_path
from nncts.graph.info import PackedCase
from nncts.processes import cores
from nncts.report.terminal import say_lines
from nncts.report.text import counted, located
from nncts.results.records import Conditions, Mode, Run, SpecRecord
from nncts.run.messages import Job
from nncts.run.selection import Selected, select
from nncts.spec.discovery import SpecFile, bundled_specs, find_specs
from nncts.spec.sandbox import Sandbox

if TYPE_CHECKING:
    from nncts.graph.case import Case


class SelectedCases:
    """Checks the options and finds the specs at once; loads them on request."""

    def __init__(self, given: o.Selection, config: Config) -> None:
        self._given, self._config = given, config
        self.filters = settings.filters(given.filters)
        self.shard = settings.shard(given.shard)
        self.modes = settings.modes(given.mode)
        self.failures = None
        paths = given.specs.paths or []
        if given.stored:
            from nncts.run.rerun import Failures

            self.failures = Failures(given.stored, given.group)
            self.files = self.failures.among(find_specs(paths or self.failures.paths))
            self.modes = self.modes if given.mode else self.failures.modes
        elif given.group:
            raise UsageError("--group needs --from FILE")
        else:
            self.files = find_specs(paths)
        bundled = real_path(bundled_specs())
        folders = {file.path.parent for file in self.files}
        ours = {folder for folder in folders if real_path(folder).is_relative_to(bundled)}
        self.records = {
            f.id: SpecRecord(settings.shown_path(f.path), f.origin, bundled=f.path.parent in ours)
            for f in self.files
        }

    def added_to(self, conditions: Conditions) -> Conditions:
        given = self._given
        trust = ("--trust-specs",) * given.specs.trust_specs
        return replace(
            conditions,
            modes=self.modes,
            filters=(
                *settings.filter_arguments(self.filters),
                *settings.repeated("--from", [given.stored]),
                *settings.repeated("--group", [given.group]),
            ),
            shard=self.shard,
            whole_folders=all(path.is_dir() for path in given.specs.paths or []),
            rerun_arguments=conditions.rerun_arguments + trust,
        )

    @contextmanager
    def loading(
        self, jobs: int | None = None, draft: bool = False, summaries_only: bool = False
    ) -> Iterator[Iterator[Selected]]:
        config, trusted = self._config, self._given.specs.trust_specs
        with Sandbox(config.limits, trusted, draft, self.filters, summaries_only) as sandbox:
            specs = sandbox.load_all(self.files, min(jobs or config.jobs or cores(), cores()))
            yield select(specs, self.filters, self.shard)

    def includes(self, job: Job) -> bool:
        return not self.failures or self.failures.include(job, self.records[job.spec].origin)

    def unrepeated(self, run: Run) -> str:
        """Says so if failures that `--from` asked for, and nothing else left out, did not run."""
        if not self.failures or self.filters or self.shard or self._given.mode:
            return ""
        missing = self.failures.missing_from(run)
        if self._given.specs.paths:
            names = {file.path.name for file in self.files}
            missing = [
                r for r in missing if Path(self.failures.run.specs[r.spec].path).name in names
            ]
        if not missing:
            return ""
        lacking = counted(len(missing), "stored failure")
        return f"no case was found for {lacking}, such as {missing[0].title}"

    def each(self, selected: Iterable[Selected]) -> Iterator[tuple[SpecFile, PackedCase, Mode]]:
        """For commands without a report: prints load errors, and at the end exits like `run`."""
        broken = found = False
        for each in selected:
            file = each.spec.file
            if error := each.spec.error:
                place = located(settings.shown_path(file.path), error.line)
                say_lines(f"error: {place}: {error.message}", file=sys.stderr)
                broken = True
            for job in filter(self.includes, each.jobs(self.modes)):
                if job.mode is Mode.PLAIN or unpacked(file, job.case, job.mode):
                    found = True
                    yield file, job.case, job.mode
        if broken:
            raise SystemExit(1)
        if not found:
            print("error: no case is selected", file=sys.stderr)
            raise SystemExit(5)


def unpacked(file: SpecFile, packed: PackedCase, mode: Mode) -> "Case | None":
    """The case as the mode runs it, or None if the mode does not apply to it."""
    from nncts.run.modes import in_mode

    return in_mode(settings.unpacked(file, packed), mode)
