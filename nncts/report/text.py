"""Words that every report shares."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath

from nncts.compare.mismatch import Mismatch
from nncts.results.records import LoadError, Mode, Result, Run
from nncts.results.verdicts import Verdict

MOST_LINES, LONGEST_LINE = 40, 1000
"""Of a driver's message in a report. The stored run has all of it."""
# Control characters steer a terminal or break XML, and some others reorder what a reader sees.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def safe(text: str) -> str:
    """Text from a spec or a driver, with the unprintable spelled out. Keeps tabs and lines."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else safe(text).replace("\n", "\\n")


def continued(text: str) -> list[str]:
    """Its lines, each after the first behind a bar."""
    first, *others = safe(text).split("\n")
    return [first, *(f"  | {line}" for line in others)]


def shortened(text: str, longest: int) -> str:
    """Without its middle if it is too long, since a message gives its cause first or last."""
    half = (longest - len(" ... ")) // 2
    return text if len(text) <= longest else f"{text[:half]} ... {text[-half:]}"


def capped(message: str, most_lines: int = MOST_LINES, longest: int = LONGEST_LINE) -> str:
    """A driver's message, without the middle of a long line or of many lines."""
    lines = message.strip().split("\n")
    if len(lines) > most_lines:
        head, tail = most_lines // 2, (most_lines - 1) // 2
        gap = f"... {len(lines) - head - tail:,} more lines ..."
        lines = [*lines[:head], gap, *lines[len(lines) - tail :]]
    return "\n".join(shortened(line, longest) for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("h") else "s")


def located(path: object, line: int) -> str:
    return f"{path}:{line}" if line else str(path)


def load_error(run: Run, error: LoadError) -> str:
    return f"{located(run.specs[error.spec].path, error.line)}: {error.message}"


def headline(verdict: Verdict) -> str:
    """One line on a case, never empty."""
    observed = verdict.result.observed
    what = capped(observed.message).partition("\n")[0] or observed.outcome
    if observed.phase and observed.outcome.failed:
        what += f" (during {observed.phase})"
    if observed.flaky and verdict.standing != "flaky":
        what = f"flaky: {what}"
    if verdict.standing not in ("fine", "failed"):
        what = f"{verdict.standing}: {what}"
    return f"{what} [{verdict.note}]" if verdict.note else what


def details(run: Run, result: Result) -> str:
    """All that is known of a failure beyond its headline, ending with how to run it again."""
    observed = result.observed
    path = run.specs[result.spec].path
    lines = continued(capped(observed.message))[1:]
    for index, mismatch in enumerate(observed.mismatches):
        lines += ([mismatch.message] if index else []) + _mismatch_lines(mismatch)
    facts = (
        ("rewrites", "; ".join(observed.rewrites)),
        ("precision asked for", observed.precision),
        ("expected values from", observed.reference),
    )
    lines += [f"{name}: {value}" for name, value in facts if value]
    if observed.log:
        lines += continued(f"log:\n{observed.log}")
    if path:
        lines.append(f"at {located(path, result.case.line)}")
    return "\n".join(map(one_line, [*lines, f"rerun: {rerun_command(run, result)}"]))


def _mismatch_lines(mismatch: Mismatch) -> list[str]:
    lines = [f"looks like: {mismatch.explanation}"] if mismatch.explanation else []
    if mismatch.rule:
        lines.append(f"tolerance: {mismatch.rule}")
    if mismatch.worst:
        rows = [("index", "expected", "actual", "allowed")] + [
            (str(list(e.index)), str(e.expected), str(e.actual), f"{e.allowed:.3g}")
            for e in mismatch.worst
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]
    return lines


def rerun_command(run: Run, result: Result) -> str:
    conditions, path = run.conditions, run.specs[result.spec].path
    if conditions.fuzz_seed is not None and not path:
        numbers = (
            [r.position for r in run.results if not r.is_shutdown] if result.is_shutdown else []
        )
        first, count = min(numbers, default=result.position), len(numbers) or 1
        cases = f"--seed {conditions.fuzz_seed} --first {first} --cases {count}".split()
        words = ["fuzz", *cases, *conditions.filters]
    elif result.is_shutdown:
        words = ["run", *_spec_arguments(run), *conditions.filters, *_modes(conditions.modes)]
    else:
        case = ["--case", result.case.name] if conditions.fuzz_seed is None else []
        words = ["run", _as_argument(path), *case, *_modes([result.mode])]
        words += conditions.model_arguments if result.case.nodes else ()
    return " ".join(map(_quoted, ["nncts", *words, *conditions.rerun_arguments]))


def _spec_arguments(run: Run) -> list[str]:
    paths = [PurePath(spec.path) for spec in run.suite.values()]
    folders = {path.parent if run.conditions.whole_folders else path for path in paths}
    return [_as_argument(str(path)) for path in sorted(folders) if folders.isdisjoint(path.parents)]


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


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
