"""Finds the earlier cases without which a failure does not happen."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

_FURTHEST = 1024


def needed_before(
    earlier: Sequence[int], fails_after: Callable[[Sequence[int]], bool]
) -> list[int] | None:
    """One of the earlier cases if that is enough, or else the last few; None if all are not.

    `fails_after` starts the driver anew, and runs those cases and then the one that failed.
    """
    earlier = earlier[-_FURTHEST:]
    too_few, enough = -1, 0
    while not fails_after(earlier[len(earlier) - enough :]):
        if enough == len(earlier):
            return None
        too_few, enough = enough, min(max(4 * enough, 1), len(earlier))
    counts = range(too_few + 1, enough)
    count = counts.start + bisect_left(counts, True, key=lambda n: fails_after(earlier[-n:]))
    last = list(earlier[len(earlier) - count :])
    return last[:1] if count > 1 and fails_after(last[:1]) else last
