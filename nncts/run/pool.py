"""Spreads jobs over workers, each with a thread of its own."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Self

from nncts.graph.info import BackendInfo
from nncts.processes import cores
from nncts.results.records import Observation, Outcome
from nncts.run.messages import Job, Launch, Ready
from nncts.run.process import worker_server
from nncts.run.worker import Worker

RIG_FAULTS_IN_A_ROW = 3
BATCH = 32
_BATCHES_AHEAD = 32
_ABORT_SECONDS = 5

OnResult = Callable[[Job, Observation | None], None]


class Pool:
    """The first worker starts at once; the others only once it has, and there is work for them."""

    def __init__(self, launch: Launch, jobs: int | None, on_result: OnResult) -> None:
        """`on_result` is called from other threads, one call at a time."""
        self.stopped = ""
        """Why the pool takes no more jobs, if it has stopped early."""
        self.shutdown_failure: Observation | None = None
        """How the driver failed as it shut down, in the first worker where it did."""
        self.lock = threading.RLock()
        """Held during each call of `on_result`."""
        self._launch, self._on_result = launch, on_result
        self._jobs = 1 if launch.in_process else jobs
        self._batches: SimpleQueue[list[Job] | None] = SimpleQueue()
        self._room = threading.Semaphore(_BATCHES_AHEAD)
        self._workers: list[tuple[Worker, threading.Thread]] = []
        self._server = worker_server(launch.setup.env)
        self._started = threading.Event()
        self._ready = Ready()
        self._failure: BaseException | None = None
        self._rig_faults = 0
        self._deadline = math.inf
        self._add_worker()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(self.stopped or "the run has ended")
        self._join(0 if self._launch.in_process else _ABORT_SECONDS)
        self._server.close()

    def driver(self) -> BackendInfo:
        """Wait for the backend to start, or raise BackendUnavailable."""
        self._started.wait()
        self._raise_failure()
        return self._ready.driver

    def run(self, jobs: Iterable[Job], seconds: float = math.inf) -> None:
        """Run them all, unless the pool stops or the time is up first. Call it once."""
        self.driver()
        self._deadline = time.monotonic() + seconds
        most = self._jobs or self._ready.default_jobs or cores()
        waiting = iter(jobs)
        for count in itertools.count(1):
            batch = [] if self.stopped or self._is_late else list(itertools.islice(waiting, BATCH))
            if not batch:
                break
            if len(self._workers) < min(count, most):
                self._add_worker()
            self._room.acquire()
            self._batches.put(batch)
        self._join(None)
        self._raise_failure()

    def stop(self, reason: str) -> None:
        with self.lock:
            self.stopped = self.stopped or reason
            for worker, _ in self._workers:
                worker.abort()
        self._room.release(_BATCHES_AHEAD)

    @property
    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _join(self, seconds: float | None) -> None:
        for _ in self._workers:
            self._batches.put(None)
        for _, thread in self._workers:
            thread.join(seconds)

    def _add_worker(self) -> None:
        worker = Worker(self._launch, self._server)
        thread = threading.Thread(target=self._serve, args=[worker], daemon=True)
        with self.lock:
            self._workers.append((worker, thread))
            thread.start()

    def _serve(self, worker: Worker) -> None:
        try:
            self._ready = worker.start()
            self._started.set()
            while not self.stopped and (batch := self._batches.get()):
                self._room.release()
                for job, observed in () if self._is_late else worker.run(batch):
                    self._deliver(job, observed)
                    # Only between cases, or a hang at the end would go unseen.
                    if self._is_late:
                        break
        except BaseException as error:
            if not self.stopped:
                self._failure = error
                self.stop(str(error) or type(error).__name__)
        finally:
            self._started.set()
            failure = worker.close()
            with self.lock:
                self.shutdown_failure = self.shutdown_failure or failure

    def _deliver(self, job: Job, observed: Observation | None) -> None:
        with self.lock:
            if self.stopped:
                return
            self._on_result(job, observed)
            if observed is not None:
                lost = observed.outcome is Outcome.RIG and not observed.flaky
                self._rig_faults = self._rig_faults + 1 if lost else 0
            if self._rig_faults == RIG_FAULTS_IN_A_ROW:
                self.stop(f"the rig failed on {RIG_FAULTS_IN_A_ROW} cases in a row")

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure
