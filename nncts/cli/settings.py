"""Joins flags and config.yaml into what the other packages take. Flags win."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from nncts import __version__
from nncts.backends.catalog import resolve
from nncts.backends.setup import Setup
from nncts.cache import Cache
from nncts.cli import options as o
from nncts.cli.checkout import working_folder
from nncts.cli.options import Words
from nncts.compare.tolerances import PRESETS, Preset
from nncts.config import Config
from nncts.errors import UsageError, did_you_mean
from nncts.graph.filters import Facet, Filter
from nncts.models.request import InputChoices, ModelChoices
from nncts.results.builds import env_digest
from nncts.results.paths import split_input
from nncts.results.records import Conditions, Mode, Shard
from nncts.run.driver_files import driver_files, resolved_backend
from nncts.run.messages import Launch
from nncts.spec.discovery import printable_path


def split_commas(flag: str, values: Words) -> tuple[str, ...]:
    if any(not value.replace(",", "").strip() for value in values or []):
        raise UsageError(f"{flag} needs a value")
    parts = (part.strip() for value in values or [] for part in value.split(","))
    return tuple(filter(None, parts))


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
    words = {one_of("--mode", word, [*Mode, "all"]) for word in split_commas("--mode", given)}
    return tuple(mode for mode in Mode if words & {mode, "all"}) or (Mode.PLAIN,)


def shard(given: str | None) -> Shard | None:
    if given is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", given.strip())
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f'--shard takes I/N with I from 1 to N, such as 2/8, not "{given}"')
    return Shard(int(match[1]), int(match[2]))


def filters(given: o.OpFilters) -> list[Filter]:
    found = []
    for field, flag, facet in (
        ("op", "--op", Facet.OPERATION),
        ("not_op", "--exclude-op", Facet.OPERATION),
        ("variation", "--variation", Facet.VARIATION),
        ("not_variation", "--exclude-variation", Facet.VARIATION),
        ("name", "-k", Facet.NAME),
        ("not_name", "--exclude", Facet.NAME),
        ("case", "--case", Facet.EXACT_NAME),
    ):
        if typed := list(map(printable_path, getattr(given, field, None) or [])):
            values, excludes = split_commas(flag, typed), field.startswith("not_")
            found.append(Filter(flag, facet, values, excludes, tuple(typed)))
    return found


def filter_arguments(chosen: Iterable[Filter]) -> list[str]:
    return [
        word
        for each in chosen
        for word in repeated(
            each.flag, each.typed if each.facet is Facet.EXACT_NAME else each.values
        )
    ]


def plugins(given: Words) -> tuple[str, ...]:
    return tuple(_text("--plugin", name) for name in split_commas("--plugin", given))


def _text(flag: str, value: str) -> str:
    if printable_path(value) != value:
        raise UsageError(f'{flag}: "{printable_path(value)}" is not UTF-8 text')
    return value


def launch_for(
    config: Config,
    choice: o.BackendChoice,
    execution: o.Execution | None = None,
    cluster: str | None = None,
) -> Launch:
    execution = execution or o.Execution()
    if choice.timeout is not None and math.isnan(choice.timeout):
        raise UsageError("--timeout needs a number")
    name = _text("--backend", choice.backend or "ref")
    setup: Setup = config.setups.get(name) or Setup(name)
    if cluster:
        from nncts.cli.cluster import prepare

        prepare(execution)
    else:
        resolve(setup.backend, config.setups)
    options = pairs("--backend-option", choice.backend_option)
    for key, value in options.items():
        # A backend would take it for its default, and test the CPU in place of a delegate.
        if not value.strip():
            hint = "is a variable in the command unset? To get the default, leave the option out"
            raise UsageError(f'--backend-option: "{key}" is empty', hint)
    setup = replace(
        setup,
        options=setup.options | options,
        plugins=setup.plugins + plugins(choice.plugin),
        jobs=setup.jobs or config.jobs,
        half_precision=setup.half_precision or choice.half_precision,
    )
    tolerance = execution.tolerance
    flagged = Preset(one_of("--tolerance", tolerance, Preset)) if tolerance else None
    # On the command line, "cts" and "exact" mean just that, whatever the file overrides.
    overrides = setup.tolerances + config.tolerances if flagged in (None, Preset.DEFAULT) else ()
    rules = overrides + PRESETS[flagged or setup.tolerance or config.tolerance]
    places = config.op_places.get(None, {}) | config.op_places.get(name, {}) if overrides else {}
    return Launch(
        setup,
        rules,
        choice.timeout or setup.timeout or config.timeout,
        retries=execution.retries,
        dump=_text("--dump", str(execution.dump or "")),
        in_process=execution.in_process,
        op_places=places,
        cluster=_text("--cluster", cluster or ""),
    )


def cache(given: o.Specs, config: Config) -> Cache:
    return Cache(0 if given.no_cache else config.cache_mib)


def model_choices(given: o.ModelFiles, config: Config) -> ModelChoices:
    shapes = {}
    for pair in given.shape or []:
        name, _, sizes = pair.rpartition("=")
        if not (name and re.fullmatch(r"\[?\s*(\d{1,9}\s*([,x×]\s*\d{1,9}\s*)*)?]?", sizes)):  # noqa: RUF001
            raise UsageError(f'--shape takes NAME=SIZES, such as x=1,3,48,160, not "{pair}"')
        shapes[_text("--shape", name)] = tuple(map(int, re.findall(r"\d+", sizes)))
    files = {}
    for pair in given.input or []:
        name, path = split_input(pair)
        if not path:
            raise UsageError(f'--input takes NAME=FILE.npy or FILE.npz, not "{pair}"')
        if name in files:
            raise UsageError(f"--input: {name or 'an .npz file'} is given twice")
        files[_text("--input", name)] = os.fsencode(path)
    reference = None
    if given.reference:
        reference = launch_for(config, o.BackendChoice(given.reference)).setup
    return ModelChoices(InputChoices(shapes, files), reference)


def conditions(
    launch: Launch,
    choice: o.BackendChoice,
    config_file: Path | None,
    tolerance: str | None = None,
    spec: Path | None = None,
) -> Conditions:
    """Those of a run, apart from its selection. `spec` is one of its own specs, if it has any."""
    backend = choice.backend or "ref"
    return Conditions(
        nncts=__version__,
        backend=backend,
        options=launch.setup.options,
        tolerances=launch.rules,
        half_precision=launch.setup.half_precision,
        driver_files=() if launch.cluster else driver_files(launch.setup),
        resolved_backend="" if launch.cluster else resolved_backend(launch.setup),
        plugins=launch.setup.plugins,
        env_digest=env_digest(launch.setup.env),
        working_folder=working_folder(launch.setup, config_file, spec),
        unsupported=tuple(sorted(launch.setup.unsupported)),
        rejected=tuple(sorted(launch.setup.rejected)),
        rerun_arguments=(
            *repeated("--backend", [backend]),
            *repeated("--backend-option", choice.backend_option),
            *repeated("--plugin", choice.plugin),
            *repeated("--config", [config_file]),
            *repeated("--tolerance", [tolerance]),
            *repeated("--timeout", [choice.timeout]),
            *["--half-precision"] * choice.half_precision,
        ),
    )


def repeated(flag: str, values: Iterable[object] | None) -> list[str]:
    """A flag with each of its values, as a command line has them."""
    given = [value for value in values or [] if value is not None]
    return [word for value in given for word in (flag, printable_path(str(value)))]


def shown_path(path: Path) -> str:
    """From the working folder if it lies in there, as CI systems want it."""
    absolute, here = Path(os.path.abspath(path)), Path.cwd()  # noqa: PTH100
    inside = absolute.is_relative_to(here)
    return printable_path((absolute.relative_to(here) if inside else path).as_posix())
