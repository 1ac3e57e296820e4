"""`nncts backends`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nncts.cli import options as o
from nncts.errors import UsageError

if TYPE_CHECKING:
    from nncts.config import Config
    from nncts.run.messages import Launch


def backends(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Show only this one, with its options.")
    ] = None,
    check: Annotated[
        str | None, Option(metavar="NAME", help="Start it, name its devices and run one ADD.")
    ] = None,
    backend_option: o.BackendOptions = None,
    timeout: o.Timeout = None,
    config_file: o.ConfigFile = None,
) -> None:
    """Show the backends and setups, and why any is unavailable.

    \b
    Examples:
      nncts backends onnxruntime
      nncts backends --check onnxruntime -o provider=CUDAExecutionProvider
    """
    from nncts.cli import settings
    from nncts.config import load_config

    if name is not None and check is not None:
        raise UsageError("give either NAME or --check NAME, not both")
    config = load_config(config_file)
    if check is not None:
        _check(settings.launch_for(config, o.BackendChoice(check, backend_option, timeout=timeout)))
    elif name is not None:
        _show_options(name, config)
    else:
        _print_rows(_summaries(config))


def _summaries(config: "Config") -> dict[str, str]:
    from nncts.backends.catalog import inventory

    return inventory() | {name: f"a setup of {s.backend}" for name, s in config.setups.items()}


def _show_options(name: str, config: "Config") -> None:
    from nncts.backends.catalog import backend_class, resolve

    backend = config.setups[name].backend if name in config.setups else name
    target = resolve(backend, config.setups)
    known = backend_class(backend).known_options
    summaries = _summaries(config)
    _print_rows({name: summaries.get(name) or summaries.get(name.lower(), f"a plugin: {target}")})
    print("\noptions, each given as -o KEY=VALUE:" if known else "\nit takes no options")
    _print_rows({f"  {key}": meaning for key, meaning in known.items()})


def _print_rows(rows: Mapping[str, str]) -> None:
    from nncts.report.text import one_line

    width = max(map(len, rows), default=0)
    for label, text in rows.items():
        first, *others = text.split("\n")
        print(one_line(f"{label:<{width}}  {first}"))
        for line in others:
            print(one_line(f"{'':<{width}}  {line}"))


def _check(launch: "Launch") -> None:
    from nncts.report.terminal import say_lines
    from nncts.run.single import try_an_add

    driver, observed = try_an_add(launch)
    facts = {
        "runtime": driver.runtime,
        "device under test": driver.device,
        "devices": ", ".join(driver.devices),
        "one ADD": ": ".join(filter(None, [observed.outcome, observed.message])),
        "log": observed.log,
    }
    for key, value in facts.items():
        if value:
            say_lines(f"{key}: {value}")
    raise SystemExit(int(observed.outcome != "pass"))
