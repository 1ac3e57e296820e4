"""How an output differs from what was expected. Plain data, stored in result files."""

from msgspec import Struct

Number = int | float | str
"""JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf"."""

MAX_ERROR = 1e30
"""The error of an element that is not even a number."""


class Element(Struct, frozen=True):
    index: tuple[int, ...]
    expected: Number
    actual: Number
    allowed: float


class Excerpt(Struct, frozen=True):
    """A run of a tensor's elements in row-major order, around the worst one."""

    start: int
    expected: tuple[Number, ...]
    actual: tuple[Number, ...]
    error: tuple[float, ...]
    """As a share of the tolerance."""


class Mismatch(Struct, frozen=True, omit_defaults=True):
    kind: str
    """count, type, shape, values, distribution, or what a mode checks."""
    message: str
    output: int = 0
    shape: tuple[int, ...] = ()
    wrong: int = 0
    """How many elements are out of tolerance."""
    rule: str = ""
    worst: tuple[Element, ...] = ()
    excerpt: Excerpt | None = None
    explanation: str = ""
    """A simple fault that accounts for the wrong values, if one does."""
    fault: str = ""
    """The kind of fault that `explanation` describes, by which failures are grouped."""


class Comparison(Struct, frozen=True):
    mismatches: tuple[Mismatch, ...]
    error: float | None
    """The worst element's error as a share of its tolerance, so above 1 is a mismatch. None if
    there were no values to compare."""
