"""`nncts fuzz`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nncts.cli import options as o

if TYPE_CHECKING:
    from nncts.fuzz.generate import Generator
    from nncts.results.records import Run
    from nncts.run.messages import Launch

DEFAULT_CASES = 2000


def fuzz(
    choice: o.BackendChoice,
    filters: o.OpFilters,
    control: o.RunControl,
    reports: o.ReportFiles,
    seed: Annotated[int, Option(min=0, max=2**63, metavar="N", help="Picks the cases.")] = 0,
    cases: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help=f"How many to run. Default: {DEFAULT_CASES}, if no --time."
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        Option("--time", min=0.001, max=1e7, metavar="SECONDS", help="Start no case after this."),
    ] = None,
    first: Annotated[
        int, Option(min=0, max=2**62, metavar="N", help="The number of the first case.")
    ] = 0,
    out: Annotated[Path, Option(metavar="DIR", help="For the shrunk specs.")] = Path("fuzz-found"),
    config_file: o.ConfigFile = None,
) -> None:
    """Run random cases on a backend, and shrink each cause of failure to a small spec.

    The same seed and operations give the same cases. Exit codes are those of `run`.

    \b
    Examples:
      nncts fuzz --backend litert --time 60
      nncts fuzz --backend my-npu --op CONV_2D,ADD --cases 5000 --seed 7
    """
    import math
    import time

    from msgspec.structs import replace

    from nncts.cli import outputs, reporting, settings
    from nncts.config import DEFAULT_FILE, load_config
    from nncts.errors import UsageError
    from nncts.fuzz.build import SPEC
    from nncts.fuzz.generate import Generator, chosen_operations
    from nncts.report.progress import progress
    from nncts.results.records import Run, SpecRecord
    from nncts.run.session import Session

    if seconds is not None and math.isnan(seconds):
        raise UsageError("--time needs a number of seconds")
    config = load_config(config_file)
    launch = settings.launch_for(config, choice)
    names = settings.split_commas("--op", filters.op)
    excluded = settings.split_commas("--exclude-op", filters.not_op)
    generator = Generator(chosen_operations(names, excluded, launch.setup.plugins), seed)
    conditions = replace(
        settings.conditions(launch, choice, config_file),
        filters=tuple(settings.filter_arguments(settings.filters(filters))),
        fuzz_seed=seed,
    )
    wanted = outputs.chosen(config.reports, reports, is_main_run=False)
    _require_out(out)
    specs = {SPEC: SpecRecord("", SPEC)}
    record = Run(
        conditions=conditions, labels=settings.pairs("--label", control.label), specs=specs
    )
    count, limit = cases or (2**62 if seconds else DEFAULT_CASES), seconds or math.inf
    started = time.monotonic()

    def share_done() -> float:
        return min(max(len(record.results) / count, (time.monotonic() - started) / limit), 1)

    with (
        outputs.claimed(wanted, conditions, o.Gate(), [config_file or DEFAULT_FILE]) as where,
        reporting.reported(record, where),
    ):
        with progress() as on_verdict:
            session = Session(
                record,
                launch,
                control.jobs or launch.setup.jobs,
                fail_fast=control.fail_fast,
                stored_at=where.json,
                on_verdict=lambda verdict, _: on_verdict(verdict, share_done()),
            )
            reporting.retire_old_reports(conditions, where)
            numbers = range(first, first + count)
            session.conduct((generator.case(n).job(n, launch.rules) for n in numbers), limit)
        _file_failures(record, generator, launch, out)


def _require_out(folder: Path) -> None:
    """Refuse a bad folder before the work, without leaving an empty one after a clean run."""
    from nncts.files import require_folder

    existed = folder.exists()
    require_folder(folder)
    if not existed:
        folder.rmdir()


def _file_failures(run: "Run", generator: "Generator", launch: "Launch", folder: Path) -> None:
    """Write a spec for each cause, and have its failures point at it."""
    import sys

    from msgspec.structs import replace

    from nncts.cli.settings import shown_path
    from nncts.fuzz.filing import filed_causes, summary
    from nncts.report import terminal
    from nncts.results.records import SpecRecord

    def say(text: str) -> None:
        terminal.say(text, file=sys.stderr)

    cases = replace(run, results=[result for result in run.results if not result.is_shutdown])
    for cause, file in filed_causes(cases, generator, launch, folder, say):
        run.specs[file.id] = SpecRecord(shown_path(file.path), file.origin)
        members = {result.position for result in cause.members}
        run.results = [
            replace(r, spec=file.id) if r.position in members and not r.is_shutdown else r
            for r in run.results
        ]
        say(summary(cause, shown_path(file.path)))
