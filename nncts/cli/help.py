"""Plain `--help`, in sections by task. Typer has sections only in its rich help, which is slow."""

import re
from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand, TyperGroup

COMMAND_TASKS = {
    "Test a driver": "run fuzz reduce list",
    "Read stored runs": "report diff",
    "Write and share cases": "check show ops export",
    "Connect a device": "backends serve c-driver",
}
OPTION_TASKS = {
    "Choose the cases": (
        "--seed --cases --time --first --graph-size --op --exclude-op --variation "
        "--exclude-variation --name --exclude --case --sample --shard --mode --from --group"
    ),
    "Give a model its inputs": "--shape --input --reference",
    "Choose what is tested": "--backend --backend-option --plugin --half-precision",
    "Judge the results": "--tolerance --retries --baseline --update-baseline",
    "Control the run": "--jobs --cluster --timeout --fail-fast --resume --in-process",
    "Report": (
        "--verbose --max-failures --junit --junit-locations --html --markdown --json --label --dump"
    ),
    "Settings": "--config --trust-specs --no-cache --help",
}
"""An option that is in none is its command's own, and comes first."""
_FEW_OPTIONS = 8
"""A list as short as this needs no sections."""
_LONGEST_TERM = 26
# Typer adds an option's limits, as in "[default: 0; 0<=x<=1000]". An error gives them in time.
_LIMITS = re.compile(r"; [\d.<=]*x[<>]=[\d.]+|  \[[\d.<=]*x[<>]=[\d.]+]")

Row = tuple[str, str]


class CommandsByTask(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {
            name: (name, command.get_short_help_str(limit=200))
            for name, command in self.commands.items()
        }
        _write(formatter, _sections(rows, COMMAND_TASKS, "Commands"))
        _write(formatter, {"Options": list(_rows(self, ctx, "option").values())})


class OptionsByTask(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = _rows(self, ctx, "option")
        _write(formatter, {"Arguments": list(_rows(self, ctx, "argument").values())})
        tasks = OPTION_TASKS if len(rows) > _FEW_OPTIONS else {}
        _write(formatter, _sections(rows, tasks, "Options"))


def _rows(command: Any, ctx: Any, kind: str) -> dict[str, Row]:
    """By each parameter's first long flag."""
    return {
        min(parameter.opts, key=lambda flag: not flag.startswith("--")): (
            row[0],
            _LIMITS.sub("", row[1]),
        )
        for parameter in command.get_params(ctx)
        if parameter.param_type_name == kind and (row := parameter.get_help_record(ctx))
    }


def _sections(rows: Mapping[str, Row], tasks: Mapping[str, str], rest: str) -> dict[str, list[Row]]:
    left = dict(rows)
    sections = {
        task: [left.pop(name) for name in names.split() if name in left]
        for task, names in tasks.items()
    }
    return {rest: list(left.values()), **sections}


def _write(formatter: Any, sections: Mapping[str, list[Row]]) -> None:
    """With one width for the terms of all the sections, so that the texts line up."""
    terms = [len(term) for rows in sections.values() for term, _ in rows]
    width = max((length for length in terms if length <= _LONGEST_TERM), default=0)
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl([(term.ljust(width), text) for term, text in rows], width)
