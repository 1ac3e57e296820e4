"""Which Dask workers may run cases: all results of a run must be of one nncts and one driver."""

import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

from nncts.backends.setup import Setup
from nncts.errors import BackendUnavailable, UsageError
from nncts.graph.info import BackendInfo
from nncts.results.builds import shared_digests
from nncts.run.cluster import source
from nncts.run.cluster.connection import DaskWorker
from nncts.run.cluster.messages import Build
from nncts.run.driver_files import driver_files
from nncts.run.messages import Ready

_log = logging.getLogger(__name__)
SAME_NNCTS = "install this machine's nncts on every host, and restart the Dask workers"


class Admission:
    """The first Dask worker whose driver starts sets the standard for the others."""

    def __init__(self, setup: Setup) -> None:
        self.refused: dict[str, UsageError] = {}
        """Why, by address."""
        self.first: tuple[DaskWorker, Ready, Build] | None = None
        self.has_begun = False
        """Whether cases may have run."""
        self._setup, self._lock = setup, threading.RLock()
        self._nncts, self._own_files = source.identity(), self._files_here()

    def begin(self) -> None:
        """Refusals are held back until now, since one error says more if no worker is left."""
        with self._lock:
            for refusal in () if self.has_begun else self.refused.values():
                _warn(refusal)
            self.has_begun = True

    def refuse(self, worker: DaskWorker, reason: str, hint: str = "") -> None:
        refusal = BackendUnavailable(f"the Dask worker {worker} is refused: {reason}", hint)
        with self._lock:
            if self.refused.setdefault(worker.address, refusal) is refusal and self.has_begun:
                _warn(refusal)

    def check_nncts(self, worker: DaskWorker, identity: tuple[str, str, str]) -> None:
        (version, imported, on_disk), (our_version, ours, _) = identity, self._nncts
        if version != our_version:
            reason = f"it has nncts {version}, and this machine {our_version}"
        elif on_disk != ours:
            reason = f"its nncts {version} has other source files than this machine's"
        elif imported != ours:
            reason = "its nncts has changed since it started"
        else:
            return
        self.refuse(worker, reason, SAME_NNCTS)

    def check_driver(self, worker: DaskWorker, ready: Ready, build: Build) -> None:
        """Raises UsageError if workers disagree from the start: nothing says which is meant."""
        if ready.failure:
            hint = "each host needs the backend and its plugins, as seen from its Dask worker"
            return self.refuse(worker, ready.failure, ready.hint or hint)
        files = shared_digests(build.files)
        if name := self._other_file(self._own_files, files):
            return self.refuse(worker, f"its {name} differs from this machine's")
        with self._lock:
            first, first_ready, first_build = self.first = self.first or (worker, ready, build)
            if _named(ready.driver) != _named(first_ready.driver):
                reason = f"it has {_named(ready.driver)}, but {first} {_named(first_ready.driver)}"
            elif build.resolved_backend != first_build.resolved_backend:
                reason = f"its backend is {build.resolved_backend}, unlike that of {first}"
            elif name := self._other_file(shared_digests(first_build.files), files):
                reason = f"its {name} differs from that of {first}"
            else:
                return None
            self.refuse(worker, reason, "a run tests one driver: give each its own scheduler")
            if not self.has_begun:
                raise self.refused[worker.address]
        return None

    def _files_here(self) -> dict[str, str]:
        with suppress(BackendUnavailable):  # This machine needs no driver.
            return shared_digests(driver_files(self._setup))
        return {}

    def _other_file(self, ours: dict[str, str], theirs: dict[str, str]) -> str:
        differing = (name for name, digest in theirs.items() if ours.get(name, digest) != digest)
        return next((name for name in differing if not self._is_output(name)), "")

    def _is_output(self, name: str) -> bool:
        """An option may name the driver's log, which on a shared disk changes as others start."""
        is_data = Path(name).is_file() and not os.access(name, os.X_OK)
        return is_data and self._files_here().get(name) != self._own_files.get(name)


def _named(driver: BackendInfo) -> str:
    return f'the runtime "{driver.runtime}" on the device "{driver.device}"'


def _warn(refusal: UsageError) -> None:
    _log.warning("warning: %s", refusal)
