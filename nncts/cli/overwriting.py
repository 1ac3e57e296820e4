"""Keeps a report from taking the place of a file that is the user's work."""

import json
import os
import re
from pathlib import Path

from nncts.config import is_ours
from nncts.errors import UsageError
from nncts.files import writing
from nncts.results.baseline import is_skip_list
from nncts.results.store import journal_path, stored_kind

_HEAD_BYTES = 2**20
_REPORT = re.compile(r"<\?xml[^>]*>\s*<testsuite|<!doctype html|## . nncts on ")
_BY_SUFFIX = {
    "a spec": (".mod.py",),
    "a program": (".py", ".sh", ".c", ".cc", ".cpp", ".h", ".so"),
    "a baseline or a config": (".yaml", ".yml", ".toml", ".ini", ".cfg"),
}


def require_replaceable(path: Path) -> None:
    """For a report other than the stored run."""
    if what := _content_of(path):
        hint = "name another file, or delete this one first"
        raise UsageError(f"{path}: this is {what}, and a report would replace it", hint)


def require_replaceable_run(path: Path, fuzzing: bool) -> None:
    """Storing a run also removes the journal beside it, which may be all that a killed one left."""
    for file in path, journal_path(path):
        kind = stored_kind(file, is_journal=file != path) if file.is_file() else None
        if kind is None:
            require_replaceable(file)
        elif kind.fuzzing != fuzzing:
            command = "run" if fuzzing else "fuzz"
            message = f"{file}: this is a stored run of `nncts {command}`, and would be replaced"
            raise UsageError(message, "give --json another file")


def _content_of(path: Path) -> str:
    """What the file holds, or an empty string if that may go."""
    if not path.is_file():
        return ""
    with writing(path), path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    text = head.decode(json.detect_encoding(head), errors="replace").lstrip()
    if not text or _REPORT.match(text):
        return ""
    if re.search(r'"format"\s*:\s*"nncts-results"', text):
        return "a stored run"
    if re.search(r"^\W*nncts-baseline\W?\s*:", text, re.MULTILINE) or is_skip_list(text):
        return "a baseline"
    if is_ours(path):
        return "a config"
    names = path.name.lower(), os.path.realpath(path).lower()
    for what, suffixes in _BY_SUFFIX.items():
        if any(name.endswith(suffixes) for name in names):
            return what
    if text.startswith("#!") or re.search("[\0\ufffd]", text) or os.access(path, os.X_OK):
        return "a program or other binary file"
    if re.search(r"\b(?:Model|Example)\(", text):
        return "a spec"
    return "another program's JSON" if re.match(r'\{\s*"', text) else ""
