"""What every command that has results does with them."""

import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from nncts.cli.command import ReportedError, output_failure
from nncts.cli.outputs import Outputs, updatable
from nncts.errors import UsageError
from nncts.files import replacing, write_text
from nncts.report.terminal import say, say_lines
from nncts.report.text import safe
from nncts.results.records import Conditions, Run
from nncts.results.store import mark_not_started, save_run
from nncts.results.verdicts import Assessment, assess, seems_dead

if TYPE_CHECKING:
    from nncts.results.baseline_update import Update

_Write = tuple[Path, Callable[[Path], None]]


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
        if not (run.results or run.load_errors):
            write_not_started(run.conditions, where, str(interruption))
            raise SystemExit(interruption.exit_code) from None
    except UsageError as error:
        if not run.results:
            raise
        stop, run.incomplete = error, run.incomplete or str(error)
    run.seconds = round(run.seconds + time.monotonic() - started, 3)
    exit_code = publish([run], where)
    if isinstance(stop, UsageError):
        raise ReportedError(str(stop), stop.hint)
    raise SystemExit(stop.exit_code if stop else exit_code)


def retire_old_reports(conditions: Conditions, where: Outputs) -> None:
    """Have the last run's reports say that this one is under way, in case it is killed.

    Call it while the backend starts, which hides the time that the imports take.
    """
    import_module("nncts.report.console")
    under_way = Run(conditions=conditions, incomplete="it is under way, or was killed")
    _supersede(under_way, where, existing_only=True)


def write_not_started(conditions: Conditions, where: Outputs, why: str) -> None:
    run = Run(conditions=conditions, incomplete=f"did not start: {safe(why)}", not_started=True)
    _supersede(run, where)


def _supersede(empty: Run, where: Outputs, existing_only: bool = False) -> None:
    writes = _pages([assess(empty)], where)
    if where.json and where.json.is_file():
        writes.append((where.json, partial(mark_not_started, why=empty.incomplete)))
    for path, write in writes:
        if path.is_file() or not existing_only:
            with suppress(UsageError):  # `publish` reports that, if nothing worse has happened.
                write(path)


def publish(runs: Sequence[Run], where: Outputs) -> int:
    """Write each report that can be written, print the summary, and give the exit code."""
    failures: list[UsageError] = []

    @contextmanager
    def attempt() -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            failures.append(error)

    if where.json:
        with attempt():
            save_run(runs[0], where.json)
    baseline, update = where.baseline, None
    if baseline and where.update_baseline:
        with attempt():
            update = _update_baseline(baseline.path, runs[0])
            baseline = update.after
    assessments = [assess(run, baseline) for run in runs]
    # Files first: whoever reads the console may have closed the pipe.
    for path, write in _pages(assessments, where):
        with attempt():
            write(path)
    try:
        _print(assessments, update, where)
    except OSError as error:  # The files are whole, whatever has become of the console.
        raise output_failure(error) from None
    if failures:
        raise ReportedError("\n".join(map(str, failures)), failures[0].hint)
    codes = {assessment.exit_code for assessment in assessments}
    return 1 if 1 in codes else max(codes)


def _print(assessments: Sequence[Assessment], update: "Update | None", where: Outputs) -> None:
    from nncts.report.console import Detail, print_report

    for assessment in assessments:
        if assessment is not assessments[0]:
            say("")
        print_report(assessment, Detail(where.verbose, where.most_failures))
        for warning in assessment.run.warnings:
            say_lines(f"warning: {warning}", file=sys.stderr)
    if update:
        from nncts.report.difference import update_lines

        say(*update_lines(update))


def _update_baseline(path: Path, run: Run) -> "Update":
    from nncts.results.baseline_edit import save_update
    from nncts.results.baseline_update import updated

    if run.not_started:
        raise UsageError(f"{path}: not updated, since the run did not start")
    if seems_dead(run):
        hint = "check the device; if all these cases do fail, run them with some that pass"
        raise UsageError(f"{path}: not updated, since cases ran and none passed", hint)
    # Anew, for the edits that were made while the run went on.
    baseline, content = updatable(path)
    baseline.require_backend(run.conditions.backend)
    update = updated(baseline, run)
    save_update(path, content, update)
    return update


def _pages(assessments: Sequence[Assessment], where: Outputs) -> list[_Write]:
    writes = (
        (where.junit, partial(_write_junit, assessments, locations=where.locations)),
        (where.html, partial(_write_html, assessments)),
        (where.markdown, partial(_write_markdown, assessments)),
    )
    return [(path, write) for path, write in writes if path]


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
