"""What every command that has results does with them."""

import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from nncts.cli import options as o
from nncts.config import Reports
from nncts.errors import UsageError
from nncts.files import replacing, require_writable, write_text
from nncts.report.text import safe
from nncts.results.baseline import Baseline, load_baseline
from nncts.results.records import Run
from nncts.results.store import save_run
from nncts.results.verdicts import Assessment, assess


class Outputs(Struct, frozen=True):
    junit: Path | None
    locations: bool
    json: Path | None
    html: Path | None
    markdown: Path | None
    most_failures: int
    baseline_path: Path | None = None
    baseline: Baseline | None = None
    update_baseline: bool = False


def outputs(
    configured: Reports, flags: o.ReportFiles, gate: o.Gate, read: Sequence[Path | None] = ()
) -> Outputs:
    """Where the results go, checked before there is work to lose, and apart from files `read`."""
    junit, json, html, markdown = flags.junit, flags.json, flags.html, flags.markdown
    baseline, update_baseline = gate.baseline, gate.update_baseline
    locations, most_failures = flags.junit_locations, flags.max_failures
    defaults = configured.junit, configured.json, configured.html, configured.markdown
    junit, json, html, markdown = (
        flag or (Path(default) if default else None)
        for flag, default in zip((junit, json, html, markdown), defaults, strict=True)
    )
    written = [path for path in (junit, json, html, markdown) if path]
    files = [path.resolve() for path in (*written, baseline, *read) if path]
    if repeats := [path for path in files if files.count(path) > 1]:
        raise UsageError(f"{repeats[0]}: this file is named for two purposes")
    known = _baseline(baseline, update_baseline)
    for path in written:
        require_writable(path)
    locations = configured.junit_locations if locations is None else locations
    return Outputs(
        junit, locations, json, html, markdown, most_failures, baseline, known, update_baseline
    )


def _baseline(path: Path | None, update: bool) -> Baseline | None:
    if path is None:
        if update:
            raise UsageError("--update-baseline needs --baseline FILE")
        return None
    if not update:
        return load_baseline(path)
    require_writable(path)
    baseline = load_baseline(path) if path.exists() and path.stat().st_size else Baseline()
    if baseline.skip_list:
        raise UsageError(f"{path}: a gtest skip list cannot be updated", "name a new YAML file")
    return baseline


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"interrupted by {signal.Signals(number).name}")
        self.exit_code = 128 + number


@contextmanager
def reported(run: Run, where: Outputs) -> Iterator[None]:
    """Time the work that fills in `run`, report on it even if it is cut short, and exit."""
    signals = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]

    def ignore_signals() -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)

    def interrupt(number: int, _: object) -> None:
        ignore_signals()  # A second one must not cut the clean-up short.
        raise Interrupted(number)

    for number in signals:
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, interrupt)
    run.started = datetime.now(UTC).isoformat(timespec="seconds")
    started = time.monotonic()
    stop: Interrupted | UsageError | None = None
    try:
        yield
        ignore_signals()
    except Interrupted as interruption:
        stop, run.incomplete = interruption, str(interruption)
    except UsageError as error:
        if not run.results:
            raise
        stop = error
    run.seconds = round(run.seconds + time.monotonic() - started, 3)
    exit_code = publish([run], where)
    if isinstance(stop, UsageError):
        raise stop
    raise SystemExit(stop.exit_code if stop else exit_code)


def import_reports(where: Outputs) -> None:
    """For a command that has to wait anyway, so that `publish` need not."""
    import_module("nncts.report.console")
    if where.junit:
        import_module("nncts.report.junit")


def publish(runs: Sequence[Run], where: Outputs) -> int:
    """Write each report that can be written, print the summary, and give the exit code."""
    failures: list[UsageError] = []

    def attempt(path: Path | None, write: Callable[[Path], None]) -> None:
        try:
            if path is not None:
                write(path)
        except UsageError as error:
            failures.append(error)

    attempt(where.json, lambda path: save_run(runs[0], path))
    baseline = where.baseline
    if where.update_baseline and baseline is not None:
        from nncts.results.baseline_update import save_baseline, updated

        baseline = current = updated(baseline, runs[0])
        attempt(where.baseline_path, lambda path: save_baseline(current, path))
    assessments = [assess(run, baseline) for run in runs]
    # Files first: whoever reads the console may have closed the pipe.
    attempt(where.junit, lambda path: _write_junit(assessments, path, where.locations))
    attempt(where.html, lambda path: _write_html(assessments, path))
    attempt(where.markdown, lambda path: _write_markdown(assessments, path))

    from rich.console import Console

    from nncts.report.console import print_report

    for assessment in assessments:
        print_report(assessment, Console(highlight=False), where.most_failures)
        for warning in assessment.run.warnings:
            print(safe(f"warning: {warning}"), file=sys.stderr)
    if failures:
        raise UsageError("\n".join(map(str, failures)))
    codes = {assessment.exit_code for assessment in assessments}
    return 1 if 1 in codes else max(codes)


def _write_junit(assessments: Sequence[Assessment], path: Path, locations: bool) -> None:
    from nncts.report.junit import write_junit

    with replacing(path) as stream:
        write_junit(assessments, stream, locations)


def _write_html(assessments: Sequence[Assessment], path: Path) -> None:
    from nncts.report.html import render_html

    write_text(path, render_html(assessments))


def _write_markdown(assessments: Sequence[Assessment], path: Path) -> None:
    from nncts.report.markdown import render_markdown

    write_text(path, render_markdown(assessments))
