"""The contract between nncts and a backend. `docs/python-api.md` describes it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Generic, TypeVar, cast

from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model

Inputs = Sequence[Array | None]
"""One for each of the main graph's inputs; None is an omitted one."""

Program = TypeVar("Program")


class Prepared(ABC):
    """A compiled model."""

    rewrites: Sequence[str] = ()
    """The exact rewrites that the model went through, for the result to record."""
    precision: str = ""
    """What the device was asked to compute float32 in, if it has a choice: float32 or float16."""

    @abstractmethod
    def execute(self, inputs: Inputs, loop_timeout: float) -> Sequence[Array]:
        """Compute the outputs, each in its operand's type and its actual shape.

        It is called more than once, also on other data than `convert` got, though never on other
        shapes, indices or scalars. It must not write to the inputs. `loop_timeout` is in seconds.
        """

    def close(self) -> None:  # noqa: B027
        """Free what the model holds."""


class Backend(ABC, Generic[Program]):
    """A driver under test. It gets a model and its inputs, never the expected values.

    Its methods raise the exceptions of `nncts.errors`: `__init__` raises BackendUnavailable; the
    others raise Unsupported, Rejected, LoopTimeout, DriverError, DriverCrash, RigFault or
    WrongFormat. Any other exception is reported as a bug in the adapter, not in the driver.
    """

    known_options: ClassVar[Mapping[str, str]] = {}
    """What each option means, by its name or by a pattern such as `provider.*`."""

    default_jobs: int | None = None
    """How many workers to use unless the user says; 1 where they would share a device."""

    output_buffers = 4
    """Between how many the device may take turns. Each is overwritten after a case."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self.options = options

    def describe(self) -> BackendInfo:
        return BackendInfo()

    def convert(self, model: Model, inputs: Inputs) -> Program:
        """Turn the model into what `prepare` takes; by default that is the model itself.

        The driver has no part in this step, so a refusal here never passes an `ExpectFailure` case.
        """
        return cast("Program", model)

    @abstractmethod
    def prepare(self, program: Program) -> Prepared:
        """Have the driver compile the program."""

    def close(self) -> None:
        """Free what the backend holds. A failure here fails the run."""
