"""All that a report says of one failure."""

from typing import NamedTuple

from nncts.compare.mismatch import Mismatch
from nncts.report.rerun import Reruns
from nncts.report.text import LONGEST_LINE, MOST_LINES, capped, continued, counted, one_line
from nncts.results.messages import without_appendix
from nncts.results.traits import cause_line
from nncts.results.verdicts import Verdict


class Limits(NamedTuple):
    lines: int
    line_length: int
    rows: int | None = None
    """Of wrong outputs, and of the worst values of each."""
    backtraces: bool = True
    """Whether a message keeps its backtrace and blank lines, and a log all of its lines."""


_CAUSE_START = 60
"""If so much of its cause is left in a capped message, the cause is not repeated."""
WHOLE = Limits(MOST_LINES, LONGEST_LINE)
BRIEF = Limits(7, 240, rows=3, backtraces=False)


def details(reruns: Reruns, verdict: Verdict, limits: Limits = WHOLE) -> str:
    """What is known of a failure beyond its headline, ending with how to run it again."""
    observed = verdict.result.observed
    message = observed.message
    if not limits.backtraces:
        message = "\n".join(filter(str.strip, without_appendix(message).split("\n")))
    kept = capped(message, limits.lines, limits.line_length)
    lines = continued(kept)[1:]
    cause = cause_line(observed)
    if kept != message.strip() and cause[:_CAUSE_START] not in kept:
        lines.append(f"cause: {cause}")
    shown = observed.mismatches[: limits.rows]
    for index, mismatch in enumerate(shown):
        lines += ([mismatch.message] if index else []) + _mismatch_lines(mismatch, limits.rows)
    if more := len(observed.mismatches) - len(shown):
        lines.append(f"... and {counted(more, 'more mismatch')}")
    facts = (
        ("rewrites", "; ".join(observed.rewrites)),
        ("precision asked for", observed.precision),
        ("expected values from", observed.reference),
    )
    lines += [f"{name}: {value}" for name, value in facts if value]
    if observed.log:
        log = (
            observed.log
            if limits.backtraces
            else capped(observed.log, limits.lines, limits.line_length)
        )
        lines += continued(f"log:\n{log}")
    if place := reruns.place(verdict.result):
        lines.append(f"at {place}")
    return "\n".join(map(one_line, [*lines, f"rerun: {reruns.command(verdict)}"]))


def _mismatch_lines(mismatch: Mismatch, most: int | None) -> list[str]:
    lines = [f"looks like: {mismatch.explanation}"] if mismatch.explanation else []
    if mismatch.rule:
        lines.append(f"tolerance: {mismatch.rule}")
    if mismatch.worst:
        rows = [("index", "expected", "actual", "allowed")] + [
            (str(list(e.index)), str(e.expected), str(e.actual), f"{e.allowed:.3g}")
            for e in mismatch.worst[:most]
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]
    return lines
