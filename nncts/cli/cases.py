"""The cases that a command's options select."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from nncts.cli import options as o
from nncts.cli import settings
from nncts.config import Config
from nncts.errors import Unsupported, UsageError
from nncts.files import real_path
from nncts.graph.info import PackedCase
from nncts.processes import cores
from nncts.report.terminal import say_lines
from nncts.report.text import counted, located
from nncts.results.paths import PortablePaths, moved_input
from nncts.results.records import Conditions, Mode, Result, Run, SpecRecord
from nncts.run.loading import ModelLoader, load_all
from nncts.run.messages import Job
from nncts.run.selection import Selected, sample, select
from nncts.spec.discovery import FileKind, SpecFile, bundled_specs, find_specs
from nncts.spec.sandbox import LoadedSpec, Sandbox

if TYPE_CHECKING:
    from nncts.run.cases import CaseMaker, MadeCase


_PROGRESS_SECONDS = 3


def _model_arguments(given: o.ModelFiles) -> tuple[str, ...]:
    return (
        *settings.repeated("--shape", given.shape),
        *settings.repeated("--input", given.input),
        *settings.repeated("--reference", [given.reference]),
    )


def _with_stored_inputs(given: o.ModelFiles, run: Run) -> o.ModelFiles:
    """A result file may be anyone's, so the reference that it names does not start unasked."""
    arguments, paths = run.conditions.model_arguments, PortablePaths(run)
    pairs = list(zip(arguments[::2], arguments[1::2], strict=False))
    shapes = [value for flag, value in pairs if flag == "--shape"]
    files = [moved_input(value, paths.found_here) for flag, value in pairs if flag == "--input"]
    return o.ModelFiles(shapes, files, given.reference)


class _Progress:
    """Says now and then how far a model that loads slowly has come."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, file: SpecFile, nodes: int) -> None:
        if time.monotonic() - self._last > _PROGRESS_SECONDS:
            self._last = time.monotonic()
            with suppress(OSError):
                say_lines(f"loading {file.id}: {counted(nodes, 'node')} computed", file=sys.stderr)


class SelectedCases:
    """Checks the options and finds the specs at once; loads them on request."""

    def __init__(self, given: o.Selection, config: Config, reduces: bool = False) -> None:
        """With `reduces`, a test folder gives the cases of its model."""
        self._given, self._config = given, config
        self.filters = settings.filters(given.filters)
        self.shard = settings.shard(given.shard)
        self.modes = settings.modes(given.mode)
        self.failures = None
        self._maker: CaseMaker | None = None
        self._loaded: dict[str, list[PackedCase]] = {}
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
        models, kinds = given.models, {file.kind for file in self.files}
        if (flags := _model_arguments(models)) and FileKind.MODEL not in kinds and not reduces:
            raise UsageError(f"{flags[0]} is for a model file, but none is named")
        if self.failures and not (models.shape or models.input):
            models = _with_stored_inputs(models, self.failures.run)
        self._model_arguments = _model_arguments(models)
        self._models = replace(settings.model_choices(models, config), as_model=reduces)
        self.reference = self._models.reference
        self._folders = {file.id for file in self.files if file.kind is FileKind.TEST_FOLDER}
        bundled = real_path(bundled_specs())
        folders = {file.path.parent for file in self.files}
        ours = {folder for folder in folders if real_path(folder).is_relative_to(bundled)}
        self.records = {
            f.id: SpecRecord(settings.shown_path(f.path), f.origin, bundled=f.path.parent in ours)
            for f in self.files
        }

    @property
    def own_spec(self) -> Path | None:
        """The first that is not of the bundled suite."""
        return next((file.path for file in self.files if not self.records[file.id].bundled), None)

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
                *settings.repeated("--sample", [given.sample]),
            ),
            sample=given.sample,
            shard=self.shard,
            model_arguments=self._model_arguments,
            whole_folders=all(path.is_dir() for path in given.specs.paths or []),
            rerun_arguments=conditions.rerun_arguments + trust,
        )

    @contextmanager
    def loading(self, jobs: int | None = None, draft: bool = False) -> Iterator[Iterator[Selected]]:
        config, trusted = self._config, self._given.specs.trust_specs
        size = self._given.sample
        with (
            settings.cache(self._given.specs, config) as cache,
            Sandbox(config.limits, trusted, cache, draft=draft, forms=bool(size)) as sandbox,
            ModelLoader(self._models, config.limits.seconds, cache, _Progress()) as models,
        ):
            most = min(jobs or config.jobs or cores(), cores())
            self._sandbox = sandbox
            specs = map(self._kept, load_all(self.files, sandbox, models, most))
            if size:
                whole = select(specs, self.filters)
                yield sample(whole, size, self.filters, self.shard, self._would_run)
            else:
                yield select(specs, self.filters, self.shard)

    def _kept(self, loaded: LoadedSpec) -> LoadedSpec:
        """A model is slow to load again, and its cases are small. With specs it is the reverse."""
        if loaded.file.kind is not FileKind.SPEC:
            self._loaded[loaded.file.id] = loaded.cases
        return loaded

    def job_for(self, result: Result) -> Job | None:
        """The job that gave the result, unless its spec has changed. Only during `loading`."""
        if result.spec not in self._loaded:
            (file,) = (file for file in self.files if file.id == result.spec)
            self._loaded[result.spec] = self._sandbox.load(file).cases
        for case in self._loaded[result.spec][result.position :][:1]:
            if case.info.fingerprint == result.case.fingerprint:
                return Job(result.spec, result.position, case, result.mode)
        return None

    def _would_run(self, selected: Selected, position: int, case: PackedCase) -> bool:
        """As far as its summary tells, so that a sample is not spent on cases that are left out."""
        modes = [mode for mode in self.modes if mode.may_apply_to(case.info)]
        return any(self.includes(Job(selected.spec.file.id, position, case, m)) for m in modes)

    def includes(self, job: Job) -> bool:
        # A reduction takes a test folder apart, into cases that no stored run has.
        if self._models.as_model and job.spec in self._folders:
            return True
        return not self.failures or self.failures.include(job, self.records[job.spec].origin)

    def unrepeated(self, run: Run) -> str:
        """Says so if failures that `--from` asked for, and nothing else left out, did not run."""
        given = self._given
        if not self.failures or self.filters or self.shard or given.mode or given.sample:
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

    def jobs(self, selected: Iterable[Selected]) -> Iterator[tuple[SpecFile, Job]]:
        """For commands without a report: prints load errors, and at the end exits like `run`."""
        broken = found = False
        for each in selected:
            file = each.spec.file
            if error := each.spec.error:
                place = located(settings.shown_path(file.path), error.line)
                say_lines(f"error: {place}: {error.message}", file=sys.stderr)
                broken = True
            for job in filter(self.includes, each.jobs(self.modes)):
                if job.mode is Mode.PLAIN or self._applies(file, job):
                    found = True
                    yield file, job
        if broken:
            raise SystemExit(1)
        if not found:
            print("error: no case is selected", file=sys.stderr)
            raise SystemExit(5)

    def made(self, file: SpecFile, job: Job) -> "MadeCase":
        """Raises Unsupported if it is a part of a model that makes no case."""
        from nncts.run.cases import CaseMaker

        self._maker = self._maker or CaseMaker(self.reference)
        try:
            return self._maker.make(job.case)
        except ValueError as error:
            raise UsageError(f"{file.path}: its process gave a broken case: {error}") from None

    def _applies(self, file: SpecFile, job: Job) -> bool:
        from nncts.run.modes import in_mode

        try:
            return in_mode(self.made(file, job).case, job.mode) is not None
        except Unsupported:
            return False
