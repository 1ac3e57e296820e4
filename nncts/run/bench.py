"""A started backend that takes jobs: what a worker process holds."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.backends.catalog import start_backend
from nncts.backends.plugins import load_plugins
from nncts.errors import BackendUnavailable, UsageError, did_you_mean
from nncts.files import file_stem, replacing
from nncts.graph.case import unpack
from nncts.ops.registry import operations
from nncts.results.records import Observation, Outcome, title
from nncts.run.messages import Job, Launch, Ready
from nncts.run.trial import Trial


class Bench:
    def __init__(self, launch: Launch, on_phase: Callable[[str], None] = lambda _: None) -> None:
        self._launch, self._on_phase = launch, on_phase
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

    def run(self, job: Job) -> Observation | None:
        try:
            case = unpack(job.case)
        except ValueError as error:
            return Observation(Outcome.ERROR, f"the spec's process gave a broken case: {error}")
        trial = Trial(self._backend, case, job.rules + self._launch.rules, job.mode, self._on_phase)
        observed = trial.observe()
        if (
            observed
            and self._launch.dump
            and (observed.outcome.failed or self._launch.dumps_passes)
        ):
            try:
                _dump(trial, job, Path(self._launch.dump))
            except UsageError as error:
                observed = replace(observed, log=f"{observed.log}\n{error}".strip())
        return observed

    def close(self) -> None:
        self._backend.close()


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
        f"{group}_{index}": array
        for group, members in groups.items()
        for index, array in enumerate(members)
        if isinstance(array, np.ndarray) and not array.dtype.hasobject
    }
    path = (
        folder / f"{file_stem(title(job.case.info.name, job.mode), job.case.info.fingerprint)}.npz"
    )
    with replacing(path) as stream:
        np.savez(stream, **arrays)
