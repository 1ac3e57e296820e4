"""`nncts run` and `nncts list`."""

from typing import Annotated

from typer import Option

from nncts.cli import options as o

_LONG_RUN_ADVICE = (
    "--sample N runs the N cases that cover the most, and --cluster ADDRESS uses many hosts"
)


def run(
    selection: o.Selection,
    choice: o.BackendChoice,
    execution: o.Execution,
    control: o.RunControl,
    gate: o.Gate,
    reports: o.ReportFiles,
    resume: Annotated[bool, Option("--resume", help="Finish the run in --json FILE.")] = False,
    config_file: o.ConfigFile = None,
) -> None:
    """Run specs, models and test folders on a backend (by default ref), and say what is wrong.

    In filters, repeats and commas mean "or", and different filters "and". Exit codes: 0 all is
    well, 1 a case failed or a spec did not load, 2 wrong usage, 5 no case passed.

    \b
    Examples:
      nncts run specs/ --backend ref
      nncts run specs/ --backend litert --op CONV_2D --variation quant8
      nncts run model.onnx --backend my-npu --shape x=1,3,48,160
      nncts run specs/ --backend my-npu --baseline known.yaml --junit junit.xml
    """
    import shlex
    import time

    from msgspec.structs import replace

    from nncts.cli import outputs, reporting, settings
    from nncts.cli.cases import SelectedCases
    from nncts.config import DEFAULT_FILE, load_config
    from nncts.errors import UsageError
    from nncts.files import require_folder
    from nncts.report.progress import progress
    from nncts.report.rerun import Reruns
    from nncts.results.records import Run
    from nncts.run.isolation import isolate_failures
    from nncts.run.rerun import resumable
    from nncts.run.session import Session

    if gate.update_baseline and gate.baseline and choice.backend is None:
        hint = "without it, the reference kernels would pass every case and empty the baseline"
        raise UsageError("--update-baseline needs --backend", hint)
    config = load_config(config_file)
    launch = settings.launch_for(config, choice, execution, control.cluster)
    cases = SelectedCases(selection, config)
    failures = cases.failures
    if failures and choice.backend is None and failures.run.conditions.backend != "ref":
        # A result file may be anyone's, so the code that it names does not run unasked.
        arguments = shlex.join(Reruns(failures.run, for_here=True).backend_arguments)
        raise UsageError("--from needs --backend", f"the stored run had: {arguments}")
    conditions = cases.added_to(
        settings.conditions(launch, choice, config_file, execution.tolerance, cases.own_spec)
    )
    labels = settings.pairs("--label", control.label)
    record = Run(conditions=conditions, labels=labels, specs=dict(cases.records))
    is_main_run = not (selection.stored or selection.filters.case)
    wanted = outputs.chosen(config.reports, reports, is_main_run)
    with outputs.claimed(
        wanted, conditions, gate, [selection.stored, config_file or DEFAULT_FILE]
    ) as where:
        if execution.dump:
            require_folder(execution.dump)
        if earlier := resumable(where.json, record) if resume else None:
            record.labels, record.seconds = earlier.labels, earlier.seconds
        launch, started = replace(launch, reference=cases.reference), time.monotonic()
        with (
            reporting.reported(record, where),
            cases.loading(control.jobs) as selected,
            progress(_LONG_RUN_ADVICE) as on_verdict,
        ):
            session = Session(
                record,
                launch,
                1 if failures and failures.need_one_worker else control.jobs,
                baseline=where.baseline,
                fail_fast=control.fail_fast,
                stored_at=where.json,
                resumes=earlier,
                repeats=failures,
                on_verdict=on_verdict,
            )
            reporting.retire_old_reports(conditions, where)
            session.conduct(filter(cases.includes, session.jobs_for(selected)))
            record.incomplete = record.incomplete or cases.unrepeated(record)
            seconds = time.monotonic() - started
            isolate_failures(
                record, where.baseline, session.histories, launch, cases.job_for, seconds
            )


def list_cases(
    selection: o.Selection,
    long: Annotated[
        bool, Option("--long", "-l", help="Add place, operations and variations, between tabs.")
    ] = False,
    jobs: o.Jobs = None,
    config_file: o.ConfigFile = None,
) -> None:
    """Print the names of the cases that `run` would run.

    \b
    Example:
      nncts list specs/ --op GATHER --variation float16 --long
    """
    from nncts.cli import settings
    from nncts.cli.cases import SelectedCases
    from nncts.config import load_config
    from nncts.report.terminal import say
    from nncts.report.text import located
    from nncts.results.records import title

    cases = SelectedCases(selection, load_config(config_file))
    with cases.loading(jobs) as selected:
        for file, job in cases.jobs(selected):
            info = job.case.info
            columns = [title(info.name, job.mode)]
            if long:
                place = located(settings.shown_path(file.path), info.line)
                columns += [place, ",".join(info.subjects), ",".join(sorted(info.traits))]
            say("\t".join(columns))
