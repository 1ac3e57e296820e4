"""Baselines: the outcomes that a team knows of. `docs/baselines.md` describes the file."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec import Struct, field

from nncts.compare.tolerances import Names, listed
from nncts.errors import UsageError
from nncts.files import decoded, read_bytes
from nncts.graph.info import CaseInfo
from nncts.results.globs import GlobIndex
from nncts.results.records import SHUTDOWN_SPEC, Extent, Mode, SpecRecord, title

VERSION = 1
MOST_MIB = 64
_BUNDLED = "(bundled)"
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
    message: str = ""
    """Words that the message of a case that fits must hold, for its outcome to be the known one."""
    checkout: str = ""
    """The folder that the specs in `cases` are listed from, relative to the baseline's."""
    cases: dict[str, dict[str, str]] = {}
    """By spec and then by title: the case's fingerprint, and its extent or its message's gist.
    Cases of two suites that share both are apart by a semicolon."""

    @property
    def is_pattern(self) -> bool:
        return bool(self.name or self.op or self.variation or self.mode)

    def fits(self, case: CaseInfo, mode: Mode) -> bool:
        """Apart from the name, which the baseline looks up."""
        return (
            (
                not self.op
                or any(op.upper() in map(str.upper, case.operations) for op in listed(self.op))
            )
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
    backends: Names = ()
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
    message: str = ""
    """The gist of the failure's message."""
    checkout: str = ""

    @property
    def is_shutdown(self) -> bool:
        return self.spec == SHUTDOWN_SPEC

    @property
    def details(self) -> str:
        """As the file has them."""
        message = self.message and f"message={self.message}"
        return " ".join(str(part) for part in (self.fingerprint, self.extent, message) if part)

    @property
    def key(self) -> tuple[str, str, Mode]:
        return self.name, self.fingerprint, self.mode

    def __str__(self) -> str:
        return title(self.name, self.mode)


class Baseline:
    def __init__(
        self,
        patterns: Sequence[Entry] = (),
        pins: Sequence[Pin] = (),
        backends: Sequence[str] = (),
        path: Path = Path(),
        skip_list: bool = False,
    ) -> None:
        self.patterns, self.backends, self.path, self.skip_list = (
            patterns,
            backends,
            path,
            skip_list,
        )
        self.pins = {pin.key: pin for pin in pins}
        # Unlike with -k, a bare word is a whole name: "add" must not excuse "add_broadcast".
        self._names = GlobIndex(
            (glob, rank)
            for rank, entry in enumerate(patterns)
            for glob in listed(entry.name or "*")
        )
        self._checkouts: dict[SpecRecord, str] = {}

    def require_backend(self, backend: str) -> None:
        if self.backends and backend.lower() not in map(str.lower, self.backends):
            raise UsageError(
                f'{self.path}: this baseline is for {", ".join(self.backends)}, not "{backend}"',
                f'check --backend; if the file is meant for "{backend}" too, add that to its '
                '"backends:" list',
            )

    def checkout_of(self, spec: SpecRecord) -> str:
        """As an entry's `checkout`; empty if the spec is not on this machine."""
        if spec not in self._checkouts:
            found, folder = "", Path(os.path.realpath(Path(spec.path).parent))
            depth = len(PurePosixPath(spec.origin).parts) - 1
            if spec.bundled:
                found = _BUNDLED
            elif os.path.isfile(spec.path) and depth <= len(folder.parents):  # noqa: PTH113
                home = Path(os.path.realpath(self.path)).parent
                found = ascii(os.path.relpath([folder, *folder.parents][depth], home))[1:-1]
            self._checkouts[spec] = found
        return self._checkouts[spec]

    def fitting(self, case: CaseInfo, mode: Mode) -> Iterator[Entry]:
        """The pattern entries that fit, in the file's order."""
        for rank in sorted(self._names.matching(case.name)):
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
_PIN = re.compile(
    r"([0-9a-f]{10})(?: error=(\d+(?:\.\d+)?(?:e[-+]?\d+)?) wrong=(\d{1,12}))?(?: message=(.+))?"
)
# Suite and test, as in "GeneratedTests.add"; a parameterized one is "Prefix/Suite.Test/add".
_GTEST_NAME = re.compile(r"(?:[\w*?]+/)?([\w*?]+)\.(?:\w+/)?([\w*?]+)")
# Android's other suites of the same cases.
_SUITE_MODES = {"DynamicOutputShape": Mode.UNKNOWN_SHAPES, "QuantizationCoupling": Mode.SIGNED}


def load_baseline(path: Path) -> Baseline:
    return parse_baseline(path, read_bytes(path, MOST_MIB))


def parse_baseline(path: Path, content: bytes) -> Baseline:
    text = decoded(path, content)
    said = _without_comments(text)
    if is_skip_list(text):
        return _from_skip_list(path, list(said))
    # Comments alone are a skip list with nothing left to skip.
    return (
        Baseline(path=path) if text.strip() and not any(said) else _from_yaml(path, text.encode())
    )


def is_skip_list(text: str) -> bool:
    _, first = next(_without_comments(text), (0, ""))
    return _GTEST_NAME.fullmatch(first.partition(":")[0]) is not None


def _without_comments(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.splitlines(), 1):
        if said := line.partition("#")[0].strip():
            yield number, said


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
    return Baseline(entries, path=path, skip_list=True)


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
    document = file.convert(Document)
    entries = document.known
    pins: dict[object, Pin] = {}
    for index, entry in enumerate(entries):
        if not (entry.is_pattern or entry.cases):
            raise file.error(("known", index), "an entry needs cases, name, op, variation or mode")
        for spec, cases in entry.cases.items():
            for case, details in cases.items():
                place = ("known", index, "cases", spec, case)
                for one in details.split(";"):
                    pin = parse_pin(entry, spec, case, one)
                    if pin is None:
                        hint = "to name a case by hand, use `name:` instead of `cases:`"
                        raise file.error(place, f'"{one}" is not a fingerprint', hint)
                    if pins.setdefault(pin.key, pin).outcome != pin.outcome:
                        raise file.error(place, f'"{case}" is also listed with another outcome')
    patterns = [entry for entry in entries if entry.is_pattern]
    return Baseline(patterns, list(pins.values()), listed(document.backends), path)


def parse_pin(entry: Entry, spec: str, case: str, details: str) -> Pin | None:
    named, pinned = _TITLE.fullmatch(case), _PIN.fullmatch(details.strip())
    if named is None or pinned is None:
        return None
    extent = Extent(float(pinned[2]), int(pinned[3])) if pinned[2] else None
    mode = Mode(named[2] or Mode.PLAIN)
    known = entry.outcome, entry.reason, extent, pinned[4] or "", entry.checkout
    return Pin(spec, named[1], pinned[1], mode, *known)
