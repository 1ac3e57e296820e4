"""Where workers run. A pool asks its site for them, and needs to know no more of it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from nncts.errors import UsageError
from nncts.processes import cores
from nncts.results.records import Conditions, Observation
from nncts.run.backlog import BATCH_SECONDS
from nncts.run.messages import Job, Launch, Ready
from nncts.run.worker import Worker
from nncts.run.worker_server import worker_server

BATCH = 32
"""The most cases that a worker on this machine gets at once."""


class WorkerLost(Exception):
    """The worker can no longer be used, for a reason that is no verdict on its cases."""


class SiteLost(UsageError):
    """No worker can be had any more."""


class AnyWorker(Protocol):
    """The methods of `Worker`. Away from this machine, they may raise WorkerLost."""

    def start(self) -> Ready: ...

    def run(
        self, jobs: Sequence[Job], seconds: float = math.inf
    ) -> Iterator[tuple[Job, Observation | None]]: ...

    def close(self) -> Observation | None: ...

    def abort(self) -> None: ...


class Site(Protocol):
    largest_batch: int
    longest_batch: float
    """In seconds."""

    def new_worker(self, is_needed: bool, ready: Ready | None) -> AnyWorker | None:
        """One that has yet to start, if there is room. `ready` is what an earlier one said.

        Raises UsageError if there is no worker, and no hope of one.
        """

    def is_settled(self) -> bool:
        """Whether cases may begin, given that a worker has started."""

    def completed(self, conditions: Conditions) -> Conditions:
        """With what only the site knows of the driver."""

    def rig_of(self, worker: AnyWorker) -> str:
        """Workers that reach their driver in the same way have the same rig."""

    def gives_up(self, rig: str, reason: str) -> bool:
        """Stop using a rig, if others can go on without it."""

    def wind_down(self) -> None:
        """No job is left."""

    def release(self, worker: AnyWorker) -> None:
        """Its place is free again."""

    def close(self) -> None: ...


class ThisMachine:
    largest_batch, longest_batch = 4 * BATCH, BATCH_SECONDS

    def __init__(self, launch: Launch, jobs: int | None) -> None:
        self._launch = launch
        self._jobs = 1 if launch.in_process else jobs or launch.setup.jobs
        self._server = worker_server(launch.setup.env)
        self._cores, self._count = cores(), 0

    def new_worker(self, is_needed: bool, ready: Ready | None) -> Worker | None:
        most = (self._jobs or ready.default_jobs or self._cores) if ready else 1
        if not is_needed or self._count >= most:
            return None
        self._count += 1
        return Worker(self._launch, self._server)

    def is_settled(self) -> bool:
        return True

    def completed(self, conditions: Conditions) -> Conditions:
        return conditions

    def rig_of(self, worker: AnyWorker) -> str:
        return ""

    def gives_up(self, rig: str, reason: str) -> bool:
        return False

    def wind_down(self) -> None:
        """A driver that is still starting is left to finish, and to shut down in order."""

    def release(self, worker: AnyWorker) -> None:
        """No worker here is ever lost, so none is replaced."""

    def close(self) -> None:
        self._server.close()


def site_for(launch: Launch, jobs: int | None) -> Site:
    """`jobs` is the most workers, if the command line says."""
    if not launch.cluster:
        return ThisMachine(launch, jobs)
    from nncts.run.cluster.site import ClusterSite

    return ClusterSite(launch, jobs)


def one_worker(launch: Launch) -> AbstractContextManager[AnyWorker]:
    """For cases that must run one after the other, on the driver that the launch names."""
    if not launch.cluster:
        return Worker(launch)
    from nncts.run.cluster.site import OneWorker

    return OneWorker(launch)
