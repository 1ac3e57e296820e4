"""What the command and a Dask worker say to each other. To Dask, it is all plain bytes."""

from msgspec import Struct

from nncts.results.records import DriverFile, Observation
from nncts.run.messages import Job, Launch, Ready


class Start(Struct, tag=True):
    launch: Launch


class RunJobs(Struct, tag=True):
    jobs: list[Job]
    seconds: float


class Close(Struct, tag=True):
    """Shut the driver down in order. The next jobs start it again."""


class Append(Struct, tag=True):
    """Add to a file of a model's store."""

    store: str
    file: str
    content: bytes


class Link(Struct, tag=True):
    """Share the files of a store that another worker on the same host has, if that can be done."""

    store: str
    folder: str
    files: list[str]


Request = Start | RunJobs | Close | Append | Link


class Build(Struct, frozen=True):
    """What a setup stands for on a host."""

    resolved_backend: str = ""
    files: tuple[DriverFile, ...] = ()


class Reply(Struct, omit_defaults=True):
    ready: Ready = Ready()
    build: Build = Build()
    observed: list[Observation | None] = []
    """Of the first jobs, or of the shutdown."""
    dumps: dict[str, bytes] = {}
    """The files of `--dump`, by name."""
    folder: str = ""
    """Where the store is."""
    wrong_format: tuple[str, str] | None = None
    is_lost: bool = False
    """The Dask worker is ending, or has restarted, so nothing that it saw counts."""
