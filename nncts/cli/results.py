"""`nncts report` and `nncts diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nncts.cli import options as o


def report(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Runs stored with --json.")],
    gate: o.Gate,
    reports: o.ReportFiles,
    board_option: Annotated[
        o.Words,
        Option(metavar="KEY", help="A backend option that only says which board ran a shard."),
    ] = None,
) -> None:
    """Make reports from stored runs. Shards are merged; other runs stand side by side.

    \b
    Examples:
      nncts report shard-*.json --baseline known.yaml --junit junit.xml
      nncts report litert.json onnxruntime.json --html both.html
    """
    from nncts.cli import outputs, reporting, settings
    from nncts.config import Reports
    from nncts.errors import UsageError
    from nncts.files import real_path
    from nncts.results.store import journal_path, load_runs, stored_kind

    wanted = outputs.chosen(Reports(), reports, is_main_run=False)
    sources = set(map(real_path, files))
    for path in *wanted.pages, gate.baseline:
        if path and real_path(path) in sources:
            raise UsageError(f"{path}: this is one of the stored runs")
    runs = load_runs(files, settings.split_commas("--board-option", board_option))
    if len(runs) > 1 and (reports.json or gate.update_baseline):
        raise UsageError(f"--json and --update-baseline take one run, but these are {len(runs)}")
    target = reports.json
    if target and real_path(target) not in sources:
        if (journal := journal_path(target)).is_file():
            message = f"{journal}: this is a run that was cut off, and would be replaced"
            raise UsageError(message, "give --json another file, or delete this one first")
        # In `report --json *.json`, the first of the runs stands where the output should.
        kind = stored_kind(target) if target.is_file() else None
        if kind and not kind.from_report and (kind.shard or len(files) == 1):
            message = f"{target}: this is a stored run, and would be replaced by another"
            raise UsageError(message, "give --json another file, or delete this one first")
    runs[0].from_report = True
    with outputs.claimed(wanted, runs[0].conditions, gate, read=()) as where:
        if where.baseline:
            for run in runs:
                where.baseline.require_backend(run.conditions.backend)
        raise SystemExit(reporting.publish(runs, where))


def diff(
    before: Annotated[Path, Argument(metavar="A.json", help="The earlier build, or one backend.")],
    after: Annotated[Path, Argument(metavar="B.json", help="The later build, or another.")],
    most: Annotated[int, Option("--max", min=0, metavar="N", help="Cases to name of a kind.")] = 20,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Accept that B lacks some of A's cases.")
    ] = False,
) -> None:
    """Show what broke, what was fixed, what support changed and where error grew.

    Exits with 1 if anything got worse, a new case fails or a case has vanished, and with 5 if
    the runs have no case in common.

    \b
    Example:
      nncts diff main.json branch.json
    """
    from nncts.report.difference import difference_lines
    from nncts.report.overview import caveats
    from nncts.report.terminal import say, say_lines
    from nncts.report.text import load_error
    from nncts.results import diff as differences
    from nncts.results.store import load_run

    runs = load_run(before), load_run(after)
    difference = differences.diff(*runs)
    say(*difference_lines(difference, most))
    for path, run in zip((before, after), runs, strict=True):
        faults = [run.gap, *(load_error(run, error) for error in run.load_errors)]
        for remark in filter(None, [*faults, *caveats(run).values()]):
            say_lines(f"{path}: {remark}")
    newly_broken = {e.spec for e in runs[1].load_errors} - {e.spec for e in runs[0].load_errors}
    got_worse = difference.new_failures or any(c.is_regression for c in difference.changes)
    if newly_broken or runs[1].gap or got_worse:
        raise SystemExit(1)
    if not (difference.unchanged or difference.changes):
        raise SystemExit(5)
    raise SystemExit(int(bool(difference.vanished) and not allow_missing))
