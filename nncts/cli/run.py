"""`nncts run` and `nncts list`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from nncts.cli import options as o


def run(
    paths: o.Paths = None,
    backend: o.BackendName = None,
    backend_option: o.BackendOptions = None,
    op: o.Ops = None,
    not_op: o.NotOps = None,
    variation: o.Variations = None,
    not_variation: o.NotVariations = None,
    name: o.Names = None,
    not_name: o.NotNames = None,
    case: o.Cases = None,
    shard: o.ShardOf = None,
    mode: Annotated[
        o.Words, Option(metavar="MODE", help="plain (default), unknown-shapes, signed, twice, all.")
    ] = None,
    stored: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Only a stored run's failures.")
    ] = None,
    group: Annotated[
        int | None, Option(min=1, metavar="N", help="With --from: only this group of them.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Finish the run in --json FILE.")] = False,
    tolerance: Annotated[str | None, Option(metavar="NAME", help="default, cts or exact.")] = None,
    jobs: o.Jobs = None,
    timeout: o.Timeout = None,
    retries: Annotated[
        int,
        Option(min=0, max=1000, metavar="N", help="Run a failure again, to see if it is flaky."),
    ] = 0,
    fail_fast: o.FailFast = False,
    in_process: o.InProcess = False,
    baseline: o.BaselineFile = None,
    update_baseline: o.UpdateBaseline = False,
    junit: o.JUnit = None,
    junit_locations: o.JUnitLocations = None,
    json: o.Json = None,
    html: o.Html = None,
    markdown: o.Markdown = None,
    dump: Annotated[
        Path | None, Option(metavar="DIR", help="Save failing cases' tensors, as .npz files.")
    ] = None,
    label: o.Labels = None,
    max_failures: o.MostFailures = 10,
    plugin: o.Plugins = None,
    config_file: o.ConfigFile = None,
    trust_specs: o.TrustSpecs = False,
) -> None:
    """Run specs on a backend (by default ref), and say what is wrong.

    In filters, repeats and commas mean "or", and different filters "and". Exit codes: 0 all is
    well, 1 a case failed or a spec did not load, 2 wrong usage, 5 no case ran.

    \b
    Examples:
      nncts run specs/ --backend ref
      nncts run specs/ --backend litert --op CONV_2D --variation quant8
      nncts run specs/ --backend my-npu --baseline known.yaml --junit junit.xml
    """
    import shlex

    from msgspec.structs import replace

    from nncts import __version__
    from nncts.cli import reporting, settings
    from nncts.config import DEFAULT_FILE, load_config
    from nncts.errors import UsageError
    from nncts.files import require_folder
    from nncts.report.progress import progress
    from nncts.results.records import Conditions, Run, SpecRecord
    from nncts.run.rerun import Failures, resumable
    from nncts.run.session import Session
    from nncts.spec.discovery import find_specs

    config = load_config(config_file)
    launch = settings.launch(
        config, backend, backend_option, plugin, timeout, tolerance, in_process
    )
    launch = replace(launch, retries=retries, dump=str(dump or ""))
    filters = settings.filters(op, not_op, variation, not_variation, name, not_name, case)
    if group and not stored:
        raise UsageError("--group needs --from FILE")
    failures = Failures(stored, group) if stored else None
    if failures is None:
        files = find_specs(paths or [])
    elif backend is None and failures.run.conditions.backend != "ref":
        # A result file may be anyone's, so the code that it names does not run unasked.
        arguments = shlex.join(failures.run.conditions.rerun_arguments)
        raise UsageError("--from needs --backend", f"the stored run had: {arguments}")
    else:
        files = failures.among(find_specs(paths or failures.paths))

    narrowing = [word for f in filters for word in settings.repeated(f.flag, f.values)]
    conditions = Conditions(
        nncts=__version__,
        backend=backend or "ref",
        options=launch.setup.options,
        tolerances=launch.rules,
        modes=failures.modes if failures and not mode else settings.modes(mode),
        filters=(*narrowing, *settings.repeated("--from", [stored])),
        shard=settings.shard(shard),
        whole_folders=all(path.is_dir() for path in paths or []),
        rerun_arguments=settings.rerun_arguments(
            backend, backend_option, plugin, config_file, tolerance, timeout, trust_specs
        ),
    )
    # A rerun of a few cases must not replace the stored run that it came from.
    configured = replace(config.reports, json="") if stored or case else config.reports
    where = reporting.outputs(
        configured, junit, junit_locations, json, html, markdown, max_failures,
        baseline, update_baseline, read=[stored, config_file or DEFAULT_FILE],
    )  # fmt: skip
    if dump:
        require_folder(dump)
    earlier = resumable(where.json, conditions, files) if resume else None
    record = Run(
        conditions=conditions,
        labels=(earlier.labels if earlier else {}) | settings.pairs("--label", label),
        seconds=earlier.seconds if earlier else 0.0,
        specs={f.id: SpecRecord(settings.shown_path(f.path), f.origin) for f in files},
    )
    with (
        reporting.reported(record, where),
        settings.loading(files, config, trust_specs, filters, conditions.shard, jobs) as selected,
        progress() as on_verdict,
    ):
        session = Session(
            record,
            launch,
            jobs or launch.setup.jobs,
            baseline=where.baseline,
            fail_fast=fail_fast,
            stored_at=where.json,
            resumes=earlier,
            on_verdict=on_verdict,
        )
        reporting.import_reports(where)  # The backend is starting meanwhile.
        wanted = session.jobs_for(selected)
        if failures:
            wanted = (j for j in wanted if failures.include(j, record.specs[j.spec].origin))
        session.conduct(wanted)


def list_cases(
    paths: o.Paths = None,
    op: o.Ops = None,
    not_op: o.NotOps = None,
    variation: o.Variations = None,
    not_variation: o.NotVariations = None,
    name: o.Names = None,
    not_name: o.NotNames = None,
    case: o.Cases = None,
    shard: o.ShardOf = None,
    long: Annotated[
        bool, Option("--long", "-l", help="Add place, operations and variations, between tabs.")
    ] = False,
    jobs: o.Jobs = None,
    config_file: o.ConfigFile = None,
    trust_specs: o.TrustSpecs = False,
) -> None:
    """Print the names of the cases that `run` would run.

    \b
    Example:
      nncts list specs/ --op GATHER --variation float16 --long
    """
    from nncts.cli import settings
    from nncts.config import load_config
    from nncts.report.text import located, one_line
    from nncts.spec.discovery import find_specs

    config = load_config(config_file)
    filters = settings.filters(op, not_op, variation, not_variation, name, not_name, case)
    files, part = find_specs(paths or []), settings.shard(shard)
    with settings.loading(
        files, config, trust_specs, filters, part, jobs, summaries_only=True
    ) as selected:
        for file, packed in settings.each_case(selected):
            info = packed.info
            columns = [info.name]
            if long:
                place = located(settings.shown_path(file.path), info.line)
                columns += [place, ",".join(info.operations), ",".join(sorted(info.traits))]
            print(one_line("\t".join(columns)))
