"""Reads users' files within a limit, and writes them so that a failure never leaves half of one."""

import errno
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nncts.errors import UsageError

MIB = 2**20


def read_bytes(path: Path, most_mib: int) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(most_mib * MIB + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot read it: {error.strerror}") from None
    if len(content) > most_mib * MIB:
        raise UsageError(f"{path}: it is larger than the limit of {most_mib} MiB")
    return content


def decoded(path: Path, content: bytes) -> str:
    """UTF-8, or UTF-16 as PowerShell writes it."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: it is not UTF-8 text", "save it as UTF-8") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links.


def checkout_of(folder: Path) -> Path | None:
    """The top of the git checkout that an absolute path lies in."""
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)  # noqa: PTH110


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write the path into a clear error."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"{path}: cannot write it: {error.strerror}") from None


def require_folder(folder: Path) -> None:
    """Create the folder, or refuse one that takes no files."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def require_writable(path: Path) -> None:
    """Refuse a bad output path now, not after the work."""
    if path.is_dir():
        raise UsageError(f"{path}: cannot write it: it is a folder", "name a file in it")
    with writing(path), suppress(FileNotFoundError):
        path.stat()
    if not _is_device(path):
        require_folder(real_path(path).parent if path.is_symlink() else path.parent)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other nncts commands from writing the path, or refuse if one is at it."""
    if _is_device(path):
        yield
        return
    # Beside the file, which is replaced as it is written.
    lock = real_path(path).with_name(f".{real_path(path).name[:200]}.lock")
    with writing(path):
        stream = lock.open("ab")
    with stream:
        try:
            _lock(stream.fileno())
            # Its last holder may have removed it since it was opened.
            taken = not os.path.samestat(os.fstat(stream.fileno()), lock.stat())
        except OSError as error:  # Any other cause is a file system without locks.
            taken = error.errno in (errno.EACCES, errno.EAGAIN, errno.ENOENT)
        if taken:
            hint = "wait for it to end, or give each run a file of its own"
            raise UsageError(f"{path}: another nncts run is writing this file", hint)
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps a file that is open.
                lock.unlink()


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        os.lockf(descriptor, os.F_TLOCK, 0)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the path's place once it is whole."""
    with writing(path):
        if _is_device(path):
            with path.open("wb") as stream:
                yield stream
            return
        target = real_path(path)
        draft = draft_in(target.parent)
        try:
            with draft.open("wb") as stream:
                yield stream
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def draft_in(folder: Path) -> Path:
    # Not by pid, which containers and machines that share the folder may have in common.
    return folder / f".nncts-{os.urandom(8).hex()}.tmp"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def _is_device(path: Path) -> bool:
    # Such as /dev/stdout, which must be written to, not replaced.
    return path.exists() and not path.is_file()


def file_stem(name: str, fingerprint: str) -> str:
    """A name that stays in its folder, fits any file system, and is no other case's."""
    return re.sub(r"\W+", "_", f"{name[:150]}_{fingerprint[:10]}", flags=re.ASCII)
