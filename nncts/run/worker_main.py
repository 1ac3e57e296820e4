"""The program of a worker process. Its standard error is a file that the coordinator shares."""

import contextlib
import gc
import mmap
import os
import tempfile
import time
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from nncts.errors import UsageError
from nncts.processes import keep_freed_memory, take_standard_streams
from nncts.processes.fork_server import become_child
from nncts.processes.streams import receive, send
from nncts.results.records import Observation, Outcome
from nncts.run.messages import (
    FLOOD_MIB,
    FLOODED,
    OVERWRITE,
    PHASE_FILE,
    PHASES,
    Answer,
    Job,
    Launch,
    Ready,
    log_tail,
)
from nncts.run.runner import JobRunner


def main() -> None:
    """It ends as any program does, so that a driver's exit handlers and destructors are tested."""
    keep_freed_memory()
    become_child()
    requests, replies = take_standard_streams()
    with contextlib.suppress(EOFError, BrokenPipeError):
        _work(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))
    gc.freeze()


def _work(requests: IO[bytes], replies: IO[bytes]) -> None:
    launch, scratch = receive(requests, msgspec.msgpack.Decoder(tuple[Launch, bytes]))
    tempfile.tempdir = os.fsdecode(scratch)
    os.environ["TMPDIR"] = launch.setup.env.get("TMPDIR", tempfile.tempdir)
    reporter = _Reporter(replies, Path(tempfile.tempdir, PHASE_FILE))
    try:
        runner = JobRunner(launch, reporter.enter, reporter.send_verdict)
    except UsageError as error:
        send(replies, Ready(failure=str(error), hint=error.hint))
        return
    reporter.take_log()
    send(replies, runner.ready)
    gc.freeze()
    counts, jobs = msgspec.msgpack.Decoder(int), msgspec.msgpack.Decoder(Job)
    limits = msgspec.msgpack.Decoder(float)
    while count := receive(requests, counts):
        deadline = time.monotonic() + receive(requests, limits)
        # All are read first, since the coordinator reads no reply until it has sent them.
        for job in [receive(requests, jobs) for _ in range(count)]:
            answer = runner.run(job)
            if time.monotonic() > deadline:
                answer = replace(answer, ends_batch=True)
            answer = reporter.send_answer(answer)
            if answer.needs_restart or answer.wrong_format or answer.ends_batch:
                break
    send(replies, Answer(runner.close()))


class _Reporter:
    """Tells the coordinator how far a job is, and what the driver has printed for it."""

    def __init__(self, replies: IO[bytes], phase_file: Path) -> None:
        self._replies = replies
        self._log = os.fdopen(os.dup(2), "r+b", buffering=0)
        self._printed = ""
        self._flooded = False
        with phase_file.open("r+b") as file:
            self._phase = mmap.mmap(file.fileno(), 1)

    def enter(self, phase: str) -> None:
        if PHASES[self._phase[0]] == OVERWRITE:
            self.take_log()  # It is not about the case's own data.
        self._phase[0] = PHASES.index(phase)

    def send_verdict(self, observed: Observation) -> None:
        send(self._replies, self._with_log(Answer(observed, provisional=True)))

    def send_answer(self, answer: Answer) -> Answer:
        answer = self._with_log(answer)
        self._printed, self._flooded = "", False
        send(self._replies, answer)
        return answer

    def take_log(self) -> str:
        if not self._log.seek(0, os.SEEK_END):
            return ""
        printed = log_tail(self._log)
        self._log.truncate(0)
        self._log.seek(0)
        return printed

    def _with_log(self, answer: Answer) -> Answer:
        if size := self._log.seek(0, os.SEEK_END):
            self._flooded |= size > FLOOD_MIB * 2**20
            self._printed = f"{self._printed}\n{self.take_log()}".strip()
        observed = Observation(Outcome.CRASH, FLOODED) if self._flooded else answer.observed
        if observed is None or not observed.outcome.failed:
            return answer
        log = f"{self._printed}\n{observed.log}".strip()
        return replace(answer, observed=replace(observed, log=log))
