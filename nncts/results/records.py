"""What happened in a run: facts, apart from what a baseline makes of them.

These structs are the stored format, which `docs/results.md` describes. A field may be added, with a
default; any other change needs a new FORMAT_VERSION and a migration.
"""

from enum import StrEnum

from msgspec import Struct

from nncts.compare.mismatch import Mismatch
from nncts.compare.tolerances import Rule
from nncts.graph.info import BackendInfo, CaseInfo

FORMAT = "nncts-results"
FORMAT_VERSION = 1
MARKED_GROWTH = 2.0
"""An error that has grown by more than this factor is no longer the same one."""
SHUTDOWN = CaseInfo("driver_shutdown", 0, "0000000000", (), "", (), ())
"""Stands for a case in the result of a driver that failed as it shut down."""
SHUTDOWN_SPEC = "(driver)"
REFERENCE_PHASE = "reference"
"""A model's case is being made, or its bounds worked out. The driver has no part in that."""


class Outcome(StrEnum):
    PASS = "pass"
    MISMATCH = "mismatch"
    """Wrong outputs, or outputs where the model should have been rejected."""
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    """The driver refused a valid model, or failed on it."""
    CRASH = "crash"
    TIMEOUT = "timeout"
    INTERNAL = "internal"
    """A fault of nncts or of the adapter; no verdict on the driver."""
    RIG = "rig"
    """The driver could not be reached; no verdict on it."""
    NEVER_RUN = "never-run"

    @property
    def failed(self) -> bool:
        return self not in ("pass", "unsupported", "never-run")

    @property
    def ends_driver(self) -> bool:
        return self in ("crash", "timeout", "rig")


class Mode(StrEnum):
    PLAIN = "plain"
    UNKNOWN_SHAPES = "unknown-shapes"
    SIGNED = "signed"
    TWICE = "twice"

    def may_apply_to(self, case: CaseInfo) -> bool:
        """Only the case's graph tells for sure."""
        if self is Mode.SIGNED and (case.nodes or "quant8_asymm" not in case.types):
            return False
        return self is Mode.PLAIN or not case.expect_failure


_MODE_SUFFIXES = tuple(f" [{mode}]" for mode in Mode)


class Extent(Struct, frozen=True):
    error: float
    """The worst element's, as a multiple of its tolerance."""
    wrong: int
    """How many elements are out of tolerance."""

    def far_exceeds(self, other: "Extent") -> bool:
        return self.error > other.error * MARKED_GROWTH or self.wrong > other.wrong * MARKED_GROWTH

    def __str__(self) -> str:
        return f"error={self.error:.3g} wrong={self.wrong}"


class EarlierCase(Struct, frozen=True, gc=False, omit_defaults=True):
    spec: str
    name: str
    mode: Mode = Mode.PLAIN


class Observation(Struct, frozen=True, gc=False, omit_defaults=True):
    """What came of running one case."""

    outcome: Outcome
    message: str = ""
    phase: str = ""
    """Where it stopped short: convert, prepare or execute."""
    seconds: float = 0.0
    error: float | None = None
    """The worst element's error as a share of its tolerance."""
    mismatches: tuple[Mismatch, ...] = ()
    rewrites: tuple[str, ...] = ()
    log: str = ""
    """The end of what the driver printed, and of the board's log."""
    flaky: bool = False
    """It failed like this, and went otherwise on a retry."""
    precision: str = ""
    """What the backend asked its device to compute float32 in: float32 or float16."""
    reference: str = ""
    """What worked out the expected values of a case from a model file."""
    inconclusive: bool = False
    """It ran with no mismatch, yet is unsupported, since a pass would have shown nothing."""
    signal: str = ""
    """The name of the signal that killed the worker."""
    passes_alone: bool = False
    """After the run, it did not fail on a driver that had run nothing else."""
    needs: tuple[EarlierCase, ...] = ()
    """If so, the cases after which it fails again, in order."""

    @property
    def is_lost(self) -> bool:
        """The rig failed, and no retry gave a verdict."""
        return self.outcome is Outcome.RIG and not self.flaky

    @property
    def extent(self) -> "Extent | None":
        """How wrong the values are, if they are all that is wrong."""
        kinds = {mismatch.kind for mismatch in self.mismatches}
        if not kinds or self.error is None or not kinds <= {"values", "distribution"}:
            return None
        return Extent(self.error, sum(mismatch.wrong for mismatch in self.mismatches))


class Result(Struct, frozen=True, gc=False, omit_defaults=True):
    spec: str
    """A key of `Run.specs`."""
    position: int
    """Among its spec's cases."""
    case: CaseInfo
    observed: Observation
    mode: Mode = Mode.PLAIN
    failed_before: bool = False
    """In the stored run whose failures this run repeats."""

    @property
    def is_shutdown(self) -> bool:
        return self.spec == SHUTDOWN_SPEC

    @property
    def title(self) -> str:
        return title(self.case.name, self.mode)

    @property
    def key(self) -> tuple[str, str, Mode]:
        """The same for the same case in any checkout, and for no other case."""
        return self.case.name, self.case.fingerprint, self.mode


def title(name: str, mode: Mode) -> str:
    # A name that itself ends like a mode needs its own mode spelled out.
    bare = mode is Mode.PLAIN and not name.endswith(_MODE_SUFFIXES)
    return name if bare else f"{name} [{mode}]"


class SpecRecord(Struct, frozen=True, omit_defaults=True):
    path: str
    """As the user could type it."""
    origin: str
    """Its place in its git checkout, or else its name with its nearest folders."""
    digest: str = ""
    """Of its cases, once it has loaded."""
    bundled: bool = False


class LoadError(Struct, frozen=True):
    spec: str
    line: int
    message: str


class Shard(Struct, frozen=True):
    number: int
    of: int


class DriverFile(Struct, frozen=True, omit_defaults=True):
    name: str
    """As an option has it, or a module's name."""
    digest: str
    on_path: bool = False
    """It is a program that the search path led to."""


class WorkingFolder(Struct, frozen=True, omit_defaults=True):
    path: str
    checkout: str = ""
    """The top of the git checkout that it lies in, or else that the specs lie in."""
    needed: bool = False
    """It is below that top, and the backend or the settings would not be found from there."""


class Conditions(Struct, frozen=True):
    """What was run on what."""

    nncts: str
    backend: str
    """As the user named it."""
    options: dict[str, str] = {}
    tolerances: tuple[Rule, ...] = ()
    modes: tuple[Mode, ...] = (Mode.PLAIN,)
    filters: tuple[str, ...] = ()
    """The arguments that narrowed the selection, apart from the shard."""
    shard: Shard | None = None
    whole_folders: bool = False
    """No spec was named by file."""
    rerun_arguments: tuple[str, ...] = ()
    """What `nncts run` needs, beside a case, to run it like this again."""
    fuzz_seed: int | None = None
    """Of a run of `nncts fuzz`. A failure's spec is then the shrunk one for its cause, if any."""
    half_precision: bool = False
    """Float32 cases were sent and judged as relaxed ones."""
    driver_files: tuple[DriverFile, ...] = ()
    model_arguments: tuple[str, ...] = ()
    """Those that chose the inputs and the reference of model files."""
    resolved_backend: str = ""
    """What `backend` stood for: a built-in name or `module:Class`. Older files lack it."""
    plugins: tuple[str, ...] = ()
    env_digest: str = ""
    """Of the setup's variables, apart from those that pick a board. Values may be secret."""
    working_folder: WorkingFolder | None = None
    """Where the run's relative paths start. Older files lack it."""
    unsupported: tuple[str, ...] = ()
    """With `rejected`: the driver's messages that the setup lists."""
    rejected: tuple[str, ...] = ()
    sample: int | None = None
    """The N of `--sample`, which `filters` has too."""


class Run(Struct, kw_only=True):
    format: str = FORMAT
    version: int = FORMAT_VERSION
    conditions: Conditions
    driver: BackendInfo = BackendInfo()
    labels: dict[str, str] = {}
    started: str = ""
    seconds: float = 0.0
    incomplete: str = ""
    """Why the run ended early, if it did."""
    not_started: bool = False
    """The run never began, and `incomplete` says why. Any results are of the run before it."""
    from_report: bool = False
    """`nncts report` wrote the file, from other stored runs."""
    carried_over: int = 0
    """How many results `--resume` took from the stored run."""
    warnings: list[str] = []
    """What went wrong outside any case. Only older files have any."""
    specs: dict[str, SpecRecord] = {}
    """By id, in the run's order."""
    load_errors: list[LoadError] = []
    results: list[Result] = []

    @property
    def suite(self) -> dict[str, SpecRecord]:
        """The specs that are files."""
        return {id: spec for id, spec in self.specs.items() if id != SHUTDOWN_SPEC}

    def add_shutdown_failure(self, observed: Observation) -> Result:
        self.specs[SHUTDOWN_SPEC] = SpecRecord("", SHUTDOWN_SPEC)
        self.results.append(Result(SHUTDOWN_SPEC, 0, SHUTDOWN, observed))
        return self.results[-1]

    @property
    def gap(self) -> str:
        """Why a selected case may have no verdict, or an empty string."""
        if self.incomplete:
            return f"incomplete: {self.incomplete}"
        lost = sum(result.observed.is_lost for result in self.results)
        return f"the rig failed on {lost:,} of its cases" if lost else ""

    def sort(self) -> None:
        """Put the results in the order of the specs, whichever worker finished first."""
        specs = {spec: rank for rank, spec in enumerate(self.specs)}
        modes = {mode: rank for rank, mode in enumerate(Mode)}
        # In three stable passes, since a key of three parts for each result would fill memory.
        self.results.sort(key=lambda result: modes[result.mode])
        self.results.sort(key=lambda result: result.position)
        self.results.sort(key=lambda result: specs[result.spec])
        self.load_errors.sort(key=lambda error: specs[error.spec])
