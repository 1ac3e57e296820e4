"""Runs as a summary for a job page, in GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from nncts.report.details import details
from nncts.report.model_summary import model_summaries
from nncts.report.overview import (
    Cause,
    causes,
    caveats,
    known_flaky,
    overall,
    run_facts,
    run_names,
    varied,
)
from nncts.report.rerun import Reruns
from nncts.report.tally import Tally, matrix, standings, summary, types_by_use
from nncts.report.text import counted, headline, load_error, one_line, safe, shortened
from nncts.report.unsupported import Reason, unsupported_reasons
from nncts.results.records import Run
from nncts.results.verdicts import Assessment

# GitHub drops a step's summary if it is over 1 MiB.
_MOST_BYTES = 500_000
_MOST_ROWS = 50
_MOST_OPERATIONS = 300
_MOST_FAILURES = 20
_LONGEST_SPAN = 300
_LONGEST_BLOCK = 3000


def render_markdown(assessments: Sequence[Assessment]) -> str:
    names = run_names([assessment.run for assessment in assessments])
    budget = _MOST_BYTES // len(assessments)
    blocks = [
        block
        for assessment, name in zip(assessments, names, strict=True)
        for block in _within(budget, _blocks(assessment, name))
    ]
    return "\n\n".join(blocks) + "\n"


def _within(budget: int, blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        budget -= len(block.encode())
        if budget < 0:
            yield "The rest is left out, to fit the page."
            return
        yield block


def _blocks(assessment: Assessment, name: str) -> Iterator[str]:
    """The most important first."""
    run, found = assessment.run, causes(assessment)
    mark = "❌" if assessment.exit_code else "✅"
    yield f"## {mark} nncts on {_span(name)}: {overall(assessment)}"
    yield f"**{summary(assessment)}**"
    if told := standings(assessment):
        yield ", ".join(f"{standing}: {count:,}" for standing, count in told.items())
    yield from (f"> {caveat}" for caveat in caveats(run).values())
    if run.incomplete:
        yield f"> **Incomplete:** {_span(run.incomplete)}"
    yield " · ".join(map(_span, run_facts(run)))
    for model in model_summaries(run):
        yield from _list(_span(model.path), list(map(_span, model.lines)))
    yield from _list("Causes", [_cause(c) for c in sorted(found, key=lambda c: c.excused)])
    yield from _list(
        "Specs that did not load", [_span(load_error(run, e)) for e in run.load_errors]
    )
    yield from _list(
        "Baseline entries that match nothing", [_span(str(e)) for e in assessment.stale]
    )
    yield from _list("Unsupported", list(map(_reason, unsupported_reasons(run.results))))
    reruns = Reruns(assessment.run, assessment.baseline)
    failing = [verdict for verdict in assessment.verdicts if verdict.standing.fails_build]
    for heading, verdicts in (
        ("What fails the build", failing),
        ("Known to be flaky", known_flaky(assessment)),
    ):
        if shown := varied(verdicts, found)[:_MOST_FAILURES]:
            blocks = [
                _block(f"{v.result.title}\n{headline(v)}\n{details(reruns, v)}") for v in shown
            ]
            yield _folded(f"{heading} ({len(shown)} of {len(verdicts):,})", blocks)
    if run.results:
        legend = "✓ passed, ❌ failed, ○ unsupported"
        yield _folded("Operations by data type", [legend, "\n".join(_matrix(run))])


def _cause(cause: Cause) -> str:
    standing = f" ({cause.standing})" if cause.standing else ""
    return f"Group {cause.number}, **{cause.group.count}**{standing}: {_span(cause.group.cause)}"


def _reason(reason: Reason) -> str:
    return (
        f"**{counted(len(reason.members), 'case')}** of {_span(reason.scope)}: {_span(reason.text)}"
    )


def _list(heading: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        more = [f"and {len(items) - _MOST_ROWS:,} more"] if len(items) > _MOST_ROWS else []
        yield f"### {heading}"
        yield "\n".join(f"- {item}" for item in (*items[:_MOST_ROWS], *more))


def _folded(heading: str, blocks: Sequence[str]) -> str:
    return "\n\n".join([f"<details><summary>{heading}</summary>", *blocks, "</details>"])


def _matrix(run: Run) -> Iterator[str]:
    types = types_by_use(run.results)
    rows = list(matrix(run.results).items())
    rows.sort(key=lambda row: not any(tally.failed for tally in row[1].values()))
    yield _row(["operation", *map(_span, types)])
    yield _row(["---", *["--:"] * len(types)])
    for operation, cells in rows[:_MOST_OPERATIONS]:
        yield _row([_span(operation), *(_cell(cells.get(type, Tally())) for type in types)])
    if len(rows) > _MOST_OPERATIONS:
        yield _row([f"and {len(rows) - _MOST_OPERATIONS:,} more"])


def _row(cells: Sequence[str]) -> str:
    # In a table, a bar ends the cell even inside a code span.
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _cell(tally: Tally) -> str:
    kinds = ("✓", tally.passed), ("❌", tally.failed), ("○", tally.unsupported)
    return " ".join(f"{mark}{count:,}" for mark, count in kinds if count)


def _span(text: str) -> str:
    """Foreign text as code: escapes alone would not stop links, mentions and emoji."""
    text = shortened(one_line(text), _LONGEST_SPAN)
    fence = _fence(text, 1)
    pad = " " if len(fence) > 1 or not text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _block(text: str) -> str:
    text = shortened(safe(text), _LONGEST_BLOCK)
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
