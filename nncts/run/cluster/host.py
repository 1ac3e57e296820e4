"""What runs in a Dask worker. Its tasks drive an ordinary `Worker`, whose child has the driver.

A driver is kept for as long as the Dask worker holds the result of one task, its lease. Dask drops
that result when the command releases it or goes away, so not even SIGKILL leaves a driver behind.
"""

import os
import shutil
import tempfile
import threading
import time
from pathlib import Path

import msgspec
from distributed import Status, get_worker
from msgspec.structs import replace

from nncts.errors import UsageError, WrongFormat
from nncts.results.records import Observation, Outcome
from nncts.run.cluster.messages import Append, Build, Close, Link, Reply, Request, RunJobs, Start
from nncts.run.driver_files import driver_files, resolved_backend
from nncts.run.messages import Launch, Ready
from nncts.run.worker import Worker
from nncts.run.worker_server import worker_server

_WATCH_SECONDS = 0.1
_ENDING = Status.closing, Status.closed, Status.failed
_OWN_FAULTS = "SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL"
_SIGNAL_GRACE, _EXIT_GRACE = 2.0, 0.2
"""In seconds. A driver's exit is seldom from outside, and may come in every case."""
_requests: "msgspec.msgpack.Decoder[Request]" = msgspec.msgpack.Decoder(Request)
_drivers: dict[str, "_Driver"] = {}
"""By lease."""


def answer(lease: str, encoded: bytes) -> bytes:
    request = _requests.decode(encoded)
    if isinstance(request, Start):
        _drivers[lease] = _Driver(lease, request.launch)
    driver = _drivers.get(lease)
    return msgspec.msgpack.encode(driver.answer(request) if driver else Reply(is_lost=True))


class _Driver:
    def __init__(self, lease: str, launch: Launch) -> None:
        self._lease, self._dask_worker = lease, get_worker()
        # Dask clears away the folder of a worker that was killed.
        local = Path(self._dask_worker.local_directory).absolute()
        self._folder = Path(tempfile.mkdtemp(prefix="nncts-", dir=local))
        self._dumps = self._folder / "dumps"
        self._dumps.mkdir()
        self._launch = replace(launch, dump=launch.dump and str(self._dumps))
        self._server = worker_server(launch.setup.env)
        self._worker: Worker | None = None
        self._in_use = threading.Lock()

    def answer(self, request: Request) -> Reply:
        with self._in_use:
            if isinstance(request, Start):
                threading.Thread(target=self._watch, daemon=True).start()
            reply = self._reply(request) if self._is_leased else Reply()
        return reply if self._is_leased else Reply(is_lost=True)

    @property
    def _is_leased(self) -> bool:
        return self._dask_worker.status not in _ENDING and self._lease in self._dask_worker.data

    def _reply(self, request: Request) -> Reply:
        match request:
            case Start():
                return self._start()
            case RunJobs():
                assert self._worker is not None
                return self._run(self._worker, request)
            case Close():
                assert self._worker is not None
                return _once_certain(Reply(observed=[self._worker.close()]))
            case Append():
                with (self._store(request.store) / request.file).open("ab") as stream:
                    stream.write(request.content)
                return Reply(folder=str(self._store(request.store)))
            case Link():
                return self._link(request)

    def _start(self) -> Reply:
        setup = self._launch.setup
        try:
            self._server.warm_up()
            build = Build(resolved_backend(setup), driver_files(setup))
            self._worker = Worker(self._launch, self._server)
            return Reply(self._worker.start(), build)
        except UsageError as error:
            return Reply(Ready(failure=str(error), hint=error.hint))

    def _run(self, worker: Worker, request: RunJobs) -> Reply:
        reply = Reply()
        try:
            for _, observed in worker.run(request.jobs, request.seconds):
                reply.observed.append(observed)
        except WrongFormat as error:
            reply.wrong_format = str(error), error.hint
        for path in list(self._dumps.glob("*.npz")):
            reply.dumps[path.name] = path.read_bytes()
            path.unlink()
        return _once_certain(reply)

    def _store(self, name: str) -> Path:
        (folder := self._folder / name).mkdir(exist_ok=True)
        return folder

    def _link(self, request: Link) -> Reply:
        """Hard links, since the other worker may go first."""
        folder = self._store(request.store)
        try:
            for name in request.files:
                os.link(Path(request.folder, name), folder / name)
        except OSError:
            shutil.rmtree(folder)
            return Reply()
        return Reply(folder=str(folder))

    def _watch(self) -> None:
        while self._is_leased:
            time.sleep(_WATCH_SECONDS)
        _drivers.pop(self._lease, None)
        while not self._in_use.acquire(timeout=_WATCH_SECONDS):
            if self._worker:
                self._worker.abort()
        try:
            if self._worker:
                self._worker.abort()
                self._worker.close()
            self._server.close()
            shutil.rmtree(self._folder, ignore_errors=True)
        finally:
            self._in_use.release()


def _once_certain(reply: Reply) -> Reply:
    """A batch system ends a job by signalling all its processes, and the driver may die first.
    So a death that may have come from outside counts only if the Dask worker outlives it."""
    time.sleep(max(map(_grace, reply.observed), default=0))
    return reply


def _grace(observed: Observation | None) -> float:
    if observed is None or observed.signal in _OWN_FAULTS:
        return 0
    if observed.signal or observed.outcome is Outcome.RIG:
        return _SIGNAL_GRACE
    return _EXIT_GRACE if observed.outcome is Outcome.CRASH else 0
