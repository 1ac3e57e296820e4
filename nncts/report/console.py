"""A run, on the console."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nncts.report.tally import Tally, matrix, standings, summary
from nncts.report.text import counted, details, headline, load_error, one_line, safe
from nncts.results.groups import group_failures
from nncts.results.verdicts import Assessment

STALE_SHOWN = 20


def print_report(assessment: Assessment, console: Console, most_failures: int) -> None:
    run = assessment.run
    if run.results:
        console.print(_table(assessment))
    failing = [verdict for verdict in assessment.verdicts if verdict.standing.fails_build]
    for verdict in failing[:most_failures]:
        title = Text.assemble(("FAIL ", "bold red"), (one_line(verdict.result.title), "bold"))
        body = safe(f"{headline(verdict)}\n{details(run, verdict.result)}").replace("\n", "\n  ")
        console.print(title, Text(f"  {body}\n"), sep="\n", soft_wrap=True)
    if len(failing) > most_failures:
        _say(console, f"... and {counted(len(failing) - most_failures, 'more failure')}\n")
    for error in run.load_errors:
        _say(console, f"error: {load_error(run, error)}", "red")
    for number, group in enumerate(group_failures(run.results), 1):
        _say(console, f"{number}. {counted(len(group.members), group.outcome)}: {group.cause}")
    for entry in assessment.stale[:STALE_SHOWN]:
        _say(console, f"baseline: this entry matches nothing: {entry}", "yellow")
    if len(assessment.stale) > STALE_SHOWN:
        _say(
            console,
            f"baseline: {len(assessment.stale) - STALE_SHOWN:,} more match nothing",
            "yellow",
        )
    if assessment.outside:
        _say(console, f"baseline: {assessment.outside:,} entries match no case of this run")
    if told := standings(assessment):
        _say(console, ", ".join(f"{standing}: {count:,}" for standing, count in told.items()))
    if run.incomplete:
        _say(console, f"INCOMPLETE: {run.incomplete}", "bold red")
    colour = "bold red" if assessment.exit_code else "bold green"
    _say(
        console, f"{summary(assessment)} on {run.conditions.backend} in {run.seconds:.1f} s", colour
    )


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(safe(text), style), soft_wrap=True)


def _table(assessment: Assessment) -> Table:
    table = Table("operation", box=box.SIMPLE_HEAD)
    for heading in Tally.__struct_fields__:
        table.add_column(heading, justify="right")
    for operation, cells in matrix(assessment.run.results).items():
        totals = (sum(getattr(t, f) for t in cells.values()) for f in Tally.__struct_fields__)
        table.add_row(Text(one_line(operation)), *(Text(f"{total:,}") for total in totals))
    return table
