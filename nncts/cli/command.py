"""Makes a command of a function whose parameters may be groups of options."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from nncts.cli.help import OptionsByTask
from nncts.errors import UsageError
from nncts.files import checkout_of


class ReportedError(UsageError):
    """It came once the work had begun, and the reports have been written."""


def output_failure(error: OSError) -> BaseException:
    """What ends a command after, say, a full disk or a closed pipe behind standard output."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python would retry the write as it exits.
    if isinstance(error, BrokenPipeError):
        return SystemExit(1)
    return ReportedError(f"{error.filename or 'the system'}: {error.strerror or error}")


def add_command(app: typer.Typer, name: str, function: Callable[..., None]) -> None:
    """A parameter whose type is a dataclass stands for its fields, which may be groups in turn.

    The function gets the dataclass, filled in. A field's name must be unique within a command.
    """
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in _expanded(function)]

    @wraps(function)
    def command(**values: Any) -> None:
        _call(function, values | _from_checkout(values))

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, cls=_Command)(command)


def _from_checkout(values: Mapping[str, Any]) -> dict[str, Any]:
    """A rerun command names its files from the top of the checkout, but may be pasted below it."""
    top = checkout_of(Path.cwd())
    if top is None or top == Path.cwd():
        return {}
    from nncts.results.paths import moved_input

    def found(given: Path | str) -> Path:
        there = Path(os.path.relpath(top / given))
        return there if os.path.exists(there) and not os.path.lexists(given) else Path(given)  # noqa: PTH110

    read = "config_file", "stored", *["baseline"] * (not values.get("update_baseline"))
    moved: dict[str, Any] = {name: found(values[name]) for name in read if values.get(name)}
    if paths := values.get("paths"):
        moved["paths"] = list(map(found, paths))
    if inputs := values.get("input"):
        moved["input"] = [moved_input(value, found) for value in inputs]
    return moved


def _expanded(target: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(target).parameters.values():
        yield from _expanded(parameter.annotation) if _is_group(parameter) else [parameter]


def _call(target: Any, values: Mapping[str, Any]) -> Any:
    arguments = {
        name: _call(parameter.annotation, values) if _is_group(parameter) else values[name]
        for name, parameter in inspect.signature(target).parameters.items()
    }
    return target(**arguments)


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)


class _Command(OptionsByTask):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = self._with_missing_values(args)
        self._typed = self._as_typed(ctx, args)
        with self._reporting_refusal():
            rest = super().parse_args(ctx, args)
            if not ctx.resilient_parsing:
                self._refuse_empty(self._typed)
        return rest

    def invoke(self, ctx: Any) -> Any:
        with self._reporting_refusal():
            return super().invoke(ctx)

    @contextmanager
    def _reporting_refusal(self) -> Iterator[None]:
        """Whatever stops a command early, the last run's reports must not pass for its own."""
        try:
            yield
        except (typer.Exit, ReportedError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if any(parameter.name == "junit" for parameter in self.params):
                from nncts.cli.not_started import report_not_started

                why = getattr(error, "format_message", error.__str__)() or "it was interrupted"
                report_not_started(self.name or "", self._typed, why)
            raise

    def _flags(self) -> dict[str, bool]:
        """Whether each takes a value."""
        return {
            flag: not getattr(parameter, "is_flag", False)
            for parameter in self.params
            for flag in (*parameter.opts, *parameter.secondary_opts)
            if flag.startswith("-")
        }

    def _with_missing_values(self, args: list[str]) -> list[str]:
        """After an unquoted variable that is unset, an option must not swallow the next one."""
        flags = self._flags()
        filled: list[str] = []
        for index, word in enumerate(args):
            if word == "--":
                return filled + args[index:]
            is_option = word.partition("=")[0] in flags or word[:2] in flags
            filled += ["", word] if is_option and index and flags.get(args[index - 1]) else [word]
        return filled

    def _as_typed(self, ctx: Any, args: list[str]) -> dict[str, Any]:
        """The values by parameter, as text, even from a command line with mistakes."""
        lenient = self.context_class(
            self, ctx.parent, resilient_parsing=True, ignore_unknown_options=True
        )
        # The parser would stop at a switch that is given a value.
        switches = tuple(f"{flag}=" for flag, has_value in self._flags().items() if not has_value)
        words = [word for word in args if not word.startswith(switches)]
        return self.make_parser(lenient).parse_args(words)[0]

    def _refuse_empty(self, typed: Mapping[str, Any]) -> None:
        """An unset variable in a script must not select a default, or the working folder."""
        for parameter in self.params:
            given = typed.get(parameter.name or "")
            values = given if isinstance(given, list | tuple) else [given]
            if any(isinstance(value, str) and not value.strip() for value in values):
                flag = max(parameter.opts, key=len)
                name = flag if flag.startswith("-") else "an argument"
                raise UsageError(f"{name} is empty", "is a variable in the command unset?")
