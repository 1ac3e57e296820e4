"""Digests of the local files that make up a driver, which tell one build from the next."""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from nncts.backends.catalog import BUILT_IN, resolve
from nncts.backends.setup import Setup
from nncts.files import file_digest
from nncts.results.builds import option_words
from nncts.results.records import DriverFile
from nncts.run.module_files import module_files
from nncts.spec.discovery import printable_path


def resolved_backend(setup: Setup) -> str:
    """A built-in name, or `module:Class`."""
    name = setup.backend
    return name.lower() if name.lower() in BUILT_IN else resolve(name)


def driver_files(setup: Setup) -> tuple[DriverFile, ...]:
    found = {}
    for name, path, on_path in _candidates(setup):
        with contextlib.suppress(OSError, ValueError):  # Most words name no file.
            if path.is_file():
                found[name] = DriverFile(printable_path(name), file_digest(path), on_path)
    searched = filter(None, setup.env.get("PYTHONPATH", "").split(os.pathsep))
    folders = [*searched, *sys.path, str(Path.cwd())]
    for module in replace(setup, backend=resolved_backend(setup)).modules:
        digests = []
        for name, path in sorted(module_files(module, folders).items()):
            with contextlib.suppress(OSError):
                digests.append(f"{name!a} {file_digest(path)}\n")
        if digests:
            found[module] = DriverFile(
                module, hashlib.sha256("".join(digests).encode()).hexdigest()
            )
    return tuple(found.values())


def _candidates(setup: Setup) -> Iterator[tuple[str, Path, bool]]:
    for key, value in setup.options.items():
        words = option_words(value)
        for word in value, *(word.rpartition("=")[2] for word in words):
            yield word, Path(os.path.expanduser(word)), False  # noqa: PTH111
        if key == "command" and words and os.sep not in words[0]:
            program = shutil.which(words[0], path=setup.env.get("PATH"))
            yield words[0], Path(program or ""), True
