"""Loads specs: from the cache, or else in confined processes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from stat import S_ISREG
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nncts.cache import NO_CACHE, Cache, key_of
from nncts.errors import UsageError
from nncts.files import MIB
from nncts.graph.info import PackedCase
from nncts.spec.confined import Refused, SpecProcesses
from nncts.spec.discovery import SpecFile, bundled_specs
from nncts.spec.messages import Limits, Problem, Reply, Request

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_decode = msgspec.msgpack.Decoder(Reply).decode


class LoadedSpec(Struct, frozen=True):
    file: SpecFile
    cases: list[PackedCase]
    problems: list[Problem]

    @property
    def error(self) -> Problem | None:
        """The first problem that keeps the spec from running."""
        return next((problem for problem in self.problems if not problem.warning), None)


class Sandbox:
    def __init__(
        self,
        limits: Limits,
        trusted: bool = False,
        cache: Cache = NO_CACHE,
        *,
        draft: bool = False,
        forms: bool = False,
    ) -> None:
        """`trusted` runs specs even where they cannot be confined; the rest is as in `Request`."""
        self._limits, self._trusted, self._cache = limits, trusted, cache
        self._blank = Request("", b"", limits, draft, forms)
        self._processes = SpecProcesses()
        self._threads: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
        self._processes.close()

    def load_all(self, files: Iterable[SpecFile], jobs: int) -> Iterator[LoadedSpec]:
        """Load several at once, in order, from now on and only a little ahead of the caller."""
        loads = (self._begin(file, jobs) for file in files)
        ahead = deque(islice(loads, 8 * jobs))

        def in_order() -> Iterator[LoadedSpec]:
            while ahead:
                ahead.extend(islice(loads, 1))
                yield ahead.popleft()()

        return in_order()

    def load(self, file: SpecFile) -> LoadedSpec:
        return self._begin(file, 1)()

    def _begin(self, file: SpecFile, jobs: int) -> Callable[[], LoadedSpec]:
        """Gives a function that waits for the spec."""
        try:
            request = replace(self._blank, name=file.name, source=self._read(file))
        except Refused as refusal:
            refused = _refused(file, refusal)
            return lambda: refused
        key = key_of(request) if self._cache else ""
        if spec := self._cached(file, key):
            return lambda: spec
        if self._threads is None:
            from concurrent.futures import ThreadPoolExecutor

            # One more keeps the cores busy while another waits for its process.
            self._threads = ThreadPoolExecutor(jobs + (jobs > 1))
        return self._threads.submit(self._run, file, request, key).result

    def _read(self, file: SpecFile) -> bytes:
        limit = self._limits.file_mib
        try:
            status = file.path.stat()
            if status.st_size > limit * MIB:
                raise Refused(f"it is larger than the limit of {limit:g} MiB (limits.file_mib)")
            if not S_ISREG(status.st_mode):
                raise Refused("it is not a regular file")
            return file.path.read_bytes()
        except OSError as error:
            raise Refused(f"cannot read it: {error.strerror}") from None

    def _cached(self, file: SpecFile, key: str) -> LoadedSpec | None:
        content = self._cache.read(key)
        try:
            return self._checked(file, _decode(content)) if content else None
        except (ValueError, RecursionError, Refused):
            return None

    def _run(self, file: SpecFile, request: Request, key: str) -> LoadedSpec:
        try:
            reply = self._processes.ask(replace(request, trusted=self._trusted))
            # Unconfined, a spec can read files, which no key covers.
            is_contained = not reply.cannot_confine or _is_bundled(file, request.source)
            if reply.cannot_confine and not self._trusted:
                if not is_contained:
                    raise UsageError(
                        f"{file.path} is code that cannot be confined here: {reply.cannot_confine}",
                        "pass --trust-specs to run it with your own rights",
                    )
                reply = self._processes.ask(replace(request, trusted=True))
            spec = self._checked(file, reply)
        except Refused as refusal:
            return _refused(file, refusal)
        # An error may come from a lack of time or memory, which need not recur.
        if self._cache and reply.is_whole and is_contained and not reply.reads_clock:
            self._cache.write(key, msgspec.msgpack.encode(reply))
        return spec

    def _checked(self, file: SpecFile, reply: Reply) -> LoadedSpec:
        spec = LoadedSpec(file, reply.cases(), reply.problems)
        names = {case.info.name for case in spec.cases}
        # Sharing a body must not get a spec past the limit on its cases' size.
        size = sum(len(family.body) * len(family.members) for family in reply.families)
        within_limits = len(names) <= self._limits.cases and size <= self._limits.memory_mib * MIB
        if not (names or spec.error) or len(names) != len(spec.cases) or not within_limits:
            raise Refused("its process gave an answer that makes no sense")
        return spec


def _refused(file: SpecFile, refusal: Refused) -> LoadedSpec:
    return LoadedSpec(file, [], [Problem(0, str(refusal))])


def _is_bundled(file: SpecFile, source: bytes) -> bool:
    own = (path for path in bundled_specs().rglob("*.mod.py") if path.name == file.path.name)
    return any(path.read_bytes() == source for path in own)
