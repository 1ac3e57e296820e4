"""The `nncts` command."""

import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from nncts import __version__
from nncts.cli import authoring, backends, export, fuzz, reduce, results, run, serve
from nncts.cli.command import add_command, output_failure
from nncts.cli.help import CommandsByTask
from nncts.errors import UsageError
from nncts.processes import GC_THRESHOLD

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "list": run.list_cases,
    "reduce": reduce.reduce,
    "fuzz": fuzz.fuzz,
    "report": results.report,
    "diff": results.diff,
    "check": authoring.check,
    "show": authoring.show,
    "ops": authoring.ops,
    "backends": backends.backends,
    "export": export.export,
    "serve": serve.serve,
    "c-driver": serve.c_driver,
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nncts {__version__}")
        raise typer.Exit


def _nncts(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Conformance tests for neural-network operators, on any backend.

    \b
    Examples:
      nncts run --backend ref       the bundled suite, on the reference kernels
      nncts run specs/ -b litert    your specs, on a real runtime
      nncts run m.onnx -b openvino  your model, node by node
      nncts backends                what can be tested here
    """


def _app() -> typer.Typer:
    # Plain help: the rich kind takes longer to import than NumPy does.
    app = typer.Typer(
        cls=CommandsByTask,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_nncts)
    # Typer builds the options of every command that it is given.
    for name in COMMANDS.keys() & sys.argv[1:2] or COMMANDS:
        add_command(app, name, COMMANDS[name])
    return app


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _app()(prog_name="nncts")
        except OSError as error:
            raise output_failure(error) from None
        finally:
            gc.freeze()  # Or Python would search all that is left for cycles as it exits.
            _flush()
    except UsageError as error:
        from nncts.report.terminal import say_lines

        say_lines(f"error: {error}", file=sys.stderr)
        if error.hint:
            say_lines(f"hint: {error.hint}", file=sys.stderr)
        raise SystemExit(2) from None


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        raise output_failure(error) from None
