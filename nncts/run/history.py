"""Finds the earlier cases without which a failure does not happen."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

Earlier = TypeVar("Earlier")
FailsAfter = Callable[[list[Earlier]], bool]

_MOST_SINGLED_OUT = 4
"""A failure that needs more is one that any cases bring about, as by leaking memory."""


def needed_before(
    earlier: Sequence[Earlier], fails_after: FailsAfter[Earlier]
) -> list[Earlier] | None:
    """A few of the earlier cases that bring the failure about, in order; None if all do not.

    `fails_after` starts the driver anew, and runs those cases and then the one that failed. Each
    round finds the shortest end of the history that will do. Its first case is therefore needed,
    and the next round searches the others.
    """
    needed: list[Earlier] = []
    rest = _shortest_end(list(earlier), fails_after)
    while rest and len(needed) < _MOST_SINGLED_OUT:
        needed.append(rest[0])
        rest = _shortest_end(rest[1:], lambda some: fails_after(needed + some))
    return None if rest is None else needed + rest


def _shortest_end(earlier: list[Earlier], fails_after: FailsAfter[Earlier]) -> list[Earlier] | None:
    too_few, enough = -1, 0
    while not fails_after(earlier[len(earlier) - enough :]):
        if enough == len(earlier):
            return None
        too_few, enough = enough, min(max(4 * enough, 1), len(earlier))
    counts = range(too_few + 1, enough)
    count = counts.start + bisect_left(counts, True, key=lambda n: fails_after(earlier[-n:]))
    return earlier[len(earlier) - count :]
