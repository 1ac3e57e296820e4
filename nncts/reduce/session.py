"""One reduction, from the search for a failing case to a file that fails again."""

import itertools
import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from nncts.errors import UsageError
from nncts.files import file_stem, require_folder, write_text, writing
from nncts.graph.case import Case
from nncts.graph.info import BackendInfo, PackedCase
from nncts.graph.parts import Scope
from nncts.models.request import LoadRequest
from nncts.reduce.reducer import reduced
from nncts.results.records import Result
from nncts.results.traits import cause_line, symptom
from nncts.run.cases import CaseMaker
from nncts.run.messages import Job, Launch
from nncts.run.worker import Worker
from nncts.spec.discovery import SUFFIX, FileKind, SpecFile
from nncts.spec.messages import Limits
from nncts.spec.sandbox import Sandbox
from nncts.spec.writer import write_spec

_BATCH = 16
_SMALL = 3
_NEWS_SECONDS = 5


def require_empty(folder: Path) -> None:
    """Checked before the work. A reduced case must not replace, or mix with, what is there."""
    with writing(folder):
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(
                f"--out: {folder} is not empty", "name a new folder, or remove that one"
            )
    existed = folder.exists()
    require_folder(folder)
    if not existed:
        folder.rmdir()


def _in_search_order(jobs: Iterable[Job]) -> list[Job]:
    """A model's own small cases find most faults in far less time than halving the whole does.

    Most faults hang on the operators alone, so one small case of each kind comes before the rest.
    A spec's cases keep their order, and a test folder's own case comes last.
    """
    kinds = set()

    def rank(job: Job) -> tuple[bool, bool, float]:
        info = job.case.info
        is_new = info.operations not in kinds and 0 < len(info.nodes) <= _SMALL
        kinds.update([info.operations] * is_new)
        return Scope.FOLDED in info.variations, not is_new, len(info.nodes) or math.inf

    return sorted(sorted(jobs, key=lambda job: len(job.case.info.nodes)), key=rank)


class Reduction(ExitStack):
    def __init__(self, launch: Launch, limits: Limits, tell: Callable[[str], None]) -> None:
        super().__init__()
        self.tries = 0
        """How many cases ran after the first failure was found."""
        self._launch, self._limits, self._tell = launch, limits, tell
        self._worker, self._driver = self.enter_context(Worker(launch)), BackendInfo()
        self._told = time.monotonic()

    def first_failure(self, jobs: Iterable[Job]) -> tuple[Job, Result] | None:
        starter = self.enter_context(ThreadPoolExecutor(1))
        ready = starter.submit(self._worker.start)  # While the first file loads.
        for _, of_one_file in itertools.groupby(jobs, key=lambda job: job.spec):
            waiting = _in_search_order(of_one_file)
            self._driver = ready.result().driver
            for start in range(0, len(waiting), _BATCH):
                self._news(f"no failure yet in {start:,} of {len(waiting):,} cases")
                ran = list(self._results(waiting[start : start + _BATCH]))
                if found := next(((j, r) for j, r in ran if r and r.observed.outcome.failed), None):
                    return found
        return None

    def write(
        self, job: Job, failure: Result, out: Path, backend: str
    ) -> tuple[Case, Path, Result] | None:
        """Reduces the failure, and writes the smallest version that fails again from its file."""
        self._tell(f"{failure.title} fails: {cause_line(failure.observed)}")

        def attempt(packed: PackedCase) -> Result | None:
            self.tries += 1
            self._news(f"reducing: {self.tries:,} tries so far")
            ((_, result),) = self._results([replace(job, case=packed)])
            return result

        driver = ", ".join(filter(None, [self._driver.runtime, self._driver.device]))
        origin = f"Reduced from {failure.title}, on {backend}" + (f" ({driver})" if driver else "")
        # A driver that reads stale memory may fail the smallest version only now and then.
        for packed, result in reversed(reduced(job.case, failure, attempt)):
            with tempfile.TemporaryDirectory(prefix="nncts-") as folder:
                note = f"{origin}:\n{result.observed.outcome}: {cause_line(result.observed)}"
                case, file = self._draft(packed, Path(folder), note)
                again = self._from_file(file, attempt)
                if again and again.observed.outcome.failed and symptom(again) == symptom(result):
                    require_folder(out)
                    with writing(out):
                        for written in Path(folder).iterdir():
                            shutil.copyfile(written, out / written.name)
                    return case, out / file.path.relative_to(folder), again
        return None

    def _results(self, jobs: list[Job]) -> Iterable[tuple[Job, Result | None]]:
        for job, observed in self._worker.run(jobs):
            if observed and observed.is_lost:
                raise UsageError(f"the rig failed: {observed.message}")
            info = job.case.info
            yield (
                job,
                Result(job.spec, job.position, info, observed, job.mode) if observed else None,
            )

    def _draft(self, packed: PackedCase, folder: Path, note: str) -> tuple[Case, SpecFile]:
        made = CaseMaker(self._launch.reference, self._launch.setup.half_precision).make(packed)
        case = made.with_bounds(made.case)
        if case.model.native is None:
            path = folder / f"{file_stem(packed.info.name, packed.info.fingerprint)}{SUFFIX}"
            write_text(path, write_spec(case, note))
            return case, SpecFile(path, path.name)
        from nncts.convert.export import export_case

        export_case(
            case, case.model.native.format, folder, self._launch.rules, made.references, note
        )
        return case, SpecFile(folder, "reduced", FileKind.TEST_FOLDER)

    def _from_file(
        self, file: SpecFile, attempt: Callable[[PackedCase], Result | None]
    ) -> Result | None:
        if file.kind is FileKind.SPEC:
            with Sandbox(self._limits, trusted=True) as sandbox:
                return next(map(attempt, sandbox.load(file).cases), None)
        from nncts.backends.references.chain import References
        from nncts.models.load import load

        # The folder is of our own writing, so it needs no process of its own.
        with tempfile.TemporaryDirectory(prefix="nncts-") as store:
            request = LoadRequest(file.kind, os.fsencode(file.path), file.name, store)
            return attempt(load(request, References()).cases[0])

    def _news(self, text: str) -> None:
        if time.monotonic() - self._told > _NEWS_SECONDS:
            self._told = time.monotonic()
            self._tell(text)
