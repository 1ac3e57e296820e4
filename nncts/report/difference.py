"""How two runs differ, and how an update changed a baseline, as text."""

from collections.abc import Iterator, Sequence

from nncts.report.text import counted
from nncts.results.baseline import Pin
from nncts.results.baseline_update import Update
from nncts.results.diff import Difference
from nncts.results.records import Observation, Result

_PINS_SHOWN = 50


def difference_lines(difference: Difference, most: int) -> Iterator[str]:
    for change, pairs in difference.changes.items():
        yield from _section(change, [_step(after, before) for before, after in pairs], most)
    yield from _section("new, and failing", list(map(_step, difference.new_failures)), most)
    yield from _section("only in the first run", [r.title for r in difference.vanished], most)
    if others := difference.new_others:
        yield f"only in the second run: {counted(len(others), 'case')}, such as {others[0].title}"
    yield f"unchanged: {counted(difference.unchanged, 'case')}"


def update_lines(update: Update) -> Iterator[str]:
    before, after = update.before.pins, update.after.pins
    added = [_pin(pin) for key, pin in after.items() if key not in before]
    removed = [_pin(pin) for key, pin in before.items() if key not in after]
    changed = [
        f"{_pin(old)} -> {_known(new)}"
        for key, old in before.items()
        if (new := after.get(key))
        and (_known(old) != _known(new) or old.message not in ("", new.message))
    ]
    counts = f"added {len(added):,}, removed {len(removed):,}, changed {len(changed):,}"
    yield f"{update.before.path}: {counts}"
    kept = "matching nothing, but kept as they may be another checkout's (delete them by hand)"
    for heading, lines in (
        ("added", added),
        ("removed", removed),
        ("changed", changed),
        (kept, list(map(_pin, update.unclaimed))),
    ):
        yield from _section(heading, lines, _PINS_SHOWN)


def _section(heading: str, lines: Sequence[str], most: int) -> Iterator[str]:
    if lines:
        yield f"{heading}: {counted(len(lines), 'case')}"
        yield from (f"  {line}" for line in lines[:most])
    if len(lines) > most:
        yield f"  ... and {len(lines) - most:,} more"


def _pin(pin: Pin) -> str:
    return f"{pin}: {_known(pin)}"


def _known(pin: Pin) -> str:
    return f"{pin.outcome} ({pin.extent})" if pin.extent else pin.outcome


def _step(after: Result, before: Result | None = None) -> str:
    states = " -> ".join(_state(result.observed) for result in (before, after) if result)
    return ": ".join(filter(None, [after.title, states, after.observed.message.partition("\n")[0]]))


def _state(observed: Observation) -> str:
    share = f" ({observed.error:.3g} of its tolerance)" if observed.error else ""
    return observed.outcome + share + " (flaky)" * observed.flaky
