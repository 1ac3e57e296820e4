"""A loaded model's entry in the cache: its cases, and the values that they run on."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nncts.cache import Cache, key_of
from nncts.files import file_digest
from nncts.models.request import STORE_FILE, Listing, LoadRequest
from nncts.spec.discovery import FileKind

_REFERENCES = ("onnx", "onnxruntime", "ai_edge_litert")
_decode = msgspec.msgpack.Decoder(tuple[Listing, list[str]]).decode


class ModelEntry:
    """Make it before the model is loaded."""

    def __init__(self, cache: Cache, request: LoadRequest) -> None:
        self._cache, self._store, self._began = cache, request.store, time.time()
        path, inputs = Path(os.fsdecode(request.path)), request.choices.inputs
        self._folder, self._key = path.parent, ""
        self._files = [path, *(Path(os.fsdecode(name)) for name in inputs.files.values())]
        if request.kind is FileKind.ONNX_NODE_TESTS:
            self._files = []
        # A test folder holds its values already, and no key covers a reference of the user's.
        if cache and request.kind is not FileKind.TEST_FOLDER and not request.choices.reference:
            with suppress(OSError):
                self._digests = _digests(self._files)
                given = request.name, path.suffix, request.seconds, inputs.shapes, [*inputs.files]
                self._key = key_of(given, self._digests, packages=_REFERENCES)

    def read(self) -> Listing | None:
        content = self._key and self._cache.read(self._key, Path(self._store, STORE_FILE))
        if content:
            with suppress(OSError, ValueError):
                listing, digests = _decode(content)
                if digests == _digests(self._data_files(listing)):
                    return _with_store(listing, self._store)
        return None

    def write(self, listing: Listing) -> None:
        if not self._key or listing.error or listing.reference_failed:
            return
        with suppress(OSError):
            data_files = self._data_files(listing)
            content = msgspec.msgpack.encode((_with_store(listing, ""), _digests(data_files)))
            # Or what was loaded may not be what the digests are of. Times alone would miss that a
            # link or a folder now leads to an older file.
            is_old = all(path.stat().st_ctime < self._began for path in self._files + data_files)
            if is_old and _digests(self._files) == self._digests:
                self._cache.write(self._key, content, Path(self._store, STORE_FILE))

    def _data_files(self, listing: Listing) -> list[Path]:
        return [self._folder / name for name in listing.data_files]


def _with_store(listing: Listing, store: str) -> Listing:
    return replace(listing, cases=[replace(case, store=store) for case in listing.cases])


def _digests(paths: list[Path]) -> list[str]:
    if not all(path.is_file() for path in paths):  # A pipe can be read only once.
        raise FileNotFoundError
    return list(map(file_digest, paths))
