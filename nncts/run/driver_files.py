"""Digests of the local files that make up a driver, which tell one build from the next."""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from nncts.backends.catalog import BUILT_IN, resolve
from nncts.backends.setup import Setup
from nncts.results.builds import option_words
from nncts.results.records import DriverFile
from nncts.spec.discovery import printable_path


def driver_files(setup: Setup) -> tuple[DriverFile, ...]:
    found = {}
    for name, path, on_path in _candidates(setup):
        with contextlib.suppress(OSError, ValueError):  # Most words name no file.
            if path.is_file():
                with path.open("rb") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()
                found[name] = DriverFile(printable_path(name), digest, on_path)
    return tuple(found.values())


def _candidates(setup: Setup) -> Iterator[tuple[str, Path, bool]]:
    for key, value in setup.options.items():
        words = option_words(value)
        for word in value, *(word.rpartition("=")[2] for word in words):
            yield word, Path(os.path.expanduser(word)), False  # noqa: PTH111
        if key == "command" and words and os.sep not in words[0]:
            program = shutil.which(words[0], path=setup.env.get("PATH"))
            yield words[0], Path(program or ""), True
    target = [] if setup.backend.lower() in BUILT_IN else [resolve(setup.backend)]
    for module in (name.partition(":")[0] for name in (*target, *setup.plugins)):
        yield module, _source(module), False


def _source(module: str) -> Path:
    """The module's file, found without running the code of its packages."""
    folders, origin = [*sys.path, str(Path.cwd())], None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return Path()
        folders, origin = list(spec.submodule_search_locations or []), spec.origin
    return Path(origin or "")
