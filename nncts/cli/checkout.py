"""Ties a run to its git checkout, so that its rerun commands work in any clone, and any folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nncts.backends.setup import Setup
from nncts.config import DEFAULT_FILE, is_ours
from nncts.files import checkout_of, real_path
from nncts.results.builds import option_words
from nncts.results.records import WorkingFolder
from nncts.spec.discovery import printable_path


def working_folder(setup: Setup, config_file: Path | None, spec: Path | None) -> WorkingFolder:
    """Outside any checkout, that of `spec` counts, unless the run relies on the working folder."""
    here = Path.cwd()
    ours = checkout_of(here)
    checkout = ours or (checkout_of(real_path(spec).parent) if spec else None)
    needed = False
    if checkout and checkout != here:
        configs = [] if config_file else [DEFAULT_FILE, checkout / DEFAULT_FILE]
        needed = any(map(is_ours, configs)) or any(map(os.path.exists, _named(setup, checkout)))
    top = checkout if ours or not needed else None
    return WorkingFolder(printable_path(here), printable_path(top or ""), needed and bool(ours))


def _named(setup: Setup, checkout: Path) -> Iterator[str]:
    """What may be a file that the backend finds from the working folder."""
    for module in setup.modules:
        package = module.partition(".")[0]
        yield from (package, f"{package}.py")
    for value in *setup.options.values(), *setup.env.values(), setup.recover, setup.log:
        for word in value, *option_words(value):
            for path in map(Path, filter(None, re.split("[=,:]", word))):
                if not path.is_absolute() or path.is_relative_to(checkout):
                    yield str(path)
