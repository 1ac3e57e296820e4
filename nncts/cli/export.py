"""`nncts export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from nncts.cli import options as o


def export(
    format: Annotated[str, Option(metavar="tflite|onnx", help="The models' format.")],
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
    from nncts.cli.cases import SelectedCases, unpacked
    from nncts.compare.outputs import rule_for
    from nncts.config import load_config
    from nncts.convert.converted import FORMATS
    from nncts.convert.export import export_case
    from nncts.errors import UnknownOperation, Unsupported
    from nncts.files import file_stem, require_folder
    from nncts.report.terminal import say
    from nncts.report.text import counted
    from nncts.results.records import title

    format = settings.one_of("--format", format, FORMATS)
    require_converter(format)
    config = load_config(config_file)
    cases = SelectedCases(selection, config)
    rules = settings.launch_for(config, o.BackendChoice()).rules
    load_plugins(settings.plugins(plugin))
    require_folder(out)
    written = 0
    with cases.loading() as selected:
        for file, packed, mode in cases.each(selected):
            each, name = unpacked(file, packed, mode), title(packed.info.name, mode)
            assert each is not None
            folder = out / file_stem(name, packed.info.fingerprint)
            try:
                export_case(
                    each, format, folder, [str(rule_for(each, e, rules)) for e in each.expected]
                )
                written += 1
            except (Unsupported, UnknownOperation) as reason:
                say(f"left out {name}: {reason}")
    say(f"wrote {counted(written, 'case')} to {out}")
    raise SystemExit(0 if written else 5)
