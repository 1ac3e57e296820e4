"""Makes the reports of a command that could not start say so, in place of the last run's."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nncts import __version__
from nncts.cli import options as o
from nncts.cli.outputs import chosen
from nncts.cli.overwriting import require_replaceable, require_replaceable_run
from nncts.cli.reporting import write_not_started
from nncts.config import DEFAULT_FILE, Reports, configured_reports
from nncts.errors import UsageError
from nncts.files import locked, real_path, require_writable
from nncts.results.records import Conditions
from nncts.results.store import stored_kind
from nncts.spec.discovery import printable_path


def report_not_started(command: str, typed: Mapping[str, Any], why: str) -> None:
    """`typed` has the options as text, since they may be what was wrong."""

    def path(name: str) -> Path | None:
        return Path(typed[name]) if typed.get(name, "").strip() else None

    flags = o.ReportFiles(path("junit"), None, path("json"), path("html"), path("markdown"))
    configured = Reports() if command == "report" else configured_reports(path("config_file"))
    is_main_run = command == "run" and not (typed.get("stored") or typed.get("case"))
    where = chosen(configured, flags, is_main_run)
    inputs = [path("baseline"), path("stored"), path("config_file") or DEFAULT_FILE]
    inputs += map(Path, [*(typed.get("files") or ()), *(typed.get("paths") or ())])
    read = {real_path(each) for each in inputs if each}

    def page(target: Path | None) -> Path | None:
        if target and real_path(target) not in read:
            with suppress(UsageError, OSError):
                require_writable(target)
                require_replaceable(target)
                return target
        return None

    backend = printable_path(typed.get("backend", "" if command == "report" else "ref")).strip()
    conditions = Conditions(__version__, backend or "no backend")
    junit, html, markdown = map(page, (where.junit, where.html, where.markdown))
    pages = replace(where, junit=junit, json=None, html=html, markdown=markdown)
    write_not_started(conditions, pages, why)

    stored = where.json
    with suppress(UsageError, OSError):
        if not (stored and stored.is_file()) or real_path(stored) in read:
            return
        kind = stored_kind(stored)
        # In `report --json *.json`, the first of the runs stands where the output should.
        if kind and (command != "report" or kind.from_report):
            require_replaceable_run(stored, command == "fuzz")
            with locked(stored):
                only_json = replace(where, junit=None, html=None, markdown=None)
                write_not_started(conditions, only_json, why)
