"""Makes a campaign's jobs, in as many processes as run them."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator as Stream
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache

import msgspec

from nncts.backends.plugins import load_plugins
from nncts.fuzz.generate import Generator
from nncts.ops.registry import lookup
from nncts.run.messages import Job
from nncts.run.sites import BATCH

_FEW = 512
"""So many cases take less time to make than processes take to start."""

_Recipe = tuple[tuple[str, ...], tuple[str, ...], int, bool, int]


def jobs(
    generator: Generator, numbers: range, plugins: Sequence[str], processes: int
) -> Stream[Job, None, None]:
    """In the order of their numbers. Close it, to end the processes."""
    own = numbers if processes == 1 else numbers[:_FEW]
    yield from (_job(generator, number, numbers.stop) for number in own)
    if not (rest := numbers[len(own) :]):
        return
    settings = generator.seed, generator.half_device, generator.graph_size
    recipe = tuple(plugins), generator.names, *settings
    # Not forked, since the coordinator has threads by now.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent)
    decode = msgspec.msgpack.Decoder(list[Job]).decode
    pending: deque[Future[bytes]] = deque()
    try:
        for start in range(0, len(rest), BATCH):
            pending.append(pool.submit(_batch, recipe, rest[start : start + BATCH], rest.stop))
            if len(pending) > 2 * processes:
                yield from decode(pending.popleft().result())
        for batch in pending:
            yield from decode(batch.result())
    finally:
        pool.shutdown(cancel_futures=True)


def _job(generator: Generator, number: int, end: int) -> Job:
    # The device would still hold the last answers when the same command runs again.
    return generator.case(number).job(number, runs_once=number < end - BATCH)


def _follow_parent() -> None:
    """The coordinator handles Ctrl-C, and nothing must outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@cache
def _generator(recipe: _Recipe) -> Generator:
    plugins, names, seed, half_device, graph_size = recipe
    load_plugins(plugins)
    return Generator(list(map(lookup, names)), seed, half_device, graph_size)


def _batch(recipe: _Recipe, numbers: range, end: int) -> bytes:
    return msgspec.msgpack.encode([_job(_generator(recipe), n, end) for n in numbers])
