"""A worker on a Dask worker, seen from the command."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from distributed import Future
from msgspec.structs import replace

from nncts.errors import UsageError, WrongFormat
from nncts.files import replacing
from nncts.results.records import Observation, Outcome, title
from nncts.run.cluster.admission import SAME_NNCTS, Admission
from nncts.run.cluster.connection import Connection, DaskWorker
from nncts.run.cluster.messages import Append, Close, Link, Reply, Request, RunJobs, Start
from nncts.run.messages import Job, Launch, Ready
from nncts.run.sites import SiteLost, WorkerLost

MOST_LOSSES = 3
_LOSS_SECONDS = 1.0
_CHUNK_BYTES = 8 * 2**20
_IDENTITY, _ANSWER = "nncts.run.cluster.source:identity", "nncts.run.cluster.host:answer"
_replies = msgspec.msgpack.Decoder(Reply)
_log = logging.getLogger(__name__)


class Host:
    """What a machine has been sent, for all the Dask workers on it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stores: dict[str, str] = {}
        """Where it has each of this machine's stores."""


class Cluster:
    """What a command keeps from one set of workers to the next."""

    def __init__(self, launch: Launch) -> None:
        self.connection = Connection(launch.cluster)
        self.admission = Admission(launch.setup)
        self.hosts: dict[str, Host] = {}
        self.losses: Counter[object] = Counter()
        """For each case, how many Dask workers were lost while they had it."""
        self.lost_at_start = 0
        """How many in a row were lost while their driver started."""
        self.empty_since = math.inf
        """When the last worker went."""

    def can_use(self, address: str) -> bool:
        return address in self.connection.workers and address not in self.admission.refused


class RemoteWorker:
    """Like `Worker`, but each method may raise WorkerLost or SiteLost."""

    def __init__(self, cluster: Cluster, place: DaskWorker, launch: Launch) -> None:
        self.place = place
        self.has_started = False
        self._cluster, self._launch = cluster, launch
        self._lease: Future[Any] | None = None
        self._stores: dict[str, str] = {}
        self._aborted = False

    def start(self) -> Ready:
        cluster = self._cluster
        try:
            self._lease = cluster.connection.submit(self.place, _IDENTITY)
            identity = self._result(self._lease, "it lacks this nncts", SAME_NNCTS)
            cluster.admission.check_nncts(self.place, identity)
            reply = self._ask(Start(self._launch))
        except WorkerLost:
            cluster.lost_at_start += not self._was_dismissed
            raise
        cluster.admission.check_driver(self.place, reply.ready, reply.build)
        self._require_place()
        self.has_started, cluster.lost_at_start = True, 0
        return reply.ready

    def run(
        self, jobs: Sequence[Job], seconds: float = math.inf
    ) -> Iterator[tuple[Job, Observation | None]]:
        """It may stop after any job but the first."""
        losses = self._cluster.losses
        if losses and any(_key(job) in losses for job in jobs):
            jobs = jobs[:1]  # One of them may be what took the Dask worker down.
            if losses[_key(jobs[0])] >= MOST_LOSSES:
                message = f"{MOST_LOSSES} Dask workers were lost, each while it ran this case"
                yield jobs[0], Observation(Outcome.RIG, message)
                return
        request = RunJobs([self._with_store(job) for job in jobs], seconds)
        self._require_place()
        try:
            reply = self._ask(request)
        except WorkerLost:
            if not self._was_dismissed:
                self._note_loss(jobs)
            raise
        trouble = self._save(reply.dumps)
        for job, observed in zip(jobs, reply.observed, strict=False):
            if trouble and observed and observed.outcome.failed:
                observed = replace(observed, log=f"{observed.log}\n{trouble}".strip())
            yield job, observed
        if reply.wrong_format:
            raise WrongFormat(*reply.wrong_format)

    def close(self) -> Observation | None:
        return None if self._aborted else self._ask(Close()).observed[0]

    def abort(self) -> None:
        """The host ends the driver as soon as its lease is gone."""
        self._aborted = True
        if lease := self._lease:
            lease.release()

    @property
    def _was_dismissed(self) -> bool:
        return self._aborted or self.place.address in self._cluster.admission.refused

    def _is_wanted(self) -> bool:
        return not self._aborted and self._cluster.can_use(self.place.address)

    def _require_place(self) -> None:
        if not self._is_wanted():
            raise WorkerLost

    def _ask(self, request: Request) -> Reply:
        self._require_place()
        assert self._lease is not None
        encoded = msgspec.msgpack.encode(request)
        task = self._cluster.connection.submit(self.place, _ANSWER, self._lease.key, encoded)
        try:
            reply = _replies.decode(self._result(task, "a task failed on it"))
        finally:
            task.release()
        if reply.is_lost:
            raise WorkerLost
        return reply

    def _result(self, task: "Future[Any]", trouble: str, hint: str = "") -> Any:
        try:
            return self._cluster.connection.result(task, self._is_wanted)
        except (WorkerLost, SiteLost):
            raise
        except Exception as error:
            reason = f"{trouble}: {type(error).__name__}: {error}"
            self._cluster.admission.refuse(self.place, reason, hint)
            raise WorkerLost from None

    def _note_loss(self, jobs: Sequence[Job]) -> None:
        self._cluster.losses.update(map(_key, jobs))
        first = title(jobs[0].case.info.name, jobs[0].mode)
        more = f" and {len(jobs) - 1} more" if jobs[1:] else ""
        # Workers often go together, and the cases should not be handed to the next one to go.
        time.sleep(_LOSS_SECONDS)
        self._cluster.connection.check()
        _log.warning("the Dask worker %s was lost while it had %s%s", self.place, first, more)

    def _save(self, dumps: dict[str, bytes]) -> str:
        """Says what went wrong."""
        try:
            for name, content in dumps.items():
                with replacing(Path(self._launch.dump, Path(name).name)) as stream:
                    stream.write(content)
        except UsageError as error:
            return str(error)
        return ""

    def _with_store(self, job: Job) -> Job:
        if not (store := job.case.store):
            return job
        if store not in self._stores:
            host = self._cluster.hosts.setdefault(self.place.host, Host())
            with host.lock:
                self._stores[store] = host.stores[store] = self._send(store, host.stores.get(store))
        return replace(job, case=replace(job.case, store=self._stores[store]))

    def _send(self, store: str, on_host: str | None) -> str:
        """Gives the folder in which the worker then has it."""
        name, files = f"store-{len(self._stores)}", sorted(Path(store).iterdir())
        if on_host and (folder := self._ask(Link(name, on_host, [f.name for f in files])).folder):
            return folder
        for file in files:
            with file.open("rb") as stream:
                for _ in range(0, max(file.stat().st_size, 1), _CHUNK_BYTES):
                    folder = self._ask(Append(name, file.name, stream.read(_CHUNK_BYTES))).folder
        return folder


def _key(job: Job) -> object:
    return job.spec, job.position, job.case.info.fingerprint, job.mode
