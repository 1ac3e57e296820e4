"""The options that commands share, alone or in groups, which `command.add_command` expands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _many(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


def _file(name: str, help: str) -> Any:
    return Option(name, metavar="FILE", help=help)


Words = list[str] | None

Paths = Annotated[
    list[Path] | None,
    Argument(
        metavar="[PATH]...",
        help="Specs, models, or folders of specs and tests. Default: the bundled suite.",
    ),
]
ConfigFile = Annotated[Path | None, _file("--config", "Settings. Default: ./config.yaml.")]
TrustSpecs = Annotated[
    bool, Option("--trust-specs", help="Run specs even where they cannot be sandboxed.")
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, max=1024, metavar="N", help="Workers. Default: all cores."),
]
Plugins = Annotated[
    Words, _many("--plugin", metavar="MODULE", help="A module with a vendor's operations.")
]

BackendName = Annotated[
    str | None,
    Option(
        "--backend",
        "-b",
        metavar="NAME",
        help="A backend, a setup in config.yaml, or package.module:Class.",
    ),
]
BackendOptions = Annotated[
    Words, _many("--backend-option", "-o", metavar="KEY=VALUE", help="An option of the backend.")
]
Timeout = Annotated[
    float | None,
    Option("--timeout", min=0.001, max=1e6, metavar="SECONDS", help="For each case. Default: 30."),
]


Tolerance = Annotated[
    str | None, Option("--tolerance", metavar="NAME", help="default, cts or exact.")
]


@dataclass
class Specs:
    paths: Paths = None
    trust_specs: TrustSpecs = False
    no_cache: Annotated[
        bool, Option("--no-cache", help="Load specs and models anew, and keep nothing of them.")
    ] = False


@dataclass
class OpFilters:
    op: Annotated[Words, _many("--op", metavar="OP", help="Only cases of this operation.")] = None
    not_op: Annotated[Words, _many("--exclude-op", metavar="OP", help="Not this operation.")] = None


@dataclass
class Filters(OpFilters):
    variation: Annotated[
        Words,
        _many(
            "--variation", metavar="WORD", help="Only this variation, type, dialect, or `invalid`."
        ),
    ] = None
    not_variation: Annotated[
        Words, _many("--exclude-variation", metavar="WORD", help="Not this variation.")
    ] = None
    name: Annotated[
        Words,
        _many("-k", "--name", metavar="GLOB", help="Only names like this; a word is a substring."),
    ] = None
    not_name: Annotated[
        Words,
        _many("-K", "--exclude", "--exclude-name", metavar="GLOB", help="Not names like this."),
    ] = None
    case: Annotated[
        Words, _many("--case", metavar="NAME", help="Only the case of this exact name.")
    ] = None


@dataclass
class ModelFiles:
    shape: Annotated[
        Words, _many("--shape", metavar="NAME=1,3,48,160", help="The shape of a model's input.")
    ] = None
    input: Annotated[
        Words,
        _many("--input", metavar="NAME=FILE.npy", help="Its values; or FILE.npz for several."),
    ] = None
    reference: Annotated[
        str | None,
        Option(metavar="NAME", help="A backend for the nodes that the format's reference lacks."),
    ] = None


@dataclass
class Selection:
    """Which cases, in which modes."""

    specs: Specs
    filters: Filters
    models: ModelFiles
    shard: Annotated[str | None, Option(metavar="I/N", help="Only the Ith of N parts.")] = None
    mode: Annotated[
        Words,
        _many(
            "--mode", metavar="MODE", help="plain (default), unknown-shapes, signed, twice, all."
        ),
    ] = None
    stored: Annotated[Path | None, _file("--from", "Only a stored run's failures.")] = None
    group: Annotated[
        int | None, Option(min=1, metavar="N", help="With --from: only this group of them.")
    ] = None
    sample: Annotated[
        int | None, Option(min=1, metavar="N", help="Only the N cases that cover the most.")
    ] = None


@dataclass
class BackendChoice:
    """What is under test."""

    backend: BackendName = None
    backend_option: BackendOptions = None
    plugin: Plugins = None
    timeout: Timeout = None
    half_precision: Annotated[
        bool,
        Option("--half-precision", help="The device has no float32: judge such cases as relaxed."),
    ] = False


@dataclass
class Execution:
    """How each case is run and judged."""

    tolerance: Tolerance = None
    retries: Annotated[
        int,
        Option(min=0, max=1000, metavar="N", help="Run a failure again, to see if it is flaky."),
    ] = 0
    in_process: Annotated[
        bool, Option("--in-process", help="Run the backend without a worker, for a debugger.")
    ] = False
    dump: Annotated[
        Path | None, Option(metavar="DIR", help="Save failing cases' tensors, as .npz files.")
    ] = None


@dataclass
class RunControl:
    jobs: Jobs = None
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None
    fail_fast: Annotated[bool, Option("--fail-fast", "-x", help="Stop at the first failure.")] = (
        False
    )
    label: Annotated[
        Words, _many("--label", metavar="KEY=VALUE", help="Stored with the results.")
    ] = None


@dataclass
class Gate:
    baseline: Annotated[
        Path | None, _file("--baseline", "Known outcomes: a baseline, or a gtest skip list.")
    ] = None
    update_baseline: Annotated[
        bool, Option("--update-baseline", help="Make the baseline agree with these results.")
    ] = False


@dataclass
class ReportFiles:
    junit: Annotated[Path | None, _file("--junit", "Write JUnit XML.")] = None
    junit_locations: Annotated[
        bool | None,
        Option(
            "--junit-locations/--no-junit-locations",
            help="Give each case's file and line, for GitLab and GitHub. Jenkins may refuse them.",
            show_default=False,
        ),
    ] = None
    json: Annotated[Path | None, _file("--json", "Store the whole run.")] = None
    html: Annotated[Path | None, _file("--html", "Write a self-contained page.")] = None
    markdown: Annotated[Path | None, _file("--markdown", "Write a summary for a job page.")] = None
    max_failures: Annotated[
        int | None,
        Option(
            min=0, metavar="N", help="Failures to print. Default: one for each cause, up to 10."
        ),
    ] = None
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Print the whole matrix, and every cause in full.")
    ] = False
