"""Loads specs, each in a confined process of its own. `docs/sandbox.md` says what holds."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nncts.errors import UsageError
from nncts.graph.filters import Filter
from nncts.graph.info import PackedCase
from nncts.spec.discovery import SpecFile, bundled_specs
from nncts.spec.messages import MIB, Limits, Problem, Reply, Request
from nncts.spec.modules import importable
from nncts.spec.server import take_server

_MAX_MODULES = 64
_GRACE_SECONDS = 30
_decode = msgspec.msgpack.Decoder(Reply).decode


class LoadedSpec(Struct, frozen=True):
    file: SpecFile
    cases: list[PackedCase]
    problems: list[Problem]

    @property
    def error(self) -> Problem | None:
        """The first problem that keeps the spec from running."""
        return next((problem for problem in self.problems if not problem.warning), None)


class _Refused(Exception):
    """The spec gave no cases, for a reason that concerns the whole file."""


class Sandbox:
    def __init__(
        self,
        limits: Limits,
        trusted: bool = False,
        draft: bool = False,
        filters: Sequence[Filter] = (),
        summaries_only: bool = False,
        forms: bool = False,
    ) -> None:
        """`trusted` runs specs even where they cannot be confined; the rest is as in `Request`."""
        self._limits = limits
        self._blank = Request(
            "", b"", limits, trusted, draft, tuple(filters), summaries_only, forms
        )
        self._loaders: list[ThreadPoolExecutor] = []
        self._server = take_server()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for loader in self._loaders:
            loader.shutdown(wait=False, cancel_futures=True)
        self._server.close()

    def load_all(self, files: Iterable[SpecFile], jobs: int) -> Iterator[LoadedSpec]:
        """Load several at once, in order, from now on and only a little ahead of the caller."""
        # One more keeps the cores busy while another waits for its process to be forked.
        loader = ThreadPoolExecutor(jobs + (jobs > 1))
        self._loaders.append(loader)
        loads = (loader.submit(self.load, file) for file in files)
        ahead = deque(islice(loads, 8 * jobs))

        def in_order() -> Iterator[LoadedSpec]:
            while ahead:
                ahead.extend(islice(loads, 1))
                yield ahead.popleft().result()

        return in_order()

    def load(self, file: SpecFile) -> LoadedSpec:
        try:
            request = replace(self._blank, name=file.name, source=self._read(file))
            return self._checked(file, self._negotiate(file, request))
        except _Refused as refusal:
            return LoadedSpec(file, [], [Problem(0, str(refusal))])

    def _read(self, file: SpecFile) -> bytes:
        limit = self._limits.file_mib
        try:
            if file.path.stat().st_size > limit * MIB:
                raise _Refused(f"it is larger than the limit of {limit:g} MiB (limits.file_mib)")
            if not file.path.is_file():
                raise _Refused("it is not a regular file")
            return file.path.read_bytes()
        except OSError as error:
            raise _Refused(f"cannot read it: {error.strerror}") from None

    def _negotiate(self, file: SpecFile, request: Request) -> Reply:
        # A confined process opens no file, so one that needs a module starts over with it loaded.
        deadline = time.monotonic() + 2 * self._limits.seconds + _GRACE_SECONDS
        while len(request.modules) < _MAX_MODULES and time.monotonic() < deadline:
            reply = self._ask(request)
            if reply.cannot_confine and not request.trusted:
                if not _is_bundled(file, request.source):
                    raise UsageError(
                        f"{file.path} is code that cannot be confined here: {reply.cannot_confine}",
                        "pass --trust-specs to run it with your own rights",
                    )
                request = replace(request, trusted=True)
            elif importable(reply.needs_module):
                request = replace(request, modules=(*request.modules, reply.needs_module))
            else:
                return reply
        raise _Refused(f"it imports more than the limit of {_MAX_MODULES} modules, or too slowly")

    def _checked(self, file: SpecFile, reply: Reply) -> LoadedSpec:
        spec = LoadedSpec(file, reply.cases(), reply.problems)
        names = {case.info.name for case in spec.cases}
        # Sharing a body must not get a spec past the limit on its cases' size.
        size = sum(len(family.body) * len(family.members) for family in reply.families)
        within_limits = len(names) <= self._limits.cases and size <= self._limits.memory_mib * MIB
        if not (names or spec.error) or len(names) != len(spec.cases) or not within_limits:
            raise _Refused("its process gave an answer that makes no sense")
        return spec

    def _ask(self, request: Request) -> Reply:
        started = time.monotonic()
        try:
            return _decode(self._exchange(request))
        except (ValueError, RecursionError, OSError):
            seconds = self._limits.seconds
            if time.monotonic() - started >= seconds:
                raise _Refused(f"it ran past the limit of {seconds:g} s (limits.seconds)") from None
            raise _Refused("its process ended without a proper answer") from None

    def _exchange(self, request: Request) -> bytearray:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            child = self._server.start(nowhere)
        # The process limits its own time, unless it is unconfined or runs on Windows.
        timer = threading.Timer(self._limits.seconds + _GRACE_SECONDS, child.kill)
        timer.daemon = True
        timer.start()
        answer, most = bytearray(), self._limits.memory_mib * MIB
        try:
            with child.requests:
                child.requests.write(msgspec.msgpack.encode(request))
            while len(answer) <= most and (part := os.read(child.replies.fileno(), 2**16)):
                answer += part
        finally:
            timer.cancel()
            child.kill()
            child.wait()
            child.close_streams()
        return answer


def _is_bundled(file: SpecFile, source: bytes) -> bool:
    own = (path for path in bundled_specs().rglob("*.mod.py") if path.name == file.path.name)
    return any(path.read_bytes() == source for path in own)
