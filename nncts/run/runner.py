"""A started backend that takes jobs: what a worker process holds."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.backends.catalog import start_backend
from nncts.backends.plugins import load_plugins
from nncts.errors import BackendUnavailable, UsageError, WrongFormat, did_you_mean
from nncts.files import file_stem, replacing
from nncts.graph import npy
from nncts.graph.case import Case, unpack
from nncts.ops.registry import operations
from nncts.results.records import Observation, Outcome, title
from nncts.run.messages import SHUTDOWN, Answer, Job, Launch, Ready
from nncts.run.modes import in_half_precision
from nncts.run.trial import Trial, shut_down


class JobRunner:
    def __init__(
        self,
        launch: Launch,
        on_phase: Callable[[str], None] = lambda phase: None,
        on_verdict: Callable[[Observation], None] = lambda observed: None,
    ) -> None:
        """The callbacks are those of `Trial`."""
        self._launch, self._on_phase, self._on_verdict = launch, on_phase, on_verdict
        setup = launch.setup
        try:
            load_plugins(setup.plugins)
            _check_operations(launch.op_places)
            self._backend = start_backend(setup.backend, setup.options)
            self.ready = Ready(self._backend.describe(), self._backend.default_jobs)
        except UsageError:
            raise
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise BackendUnavailable(f'"{setup.backend}" cannot start: {problem}') from error

    def run(self, job: Job) -> Answer:
        try:
            return self._run(job)
        except WrongFormat as error:
            return Answer(wrong_format=(str(error), error.hint))

    def close(self) -> Observation | None:
        """How the backend failed to shut down, if it did."""
        self._on_phase(SHUTDOWN)
        return shut_down(self._backend)

    def _run(self, job: Job) -> Answer:
        case = self._case_of(job)
        if isinstance(case, Observation):
            return Answer(case)
        rules = job.rules + self._launch.rules

        def on_verdict(observed: Observation) -> None:
            self._on_verdict(self._dumped(trial, job, observed))

        trial = Trial(self._backend, case, rules, job.mode, self._on_phase, on_verdict)
        observed = trial.observe()
        return Answer(
            observed and self._dumped(trial, job, observed), driver_lost=trial.driver_lost
        )

    def _case_of(self, job: Job) -> Case | Observation:
        """The case as the backend is to get it, or else why there is none."""
        try:
            case = unpack(job.case)
        except ValueError as error:
            return Observation(Outcome.ERROR, f"the spec's process gave a broken case: {error}")
        return in_half_precision(case) if self._launch.setup.half_precision else case

    def _dumped(self, trial: Trial, job: Job, observed: Observation) -> Observation:
        if self._launch.dump and (observed.outcome.failed or self._launch.dumps_passes):
            try:
                _dump(trial, job, Path(self._launch.dump))
            except UsageError as error:
                return replace(observed, log=f"{observed.log}\n{error}".strip())
        return observed


def _check_operations(places: Mapping[str, str]) -> None:
    """A mistyped rule would never apply, and a stricter one would then let wrong values pass."""
    known = {name.upper() for name in operations()}
    for name, place in places.items():
        if name.upper() not in known:
            hint = did_you_mean(name, known) or "put a vendor's rules in the setup with its plugin"
            raise UsageError(f'{place}: no operation is named "{name}"', hint)


def _dump(trial: Trial, job: Job, folder: Path) -> None:
    groups: dict[str, list[Any]] = {
        "input": [operand.value for operand in trial.case.inputs],
        "expected": [operand.value for operand in trial.case.expected],
        "actual": trial.outputs,
    }
    arrays: dict[str, Any] = {
        f"{group}_{index}": npy.storable(array)
        for group, members in groups.items()
        for index, array in enumerate(members)
        if isinstance(array, np.ndarray) and not array.dtype.hasobject
    }
    path = (
        folder / f"{file_stem(title(job.case.info.name, job.mode), job.case.info.fingerprint)}.npz"
    )
    with replacing(path) as stream:
        np.savez(stream, **arrays)
