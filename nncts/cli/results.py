"""`nncts report` and `nncts diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nncts.cli import options as o


def report(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Runs stored with --json.")],
    gate: o.Gate,
    reports: o.ReportFiles,
) -> None:
    """Make reports from stored runs. Shards are merged; other runs stand side by side.

    \b
    Examples:
      nncts report shard-*.json --baseline known.yaml --junit junit.xml
      nncts report litert.json onnxruntime.json --html both.html
    """
    from nncts.cli import reporting
    from nncts.config import Reports
    from nncts.errors import UsageError
    from nncts.results.store import load_runs

    sources = {file.resolve() for file in files}
    for path in reports.junit, reports.html, reports.markdown, gate.baseline:
        if path and path.resolve() in sources:
            raise UsageError(f"{path}: this is one of the stored runs")
    where = reporting.outputs(Reports(), reports, gate)
    runs = load_runs(files)
    if len(runs) > 1 and (reports.json or gate.update_baseline):
        raise UsageError(f"--json and --update-baseline take one run, but these are {len(runs)}")
    raise SystemExit(reporting.publish(runs, where))


def diff(
    before: Annotated[Path, Argument(metavar="A.json", help="The earlier build, or one backend.")],
    after: Annotated[Path, Argument(metavar="B.json", help="The later build, or another.")],
    most: Annotated[int, Option("--max", min=0, metavar="N", help="Cases to name of a kind.")] = 20,
) -> None:
    """Show what broke, what was fixed, what support changed and where error grew.

    Exits with 1 if anything got worse, and with 5 if the runs have no case in common.

    \b
    Example:
      nncts diff main.json branch.json
    """
    from nncts.report.difference import difference_lines
    from nncts.report.text import load_error, safe
    from nncts.results import diff as differences
    from nncts.results.store import load_run

    runs = load_run(before), load_run(after)
    difference = differences.diff(*runs)
    print(*difference_lines(difference, most), sep="\n")
    for path, run in zip((before, after), runs, strict=True):
        for fault in filter(None, [run.gap, *(load_error(run, e) for e in run.load_errors)]):
            print(safe(f"{path}: {fault}"))
    newly_broken = {e.spec for e in runs[1].load_errors} - {e.spec for e in runs[0].load_errors}
    if newly_broken or runs[1].gap or any(c.is_regression for c in difference.changes):
        raise SystemExit(1)
    raise SystemExit(0 if difference.unchanged or difference.changes else 5)
