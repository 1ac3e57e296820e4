"""What changed between two runs."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nncts.results.gist import gist
from nncts.results.records import MARKED_GROWTH, Observation, Outcome, Result, Run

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
    vanished: list[Result]
    """With a verdict in the first run alone."""
    new_failures: list[Result]
    new_others: list[Result]


# By name and content; then the edited cases by name, and the renamed ones by content.
_PAIRINGS: tuple[Callable[[Result], Hashable], ...] = (
    lambda result: result.key,
    lambda result: (result.spec, result.case.name, result.mode),
    lambda result: (result.case.fingerprint, result.mode),
)


def diff(before: Run, after: Run) -> Difference:
    old, new = _judged(before, after), _judged(after, before)
    changes: dict[Change, list[tuple[Result, Result]]] = {change: [] for change in Change}
    unchanged = 0
    for key in _PAIRINGS:
        # Two suites may hold the very same case.
        waiting: dict[Hashable, deque[Result]] = defaultdict(deque)
        for result in old:
            waiting[key(result)].append(result)
        unpaired = []
        for result in new:
            if not waiting[key(result)]:
                unpaired.append(result)
            elif change := _change(earlier := waiting[key(result)].popleft(), result):
                changes[change].append((earlier, result))
            else:
                unchanged += 1
        old, new = [result for results in waiting.values() for result in results], unpaired
    return Difference(
        {change: pairs for change, pairs in changes.items() if pairs},
        unchanged,
        old,
        [result for result in new if result.observed.outcome.failed],
        [result for result in new if not result.observed.outcome.failed],
    )


def _judged(run: Run, other: Run) -> list[Result]:
    """The results that say something of the driver."""
    judged = [
        r for r in run.results if not r.observed.is_lost and r.observed.outcome != "never-run"
    ]
    # A shutdown is on record only if it failed.
    if not run.incomplete and not any(result.is_shutdown for result in run.results):
        clean = Observation(Outcome.PASS)
        judged += [
            replace(result, observed=clean) for result in other.results if result.is_shutdown
        ]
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
        if gist(before.observed) != gist(after.observed):
            return Change.CHANGED
        old, new = before.observed.error, after.observed.error
        if old is None or new is None or new <= max(old * MARKED_GROWTH, _NOTICEABLE):
            return None
        return Change.DRIFTED
    if now is Outcome.UNSUPPORTED:
        return Change.LOST_SUPPORT
    if now is Outcome.PASS:
        return Change.FIXED if was.failed else Change.GAINED_SUPPORT
    return Change.CHANGED if was.failed else Change.BROKE
