"""Keeps what is slow to load in the user's cache folder. Whatever goes wrong there is a miss.

An entry is one file, named by its key: a header, the content, and perhaps a large attachment.
"""

import hashlib
import os
import platform
import shutil
import struct
import sys
import time
import zlib
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Self

import msgspec

from nncts.files import MIB, draft_in

DEFAULT_MIB = 2048
_HEADER = struct.Struct("<IQ")
"""The checksum of key, content and attachment; and the content's length."""
_LEAST_CHARGE = 2**16
"""An entry counts as at least this large, which bounds their number."""
_LEAVE_FREE = 256 * MIB
"""On the disk, for the reports."""
_TOUCH_SECONDS = 3600
_LIBRARIES = {".so", ".pyd", ".dll", ".dylib"}


class Cache:
    """Several threads, and several commands at once, may use it."""

    def __init__(self, mib: float = DEFAULT_MIB) -> None:
        """With a size of 0, nothing is read or written."""
        self._most = mib * MIB
        self._written = 0
        """Since it was last trimmed."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._written:
            self._trim()

    def __bool__(self) -> bool:
        return self._folder is not None

    @cached_property
    def _folder(self) -> Path | None:
        if not self._most:
            return None
        from platformdirs import user_cache_path

        with suppress(OSError, RuntimeError):  # The second, for a user without a home.
            folder = user_cache_path("nncts", appauthor=False) / "loaded"
            # Models are often confidential, and whoever can write entries decides what passes.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.stat()
            if sys.platform == "win32" or (
                status.st_uid == os.getuid() and not status.st_mode & 0o022
            ):
                return folder.absolute()
        return None

    def read(self, key: str, attachment: Path | None = None) -> bytes | None:
        """The entry's content, if it is whole. Its attachment is copied to the path."""
        if self._folder is None:
            return None
        path = f"{self._folder}/{key}"
        with suppress(OSError, struct.error), open(path, "rb", opener=_without_waiting) as entry:
            status = os.fstat(entry.fileno())
            expected, length = _HEADER.unpack(entry.read(_HEADER.size) or b"")
            content = entry.read(min(length, status.st_size))
            checksum = zlib.crc32(content, zlib.crc32(key.encode()))
            if attachment:
                with attachment.open("wb") as copy:
                    checksum = _copy(entry, copy, checksum)
            if (checksum, len(content)) == (expected, length):
                if time.time() - status.st_mtime > _TOUCH_SECONDS:
                    with suppress(OSError):
                        os.utime(path)
                return content
        return None

    def write(self, key: str, content: bytes, attachment: Path | None = None) -> None:
        if self._folder is None:
            return
        draft = draft_in(self._folder)
        try:
            size = len(content) + (attachment.stat().st_size if attachment else 0)
            if size > min(self._most / 2, shutil.disk_usage(self._folder).free - _LEAVE_FREE):
                return
            with draft.open("xb") as entry:
                entry.seek(_HEADER.size)
                entry.write(content)
                checksum = zlib.crc32(content, zlib.crc32(key.encode()))
                if attachment:
                    with attachment.open("rb") as original:
                        checksum = _copy(original, entry, checksum)
                entry.seek(0)
                entry.write(_HEADER.pack(checksum, len(content)))
            draft.replace(self._folder / key)
        except OSError:
            return
        finally:
            with suppress(OSError):
                draft.unlink()
        self._written += max(size, _LEAST_CHARGE)
        if self._written > self._most / 8:
            self._trim()

    def _trim(self) -> None:
        """Remove the entries that have gone unused the longest, until the rest fit."""
        self._written, entries, room = 0, [], self._most
        with suppress(OSError), os.scandir(self._folder or "") as found:
            for entry in found:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    entries.append((status.st_mtime, status.st_size, entry.path))
        for _, size, path in sorted(entries, reverse=True):
            room -= max(size, _LEAST_CHARGE)
            if room < 0:
                with suppress(OSError):
                    Path(path).unlink()


NO_CACHE = Cache(0)


def key_of(*content: object, packages: tuple[str, ...] = ()) -> str:
    """The key of what this nncts, Python and NumPy, and those packages, make of the content."""
    return hashlib.sha256(msgspec.msgpack.encode((_programs(packages), content))).hexdigest()


@cache
def _programs(packages: tuple[str, ...]) -> bytes:
    builds = []
    for name in "numpy", "ml_dtypes", "msgspec", *packages:
        # Installing any version writes this file anew. Its metadata would take far longer to read.
        if (spec := find_spec(name)) and spec.origin:
            files = [origin := Path(spec.origin)]
            if name in packages:  # Whoever works on a runtime rebuilds only its libraries.
                near = [*origin.parent.glob("*"), *origin.parent.glob("*/*")]
                files += sorted(f for f in near if _LIBRARIES & set(f.suffixes) and f.is_file())
            for file in files:
                status = file.stat()
                builds.append((str(file), status.st_size, status.st_mtime_ns))
    described = ascii([first_source_digest(), sys.version, platform.machine(), builds])
    return hashlib.sha256(described.encode()).digest()


def source_digest() -> str:
    """Of the code of nncts, which changes between releases too. It is alike on every machine."""
    digest, package = hashlib.sha256(), str(Path(__file__).parent)
    for folder, folders, names in os.walk(package):
        # Only an installed package holds the bundled specs.
        folders[:] = sorted(set(folders) - {"__pycache__", "specs"})
        place = folder.removeprefix(package).replace(os.sep, "/")
        for name in sorted(names):
            if name.endswith((".py", ".c")):
                with open(f"{folder}/{name}", "rb", buffering=0) as source:  # noqa: PTH123
                    digest.update(f"{place!a}/{name!a}\n".encode())
                    digest.update(source.readall().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


first_source_digest = cache(source_digest)
"""As this process first found it."""


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))  # It could be a named pipe.


def _copy(source: IO[bytes], target: IO[bytes], checksum: int) -> int:
    while part := source.read(MIB):
        target.write(part)
        checksum = zlib.crc32(part, checksum)
    return checksum
