"""Places workers on a cluster's Dask workers, as those come and go."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

from msgspec.structs import replace

from nncts.errors import BackendUnavailable
from nncts.results.records import Conditions, Observation, Outcome
from nncts.run.cluster.connection import DaskWorker
from nncts.run.cluster.remote import MOST_LOSSES, Cluster, RemoteWorker
from nncts.run.messages import Job, Launch, Ready
from nncts.run.sites import AnyWorker, SiteLost, WorkerLost

_SETTLE_SECONDS = 30
"""How long the first driver to start waits for the others to be checked."""
_REMINDER_SECONDS = 600
_TICK_SECONDS = 0.05
_log = logging.getLogger(__name__)
_clusters: dict[str, Cluster] = {}
"""By address, so that shrinking is held to the driver that ran the campaign."""


class ClusterSite:
    """A worker for each thread of each Dask worker, within the setup's limit for a host."""

    # Each batch is a task, and one scheduler has to handle those of all the hosts.
    largest_batch, longest_batch = 512, 3.0

    def __init__(self, launch: Launch, jobs: int | None) -> None:
        if launch.cluster not in _clusters:
            _clusters[launch.cluster] = Cluster(launch)
        self._cluster = _clusters[launch.cluster]
        self._admission, self._connection = self._cluster.admission, self._cluster.connection
        self._launch, self._most = launch, jobs or math.inf
        self._workers: dict[AnyWorker, RemoteWorker] = {}
        self._lock = threading.Lock()
        self._reminded = self._slow_start = self._settle_by = math.inf

    def new_worker(self, is_needed: bool, ready: Ready | None) -> RemoteWorker | None:
        """Needed or not, so that every host is checked, and even a few slow cases are shared."""
        self._connection.check()
        with self._lock:
            if place := self._free_place(ready):
                worker = RemoteWorker(self._cluster, place, self._launch)
                self._workers[worker] = worker
                self._cluster.empty_since = self._reminded = math.inf
                self._slow_start = time.monotonic() + _SETTLE_SECONDS
                return worker
            if not self._workers:
                self._wait()
            elif not self._admission.first and time.monotonic() > self._slow_start:
                self._slow_start = time.monotonic() + _REMINDER_SECONDS
                place = next(iter(self._workers.values())).place
                _log.warning("waiting for the Dask worker %s, which may have other tasks", place)
        return None

    def is_settled(self) -> bool:
        self._settle_by = min(self._settle_by, time.monotonic() + _SETTLE_SECONDS)
        with self._lock:
            all_checked = all(worker.has_started for worker in self._workers.values())
        if all_checked or time.monotonic() > self._settle_by:
            self._admission.begin()
        return self._admission.has_begun

    def completed(self, conditions: Conditions) -> Conditions:
        assert self._admission.first is not None
        _, _, build = self._admission.first
        return replace(
            conditions, driver_files=build.files, resolved_backend=build.resolved_backend
        )

    def rig_of(self, worker: AnyWorker) -> str:
        return self._workers[worker].place.address

    def gives_up(self, rig: str, reason: str) -> bool:
        with self._lock:
            places = {w.place.address: w.place for w in self._workers.values() if w.has_started}
        if not any(self._cluster.can_use(address) for address in places.keys() - {rig}):
            return False
        self._admission.refuse(places[rig], reason)
        return True

    def wind_down(self) -> None:
        with self._lock:
            for worker in self._workers.values():
                if not worker.has_started:  # Its Dask worker may be busy with other people's tasks.
                    worker.abort()

    def release(self, worker: AnyWorker) -> None:
        worker.abort()
        with self._lock:
            del self._workers[worker]

    def close(self) -> None:
        """The connection stays, until the command ends."""

    def _free_place(self, ready: Ready | None) -> DaskWorker | None:
        if len(self._workers) >= self._most or self._is_hopeless:
            return None
        # Only a driver that has started can say whether a host's workers would share a device.
        per_host = self._launch.setup.jobs or ((ready.default_jobs or math.inf) if ready else 1)
        on_host = Counter(worker.place.host for worker in self._workers.values())
        on_place = Counter(worker.place.address for worker in self._workers.values())
        free = (
            place
            for address, place in self._connection.workers.items()
            if on_place[address] < place.threads and on_host[place.host] < per_host
            if address not in self._admission.refused
        )
        return min(free, key=lambda p: (on_host[p.host], on_place[p.address]), default=None)

    @property
    def _is_hopeless(self) -> bool:
        """A driver that takes its host down as it starts must not be tried for ever."""
        has_started = (worker.has_started for worker in self._workers.values())
        return self._cluster.lost_at_start >= MOST_LOSSES and not any(has_started)

    def _wait(self) -> None:
        """There is no worker. Raises UsageError if there is no use in waiting for one."""
        now, address = time.monotonic(), self._connection.address
        if self._cluster.lost_at_start >= MOST_LOSSES:
            raise SiteLost(f"{MOST_LOSSES} Dask workers in a row were lost as their driver started")
        if not self._admission.first and (refusals := list(self._admission.refused.values())):
            others = f"\n{len(refusals) - 1} more refused, and none left" if refusals[1:] else ""
            raise BackendUnavailable(f"{refusals[0]}{others}", refusals[0].hint)
        self._cluster.empty_since = min(self._cluster.empty_since, now)
        patience = self._connection.patience
        if self._admission.first and now - self._cluster.empty_since > patience:
            raise SiteLost(f"no Dask worker was left, and none joined within {patience:g} s")
        if not 0 <= now - self._reminded < _REMINDER_SECONDS:
            self._reminded = now
            _log.warning("waiting for a Dask worker to join the scheduler at %s", address)


class OneWorker:
    """One driver somewhere on the cluster. It moves if its Dask worker is lost."""

    def __init__(self, launch: Launch) -> None:
        self._site = ClusterSite(launch, 1)
        self._worker: RemoteWorker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.close()
        self.abort()

    def start(self) -> Ready:
        while True:
            self.abort()
            while (worker := self._site.new_worker(True, None)) is None:
                time.sleep(_TICK_SECONDS)
            self._worker = worker
            with suppress(WorkerLost):
                return worker.start()

    def run(
        self, jobs: Sequence[Job], seconds: float = math.inf
    ) -> Iterator[tuple[Job, Observation | None]]:
        done, deadline = 0, time.monotonic() + seconds
        while done < len(jobs) and time.monotonic() < deadline:
            try:
                if self._worker is None:
                    self.start()
                assert self._worker is not None
                for result in self._worker.run(jobs[done:], deadline - time.monotonic()):
                    done += 1
                    yield result
            except WorkerLost:
                self.abort()
            except SiteLost as error:
                yield from ((job, Observation(Outcome.RIG, str(error))) for job in jobs[done:])
                return

    def close(self) -> Observation | None:
        try:
            return self._worker.close() if self._worker else None
        except (WorkerLost, SiteLost):
            self.abort()
            return None

    def abort(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            self._site.release(worker)
