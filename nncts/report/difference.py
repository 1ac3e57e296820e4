"""Two runs' differences, as text."""

from collections.abc import Iterator

from nncts.report.text import counted, one_line
from nncts.results.diff import Difference
from nncts.results.records import Observation


def difference_lines(difference: Difference, most: int) -> Iterator[str]:
    for change, pairs in difference.changes.items():
        yield f"{change}: {counted(len(pairs), 'case')}"
        for before, after in pairs[:most]:
            said = after.observed.message.partition("\n")[0]
            step = f"{_state(before.observed)} -> {_state(after.observed)}"
            yield one_line(f"  {after.title}: {step}" + (f": {said}" if said else ""))
        if len(pairs) > most:
            yield f"  ... and {len(pairs) - most:,} more"
    for where, results in ("first", difference.only_before), ("second", difference.only_after):
        if results:
            example = one_line(results[0].title)
            yield f"only in the {where} run: {counted(len(results), 'case')}, such as {example}"
    yield f"unchanged: {counted(difference.unchanged, 'case')}"


def _state(observed: Observation) -> str:
    share = f" ({observed.error:.3g} of its tolerance)" if observed.error else ""
    return observed.outcome + share
