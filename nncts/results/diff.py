"""What changed between two runs."""

from collections import Counter
from enum import StrEnum

from msgspec import Struct

from nncts.results.records import MARKED_GROWTH, Outcome, Result, Run

# Below this share of its tolerance, an error is rounding noise however much it has grown.
_NOTICEABLE = 0.5


class Change(StrEnum):
    BROKE = "broke"
    CHANGED = "fails differently"
    LOST_SUPPORT = "lost support"
    GREW = "error grew"
    DRIFTED = "still passes, but its error grew"
    FIXED = "fixed"
    GAINED_SUPPORT = "gained support"

    @property
    def is_regression(self) -> bool:
        return self in (Change.BROKE, Change.CHANGED, Change.LOST_SUPPORT, Change.GREW)


class Difference(Struct, frozen=True):
    changes: dict[Change, list[tuple[Result, Result]]]
    unchanged: int
    only_before: list[Result]
    only_after: list[Result]


def diff(before: Run, after: Run) -> Difference:
    """Cases are paired by name and content, so an edited case is in only one run."""
    old, new = _judged(before), _judged(after)
    changes: dict[Change, list[tuple[Result, Result]]] = {change: [] for change in Change}
    unchanged = 0
    for key, result in new.items():
        if key not in old:
            continue
        if change := _change(old[key], result):
            changes[change].append((old[key], result))
        else:
            unchanged += 1
    return Difference(
        {change: pairs for change, pairs in changes.items() if pairs},
        unchanged,
        [result for key, result in old.items() if key not in new],
        [result for key, result in new.items() if key not in old],
    )


def _judged(run: Run) -> dict[object, Result]:
    """The results that say something of the driver. Two suites may hold the very same case."""
    seen: Counter[object] = Counter()
    judged: dict[object, Result] = {}
    for result in run.results:
        seen[result.key] += 1
        if result.observed.outcome not in (Outcome.RIG, Outcome.NEVER_RUN):
            judged[result.key, seen[result.key]] = result
    return judged


def _change(before: Result, after: Result) -> Change | None:
    was, now = before.observed.outcome, after.observed.outcome
    if was is now is Outcome.MISMATCH:
        earlier, later = before.observed.extent, after.observed.extent
        if earlier and later:
            return Change.GREW if later.far_exceeds(earlier) else None
        old_kinds, new_kinds = ({m.kind for m in r.observed.mismatches} for r in (before, after))
        return None if old_kinds == new_kinds else Change.CHANGED
    if was is now:
        old, new = before.observed.error, after.observed.error
        if old is None or new is None or new <= max(old * MARKED_GROWTH, _NOTICEABLE):
            return None
        return Change.DRIFTED
    if now is Outcome.UNSUPPORTED:
        return Change.LOST_SUPPORT
    if now is Outcome.PASS:
        return Change.FIXED if was.failed else Change.GAINED_SUPPORT
    return Change.CHANGED if was.failed else Change.BROKE
