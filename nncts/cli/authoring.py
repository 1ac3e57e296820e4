"""`nncts check`, `nncts show` and `nncts ops`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nncts.cli import options as o

if TYPE_CHECKING:
    from nncts.spec.discovery import SpecFile

_MOST_SHOWN = 12


def _require_specs(files: "Iterable[SpecFile]") -> None:
    from nncts.errors import UsageError

    for file in files:
        if file.kind != "spec":
            hint = "`nncts list` names its cases, and `nncts export` writes them out"
            raise UsageError(f"{file.path}: this command takes only specs", hint)


def check(
    specs: o.Specs,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 on warnings too.")] = False,
    plugin: o.Plugins = None,
    config_file: o.ConfigFile = None,
) -> None:
    """Find mistakes and weak cases in specs, without a backend under test.

    \b
    Example:
      nncts check specs/
    """
    import sys

    from nncts.backends.plugins import load_plugins
    from nncts.check.mistakes import problems_in
    from nncts.cli import settings
    from nncts.config import load_config
    from nncts.processes import cores
    from nncts.report.terminal import say
    from nncts.report.text import counted
    from nncts.spec.discovery import FileKind, find_specs
    from nncts.spec.sandbox import Sandbox

    config, files = load_config(config_file), find_specs(specs.paths or [])
    files = [file for file in files if file.kind is not FileKind.TEST_FOLDER]
    _require_specs(files)
    load_plugins(settings.plugins(plugin))
    counts = {"error": 0, "warning": 0}
    with (
        settings.cache(specs, config) as cache,
        Sandbox(config.limits, specs.trust_specs, cache=cache) as sandbox,
    ):
        for spec in sandbox.load_all(files, cores()):
            path = settings.shown_path(spec.file.path)
            for problem in problems_in(spec):
                kind = "warning" if problem.warning else "error"
                counts[kind] += 1
                say(f"{path}:{problem.line or 1}: {kind}: {problem.message}")
    found = ", ".join(counted(count, kind) for kind, count in counts.items())
    print(f"{counted(len(files), 'spec')}: {found}", file=sys.stderr)
    raise SystemExit(
        5 if not files else int(bool(counts["error"] or (strict and counts["warning"])))
    )


def show(
    specs: o.Specs,
    filters: o.Filters,
    choice: o.BackendChoice,
    all_values: Annotated[bool, Option("--all-values", help="Print tensors whole.")] = False,
    as_spec: Annotated[bool, Option("--as-spec", help="Print it as a spec of its own.")] = False,
    config_file: o.ConfigFile = None,
) -> None:
    """Print a case: its graph with named arguments, types and values.

    With --backend, also print what that computes, ready to paste into the spec, whose outputs
    need no expected values yet.

    \b
    Example:
      nncts show specs/my_add.mod.py -k my_add --backend ref
    """
    from nncts.backends.plugins import load_plugins
    from nncts.check.case_view import case_lines, type_text, variable_of
    from nncts.cli import settings
    from nncts.cli.cases import SelectedCases
    from nncts.config import load_config
    from nncts.report.terminal import say
    from nncts.report.text import counted, located, one_line
    from nncts.run.single import run_one
    from nncts.spec.writer import entry, write_spec

    config = load_config(config_file)
    launch, backend = settings.launch_for(config, choice), choice.backend
    load_plugins(launch.setup.plugins)
    cases = SelectedCases(o.Selection(specs, filters, o.ModelFiles()), config)
    _require_specs(cases.files)
    with cases.loading(draft=True) as selected:
        found = list(cases.jobs(selected))
    # A case's name is the start of its variations' names, so the whole name means that case.
    wanted = {word.lower() for word in settings.split_commas("-k", filters.name)}
    found = [pair for pair in found if pair[1].case.info.name.lower() in wanted] or found
    failed = False
    for file, job in found[:_MOST_SHOWN]:
        shown = cases.made(file, job).case
        title = one_line(f"{shown.name}  {located(settings.shown_path(file.path), shown.line)}")
        if as_spec:
            print(write_spec(shown, title))
        else:
            say(title, *case_lines(shown, all_values), "")
        if backend is not None:
            observed, outputs = run_one(launch, job.case)
            failed |= observed.outcome != "pass"
            compared = observed.outcome != "pass" or observed.error is not None
            state = f"{observed.outcome}: {observed.message}" if compared else "nothing to compare"
            lines = f"{backend}: {state.removesuffix(': ')}\n{observed.log}".strip().splitlines()
            if observed.precision:
                lines.append(f"precision asked for: {observed.precision}")
            say(*(f"# {line}" for line in lines))
            for operand, values in zip(shown.expected, outputs, strict=False):
                print(f"    # {type_text(operand)}, computed with shape {list(values.shape)}")
                print(entry(one_line(variable_of(operand, file.path)), values))
            print()
    if len(found) > _MOST_SHOWN:
        print(f"... and {counted(len(found) - _MOST_SHOWN, 'more case')}; choose one with -k")
    raise SystemExit(int(failed))


def ops(
    name: Annotated[str | None, Argument(metavar="[OP]", help="One to show in full.")] = None,
    plugin: o.Plugins = None,
) -> None:
    """List the operations, or show one's argument forms and types.

    \b
    Example:
      nncts ops conv_2d
    """
    from nncts.backends.plugins import load_plugins
    from nncts.check.op_view import argument_counts, labels, op_lines
    from nncts.cli.settings import plugins
    from nncts.errors import UnknownOperation, UsageError
    from nncts.ops.registry import lookup, operations

    load_plugins(plugins(plugin))
    known = operations()
    if name is not None:
        try:
            op = lookup(name if name in known else name.upper())
        except UnknownOperation as error:
            raise UsageError(str(error)) from None
        print(*op_lines(op), sep="\n")
        return
    rows = [("operation", "arguments", "types")]
    rows += [(n, argument_counts(op), labels(op.all_types)) for n, op in sorted(known.items())]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    for operation, counts, types in rows:
        print(f"{operation:<{widths[0]}}  {counts:<{widths[1]}}  {types}")
