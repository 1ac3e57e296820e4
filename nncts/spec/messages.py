"""What goes into the sandbox, and the plain data that comes out."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from nncts.graph.info import CaseInfo, Lifetimes, PackedCase


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """What one spec may use while it loads."""

    seconds: Annotated[float, Meta(gt=0, le=86_400)] = 20.0
    memory_mib: Annotated[int, Meta(gt=0, le=2**30)] = 1024
    file_mib: Annotated[float, Meta(gt=0, le=2**20)] = 32.0
    cases: Annotated[int, Meta(gt=0)] = 20_000


class Problem(Struct, frozen=True):
    line: int
    """0 if the file as a whole is at fault."""
    message: str
    warning: bool = False
    """The cases can run all the same."""


class Request(Struct, frozen=True):
    name: str
    """The start of every case's name."""
    source: bytes
    limits: Limits
    draft: bool = False
    """Outputs may lack expected values."""
    forms: bool = False
    """Summaries come with their forms, which take time that only a sample repays."""
    trusted: bool = False
    """Run it even if it cannot be confined."""
    shared: bool = False
    """Run it only if it is simple, in a process that then takes further simple ones."""
    modules: tuple[str, ...] = ()
    """To import before confinement, after which no file opens."""


class Family(Struct, frozen=True, array_like=True, gc=False):
    """Cases that differ only in their names and lifetimes."""

    members: list[tuple[CaseInfo, Lifetimes]]
    body: Raw


class Reply(Struct, frozen=True):
    families: list[Family] = []
    problems: list[Problem] = []
    needs_module: str = ""
    """The spec stopped at this import; send it again, with the module in `Request.modules`."""
    cannot_confine: str = ""
    """Why the spec was not run; or, if it is trusted, why it ran unconfined."""
    is_not_simple: bool = False
    """It was not run, since it needs a process of its own."""
    reads_clock: bool = False
    """So it may give other cases next time."""

    @property
    def is_whole(self) -> bool:
        return bool(self.families) and all(problem.warning for problem in self.problems)

    def cases(self) -> list[PackedCase]:
        return [
            PackedCase(info, family.body, lifetimes)
            for family in self.families
            for info, lifetimes in family.members
        ]
