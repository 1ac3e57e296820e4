"""What the coordinating process asks of a worker about a model file, and what comes back."""

import math

from msgspec import Struct

from nncts.backends.setup import Setup
from nncts.graph.info import PackedCase
from nncts.spec.discovery import FileKind

STORE_FILE = "values"
"""The one file in a store's folder."""


class InputChoices(Struct, frozen=True):
    """What the user says of a model's inputs, by their names."""

    shapes: dict[str, tuple[int, ...]] = {}
    files: dict[str, bytes] = {}
    """Paths of `.npy` files. The empty name has that of an `.npz` file."""


class ModelChoices(Struct, frozen=True):
    inputs: InputChoices = InputChoices()
    reference: Setup | None = None
    as_model: bool = False
    """A test folder also gives the cases of its model, on the folder's inputs."""


class LoadRequest(Struct, frozen=True):
    kind: FileKind
    path: bytes
    name: str
    """The start of every case's name."""
    store: str
    """An empty folder for the model's values."""
    seconds: float = math.inf
    """For one node on its reference."""
    choices: ModelChoices = ModelChoices()
    deaths: dict[str, tuple[str, ...]] = {}
    """By a node's name, how each reference so far has died on it."""


class Listing(Struct, frozen=True):
    """The answer. Before it comes the name of each node that is about to be computed."""

    cases: list[PackedCase] = []
    error: str = ""
    """Why the file does not load."""
    hint: str = ""
    usage_error: bool = False
    """The fault is in the command, not in the file."""
    data_files: tuple[str, ...] = ()
    """Those in the model's folder that hold its weights."""
    reference_failed: bool = False
    """One died or lacked memory, so another load may give other cases."""
