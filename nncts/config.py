"""Settings from the `nncts:` section of `config.yaml`."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from nncts.backends.catalog import BUILT_IN
from nncts.backends.refusals import classify, names_failure, setup_table
from nncts.backends.setup import JobCount, Seconds, Setup
from nncts.cache import DEFAULT_MIB
from nncts.compare.tolerances import Preset, Rule, listed
from nncts.errors import Rejected, UsageError, did_you_mean
from nncts.files import read_bytes
from nncts.graph.types import OperandType
from nncts.spec.discovery import printable_path
from nncts.spec.messages import Limits

if TYPE_CHECKING:
    from nncts.yaml_file import Place, YamlFile

DEFAULT_FILE = Path("config.yaml")
_SECTION = "nncts"
# Looked for before parsing, since another tool's file need not even be YAML that we can read.
_SECTION_LINE = re.compile(rb"^\W*nncts\W?\s*:", re.MULTILINE | re.IGNORECASE)
# For a file that cannot be parsed: the section's lines, its `reports`, and the paths in that.
_SECTION_TEXT = re.compile(r"^\W*?nncts\W?\s*:.*(?:\n(?![\w\"']).*)*", re.M | re.I)
_REPORTS_TEXT = re.compile(
    r"\breports\W?\s*:\s*\{[^}\n]*\}|^([^\S\n]+)\W?reports\b.*(?:\n(?!\1?\w).*)*", re.M
)
_REPORT_PATH = re.compile(
    r"\b(junit|json|html|markdown)\W?:[^\S\n]+(?:\"([^\"\n]+)|'([^'\n]+)|([^,}\n]+))"
)


class Reports(Struct, frozen=True):
    junit: str = ""
    junit_locations: bool = False
    json: str = ""
    html: str = ""
    markdown: str = ""


class _Section(Struct, frozen=True):
    reports: Reports = Reports()
    jobs: JobCount | None = None
    timeout: Seconds = 30.0
    tolerance: Preset = Preset.DEFAULT
    tolerances: tuple[Rule, ...] = ()
    limits: Limits = Limits()
    cache_mib: Annotated[float, Meta(ge=0, le=2**30)] = DEFAULT_MIB
    setups: dict[str, Any] = {}
    """Each is a `Setup`."""


class Config(_Section, frozen=True):
    op_places: dict[str | None, dict[str, str]] = {}
    """By setup, or None for all: the file and line of each operation that a rule names. Only a
    worker knows which exist."""


def load_config(given: Path | None) -> Config:
    """The given file, or else the working folder's, if that one is meant for nncts."""
    path = given or DEFAULT_FILE
    if given is None and not is_ours(path):
        return Config()
    from nncts.yaml_file import YamlFile

    file = YamlFile(path, read_bytes(path, most_mib=1))
    keys = list(file.data) if isinstance(file.data, dict) else []
    if _SECTION not in keys:
        if given is None and _SECTION not in map(str.lower, keys):
            return Config()
        raise UsageError(f'{path}:1: it has no "nncts:" section', "settings go under that key")
    for key in keys:
        if key in _Section.__struct_fields__:
            raise file.error((key,), f'"{key}" is outside the "nncts:" section', "indent it")
    _refuse_nul(file, file.data[_SECTION], (_SECTION,))
    section = file.convert(_Section, _SECTION)
    setups = {name: _setup(file, name) for name in section.setups}
    op_places = {
        name: _checked_rules(file, setup.tolerances, _SECTION, "setups", name)
        for name, setup in setups.items()
    }
    everywhere = _checked_rules(file, section.tolerances, _SECTION)
    section = replace(section, setups=setups, reports=_reports(file))
    return Config(**asdict(section), op_places=op_places | {None: everywhere})


def configured_reports(given: Path | None) -> Reports:
    """As far as a file with mistakes elsewhere still names them."""
    from nncts.yaml_file import YamlFile

    path = given or DEFAULT_FILE
    try:
        file = YamlFile(path, read_bytes(path, most_mib=1)) if is_ours(path) else None
        return _reports(file) if file and (_SECTION, "reports") in file.first_lines else Reports()
    except UsageError:
        return _salvaged_reports(path)


def _salvaged_reports(path: Path) -> Reports:
    """Only files that exist, since the reading is a guess."""
    try:
        content = read_bytes(path, most_mib=1)
    except UsageError:
        return Reports()
    lines = content.decode(json.detect_encoding(content), errors="replace").splitlines()
    text = "\n".join(re.split(r"(?:^|\s)#", line)[0] for line in lines)
    section = _SECTION_TEXT.search(text)
    reports = section and _REPORTS_TEXT.search(section[0])
    paths = {}
    for kind, *spellings in _REPORT_PATH.findall(reports[0] if reports else ""):
        where = "".join(spellings).strip().replace("\0", "")
        target = path.parent / os.path.expanduser(where)  # noqa: PTH111
        if os.path.isfile(target):  # noqa: PTH113
            paths[kind] = str(target)
    return replace(Reports(), **paths)


def _reports(file: "YamlFile") -> Reports:
    given = (file.data[_SECTION] or {}).get("reports")
    _refuse_nul(file, given, (_SECTION, "reports"))
    reports = file.convert(Reports, _SECTION, "reports") if given else Reports()
    paths = {
        kind: str(file.path.parent / _expanded(file, kind, where))
        for kind in Reports.__struct_fields__
        if isinstance(where := getattr(reports, kind), str) and where
    }
    return replace(reports, **paths)


def is_ours(path: Path) -> bool:
    try:
        content = read_bytes(path, most_mib=16) if path.is_file() else b""
    except UsageError:
        return False
    return _SECTION_LINE.search(content.replace(b"\0", b"")) is not None  # NULs pad UTF-16.


def _setup(file: "YamlFile", name: str) -> Setup:
    place = (_SECTION, "setups", name)
    # Or a folder's config.yaml could make `--backend ref` run code of its choosing.
    if name.lower() in BUILT_IN or ":" in name:
        raise file.error(place, f'a setup cannot be named "{name}", like a backend')
    given = file.data[_SECTION]["setups"][name]
    _check_messages(file, given if isinstance(given, dict) else {}, place)
    setup = file.convert(Setup, *place)
    # A backend would take an empty value for its default, and test something else.
    for key, value in (("backend", setup.backend), *setup.options.items()):
        if not value.strip():
            where = (*place, "options", key) if key in setup.options else (*place, key)
            raise file.error(where, f'"{key}" is empty', "fill it in or remove it")
    for key in setup.env:
        if not key or "=" in key:
            raise file.error((*place, "env", key), f'a variable cannot be named "{key}"')
    for key in "recover", "log":
        try:
            if given.get(key) and not any(shlex.split(given[key])):
                raise ValueError("it has no words")
        except ValueError as error:
            raise file.error((*place, key), f'"{key}": cannot read the command: {error}') from None
    return setup


def _check_messages(file: "YamlFile", setup: dict[str, Any], place: "Place") -> None:
    for key in "unsupported", "rejected":
        texts = setup.get(key) or []
        if not isinstance(texts, list):
            raise file.error((*place, key), f'"{key}" needs a list', 'such as ["no kernel for *"]')
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                problem, hint = "is no text", 'quote a message that has ": " or brackets in it'
            elif not any(map(str.isalnum, text)):
                problem, hint = "has no words, so it would fit nearly any message", ""
            elif names_failure(text):
                problem, hint = "names a failure, which stays an error", "list it in a baseline"
            elif key == "rejected" and not _can_reject(text, setup.get("unsupported") or ()):
                problem, hint = "reads as a lack of support, which never passes a case", ""
            else:
                continue
            raise file.error((*place, key, index), f'"{key}": {json.dumps(text)} {problem}', hint)


def _can_reject(text: str, unsupported: Sequence[str]) -> bool:
    return isinstance(classify(setup_table(unsupported, [text]), text), Rejected)


def _refuse_nul(file: "YamlFile", data: Any, place: "Place") -> None:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            _refuse_nul(file, key, (*place, key))
            _refuse_nul(file, value, (*place, key))
    elif isinstance(data, str) and "\0" in data:
        raise file.error(place, "no path, name or command can hold a NUL character")


def _expanded(file: "YamlFile", kind: str, where: str) -> str:
    expanded = os.path.expanduser(where)  # noqa: PTH111
    if expanded.startswith("~"):
        user = where.partition("/")[0]
        raise file.error((_SECTION, "reports", kind), f'"{user}" is no user\'s home folder')
    return expanded


def _checked_rules(file: "YamlFile", rules: Iterable[Rule], *place: str) -> dict[str, str]:
    """Checks their types, and gives the places of their operations."""
    labels = {type.label for type in OperandType}
    op_places = {}
    for index, rule in enumerate(rules):
        for op in listed(rule.op):
            op_places[op] = printable_path(file.located((*place, "tolerances", index, "op")))
        for label in listed(rule.type):
            if label.lower() not in labels:
                where: tuple[str | int, ...] = (*place, "tolerances", index, "type")
                raise file.error(where, f'no type is named "{label}"', did_you_mean(label, labels))
    return op_places
