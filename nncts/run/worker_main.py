"""The program of a worker process. Its standard error is a file that the coordinator shares."""

import contextlib
import gc
import mmap
import os
import signal
import socket
import sys
from pathlib import Path
from typing import IO, NoReturn

import msgspec
from msgspec.structs import replace

from nncts.errors import UsageError
from nncts.processes import keep_freed_memory
from nncts.results.records import Observation, Outcome
from nncts.run.bench import Bench
from nncts.run.messages import (
    FLOOD_MIB,
    FLOODED,
    NUMBER,
    PHASE_FILE,
    PHASES,
    Job,
    Launch,
    Ready,
    log_tail,
    receive,
    send,
)

_SET_PDEATHSIG = 1


def fork_workers() -> None:
    """Start a worker for each set of streams that arrives on the socket that is standard input.
    It ends when that closes, and its descendants die with it."""
    keep_freed_memory()
    control = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the children.
    gc.freeze()
    while streams := socket.recv_fds(control, 1, 4)[1]:
        if os.fork() == 0:
            control.close()
            _watch_over_worker(streams[:3], news=streams[3])
        for stream in streams:
            os.close(stream)


def _watch_over_worker(standard_streams: list[int], news: int) -> NoReturn:
    """Fork a worker; tell its pid, and then how it ended."""
    _die_with_parent()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    for standard, stream in enumerate(standard_streams):
        if pid == 0:
            os.dup2(stream, standard)
        os.close(stream)
    if pid == 0:
        os.setsid()
        os.close(news)
        main()
    os.write(news, NUMBER.pack(pid))
    os.write(news, NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
    os._exit(0)


def main() -> NoReturn:
    # A driver must find neither our requests on its standard input, nor print into our replies.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    log = os.fdopen(os.dup(2), "r+b", buffering=0)
    _die_with_parent()
    with contextlib.suppress(EOFError, BrokenPipeError):
        launch, scratch = receive(requests, msgspec.msgpack.Decoder(tuple[Launch, bytes]))
        os.environ["TMPDIR"] = launch.setup.env.get("TMPDIR", os.fsdecode(scratch))
        with Path(os.fsdecode(scratch), PHASE_FILE).open("r+b") as file:
            phase = mmap.mmap(file.fileno(), 1)

        def enter(name: str) -> None:
            phase[0] = PHASES.index(name)

        try:
            bench = Bench(launch, enter)
        except UsageError as error:
            send(replies, Ready(failure=str(error), hint=error.hint))
            os._exit(0)
        _take_log(log)
        send(replies, bench.ready)
        gc.freeze()
        counts, jobs = msgspec.msgpack.Decoder(int), msgspec.msgpack.Decoder(Job)
        while count := receive(requests, counts):
            # All are read first, since the coordinator reads no reply until it has sent them.
            for job in [receive(requests, jobs) for _ in range(count)]:
                send(replies, _with_log(bench.run(job), log))
        bench.close()
    os._exit(0)


def _with_log(observed: Observation | None, log: IO[bytes]) -> Observation | None:
    size = log.seek(0, os.SEEK_END)
    if size == 0:
        return observed
    printed = _take_log(log)
    if size > FLOOD_MIB * 2**20:
        return Observation(Outcome.CRASH, FLOODED, log=printed)
    if observed is None or not observed.outcome.failed:
        return observed
    return replace(observed, log=f"{printed}\n{observed.log}".strip())


def _take_log(log: IO[bytes]) -> str:
    printed = log_tail(log)
    log.truncate(0)
    log.seek(0)
    return printed


def _die_with_parent() -> None:
    """So that not even SIGKILL leaves a hung driver behind."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
