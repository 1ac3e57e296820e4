"""Joins flags and config.yaml into what the other packages take. Flags win."""

import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from nncts.backends.catalog import resolve
from nncts.backends.setup import Setup
from nncts.cli.options import Words
from nncts.compare.tolerances import PRESETS, Preset
from nncts.config import Config
from nncts.errors import UsageError, did_you_mean
from nncts.graph.filters import Facet, Filter
from nncts.graph.info import PackedCase
from nncts.processes import cores
from nncts.report.text import located, safe
from nncts.results.records import Mode, Shard
from nncts.run.messages import Launch
from nncts.run.selection import Selected, select
from nncts.spec.discovery import SpecFile, printable_path
from nncts.spec.sandbox import Sandbox

if TYPE_CHECKING:
    from nncts.graph.case import Case


def split_commas(values: Words) -> tuple[str, ...]:
    return tuple(
        part.strip() for value in values or [] for part in value.split(",") if part.strip()
    )


def pairs(flag: str, given: Words) -> dict[str, str]:
    for pair in given or []:
        if "=" not in pair[1:]:
            raise UsageError(f'{flag} takes KEY=VALUE, not "{pair}"')
    return dict(printable_path(pair).split("=", 1) for pair in given or [])


def one_of(flag: str, word: str, choices: Iterable[str]) -> str:
    known = list(choices)
    if word.lower() not in known:
        hint = did_you_mean(word, known) or f"the choices are {', '.join(known)}"
        raise UsageError(f'{flag} does not take "{word}"', hint)
    return word.lower()


def modes(given: Words) -> tuple[Mode, ...]:
    words = {one_of("--mode", word, [*Mode, "all"]) for word in split_commas(given)}
    return tuple(mode for mode in Mode if words & {mode, "all"}) or (Mode.PLAIN,)


def shard(given: str | None) -> Shard | None:
    if given is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", given.strip())
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f'--shard takes I/N with I from 1 to N, such as 2/8, not "{given}"')
    return Shard(int(match[1]), int(match[2]))


def filters(
    op: Words = None,
    not_op: Words = None,
    variation: Words = None,
    not_variation: Words = None,
    name: Words = None,
    not_name: Words = None,
    case: Words = None,
) -> list[Filter]:
    found = []
    for flag, facet, values in (
        ("--op", Facet.OPERATION, op),
        ("--exclude-op", Facet.OPERATION, not_op),
        ("--variation", Facet.VARIATION, variation),
        ("--exclude-variation", Facet.VARIATION, not_variation),
        ("-k", Facet.NAME, name),
        ("--exclude", Facet.NAME, not_name),
        ("--case", Facet.EXACT_NAME, case),
    ):
        if values:
            words = tuple(values) if flag == "--case" else split_commas(values)
            if not words:
                raise UsageError(f"{flag} needs a value")
            found.append(Filter(flag, facet, tuple(map(printable_path, words)), "exclude" in flag))
    return found


def launch(
    config: Config,
    backend: str | None,
    options: Words = None,
    plugins: Words = None,
    timeout: float | None = None,
    tolerance: str | None = None,
    in_process: bool = False,
) -> Launch:
    if timeout is not None and math.isnan(timeout):
        raise UsageError("--timeout needs a number")
    name = backend or "ref"
    setup: Setup = config.setups.get(name) or Setup(name)
    resolve(setup.backend, config.setups)
    setup = replace(
        setup,
        options=setup.options | pairs("--backend-option", options),
        plugins=setup.plugins + split_commas(plugins),
        jobs=setup.jobs or config.jobs,
    )
    flagged = Preset(one_of("--tolerance", tolerance, Preset)) if tolerance else None
    # On the command line, "cts" and "exact" mean just that, whatever the file overrides.
    overrides = setup.tolerances + config.tolerances if flagged in (None, Preset.DEFAULT) else ()
    rules = overrides + PRESETS[flagged or setup.tolerance or config.tolerance]
    places = config.op_places.get(None, {}) | config.op_places.get(name, {}) if overrides else {}
    timeout = timeout or setup.timeout or config.timeout
    return Launch(setup, rules, timeout, in_process=in_process, op_places=places)


def repeated(flag: str, values: Iterable[object] | None) -> list[str]:
    """A flag with each of its values, as a command line has them."""
    given = [value for value in values or [] if value is not None]
    return [word for value in given for word in (flag, printable_path(str(value)))]


def shown_path(path: Path) -> str:
    """From the working folder if it lies in there, as CI systems want it."""
    absolute, here = Path(os.path.abspath(path)), Path.cwd()  # noqa: PTH100
    inside = absolute.is_relative_to(here)
    return printable_path((absolute.relative_to(here) if inside else path).as_posix())


@contextmanager
def loading(
    files: Sequence[SpecFile],
    config: Config,
    trusted: bool,
    chosen: Sequence[Filter] = (),
    part: Shard | None = None,
    jobs: int | None = None,
    draft: bool = False,
    summaries_only: bool = False,
) -> Iterator[Iterator[Selected]]:
    with Sandbox(config.limits, trusted, draft, chosen, summaries_only) as sandbox:
        specs = sandbox.load_all(files, min(jobs or config.jobs or cores(), cores()))
        yield select(specs, chosen, part)


def each_case(selected: Iterable[Selected]) -> Iterator[tuple[SpecFile, PackedCase]]:
    """For commands without a report: prints load errors, and at the end exits as `run` would."""
    broken = found = False
    for each in selected:
        file = each.spec.file
        if error := each.spec.error:
            place = located(shown_path(file.path), error.line)
            print(safe(f"error: {place}: {error.message}"), file=sys.stderr)
        broken, found = broken or bool(error), found or bool(each.cases)
        yield from ((file, case) for _, case in each.cases)
    if broken:
        raise SystemExit(1)
    if not found:
        print("error: no case is selected", file=sys.stderr)
        raise SystemExit(5)


def rerun_arguments(
    backend: str | None,
    options: Words,
    plugins: Words,
    config_file: Path | None,
    tolerance: str | None = None,
    timeout: float | None = None,
    trust_specs: bool = False,
) -> tuple[str, ...]:
    return (
        *repeated("--backend", [backend or "ref"]),
        *repeated("--backend-option", options),
        *repeated("--plugin", plugins),
        *repeated("--config", [config_file]),
        *repeated("--tolerance", [tolerance]),
        *repeated("--timeout", [timeout]),
        *["--trust-specs"] * trust_specs,
    )


def unpacked(file: SpecFile, packed: PackedCase) -> "Case":
    from nncts.graph.case import unpack

    try:
        return unpack(packed)
    except ValueError as error:
        raise UsageError(f"{file.path}: its process gave a broken case: {error}") from None
