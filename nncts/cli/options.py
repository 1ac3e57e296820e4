"""The options that several commands share."""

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
    Argument(metavar="[PATH]...", help="Specs, or folders of them. Default: the bundled suite."),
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

Ops = Annotated[Words, _many("--op", metavar="OP", help="Only cases of this operation.")]
NotOps = Annotated[Words, _many("--exclude-op", metavar="OP", help="Not this operation.")]
Variations = Annotated[
    Words, _many("--variation", metavar="WORD", help="Only this variation or data type.")
]
NotVariations = Annotated[
    Words, _many("--exclude-variation", metavar="WORD", help="Not this variation or data type.")
]
Names = Annotated[
    Words,
    _many("-k", "--name", metavar="GLOB", help="Only names like this; a word is a substring."),
]
NotNames = Annotated[
    Words, _many("-K", "--exclude", "--exclude-name", metavar="GLOB", help="Not names like this.")
]
Cases = Annotated[Words, _many("--case", metavar="NAME", help="Only the case of this exact name.")]
ShardOf = Annotated[str | None, Option("--shard", metavar="I/N", help="Only the Ith of N parts.")]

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
InProcess = Annotated[
    bool, Option("--in-process", help="Run the backend without a worker, for a debugger.")
]
FailFast = Annotated[bool, Option("--fail-fast", "-x", help="Stop at the first failure.")]
Labels = Annotated[Words, _many("--label", metavar="KEY=VALUE", help="Stored with the results.")]

JUnit = Annotated[Path | None, _file("--junit", "Write JUnit XML.")]
JUnitLocations = Annotated[
    bool | None,
    Option(
        "--junit-locations/--no-junit-locations",
        help="Give each case's file and line, for GitLab and GitHub. Jenkins may refuse them.",
        show_default=False,
    ),
]
Json = Annotated[Path | None, _file("--json", "Store the whole run.")]
Html = Annotated[Path | None, _file("--html", "Write a self-contained page.")]
Markdown = Annotated[Path | None, _file("--markdown", "Write a summary for a job page.")]
MostFailures = Annotated[
    int, Option("--max-failures", min=0, metavar="N", help="How many failures to print in full.")
]
BaselineFile = Annotated[
    Path | None, _file("--baseline", "Known outcomes: a baseline, or a gtest skip list.")
]
UpdateBaseline = Annotated[
    bool, Option("--update-baseline", help="Make the baseline agree with these results.")
]
