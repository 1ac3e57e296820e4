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
    """For each pair of pipes on standard input, fork a worker; tell its pid, and then its end."""
    _die_with_parent()
    keep_freed_memory()
    control = socket.socket(fileno=os.dup(0))
    gc.freeze()
    while pipes := socket.recv_fds(control, 1, 2)[1]:
        pid = os.fork()
        if pid == 0:
            os.setsid()
            control.close()
            for standard, pipe in enumerate(pipes):
                os.dup2(pipe, standard)
        for pipe in pipes:
            os.close(pipe)
        if pid == 0:
            main()
        control.send(NUMBER.pack(pid))
        control.send(NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def main() -> NoReturn:
    # A driver must find neither our requests on its standard input, nor print into our replies.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    log = os.fdopen(os.dup(2), "r+b", buffering=0)
    _die_with_parent()
    with Path(sys.argv[1]).open("r+b") as file:
        phase = mmap.mmap(file.fileno(), 1)

    def enter(name: str) -> None:
        phase[0] = PHASES.index(name)

    enter("")
    with contextlib.suppress(EOFError, BrokenPipeError):
        try:
            bench = Bench(receive(requests, msgspec.msgpack.Decoder(Launch)), enter)
        except UsageError as error:
            send(replies, Ready(failure=str(error), hint=error.hint))
            os._exit(0)
        _take_log(log)
        send(replies, bench.ready)
        gc.freeze()
        batches = msgspec.msgpack.Decoder(list[Job])
        while jobs := receive(requests, batches):
            for job in jobs:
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
