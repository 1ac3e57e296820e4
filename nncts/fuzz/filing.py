"""What follows a campaign's cases: each cause of failure is shrunk, checked and written out."""

import itertools
import math
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from nncts.files import require_folder, write_text
from nncts.fuzz.causes import CauseFinder, FailureCause
from nncts.fuzz.generate import Generator
from nncts.fuzz.shrink import Failure
from nncts.report.text import counted
from nncts.results.records import Observation, Outcome, Result, Run
from nncts.results.traits import first_line, symptom
from nncts.run.messages import Job, Launch
from nncts.run.pool import RIG_FAULTS_IN_A_ROW
from nncts.run.worker import Worker
from nncts.spec.discovery import SUFFIX, SpecFile
from nncts.spec.messages import Limits
from nncts.spec.sandbox import Sandbox
from nncts.spec.writer import write_spec

_LEAST_SHRINKING_TIMEOUT = 1.0
_SLOWDOWN = 20
"""While shrinking, a case has hung if it takes this many times as long as any that answered."""
_COMMENT_WIDTH = 98
_LOST = f"the rig failed on {RIG_FAULTS_IN_A_ROW} cases in a row"
_NOT_AGAIN = "did not fail again as a spec of its own"


class _SingleJobs:
    """Runs single jobs, until the rig is lost: each further try would wait for its recovery."""

    def __init__(self, worker: Worker) -> None:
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
        return Result(job.spec, job.position, job.case.info, observed)


def filed_causes(
    run: Run, generator: Generator, launch: Launch, folder: Path, on_trouble: Callable[[str], None]
) -> Iterator[tuple[FailureCause, SpecFile]]:
    """Each cause of the run's failures, with the spec in `folder` that reproduces it."""
    if not any(result.observed.outcome.failed for result in run.results):
        return
    answered = [
        r.observed.seconds for r in run.results if r.observed.outcome is not Outcome.TIMEOUT
    ]
    patience = max(_SLOWDOWN * max(answered, default=math.inf), _LEAST_SHRINKING_TIMEOUT)
    with Worker(replace(launch, timeout=min(launch.timeout, patience))) as worker:
        rig = _SingleJobs(worker)
        finder = CauseFinder(generator, lambda fuzzed: rig.result(fuzzed.job(0, launch.rules)))
        causes = finder.causes(run.results)
    if rig.is_lost:
        on_trouble(f"shrinking stopped: {_LOST}")
    with Worker(launch) as worker, Sandbox(Limits(), trusted=True) as sandbox:
        rig = _SingleJobs(worker)
        for cause in causes:
            # A driver that reads stale memory may fail the smallest version only now and then.
            for version in cause.versions[:: -max(len(cause.versions) // 3, 1)]:
                text = write_spec(version.fuzzed.case, _comment(run, cause, version))
                path = _free_path(folder, _stem(version), text)
                if _reproduces(version, path.name, text, sandbox, rig):
                    require_folder(folder)
                    write_text(path, text)
                    yield cause, SpecFile(path, path.name)
                    break
            else:
                what = f"has no spec: {_LOST}" if rig.is_lost else _NOT_AGAIN
                on_trouble(f"{cause.members[0].case.name} {what}")


def _reproduces(failure: Failure, name: str, text: str, sandbox: Sandbox, rig: _SingleJobs) -> bool:
    """As `nncts run` would: from the text, and with the run's own tolerances and timeout."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        write_text(path, text)
        cases = sandbox.load(SpecFile(path, name)).cases
    results = [rig.result(Job(name, 0, case)) for case in cases]
    return [symptom(result) for result in results] == [failure.symptom]


def _stem(failure: Failure) -> str:
    result = failure.result
    words = [*result.case.operations, result.case.type, result.observed.outcome]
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


def _comment(run: Run, cause: FailureCause, failure: Failure) -> str:
    case, observed = failure.result.case, failure.result.observed
    driver = ", ".join(filter(None, [run.driver.runtime, run.driver.device]))
    lines = [f"{' then '.join(case.operations)} on {case.type}: {first_line(observed)}"]
    for mismatch in observed.mismatches[:1]:
        lines += [
            f"At {list(worst.index)}, expected {worst.expected} but got {worst.actual}."
            for worst in mismatch.worst[:1]
        ]
    if others := sorted({op for place in cause.places for op, _ in place} - {*case.operations}):
        lines.append(f"Also with {', '.join(others)}.")
    lines.append(
        f"Shrunk by nncts fuzz from {case.name} (seed {run.conditions.fuzz_seed}), on "
        f"{run.conditions.backend}" + (f" ({driver})." if driver else ".")
    )
    return "\n".join(textwrap.fill(line, _COMMENT_WIDTH) for line in lines)


def summary(cause: FailureCause, shown_path: str) -> str:
    failures = counted(len(cause.members), "failure")
    return f"wrote {shown_path}, for {failures}"
