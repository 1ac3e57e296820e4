"""Starts a setup's backend, and reads the driver's errors by the messages that the setup lists."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from nncts import errors
from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.catalog import start_backend
from nncts.backends.probes import probes, runs_right
from nncts.backends.python_refusals import DECLINES, is_slip, may_decline, words_of
from nncts.backends.refusals import classify, setup_table
from nncts.backends.setup import Setup
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model

_MOST_PRINTED = 2**16


def start_setup(setup: Setup) -> Backend[Any]:
    backend = start_backend(setup.backend, setup.options)
    if setup.unsupported or setup.rejected or not is_built_in(backend):
        return _WithMessages(backend, setup)
    return backend


def adapter_class(backend: Backend[Any]) -> type:
    return type(backend.adapter if isinstance(backend, _WithMessages) else backend)


def is_built_in(backend: Backend[Any]) -> bool:
    return adapter_class(backend).__module__.startswith("nncts.")


class _WithMessages(Backend[Any]):
    def __init__(self, adapter: Backend[Any], setup: Setup) -> None:
        super().__init__(setup.options)
        self.adapter, self.default_jobs = adapter, adapter.default_jobs
        self.output_buffers = adapter.output_buffers
        self._table = setup_table(setup.unsupported, setup.rejected)
        # Now, since a driver may hold only one model at a time.
        self._runs_valid_models = bool(setup.rejected) and any(map(self._runs, probes()))

    def describe(self) -> BackendInfo:
        return self.adapter.describe()

    def convert(self, model: Model, inputs: Inputs) -> Any:
        # An adapter may well call its compiler here.
        with self.reading():
            return self.adapter.convert(model, inputs)

    def prepare(self, program: Any) -> Prepared:
        with self.reading():
            return _Prepared(self, self.adapter.prepare(program))

    def close(self) -> None:
        self.adapter.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        start = _log_size()
        try:
            yield
        except Exception as error:
            if (meant := self._meaning(error, _printed_since(start))) is None:
                raise
            raise meant from None

    def _meaning(self, error: Exception, printed: str) -> Exception | None:
        """None if the error stands."""
        if isinstance(error, errors.ConfirmedFailure | errors.LoopTimeout):
            return None
        if not isinstance(error, errors.DriverError | errors.Rejected):
            # A plugin may let its runtime's own exceptions through.
            is_our_bug = is_built_in(self) and not isinstance(error, errors.AdapterFault)
            if is_our_bug or not may_decline(error):
                return None
            if isinstance(error, DECLINES):
                return errors.Unsupported(words_of(error))
        words = words_of(error)
        meant = classify(self._table, words, cause=printed + "\n" + words)
        if type(meant) is not type(classify(self._table, words)):
            # What it printed decides, so the message gets the line that says so.
            lines = printed.splitlines()
            fitting = (line for line in lines if type(classify(self._table, line)) is type(meant))
            meant = type(meant)(f"{meant}: {next(fitting, printed).strip()}")
        if isinstance(meant, errors.Unsupported):
            return meant
        if (
            not isinstance(meant, errors.Rejected)
            or isinstance(error, errors.Rejected)
            or is_slip(error)
        ):
            return None
        if self._runs_valid_models:
            return meant
        return errors.ConfirmedFailure(f"the driver ran no valid model either: {meant}")

    def _runs(self, probe: Model) -> bool:
        def execute(inputs: Inputs, loop_timeout: float) -> Sequence[Array]:
            with closing(self.adapter.prepare(self.adapter.convert(probe, inputs))) as prepared:
                return [output.copy() for output in prepared.execute(inputs, loop_timeout)]

        with suppress(Exception):
            return runs_right(probe, execute)
        return False


class _Prepared(Prepared):
    def __init__(self, backend: _WithMessages, prepared: Prepared) -> None:
        self._backend, self._prepared = backend, prepared
        self.rewrites, self.precision = prepared.rewrites, prepared.precision

    def execute(self, inputs: Inputs, loop_timeout: float) -> Sequence[Array]:
        with self._backend.reading():
            return self._prepared.execute(inputs, loop_timeout)

    def close(self) -> None:
        self._prepared.close()


def _log_size() -> int:
    sys.stdout.flush()
    return os.fstat(2).st_size


def _printed_since(start: int) -> str:
    """Many a driver prints why it fails. In a worker, that goes to a file which can be read."""
    end = _log_size()
    start = max(start, end - _MOST_PRINTED)
    if sys.platform != "win32":
        with suppress(OSError):
            return os.pread(2, max(end - start, 0), start).decode(errors="replace")
    return ""
