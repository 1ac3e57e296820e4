"""Settings from the `nncts:` section of `config.yaml`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from nncts.backends.catalog import BUILT_IN
from nncts.backends.setup import Jobs, Seconds, Setup
from nncts.compare.tolerances import Preset, Rule, listed
from nncts.errors import UsageError, did_you_mean
from nncts.files import read_bytes
from nncts.graph.types import OperandType
from nncts.spec.discovery import printable_path
from nncts.spec.messages import Limits

if TYPE_CHECKING:
    from nncts.yaml_file import YamlFile

DEFAULT_FILE = Path("config.yaml")
_SECTION = "nncts"
# Looked for before parsing, since another tool's file need not even be YAML that we can read.
_SECTION_LINE = re.compile(rb"^\W*nncts\W?\s*:", re.MULTILINE | re.IGNORECASE)


class Reports(Struct, frozen=True):
    junit: str = ""
    junit_locations: bool = False
    json: str = ""
    html: str = ""
    markdown: str = ""


class _Section(Struct, frozen=True):
    reports: Reports = Reports()
    jobs: Jobs | None = None
    timeout: Seconds = 30.0
    tolerance: Preset = Preset.DEFAULT
    tolerances: tuple[Rule, ...] = ()
    limits: Limits = Limits()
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
    section = file.convert(_Section, _SECTION)
    setups = {name: _setup(file, name) for name in section.setups}
    op_places = {
        name: _checked_rules(file, setup.tolerances, _SECTION, "setups", name)
        for name, setup in setups.items()
    }
    everywhere = _checked_rules(file, section.tolerances, _SECTION)
    reports = {
        kind: str(path.parent / Path(where).expanduser())
        for kind in Reports.__struct_fields__
        if isinstance(where := getattr(section.reports, kind), str) and where
    }
    section = replace(section, setups=setups, reports=replace(section.reports, **reports))
    return Config(**asdict(section), op_places=op_places | {None: everywhere})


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
    return file.convert(Setup, *place)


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
