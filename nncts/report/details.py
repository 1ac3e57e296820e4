"""All that a report says of one failure."""

from nncts.compare.mismatch import Mismatch
from nncts.report.rerun import Reruns
from nncts.report.text import capped, continued, one_line
from nncts.results.verdicts import Verdict


def details(reruns: Reruns, verdict: Verdict) -> str:
    """All that is known of a failure beyond its headline, ending with how to run it again."""
    observed = verdict.result.observed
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
    if place := reruns.place(verdict.result):
        lines.append(f"at {place}")
    return "\n".join(map(one_line, [*lines, f"rerun: {reruns.command(verdict)}"]))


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
