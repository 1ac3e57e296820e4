"""`nncts export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from nncts.cli import options as o


def export(
    format: Annotated[str, Option(metavar="tflite|onnx|pt2", help="The models' format.")],
    selection: o.Selection,
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder for each case.")] = Path(
        "exported"
    ),
    plugin: o.Plugins = None,
    config_file: o.ConfigFile = None,
) -> None:
    """Write cases as models with inputs and expected outputs, for a vendor's bug report.

    \b
    Example:
      nncts export specs/ --format tflite --op PRELU --variation float16 --out bug/
    """
    from nncts.backends.packages import require_converter
    from nncts.backends.plugins import load_plugins
    from nncts.cli import settings
    from nncts.cli.cases import SelectedCases
    from nncts.config import load_config
    from nncts.convert.converted import FORMATS
    from nncts.convert.export import export_case
    from nncts.errors import UnknownOperation, Unsupported
    from nncts.files import file_stem, require_folder
    from nncts.report.terminal import say
    from nncts.report.text import counted
    from nncts.results.records import title
    from nncts.run.modes import in_mode

    format = settings.one_of("--format", format, FORMATS)
    require_converter(format)
    config = load_config(config_file)
    cases = SelectedCases(selection, config)
    rules = settings.launch_for(config, o.BackendChoice()).rules
    load_plugins(settings.plugins(plugin))
    require_folder(out)
    written = 0
    with cases.loading() as selected:
        for file, job in cases.jobs(selected):
            name = title(job.case.info.name, job.mode)
            folder = out / file_stem(name, job.case.info.fingerprint)
            try:
                made = cases.made(file, job)
                case = in_mode(made.with_bounds(made.case), job.mode)
                assert case is not None
                export_case(case, format, folder, rules, made.references)
                written += 1
            except (Unsupported, UnknownOperation) as reason:
                say(f"left out {name}: {reason}")
    say(f"wrote {counted(written, 'case')} to {out}")
    raise SystemExit(0 if written else 5)
