"""Tells one nncts from another. Every release must answer `identity` in the same form."""

import hashlib
from functools import cache
from pathlib import Path

import nncts

_CODE = ".py", ".c"


def identity() -> tuple[str, str, str]:
    """The version, and the source's digest when this was first called and now.

    A Dask worker outlives a run, and keeps the modules that it has imported.
    """
    is_first = not _first_digest.cache_info().currsize
    return nncts.__version__, _first_digest(), _first_digest() if is_first else _digest()


@cache
def _first_digest() -> str:
    return _digest()


def _digest() -> str:
    package, digest = Path(nncts.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*")):
        # Only an installed package holds the bundled specs, and hosts never read them.
        if path.suffix in _CODE and (name := path.relative_to(package)).parts[0] != "specs":
            digest.update(f"{name.as_posix()!a}\n".encode())
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
