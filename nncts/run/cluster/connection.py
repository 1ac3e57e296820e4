"""The command's Dask client: which Dask workers there are, and tasks that must run on one."""

import asyncio
import atexit
import concurrent.futures
import logging
import threading
import time
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker
from msgspec import Struct

from nncts.errors import UsageError
from nncts.run.sites import SiteLost, WorkerLost

_POLL_SECONDS = 0.2
_SILENCE_SECONDS = 60
_DEFAULTS = {"distributed": {"comm": {"timeouts": {"connect": "10s"}}}}
_PATIENCE = "distributed.scheduler.no-workers-timeout"
_PATIENCE_SECONDS = 60.0
_ADDRESS_HINT = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
_TLS_HINT = "check the address, and the certificates in Dask's setting distributed.comm.tls"
# A task names its function in text. A pickled one would make the scheduler need nncts too.
_CALL = "__import__('pkgutil').resolve_name(function)(*arguments)"


class DaskWorker(Struct, frozen=True):
    address: str
    name: str
    host: str
    threads: int

    def __str__(self) -> str:
        return self.address if self.name == self.address else f"{self.name} ({self.address})"


class Connection:
    """Any thread may use it."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.workers: dict[str, DaskWorker] = {}
        """By address. It is replaced, never changed."""
        self.patience = parse_timedelta(dask.config.get(_PATIENCE, None) or _PATIENCE_SECONDS)
        """How many seconds to wait for a new Dask worker once all have been lost."""
        self._is_lost = False
        # What goes wrong is reported once, in our words, and not as Dask's tracebacks.
        for name in "asyncio", *logging.root.manager.loggerDict:
            if name.partition(".")[0] in ("asyncio", "distributed", "tornado"):
                log = logging.getLogger(name)
                log.handlers, log.propagate = [logging.NullHandler()], False
        warnings.filterwarnings("ignore", "Sending large graph")
        dask.config.update_defaults(_DEFAULTS)
        try:
            self._client: Any = Client(address, set_as_default=False, name="nncts")
            self._look()
        except Exception as error:  # A wrong address, certificate or port each has its own type.
            cause = f": {error.__cause__}" if error.__cause__ else ""
            raise UsageError(
                f"--cluster: cannot reach a Dask scheduler at {address}: {error}{cause}",
                _TLS_HINT if address.startswith("tls:") else _ADDRESS_HINT,
            ) from None
        atexit.register(self._close)
        threading.Thread(target=self._follow, daemon=True).start()

    def check(self) -> None:
        """Raises SiteLost."""
        if self._is_lost or self._client.status != "running":
            raise SiteLost(f"the Dask scheduler at {self.address} was lost")

    def submit(self, worker: DaskWorker, function: str, *arguments: object) -> "Future[Any]":
        """`function` is named as `module:function`."""
        self.check()
        try:
            task: Future[Any] = self._client.submit(
                eval,
                _CALL,
                {"function": function, "arguments": list(arguments)},
                key=f"nncts-{uuid.uuid4().hex}",
                workers=[worker.address],
            )
        except Exception:
            self.check()
            raise
        return task

    def result(self, task: "Future[Any]", is_wanted: Callable[[], bool]) -> Any:
        """Raises what the task did, SiteLost, or WorkerLost once it is no longer wanted.

        Dask itself would wait for ever for the one worker on which the task may run.
        """

        async def fetch() -> Any:
            return await task

        fetching = asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([fetching], _POLL_SECONDS).done:
                self.check()
                if not is_wanted():
                    raise WorkerLost
            return fetching.result()
        except (KilledWorker, concurrent.futures.CancelledError):
            self.check()
            raise WorkerLost from None
        except Exception:
            self.check()
            raise
        finally:
            fetching.cancel()

    def _follow(self) -> None:
        try:
            while True:
                time.sleep(_POLL_SECONDS)
                self._look()
        except Exception:
            self._is_lost = True

    def _look(self) -> None:
        client = self._client
        if client.nthreads(callback_timeout=_SILENCE_SECONDS).keys() != self.workers.keys():
            identity = client.sync(client.scheduler.identity, callback_timeout=_SILENCE_SECONDS)
            self.workers = {
                address: DaskWorker(address, str(each["name"]), each["host"], each["nthreads"])
                for address, each in identity["workers"].items()
            }

    def _close(self) -> None:
        with suppress(Exception):  # The scheduler also notices a client that just goes.
            self._client.close(timeout=1)
