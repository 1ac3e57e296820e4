"""What the coordinating process and a worker say to each other."""

from typing import IO

from msgspec import Struct

from nncts.backends.setup import Setup
from nncts.compare.tolerances import Rule
from nncts.graph.info import BackendInfo, PackedCase
from nncts.results.records import REFERENCE_PHASE, Mode, Observation

OVERWRITE, SHUTDOWN = "overwrite", "shutdown"
PHASES = ("", "convert", "prepare", "execute", OVERWRITE, SHUTDOWN, REFERENCE_PHASE)
PHASE_FILE = "phase"
"""A worker maps this file of its scratch folder, so that its phase's index outlives a crash."""
FLOOD_MIB = 16
LOG_TAIL = 4000
FLOODED = f"the driver printed more than the limit of {FLOOD_MIB} MiB for one case"


class Launch(Struct, frozen=True):
    """How to run cases on a backend."""

    setup: Setup
    rules: tuple[Rule, ...]
    timeout: float
    retries: int = 0
    dump: str = ""
    """A folder for failing cases' tensors."""
    dumps_passes: bool = False
    in_process: bool = False
    op_places: dict[str, str] = {}
    """Where the user named each operation that `rules` has."""
    reference: Setup | None = None
    """For native nodes that their format's own reference lacks."""
    defers_bounds: bool = False
    """Work a case's bounds out only if it may have failed. A pass's error then means little."""
    cluster: str = ""
    """The address of a Dask scheduler, if the workers are not to run on this machine."""


class Ready(Struct, frozen=True):
    driver: BackendInfo = BackendInfo()
    default_jobs: int | None = None
    failure: str = ""
    """Why the backend did not start."""
    hint: str = ""


class Bounding(Struct, frozen=True, array_like=True, gc=False):
    """What it takes to work out a random case's bounds."""

    stages: dict[int, float]
    """As `compare.bounds.Bounds` takes them."""
    plain: PackedCase | None = None
    """For a case that is an IF or a WHILE: the graph inside, which gives its first outputs."""


class Job(Struct, frozen=True, array_like=True, gc=False):
    spec: str
    position: int
    case: PackedCase
    mode: Mode = Mode.PLAIN
    bounding: Bounding | None = None
    """For a case whose bounds the worker is to work out."""
    confirms: bool = False
    """The driver died on other data. Execute twice on the case's own, to see if that is why."""
    is_unique: bool = False
    """No later case has the same answer, so the device may keep it."""


class Answer(Struct, frozen=True, array_like=True, gc=False):
    """What a worker says of a job, or of its shutdown."""

    observed: Observation | None = None
    """None if the mode does not apply, or if the shutdown went well."""
    provisional: bool = False
    """Another answer follows. This one stands if the worker dies in the phase OVERWRITE."""
    driver_lost: bool = False
    """The driver went after the case had its verdict."""
    wrong_format: tuple[str, str] | None = None
    """The message and hint of the error that ends the run."""
    death: Observation | None = None
    """How the driver died on other data, after `observed`."""
    ends_batch: bool = False
    """The batch's time is up, so the worker has dropped the jobs that follow."""

    @property
    def needs_restart(self) -> bool:
        return self.driver_lost or bool(self.observed and self.observed.outcome.ends_driver)


def log_tail(log: IO[bytes]) -> str:
    size = log.seek(0, 2)
    log.seek(max(0, size - LOG_TAIL))
    return log.read(LOG_TAIL).decode(errors="replace").strip()
