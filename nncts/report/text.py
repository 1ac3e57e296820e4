"""Words that every report shares."""

import re

from nncts.results.messages import without_appendix
from nncts.results.records import LoadError, Observation, Run, title
from nncts.results.verdicts import Verdict

MOST_LINES, LONGEST_LINE = 40, 1000
"""Of a driver's message in a report. The stored run has all of it."""
_MOST_NAMED = 3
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
        head, tail = most_lines - 1 - most_lines // 3, most_lines // 3
        gap = f"... {len(lines) - head - tail:,} more lines ..."
        lines = [*lines[:head], gap, *lines[len(lines) - tail :]]
    return "\n".join(shortened(line, longest) for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("h") else "s")


def located(path: object, line: int) -> str:
    return f"{path}:{line}" if line else str(path)


def load_error(run: Run, error: LoadError) -> str:
    return f"{located(run.specs[error.spec].path, error.line)}: {error.message}"


def after_others(observed: Observation) -> str:
    """For a failure that passes alone."""
    needs = [title(each.name, each.mode) for each in observed.needs]
    if not needs:
        return "it passes alone, and no earlier case was found that makes it fail"
    named = " and ".join(needs) if len(needs) <= _MOST_NAMED else counted(len(needs), "other case")
    return f"it passes alone, and fails after {named}"


def headline(verdict: Verdict, longest: int = LONGEST_LINE) -> str:
    """One line on a case, never empty."""
    observed = verdict.result.observed
    first = observed.message.strip().partition("\n")[0]
    # A backtrace is in the first line only if an adapter has joined the lines.
    what = shortened(without_appendix(first), longest) or observed.outcome
    if observed.phase and observed.outcome.failed:
        what += f" (during {observed.phase})"
    if observed.passes_alone:
        what += f"; {after_others(observed)}"
    if observed.flaky and verdict.standing != "flaky":
        what = f"flaky: {what}"
    if verdict.standing not in ("fine", "failed"):
        what = f"{verdict.standing}: {what}"
    return f"{what} [{verdict.note}]" if verdict.note else what
