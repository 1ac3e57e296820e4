"""The jobs that wait for a worker, dealt in batches that each take a short time."""

import threading
from collections import deque
from collections.abc import Sequence

from nncts.run.messages import Job

BATCH_SECONDS = 0.25
"""Long enough to hide the cost of handing a batch over, and short enough to share the work."""
_JOBS_AHEAD = 1024


class Backlog:
    """One thread adds jobs, and several take them."""

    def __init__(self, largest_batch: int, longest_batch: float) -> None:
        """A batch takes `longest_batch` seconds only while there is plenty left for all."""
        self.unfinished = 0
        """How many jobs wait, or are with a worker."""
        self._largest_batch, self._longest_batch = largest_batch, longest_batch
        self._jobs_per_second = 0.0
        self._waiting: deque[Job] = deque()
        self._is_sealed = self._is_dropped = False
        lock = threading.Lock()
        self._for_takers, self._for_adder = threading.Condition(lock), threading.Condition(lock)

    def add(self, jobs: Sequence[Job]) -> None:
        with self._for_takers:
            self._waiting.extend(jobs)
            self.unfinished += len(jobs)
            self._for_takers.notify(len(jobs))

    def wait_for_room(self, workers: int, seconds: float) -> bool:
        most = max(_JOBS_AHEAD, 2 * workers * self._fitting(self._longest_batch))
        with self._for_adder:
            return self._for_adder.wait_for(
                lambda: self._is_dropped or len(self._waiting) < most, seconds
            )

    def seal(self) -> None:
        """No more jobs will be added."""
        with self._for_takers:
            self._is_sealed = True
            self._for_takers.notify_all()

    def wait_for_end(self, seconds: float) -> bool:
        with self._for_adder:
            return self._for_adder.wait_for(lambda: self._has_ended, seconds)

    def drop(self) -> None:
        """No more jobs are to start."""
        with self._for_takers:
            self._is_dropped = True
            self._for_takers.notify_all()
            self._for_adder.notify()

    def take(self, workers: int) -> list[Job]:
        """Wait for a batch. It is empty only at the end, since others may yet give jobs back."""
        with self._for_takers:
            self._for_takers.wait_for(lambda: self._waiting or self._has_ended)
            count = 0 if self._is_dropped else len(self._waiting)
            share = min(self._fitting(self._longest_batch), count // (2 * workers))
            size = min(max(self._fitting(BATCH_SECONDS), share), count)
            self._for_adder.notify()
            return [self._waiting.popleft() for _ in range(size)]

    def finish(self, batch: Sequence[Job], done: int, seconds: float) -> None:
        """The first `done` jobs took so long. The others are the next to be taken."""
        with self._for_takers:
            self._waiting.extendleft(reversed(batch[done:]))
            self.unfinished -= done
            if done:
                self._jobs_per_second = done / max(seconds, 1e-6)
            if done < len(batch) or self._has_ended:
                self._for_takers.notify_all()
                self._for_adder.notify()

    def _fitting(self, seconds: float) -> int:
        return max(1, min(int(seconds * self._jobs_per_second), self._largest_batch))

    @property
    def _has_ended(self) -> bool:
        return self._is_dropped or (self._is_sealed and not self.unfinished)
