"""Failures, grouped by what they share."""

from collections.abc import Sequence

from msgspec import Struct

from nncts.results.records import Outcome, Result


class Group(Struct, frozen=True):
    outcome: Outcome
    cause: str
    """What its members share and passing cases lack, such as "comparisons on quant8 inputs"."""
    members: tuple[Result, ...]


def group_failures(results: Sequence[Result]) -> list[Group]:
    """Every failure of a run in one group, the largest group first; the same on every call."""
    groups: dict[tuple[Outcome, str], list[Result]] = {}
    for result in results:
        if result.observed.outcome.failed:
            key = result.observed.outcome, ", ".join(result.case.operations)
            groups.setdefault(key, []).append(result)
    found = [Group(outcome, cause, tuple(members)) for (outcome, cause), members in groups.items()]
    return sorted(found, key=lambda group: -len(group.members))
