"""Spreads jobs over workers, each with a thread of its own."""

import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from nncts.graph.info import BackendInfo
from nncts.results.records import Conditions, Observation, Outcome
from nncts.run.backlog import Backlog
from nncts.run.messages import SHUTDOWN, Job, Launch, Ready
from nncts.run.sites import BATCH, AnyWorker, SiteLost, WorkerLost, site_for

RIG_FAULTS_IN_A_ROW = 3
_RIG_FAILED = f"the rig failed on {RIG_FAULTS_IN_A_ROW} cases in a row"
_ABORT_SECONDS = 5
_TICK_SECONDS = 0.05
_SLOW_SECONDS = 1.0
"""A run that has taken this long is worth a worker for each case."""

OnResult = Callable[[Job, Observation | None, AnyWorker], None]


class Pool:
    """The first worker starts at once; the others only once it has, and there is work for them.

    Unless `jobs` or a cluster asks for more, one spec of up to BATCH cases runs in order on one
    worker, however slow it is: such a spec may show a failure that needs an earlier case.
    """

    def __init__(self, launch: Launch, jobs: int | None, on_result: OnResult) -> None:
        """`on_result` is called from other threads, one call at a time."""
        self.stopped = ""
        """Why the pool takes no more jobs, if it has stopped early."""
        self.shutdown_failure: Observation | None = None
        """How the driver failed as it shut down, in the first worker where it did."""
        self.lock = threading.RLock()
        """Held during each call of `on_result`."""
        self._launch, self._on_result = launch, on_result
        self._site = site_for(launch, jobs)
        self._backlog = Backlog(self._site.largest_batch, self._site.longest_batch)
        self._workers: dict[AnyWorker, threading.Thread] = {}
        self._started = threading.Event()
        self._ready: Ready | None = None
        self._failure: BaseException | None = None
        self._rig_faults: Counter[str] = Counter()
        self._added, self._may_spread = 0, jobs is not None
        self._slow_from = self._deadline = math.inf
        self._has_shut_down = False
        self._grow()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(self.stopped or "the run has ended")
        self._join(0 if self._launch.in_process else _ABORT_SECONDS)
        self._site.close()

    def driver(self) -> BackendInfo:
        """Wait for the backend to start, or raise BackendUnavailable."""
        while not (self.stopped or self._started.wait(_TICK_SECONDS)):
            self._grow()
        self._grow()
        while not (self.stopped or self._site.is_settled()):
            time.sleep(_TICK_SECONDS)
            self._grow()
        self._raise_failure()
        return (self._ready or Ready()).driver

    def completed(self, conditions: Conditions) -> Conditions:
        """With what is known of the driver's build only once it has started."""
        return self._site.completed(conditions)

    def run(self, jobs: Iterable[Job], seconds: float = math.inf) -> None:
        """Run them all, unless the pool stops or the time is up first. Call it once."""
        self.driver()
        self._deadline = time.monotonic() + seconds
        waiting = iter(jobs)
        while self._goes_on() and (some := list(itertools.islice(waiting, BATCH))):
            self._slow_from = min(self._slow_from, time.monotonic() + _SLOW_SECONDS)
            self._added += len(some)
            self._may_spread |= self._added > BATCH or some[0].spec != some[-1].spec
            self._backlog.add(some)
            self._grow()
            while not self._backlog.wait_for_room(len(self._workers), _TICK_SECONDS):
                self._tick()
        self._backlog.seal()
        while not self._backlog.wait_for_end(_TICK_SECONDS):
            self._tick()
        self._site.wind_down()
        self._join(None)
        self._raise_failure()
        if self._added and not (self._has_shut_down or self.stopped):
            message = "every worker was lost before its driver had shut down"
            self.shutdown_failure = Observation(Outcome.RIG, message, SHUTDOWN)

    def stop(self, reason: str) -> None:
        with self.lock:
            self.stopped = self.stopped or reason
            for worker in self._workers:
                worker.abort()
        self._backlog.drop()

    def _goes_on(self) -> bool:
        if self.stopped or time.monotonic() > self._deadline:
            self._backlog.drop()
            return False
        return True

    def _tick(self) -> None:
        if self._goes_on():
            self._grow()

    def _grow(self) -> None:
        site = self._site
        try:
            while not self.stopped and (worker := site.new_worker(self._is_short, self._ready)):
                thread = threading.Thread(target=self._serve, args=[worker], daemon=True)
                with self.lock:
                    self._workers[worker] = thread
                    thread.start()
        except SiteLost as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        with self.lock:
            # Like a dead rig, a site that goes in mid-run only leaves the run incomplete.
            if not (self.stopped or (isinstance(error, SiteLost) and self._added)):
                self._failure = error
            self.stop(str(error) or type(error).__name__)

    @property
    def _is_short(self) -> bool:
        """Whether another worker would be worth its start."""
        count = len(self._workers)
        is_slow = self._may_spread and time.monotonic() > self._slow_from
        return max(self._added, 1) > count * BATCH or (is_slow and self._backlog.unfinished > count)

    def _join(self, seconds: float | None) -> None:
        with self.lock:
            threads = list(self._workers.values())
        for thread in threads:
            thread.join(seconds)

    def _serve(self, worker: AnyWorker) -> None:
        try:
            self._ready = worker.start()
            self._started.set()
            while batch := self._backlog.take(len(self._workers)):
                self._run_batch(worker, batch)
            failure = worker.close()
            with self.lock:
                self.shutdown_failure = self.shutdown_failure or failure
                self._has_shut_down = True
        except WorkerLost:
            pass
        except BaseException as error:
            self._fail(error)
            self._started.set()
            worker.close()
        finally:
            self._site.release(worker)
            with self.lock:
                del self._workers[worker]

    def _run_batch(self, worker: AnyWorker, batch: Sequence[Job]) -> None:
        """What is left when the cases prove slow goes back, for others."""
        done, started, rig = 0, time.monotonic(), self._site.rig_of(worker)
        seconds = min(2 * self._site.longest_batch, self._deadline - started)
        try:
            for job, observed in worker.run(batch, seconds) if self._goes_on() else ():
                done += 1
                self._deliver(job, observed, worker, rig)
        finally:
            self._backlog.finish(batch, done, time.monotonic() - started)

    def _deliver(self, job: Job, observed: Observation | None, worker: AnyWorker, rig: str) -> None:
        with self.lock:
            if self.stopped:
                return
            self._on_result(job, observed, worker)
            if observed is not None:
                faults = self._rig_faults[rig] + 1 if observed.is_lost else 0
                self._rig_faults[rig] = faults
                if faults == RIG_FAULTS_IN_A_ROW and not self._site.gives_up(rig, _RIG_FAILED):
                    self.stop(_RIG_FAILED)

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure
