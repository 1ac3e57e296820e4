"""Loads what a command names: specs in the sandbox, and model files in a process of their own."""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from nncts.cache import Cache
from nncts.errors import UsageError
from nncts.files import writing
from nncts.models.request import Listing, LoadRequest, ModelChoices
from nncts.processes import SINGLE_THREADED, describe_exit
from nncts.processes.forks import Child, ForkServer
from nncts.processes.streams import receive, send
from nncts.run.model_cache import ModelEntry
from nncts.spec.discovery import FileKind, SpecFile
from nncts.spec.messages import Problem
from nncts.spec.sandbox import LoadedSpec, Sandbox

_MOST_DEATHS = 20
_NODE_FACTOR = 5
"""A node may take so many times what a whole spec may."""
_news: "msgspec.msgpack.Decoder[str | Listing]" = msgspec.msgpack.Decoder(str | Listing)


class ModelLoader:
    """Its cases can run until it closes, since it owns the folder with their values."""

    def __init__(
        self,
        choices: ModelChoices,
        spec_seconds: float,
        cache: Cache,
        on_progress: Callable[[SpecFile, int], None] = lambda file, nodes: None,
    ) -> None:
        self._choices, self._seconds = choices, spec_seconds * _NODE_FACTOR
        self._cache, self._on_progress = cache, on_progress
        environment = {
            **SINGLE_THREADED,
            **os.environ,
            **(choices.reference.env if choices.reference else {}),
        }
        self._server = ForkServer("nncts.run.loader_main", [], environment, sys.platform == "linux")
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._child: Child | None = None
        self._writers: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.rest()
        self._server.close()
        for writer in self._writers:
            writer.join()
        if self._folder is not None:
            self._folder.cleanup()

    def rest(self) -> None:
        """End the process, which frees its copy of the weights."""
        if self._child is not None:
            self._child.kill()
            self._child.ended.wait()
            self._child.close_streams()
            self._child = None

    def load(self, file: SpecFile) -> LoadedSpec:
        with writing(Path("the temporary folder")):
            self._folder = self._folder or tempfile.TemporaryDirectory(
                prefix="nncts-", ignore_cleanup_errors=True
            )
            store = tempfile.mkdtemp(dir=self._folder.name)
        path = os.fsencode(file.path)
        request = LoadRequest(file.kind, path, file.name, store, self._seconds, self._choices)
        entry = ModelEntry(self._cache, request)
        if (listing := entry.read()) is None:
            listing = self._listing(file, request)
            # Copying its values takes a tenth of a reduction, so cases run meanwhile.
            self._writers.append(threading.Thread(target=entry.write, args=[listing], daemon=True))
            self._writers[-1].start()
        if listing.usage_error:
            raise UsageError(f"{file.path}: {listing.error}", listing.hint)
        message = "; ".join(filter(None, [listing.error, listing.hint]))
        return LoadedSpec(file, listing.cases, [Problem(0, message)] if message else [])

    def _listing(self, file: SpecFile, request: LoadRequest) -> Listing:
        """If a reference dies on a node, the model is loaded again, with the next one for it."""
        while len(request.deaths) < _MOST_DEATHS:
            child, node, count, started = self._started(), "", 0, 0.0
            try:
                send(child.requests, request)
                while isinstance(news := receive(child.replies, _news), str):
                    node, count, started = news, count + bool(news), time.monotonic()
                    self._on_progress(file, count)
                return news
            except (EOFError, OSError):
                child.ended.wait(1)
                self.rest()
            ending = "lost" if child.status is None else describe_exit(child.status)
            if not node:
                return Listing(error=f"the process that read it ended: {ending}")
            if time.monotonic() - started >= self._seconds:
                ending = f"it took over {self._seconds:g} s, {_NODE_FACTOR} times limits.seconds"
            deaths = {node: (*request.deaths.get(node, ()), ending)}
            request = replace(request, deaths=request.deaths | deaths)
        return Listing(error=f"its reference died on {_MOST_DEATHS} nodes, such as {node}")

    def _started(self) -> Child:
        if self._child is None:
            assert self._folder is not None
            with Path(os.devnull).open("wb") as log:
                self._child = self._server.start(log, os.fsencode(self._folder.name))
            threading.Thread(target=self._child.wait, daemon=True).start()
        return self._child


def load_all(
    files: Sequence[SpecFile], sandbox: Sandbox, models: ModelLoader, jobs: int
) -> Iterator[LoadedSpec]:
    """In the order of the files. Specs start loading at once."""
    specs = sandbox.load_all([file for file in files if file.kind is FileKind.SPEC], jobs)
    others = [file for file in files if file.kind is not FileKind.SPEC]

    def in_order() -> Iterator[LoadedSpec]:
        for file in files:
            loaded = next(specs) if file.kind is FileKind.SPEC else models.load(file)
            if file.kind is FileKind.MODEL or (others and file is others[-1]):
                models.rest()
            yield loaded

    return in_order()
