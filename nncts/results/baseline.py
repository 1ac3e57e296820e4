"""Baselines: the outcomes that a team knows of. `docs/baselines.md` describes the file."""

import codecs
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from nncts.compare.tolerances import Names, listed
from nncts.errors import UsageError
from nncts.files import read_bytes
from nncts.graph.info import CaseInfo
from nncts.results.records import Extent, Mode, title

VERSION = 1
Known = Literal[
    "pass", "mismatch", "unsupported", "error", "crash", "timeout", "internal",
    "failure", "flaky", "never-run",
]  # fmt: skip
"""An outcome; or `failure` for anything but a pass, or `flaky` for anything at all."""


class Entry(Struct, frozen=True, omit_defaults=True):
    """Cases with one outcome and reason: those pinned in `cases`, and those that fit the rest."""

    outcome: Known
    reason: str = ""
    name: Names = ()
    op: Names = ()
    variation: Names = ()
    mode: Names = ()
    cases: dict[str, dict[str, str]] = {}
    """By spec and then by title: the case's fingerprint, and the extent of its wrong values.
    Cases of two suites that share both are apart by a semicolon."""

    @property
    def is_pattern(self) -> bool:
        return bool(self.name or self.op or self.variation or self.mode)

    def fits(self, case: CaseInfo, mode: Mode) -> bool:
        # Unlike -k, a bare word is a whole name: "add" must not excuse "add_broadcast".
        name = case.name.lower()
        return (
            (not self.name or any(fnmatchcase(name, glob.lower()) for glob in listed(self.name)))
            and (not self.op or any(op.upper() in case.operations for op in listed(self.op)))
            and (
                not self.variation or any(v.lower() in case.traits for v in listed(self.variation))
            )
            and (not self.mode or mode in map(str.lower, listed(self.mode)))
        )

    def __str__(self) -> str:
        conditions = (getattr(self, key) for key in ("name", "op", "variation", "mode"))
        return " & ".join(", ".join(listed(names)) for names in conditions if names)


class Document(Struct, frozen=True):
    version: int = field(name="nncts-baseline")
    known: tuple[Entry, ...] = ()


class Pin(Struct, frozen=True):
    """One exact case of an entry."""

    spec: str
    name: str
    fingerprint: str
    mode: Mode
    outcome: Known
    reason: str
    extent: Extent | None = None

    @property
    def key(self) -> tuple[str, str, Mode]:
        return self.name, self.fingerprint, self.mode

    def __str__(self) -> str:
        return title(self.name, self.mode)


class Baseline:
    def __init__(
        self, patterns: Sequence[Entry] = (), pins: Sequence[Pin] = (), skip_list: bool = False
    ) -> None:
        self.patterns, self.skip_list = patterns, skip_list
        self.pins = {pin.key: pin for pin in pins}
        # A skip list has thousands of plain names, too many to try on every case.
        self._by_name: dict[str, list[int]] = {}
        self._general: list[int] = []
        for rank, entry in enumerate(patterns):
            names = listed(entry.name)
            if names and not any(set(name) & set("*?[") for name in names):
                for name in names:
                    self._by_name.setdefault(name.lower(), []).append(rank)
            else:
                self._general.append(rank)

    def fitting(self, case: CaseInfo, mode: Mode) -> Iterator[Entry]:
        """The pattern entries that fit, in the file's order."""
        for rank in sorted(self._general + self._by_name.get(case.name.lower(), [])):
            if self.patterns[rank].fits(case, mode):
                yield self.patterns[rank]

    def find(self, case: CaseInfo, mode: Mode) -> Pin | Entry | None:
        """What is known of a case: that it must never run, or its pin, or its first pattern."""
        fitting = list(self.fitting(case, mode))
        never = next((entry for entry in fitting if entry.outcome == "never-run"), None)
        return (
            never or self.pins.get((case.name, case.fingerprint, mode)) or next(iter(fitting), None)
        )


_TITLE = re.compile(rf"(.*?)(?: \[({'|'.join(Mode)})\])?", re.DOTALL)
_PIN = re.compile(r"([0-9a-f]{10})(?: error=(\d+(?:\.\d+)?(?:e[-+]?\d+)?) wrong=(\d{1,12}))?")
# Suite and test, as in "GeneratedTests.add"; a parameterized one is "Prefix/Suite.Test/add".
_GTEST_NAME = re.compile(r"(?:[\w*?]+/)?([\w*?]+)\.(?:\w+/)?([\w*?]+)")
# Android's other suites of the same cases.
_SUITE_MODES = {"DynamicOutputShape": Mode.UNKNOWN_SHAPES, "QuantizationCoupling": Mode.SIGNED}


def load_baseline(path: Path) -> Baseline:
    content = read_bytes(path, most_mib=64)
    lines = content.removeprefix(codecs.BOM_UTF8).decode(errors="replace").splitlines()
    said = [
        (number, text)
        for number, line in enumerate(lines, 1)
        if (text := line.partition("#")[0].strip())
    ]
    if said and _GTEST_NAME.fullmatch(said[0][1].partition(":")[0]):
        return _from_skip_list(path, said)
    # Comments alone are a skip list with nothing left to skip.
    return Baseline() if content.strip() and not said else _from_yaml(path, content)


def _from_skip_list(path: Path, lines: Sequence[tuple[int, str]]) -> Baseline:
    entries = []
    for number, line in lines:
        for test in filter(None, line.split(":")):
            match = _GTEST_NAME.fullmatch(test.strip())
            if match is None:
                raise UsageError(f'{path}:{number}: "{test}" is not a gtest name, like Suite.test')
            suite, name = match.groups()
            modes = tuple(mode for start, mode in _SUITE_MODES.items() if suite.startswith(start))
            if not (modes or suite.startswith("Generated") or fnmatchcase("GeneratedTests", suite)):
                name = match[0]  # A test that no spec makes, so that it excuses no case.
            entries.append(Entry("failure", f"listed in {path.name}", name, mode=modes))
    return Baseline(entries, skip_list=True)


def _from_yaml(path: Path, content: bytes) -> Baseline:
    from nncts.yaml_file import YamlFile

    file = YamlFile(path, content)
    version = file.data.get("nncts-baseline") if isinstance(file.data, dict) else None
    if version is None:
        message = 'it is neither a gtest skip list nor a baseline, which has "nncts-baseline: 1"'
        raise file.error((), message, "`--update-baseline` creates a baseline that does not exist")
    if version != str(VERSION):
        message = f"it has format version {version}; this nncts reads {VERSION}"
        raise file.error(("nncts-baseline",), message, "upgrade nncts")
    entries = file.convert(Document).known
    pins: dict[object, Pin] = {}
    for index, entry in enumerate(entries):
        if not (entry.is_pattern or entry.cases):
            raise file.error(("known", index), "an entry needs cases, name, op, variation or mode")
        for spec, cases in entry.cases.items():
            for case, details in cases.items():
                place = ("known", index, "cases", spec, case)
                for one in details.split(";"):
                    pin = _pin(entry, spec, case, one.strip())
                    if pin is None:
                        hint = "to name a case by hand, use `name:` instead of `cases:`"
                        raise file.error(place, f'"{one}" is not a fingerprint', hint)
                    if pins.setdefault(pin.key, pin).outcome != pin.outcome:
                        raise file.error(place, f'"{case}" is also listed with another outcome')
    return Baseline([entry for entry in entries if entry.is_pattern], list(pins.values()))


def _pin(entry: Entry, spec: str, case: str, details: str) -> Pin | None:
    named, pinned = _TITLE.fullmatch(case), _PIN.fullmatch(details)
    if named is None or pinned is None:
        return None
    extent = Extent(float(pinned[2]), int(pinned[3])) if pinned[2] else None
    mode = Mode(named[2] or Mode.PLAIN)
    return Pin(spec, named[1], pinned[1], mode, entry.outcome, entry.reason, extent)
