"""`nncts export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from nncts.cli import options as o


def export(
    format: Annotated[str, Option(metavar="tflite|onnx", help="The models' format.")],
    paths: o.Paths = None,
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder for each case.")] = Path(
        "exported"
    ),
    op: o.Ops = None,
    not_op: o.NotOps = None,
    variation: o.Variations = None,
    not_variation: o.NotVariations = None,
    name: o.Names = None,
    not_name: o.NotNames = None,
    case: o.Cases = None,
    plugin: o.Plugins = None,
    config_file: o.ConfigFile = None,
    trust_specs: o.TrustSpecs = False,
) -> None:
    """Write cases as models with inputs and expected outputs, for a vendor's bug report.

    \b
    Example:
      nncts export specs/ --format tflite --op PRELU --variation float16 --out bug/
    """
    from nncts.backends.catalog import resolve
    from nncts.backends.plugins import load_plugins
    from nncts.cli import settings
    from nncts.compare.outputs import rule_for
    from nncts.config import load_config
    from nncts.convert.converted import FORMATS
    from nncts.convert.export import export_case
    from nncts.errors import UnknownOperation, Unsupported
    from nncts.files import file_stem, require_folder
    from nncts.report.text import counted, one_line
    from nncts.spec.discovery import find_specs

    format = settings.one_of("--format", format, FORMATS)
    resolve(FORMATS[format])  # Says how to install the converter's packages.
    config, files = load_config(config_file), find_specs(paths or [])
    rules = settings.launch(config, None).rules
    load_plugins(settings.split_commas(plugin))
    filters = settings.filters(op, not_op, variation, not_variation, name, not_name, case)
    require_folder(out)
    written = 0
    with settings.loading(files, config, trust_specs, filters) as selected:
        for file, packed in settings.each_case(selected):
            each = settings.unpacked(file, packed)
            folder = out / file_stem(packed.info.name, packed.info.fingerprint)
            try:
                export_case(
                    each, format, folder, [str(rule_for(each, e, rules)) for e in each.expected]
                )
                written += 1
            except (Unsupported, UnknownOperation) as reason:
                print(one_line(f"left out {each.name}: {reason}"))
    print(one_line(f"wrote {counted(written, 'case')} to {out}"))
    raise SystemExit(0 if written else 5)
