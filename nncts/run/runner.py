"""A started backend that takes jobs: what a worker process holds."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.backends.listed_messages import start_setup
from nncts.backends.plugins import load_plugins
from nncts.errors import BackendUnavailable, Unsupported, UsageError, WrongFormat, did_you_mean
from nncts.files import file_stem, replacing
from nncts.graph import npy
from nncts.ops.registry import operations
from nncts.results.records import REFERENCE_PHASE, Observation, Outcome, title
from nncts.run.cases import CaseMaker, MadeCase
from nncts.run.exceptions import shut_down
from nncts.run.messages import SHUTDOWN, Answer, Job, Launch, Ready
from nncts.run.trial import Trial
from nncts.spec.discovery import MODEL_FORMATS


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
        self._maker = CaseMaker(launch.reference, setup.half_precision)
        try:
            load_plugins(setup.plugins)
            _check_operations(launch.op_places)
            self._backend = start_setup(setup)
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
        made = self._made(job)
        if isinstance(made, Observation):
            self._on_phase("")
            return Answer(made)

        def on_verdict(observed: Observation) -> None:
            self._on_verdict(self._dumped(trial, job, observed))

        trial = Trial(
            self._backend,
            made,
            self._launch.rules,
            job.mode,
            self._on_phase,
            on_verdict,
            self._launch.defers_bounds,
            job.confirms,
            job.is_unique,
        )
        observed = trial.observe()
        return Answer(
            observed and self._dumped(trial, job, observed),
            driver_lost=trial.driver_lost,
            death=trial.death,
        )

    def _made(self, job: Job) -> MadeCase | Observation:
        """The case as the backend is to get it, or else why there is none."""
        if job.case.store:
            self._on_phase(REFERENCE_PHASE)
        try:
            return self._maker.make(job.case, job.bounding)
        except Unsupported as reason:
            return Observation(Outcome.UNSUPPORTED, str(reason), REFERENCE_PHASE)
        except ValueError as error:
            return Observation(Outcome.ERROR, f"the spec's process gave a broken case: {error}")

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
        if name.upper() not in known and name.partition(".")[0].lower() not in MODEL_FORMATS:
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
