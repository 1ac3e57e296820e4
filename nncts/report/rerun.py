"""The command that runs a case again, on this machine or another."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from nncts.report.text import located
from nncts.results.paths import PortablePaths, is_in_bundled_suite, moved_input
from nncts.results.records import EarlierCase, Mode, Result, Run, SpecRecord
from nncts.results.verdicts import Verdict

_MOST_EARLIER_CASES = 32


class Reruns:
    """A run's commands. `for_here` is for the console, where they must also work as they stand."""

    def __init__(self, run: Run, baseline: Path | None = None, for_here: bool = False) -> None:
        self.run, self._baseline, self._for_here = run, baseline, for_here

    @cached_property
    def _paths(self) -> PortablePaths:
        return PortablePaths(self.run, self._for_here)

    @cached_property
    def backend_arguments(self) -> list[str]:
        return list(self._portable(self.run.conditions.rerun_arguments))

    def place(self, result: Result) -> str:
        """The case's file and line; empty if it has no file."""
        spec = self.run.specs[result.spec]
        if self._for_here or not spec.path:
            return spec.path and located(spec.path, result.case.line)
        if spec.bundled:
            return f"{located(spec.origin, result.case.line)}, in the bundled suite"
        return located(self._paths.from_top(spec.path), result.case.line)

    def command(self, verdict: Verdict) -> str:
        result = verdict.result
        words = self._selection(result)
        # Such a case is at fault only by the baseline's account.
        if self._baseline and verdict.standing.fails_build and not result.observed.outcome.failed:
            words += ["--baseline", self._paths.path_of_this_process(self._baseline)]
        return self._line(words)

    def command_for_file(self, path: str, mode: Mode) -> str:
        return self._line(["run", *self._named([SpecRecord(path, "")]), *_modes([mode])])

    def _line(self, words: Sequence[str]) -> str:
        line = " ".join(map(_quoted, ["nncts", *words, *self.backend_arguments]))
        if subfolder := self._paths.subfolder:
            return f'cd "$(git rev-parse --show-toplevel)"/{_quoted(subfolder)} && {line}'
        return line

    def _selection(self, result: Result) -> list[str]:
        run = self.run
        conditions, spec = run.conditions, run.specs[result.spec]
        if conditions.fuzz_seed is not None and not spec.path:
            return ["fuzz", *_random_cases(run, result), *conditions.filters]
        if 0 < len(result.observed.needs) <= _MOST_EARLIER_CASES:
            return ["run", *self._after_others(result), "--jobs", "1"]
        if result.is_shutdown or result.observed.passes_alone:
            narrowed = self._portable([*conditions.filters, *conditions.model_arguments])
            in_order = ["--jobs", "1"] * result.observed.passes_alone
            return ["run", *self._all_specs(), *narrowed, *_modes(conditions.modes), *in_order]
        case = ["--case", result.case.name] if conditions.fuzz_seed is None else []
        inputs = self._portable(conditions.model_arguments if result.case.nodes else ())
        named = [] if case and is_in_bundled_suite(spec) else self._named([spec])
        return ["run", *named, *case, *_modes([result.mode]), *inputs]

    def _after_others(self, result: Result) -> Iterator[str]:
        """Selects the case and those that it needs. Specs run in the order that they are named."""
        cases = [*result.observed.needs, EarlierCase(result.spec, result.case.name, result.mode)]
        specs = [spec for id, spec in self.run.specs.items() if any(c.spec == id for c in cases)]
        paths = [PurePath(spec.path) for spec in specs]
        if not all(map(is_in_bundled_suite, specs)) or paths != sorted(paths):
            yield from (word for spec in specs for word in self._named([spec]))
        for name in dict.fromkeys(case.name for case in cases):
            yield from ("--case", name)
        yield from _modes([mode for mode in Mode if any(case.mode is mode for case in cases)])
        yield from self._portable(self.run.conditions.model_arguments if result.case.nodes else ())

    def _all_specs(self) -> list[str]:
        """No path can name a part of the bundled suite outside a checkout, so then it all runs."""
        specs, as_folders = self.run.suite.values(), self.run.conditions.whole_folders
        named = self._named(specs, as_folders)
        is_part = len(named) == 1 or not as_folders
        is_portable = not any(PurePath(path).is_absolute() for path in named)
        is_bundled = all(map(is_in_bundled_suite, specs))
        return [] if is_bundled and not (is_part and is_portable) else named

    def _named(self, specs: Iterable[SpecRecord], as_folders: bool = False) -> list[str]:
        paths = (PurePath(self._paths.path(spec.path)) for spec in specs)
        places = {path.parent if as_folders else path for path in paths}
        outermost = (str(place) for place in sorted(places) if places.isdisjoint(place.parents))
        return [f"./{place}" if place.startswith("-") else place for place in outermost]

    def _portable(self, words: Sequence[str]) -> Iterator[str]:
        for flag, word in zip(("", *words), words, strict=False):
            if flag in ("--config", "--from"):
                yield self._paths.path(word)
            elif flag == "--input":
                yield moved_input(word, self._paths.path)
            else:
                yield self._paths.in_text(word) if flag == "--backend-option" else word


def _random_cases(run: Run, result: Result) -> list[str]:
    numbers = [r.position for r in run.results if not r.is_shutdown] if result.is_shutdown else []
    first, count = min(numbers, default=result.position), len(numbers) or 1
    return f"--seed {run.conditions.fuzz_seed} --first {first} --cases {count}".split()


def _modes(modes: Sequence[Mode]) -> list[str]:
    return [] if list(modes) == [Mode.PLAIN] else ["--mode", ",".join(modes)]


def _quoted(word: str) -> str:
    """For a shell, and on one line."""
    if word.isprintable():
        return shlex.quote(word)
    content = word.encode(errors="backslashreplace")
    plain = set(range(32, 127)) - set(b"'\\#")
    return (
        "$'" + "".join(chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in content) + "'"
    )
