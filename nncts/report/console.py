"""A run, on the console. The summary comes last, where a terminal leaves it in view."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from nncts.report.details import details
from nncts.report.model_summary import model_summaries
from nncts.report.overview import Cause, causes, caveats, known_flaky, varied
from nncts.report.rerun import Reruns
from nncts.report.tally import Tally, matrix, standings, summary, total, types_by_use
from nncts.report.terminal import defused
from nncts.report.text import continued, counted, headline, load_error, one_line, safe
from nncts.results.records import Result
from nncts.results.verdicts import Assessment

STALE_SHOWN = 20
CAUSES_SHOWN = 30
_GAP = 2
_SHORT_TYPES = {
    "quant8_asymm": "quant8",
    "quant8_asymm_signed": "q8 signed",
    "quant8_symm_per_channel": "q8 channel",
    "quant8_symm": "q8 symm",
    "quant16_asymm": "q16 asymm",
    "quant16_symm": "q16 symm",
}

Line = list[tuple[str, str]]
"""Pieces of text, each with its style. Rich's own tables would take longer than a small run."""


def print_report(assessment: Assessment, console: Console, most_failures: int) -> None:
    found = causes(assessment)
    # In a pipe a line stays whole, for grep.
    width = console.width if console.is_terminal else None
    lines = [
        # A model's own summary says more than a count of its cases does.
        *_matrix([r for r in assessment.run.results if not r.case.nodes], console.width),
        *_failures(assessment, found, most_failures),
        *_causes(found, width),
        *_models(assessment, width),
        *_summary(assessment, width),
    ]
    pieces = (piece for line in lines for piece in (*line, ("\n", "")))
    segments = [Segment(defused(safe(text)), Style.parse(style)) for text, style in pieces]
    console.print(Segments(segments), soft_wrap=True)


def _matrix(results: Sequence[Result], width: int) -> Iterator[Line]:
    """Columns that do not fit the width go on in another table, of the operations that use them."""
    rows = matrix(results)
    if not rows:
        return
    columns = {
        _SHORT_TYPES.get(type, one_line(type)): {
            op: _cell(row[type]) for op, row in rows.items() if type in row
        }
        for type in types_by_use(results)
    }
    if len(columns) > 1:
        columns = {"all": {op: _cell(total(row.values())) for op, row in rows.items()}, **columns}
    table: dict[str, dict[str, Line]] = {}
    for heading, cells in columns.items():
        if table and sum(_widths({**table, heading: cells})) > width:
            yield from _table(table)
            table = {}
        table[heading] = cells
    yield from _table(table)
    yield [("Each cell counts cases: passed, F failed, U unsupported.\n", "dim")]


def _cell(tally: Tally) -> Line:
    kinds = (
        (tally.passed, "", "green"),
        (tally.failed, "F", "bold red"),
        (tally.unsupported, "U", "dim"),
    )
    return [(f" {count}{mark}", style) for count, mark, style in kinds if count]


def _length(line: Line) -> int:
    return sum(len(text) for text, _ in line)


def _widths(columns: dict[str, dict[str, Line]]) -> list[int]:
    names = [one_line(operation) for cells in columns.values() for operation in cells]
    widths = [
        max([len(heading) + _GAP, *(_length(cell) + _GAP - 1 for cell in cells.values())])
        for heading, cells in columns.items()
    ]
    return [max(map(len, ["operation", *names])), *widths]


def _table(columns: dict[str, dict[str, Line]]) -> Iterator[Line]:
    first, *widths = _widths(columns)
    yield [("operation".ljust(first) + "".join(map(str.rjust, columns, widths)), "bold")]
    for operation in sorted({operation for cells in columns.values() for operation in cells}):
        line = [(one_line(operation).ljust(first), "")]
        for cells, width in zip(columns.values(), widths, strict=True):
            cell = cells.get(operation, [(".", "dim")])
            line += [(" " * (width - _length(cell)), ""), *cell]
        yield line
    yield []


def _failures(assessment: Assessment, found: Sequence[Cause], most: int) -> Iterator[Line]:
    failing = [verdict for verdict in assessment.verdicts if verdict.standing.fails_build]
    reruns = Reruns(assessment.run, assessment.baseline, for_here=True)
    kinds = (
        ("FAIL", "bold red", "failure", failing),
        ("FLAKY", "yellow", "flaky case", known_flaky(assessment)),
    )
    for mark, colour, noun, verdicts in kinds:
        for verdict in varied(verdicts, found)[:most]:
            yield [(f"{mark} ", colour), (one_line(verdict.result.title), "bold")]
            body = f"{one_line(headline(verdict))}\n{details(reruns, verdict)}"
            yield [("  " + body.replace("\n", "\n  ") + "\n", "")]
        if len(verdicts) > most:
            more = counted(len(verdicts) - most, f"more {noun}")
            yield [(f"... and {more}; --max-failures, --html and --junit show more\n", "dim")]


def _causes(found: Sequence[Cause], width: int | None) -> Iterator[Line]:
    if not found:
        return
    failures = sum(len(cause.group.members) for cause in found)
    yield [(f"{counted(failures, 'failure')} in {counted(len(found), 'group')}:", "bold")]
    # What fails the build comes first, so that a long list never hides it.
    for cause in sorted(found, key=lambda cause: cause.excused)[:CAUSES_SHOWN]:
        lead = f"{cause.number:3}. {cause.group.count}"
        standing = f" [{cause.standing}]" if cause.standing else ""
        text = _wrapped(f"{lead}: {one_line(cause.group.cause)}{standing}", width, indent=5)
        colour = "yellow" if cause.excused else "bold red"
        yield [(text[: len(lead)], colour), (text[len(lead) :], "")]
    if len(found) > CAUSES_SHOWN:
        yield [(f"     ... and {len(found) - CAUSES_SHOWN:,} more; --html shows all", "dim")]
    yield []


def _models(assessment: Assessment, width: int | None) -> Iterator[Line]:
    for model in model_summaries(assessment.run):
        yield [(f"{one_line(model.path)}:", "bold")]
        yield from ([(_wrapped(f"  {line}", width, indent=4), "")] for line in model.lines)
        yield []


def _summary(assessment: Assessment, width: int | None) -> Iterator[Line]:
    run, stale = assessment.run, assessment.stale
    for error in run.load_errors:
        yield from ([(line, "red")] for line in continued(f"error: {load_error(run, error)}"))
    for entry in stale[:STALE_SHOWN]:
        yield [(f"baseline: this entry matches nothing: {one_line(str(entry))}", "yellow")]
    if len(stale) > STALE_SHOWN:
        yield [(f"baseline: {len(stale) - STALE_SHOWN:,} more match nothing", "yellow")]
    if assessment.outside:
        yield [(f"baseline: {assessment.outside:,} entries match no case of this run", "")]
    if told := standings(assessment):
        yield [(", ".join(f"{standing}: {count:,}" for standing, count in told.items()), "")]
    yield from ([(caveat, "yellow")] for caveat in caveats(run).values())
    if run.incomplete:
        yield from ([(line, "bold red")] for line in continued(f"INCOMPLETE: {run.incomplete}"))
    elif assessment.exit_code == 5 and run.results:
        yield [("no valid case passed, so the run is not green", "bold red")]
    colour = "bold red" if assessment.exit_code else "bold green"
    totals = f"{summary(assessment)} on {run.conditions.backend} in {run.seconds:.1f} s"
    yield [(_wrapped(one_line(totals), width, indent=2), colour)]


def _wrapped(text: str, width: int | None, indent: int) -> str:
    if width is None:
        return text
    return textwrap.fill(text, width, subsequent_indent=" " * indent, break_long_words=False)
