"""Stored runs: the result file, the journal that outlives a kill, and the merging of shards."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nncts.errors import UsageError
from nncts.files import decoded, read_bytes, replacing, writing
from nncts.results.builds import shard_difference
from nncts.results.records import FORMAT, FORMAT_VERSION, Conditions, LoadError, Result, Run

_MOST_MIB = 2048
_encode = msgspec.json.Encoder().encode


class _Stamp(Struct):
    format: str = ""
    version: int = 0


class RunKind(Struct, frozen=True):
    """Which command wrote a stored run."""

    fuzzing: bool
    shard: bool
    from_report: bool


class _Head(_Stamp, kw_only=True):
    conditions: Conditions
    from_report: bool = False


class _JournalLine(Struct, omit_defaults=True):
    """A line of a journal, after the first, which is the run as it began."""

    result: Result | None = None
    load_error: LoadError | None = None


def journal_path(path: Path) -> Path:
    return Path(f"{path}.partial")


class Journal:
    """Keeps each result on disk as it arrives, until the result file takes over."""

    def __init__(self, path: Path, run: Run, earlier: Sequence[Result] = ()) -> None:
        """`earlier` are the results of the run that this one resumes."""
        self._path, self._run, self._earlier = journal_path(path), run, earlier
        self._stream: BinaryIO | None = None

    def add(self, news: Result | LoadError) -> None:
        entry = (
            _JournalLine(result=news) if isinstance(news, Result) else _JournalLine(load_error=news)
        )
        # Not sooner, so that a run that never starts leaves an earlier one's results in force.
        if self._stream is None:
            begun = replace(self._run, results=list(self._earlier), load_errors=[])
            begun.carried_over = len(self._earlier)
            with replacing(self._path) as stream:
                stream.write(_encode(replace(begun, incomplete="the run was cut off")) + b"\n")
            self._stream = self._path.open("ab")
        with writing(self._path):
            self._stream.write(_encode(entry) + b"\n")
            self._stream.flush()

    def close(self) -> None:
        if self._stream is not None:
            with contextlib.suppress(OSError):  # `add` has reported it.
                self._stream.close()


def save_run(run: Run, path: Path) -> None:
    _write(run, path)
    journal_path(path).unlink(missing_ok=True)


def mark_not_started(path: Path, why: str) -> None:
    """Keep a stored run's results, but let nobody take them for those of the run that failed."""
    run = _load(path)
    if run.not_started or not run.gap:  # One with a gap is not green, and may yet be resumed.
        run.not_started, run.incomplete = True, f"{why}; these results are of the run before"
        _write(run, path)


def stored_kind(path: Path, is_journal: bool = False) -> RunKind | None:
    """None if the file is not a stored run of this format."""
    try:
        content = _content(path)
        head = msgspec.json.decode(
            content.partition(b"\n")[0] if is_journal else content, type=_Head
        )
    except (ValueError, RecursionError, UsageError):
        return None
    if (head.format, head.version) != (FORMAT, FORMAT_VERSION):
        return None
    conditions = head.conditions
    return RunKind(conditions.fuzz_seed is not None, conditions.shard is not None, head.from_report)


def _write(run: Run, path: Path) -> None:
    with replacing(path) as stream:
        # A line for each result, so that grep and diff work on the file.
        stream.write(_encode(replace(run, results=[])).removesuffix(b"]}"))
        for index, result in enumerate(run.results):
            stream.write((b",\n" if index else b"\n") + _encode(result))
        stream.write(b"\n]}\n")


def load_run(path: Path) -> Run:
    """A journal beside the file is of a later run than the file, so it counts instead."""
    return _load(journal_path(path) if journal_path(path).exists() else path)


def _content(path: Path) -> bytes:
    content = read_bytes(path, _MOST_MIB)
    # A journal may end in half a character.
    return content if content.startswith(b'{"') else decoded(path, content).encode()


def _load(path: Path) -> Run:
    content = _content(path)
    try:
        run = _from_journal(path, content) if path.suffix == ".partial" else _decode(path, content)
        run.sort()
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: it is not a whole nncts result file: {error}") from None
    except KeyError as error:
        raise UsageError(f"{path}: a result names the spec {error}, which it lacks") from None
    return run


def _decode(path: Path, content: bytes) -> Run:
    stamp = msgspec.json.decode(content, type=_Stamp)
    if stamp.format != FORMAT:
        raise ValueError(f'its "format" is not "{FORMAT}"')
    if stamp.version != FORMAT_VERSION:
        message = (
            f"{path}: it has format version {stamp.version}; this nncts reads {FORMAT_VERSION}"
        )
        raise UsageError(message, "upgrade nncts")
    return msgspec.json.decode(content, type=Run)


def _from_journal(path: Path, content: bytes) -> Run:
    first, *lines = content.split(b"\n")
    run = _decode(path, first)
    # The last piece is empty, or a line that the kill cut short.
    for entry in map(msgspec.json.Decoder(_JournalLine).decode, lines[:-1]):
        run.results += [entry.result] if entry.result else []
        run.load_errors += [entry.load_error] if entry.load_error else []
    return run


def load_runs(paths: Sequence[Path], board_options: Collection[str] = ()) -> list[Run]:
    """The runs in the files, with the shards of each merged."""
    groups: dict[object, list[tuple[Path, Run]]] = {}
    for index, path in enumerate(paths):
        run = load_run(path)
        key = (run.conditions.backend, run.conditions.shard.of) if run.conditions.shard else index
        groups.setdefault(key, []).append((path, run))
    return [_merge(group, board_options) for group in groups.values()]


def _merge(shards: Sequence[tuple[Path, Run]], board_options: Collection[str]) -> Run:
    _, first = shards[0]
    if first.conditions.shard is None:
        return first
    total = first.conditions.shard.of
    runs = [run for _, run in shards]
    counts = Counter(run.conditions.shard.number for run in runs if run.conditions.shard)
    for number in range(1, total + 1):
        if counts[number] != 1:
            state = "is given more than once" if counts[number] else "is missing"
            raise UsageError(f'shard {number}/{total} of "{first.conditions.backend}" {state}')
    for (one_path, one), (other_path, other) in combinations(shards, 2):
        if difference := shard_difference(one, other, board_options):
            raise UsageError(
                f"{other_path} is no shard of the same run as {one_path}: {difference}",
                "shards may differ only in their board; --board-option names an option for that",
            )
    merged = replace(
        first,
        conditions=replace(first.conditions, shard=None),
        not_started=any(run.not_started for run in runs),
        carried_over=sum(run.carried_over for run in runs),
        specs=first.suite,
        warnings=sorted({warning for run in runs for warning in run.warnings}),
        started=min(run.started for run in runs),
        seconds=sum(run.seconds for run in runs),
        incomplete=next((run.incomplete for run in runs if run.incomplete), ""),
        load_errors=list(dict.fromkeys(error for run in runs for error in run.load_errors)),
        results=[result for run in runs for result in run.results if not result.is_shutdown],
    )
    # One result for all the shards: that of the first in which the shutdown failed.
    runs.sort(key=lambda run: run.conditions.shard.number if run.conditions.shard else 0)
    if failures := [result for run in runs for result in run.results if result.is_shutdown]:
        merged.add_shutdown_failure(failures[0].observed)
    merged.sort()
    return merged
