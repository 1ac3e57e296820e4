"""Failures, grouped by what they share and passing cases lack."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from os.path import commonprefix
from typing import TypeVar

from msgspec import Struct

from nncts.results.records import Outcome, Result
from nncts.results.traits import (
    CONVERSIONS,
    TYPE,
    VARIATION,
    Profile,
    Symptom,
    Trait,
    family,
    fault,
    first_line,
    symptom,
    type_class,
)

Key = TypeVar("Key", bound=Hashable)
Members = list[Result]

_MANY_FAMILIES = 4
"""What breaks this many families of operations is not a fault of each."""
_VERY_MANY_FAMILIES = 15
"""The same, where no passing case shows what the failures have that others lack."""
_MOST = 0.75
_MOST_NAMED = 3
_NOUNS = {
    Outcome.MISMATCH: ("mismatch", "mismatches"),
    Outcome.ERROR: ("error", "errors"),
    Outcome.CRASH: ("crash", "crashes"),
    Outcome.TIMEOUT: ("timeout", "timeouts"),
    Outcome.INTERNAL: ("internal error", "internal errors"),
    Outcome.RIG: ("rig fault", "rig faults"),
}


class Group(Struct, frozen=True):
    outcome: Outcome
    cause: str
    """What its members share and passing cases lack, such as "comparisons on quant8 inputs"."""
    members: tuple[Result, ...]

    @property
    def count(self) -> str:
        """Such as "48 crashes"."""
        return f"{len(self.members):,} {_NOUNS[self.outcome][len(self.members) != 1]}"

    @property
    def title(self) -> str:
        return f"{self.count}: {self.cause}"


def group_failures(results: Sequence[Result]) -> list[Group]:
    """Every failure of a run in one group, the largest group first; the same on every call."""
    failures = [result for result in results if result.observed.outcome.failed]
    if not failures:
        return []
    passes = _Passes([result for result in results if result.observed.outcome is Outcome.PASS])
    causes: dict[tuple[Outcome, str], Members] = defaultdict(list)
    for shown, alike in _split(failures, symptom).items():
        for operations, members in _suspects(shown, alike, passes):
            cause = _subject(operations, members, passes) + _remark(shown, members)
            causes[shown.outcome, cause] += members
    groups = [
        Group(outcome, cause, tuple(sorted(members, key=lambda r: (r.spec, r.position, r.mode))))
        for (outcome, cause), members in causes.items()
    ]
    return sorted(groups, key=lambda group: (-len(group.members), group.outcome, group.cause))


class _Passes:
    """The profiles of the passing cases, by number, so that sets of them are cheap."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._names = sorted(result.case.name for result in results)
        self._with: dict[str | Trait, set[int]] = defaultdict(set)
        self._all: set[int] = set()
        for number, profile in enumerate(set(map(Profile.of, results))):
            self._all.add(number)
            for operation in profile.operations:
                self._with[operation].add(number)
            for trait in profile.traits:
                self._with[trait].add(number)

    def any_starts_with(self, prefix: str) -> bool:
        at = bisect_left(self._names, prefix)
        return at < len(self._names) and self._names[at].startswith(prefix)

    def of(self, operations: Iterable[str]) -> set[int]:
        return set().union(*(self._with[operation] for operation in operations))

    def having(self, traits: Iterable[Trait], among: set[int] | None = None) -> set[int]:
        found = self._all if among is None else among
        for trait in traits:
            found = found & self._with[trait]
        return found


Suspect = tuple[frozenset[str], Members]
"""Failures of one cause, with the operations that they are blamed on."""


def _suspects(shown: Symptom, failures: Members, passes: _Passes) -> Iterator[Suspect]:
    if shown.telling:
        yield frozenset(_by_operation(failures, passes)), failures
        return
    widespread, failures = _widespread(failures, passes)
    by_operation = _by_operation(failures, passes)
    kin: dict[tuple[str, tuple[str, ...]], dict[str, Members]] = defaultdict(dict)
    for operation, members in by_operation.items():
        classes = tuple(sorted({type_class(result.case.type) for result in members}))
        kin[family(operation), classes][operation] = members
    related = [[r for members in ops.values() for r in members] for ops in kin.values()]
    narrow = [part for members in related for part in _by_fault(members)]
    broad = [part for members in widespread for part in _by_fault(members)]
    for members in (*broad, *_joined_by_fault(narrow)):
        yield frozenset(_by_operation(members, passes)), members


def _widespread(failures: Members, passes: _Passes) -> tuple[list[Members], Members]:
    """Sets of failures that a type, variation or mode brings to many families, and the rest."""
    left = _split(failures, Profile.of)
    holders: dict[tuple[Trait, ...], set[Profile]] = defaultdict(set)
    for profile in left:
        for size in range(3):
            for traits in combinations(sorted(profile.traits), size):
                holders[traits].add(profile)

    def against(traits: tuple[Trait, ...]) -> int:
        return len(passes.having(traits))

    wide = [traits for traits, held in holders.items() if _is_many(p.operations for p in held)]
    found = []
    for traits in sorted(wide, key=lambda t: (against(t) - len(holders[t]), len(t), t)):
        held = holders[traits] & left.keys()
        mostly_fails = len(held) >= _MOST * (len(held) + against(traits))
        many = _MANY_FAMILIES if against(traits) < against(()) else _VERY_MANY_FAMILIES
        if mostly_fails and _is_many((profile.operations for profile in held), many):
            found.append([result for profile in held for result in left.pop(profile)])
    return found, [result for members in left.values() for result in members]


def _is_many(operations: Iterable[tuple[str, ...]], many: int = _MANY_FAMILIES) -> bool:
    # A model of several operations counts once, as one of them is enough to break it.
    return len({family(names[-1]) for names in operations if names}) >= many


def _by_operation(failures: Members, passes: _Passes) -> dict[str, Members]:
    """In a model of several operations, blame the one that fails most and passes least."""
    failing = Counter(name for p in set(map(Profile.of, failures)) for name in p.operations)
    share = {name: count / (count + len(passes.of([name]))) for name, count in failing.items()}

    def blamed(result: Result) -> str:
        names = result.case.operations or ("models without operations",)
        return max(names, key=lambda name: (share.get(name, 0) * failing[name], name))

    return _split(failures, blamed)


def _by_fault(failures: Members) -> list[Members]:
    """Apart where explanations differ. Tensors too small to explain stay with their like."""
    if len({fault(result.observed) for result in failures} - {""}) < 2:
        return [failures]
    parts: dict[str, Members] = defaultdict(list)
    for members in _split(failures, lambda r: (r.case.operations, r.case.type)).values():
        parts[_usual_fault(members)[0]] += members
    unexplained = parts.pop("", [])
    ranked = [parts[name] for name in sorted(parts, key=lambda name: (-len(parts[name]), name))]
    ranked[0] += unexplained
    return ranked


def _joined_by_fault(parts: list[Members]) -> Iterator[Members]:
    """As one, where a single explanation is the rule in many families."""
    alike: dict[str, list[Members]] = defaultdict(list)
    for members in parts:
        name, count = _usual_fault(members)
        alike[name if 2 * count >= len(members) else ""].append(members)
    for name, similar in alike.items():
        joined = [result for members in similar for result in members]
        yield from [joined] if name and _is_many(r.case.operations for r in joined) else similar


def _usual_fault(members: Members) -> tuple[str, int]:
    counts = Counter(filter(None, (fault(result.observed) for result in members)))
    return min(counts.items(), key=lambda item: (-item[1], item[0]), default=("", 0))


def _subject(operations: frozenset[str], members: Members, passes: _Passes) -> str:
    """The operations, then those traits of all the members that set them apart from passes."""
    shared = frozenset.intersection(*{Profile.of(result).traits for result in members})
    many = _is_many((name,) for name in operations)
    similar = passes.having((), None if many else passes.of(operations))
    chosen: list[Trait] = []
    while similar and shared and len(chosen) < _MOST_NAMED:
        left = {trait: passes.having([trait], similar) for trait in shared}
        # Variations are many, so one that rules out few passes is likely shared by chance.
        useful = [t for t in shared if len(left[t]) < len(similar) / (1 + (t.rank == VARIATION))]
        if not useful:
            break
        chosen.append(min(useful, key=lambda t: (t.rank != TYPE, len(left[t]), t)))
        similar = left[chosen[-1]]
        shared = frozenset(t for t in shared if t.rank != TYPE)
    conditions = list(_conditions(sorted(chosen), operations))
    if similar and not chosen:
        # What sets them apart is not on record, but the names that the spec gave them may say.
        prefix = commonprefix([result.case.name for result in members])  # noqa: RUF071
        conditions += [] if passes.any_starts_with(prefix) else [f"in {prefix}*"]
    return " ".join([_name(operations), *conditions])


def _name(operations: frozenset[str]) -> str:
    by_family: dict[str, list[str]] = defaultdict(list)
    for operation in sorted(operations):
        by_family[family(operation)].append(operation)
    if len(by_family) >= _MANY_FAMILIES:
        return f"{len(operations)} operations"
    words = []
    for name, names in by_family.items():
        words += names if len(names) < _MOST_NAMED else [name]
    return _listed(words)


def _conditions(traits: Sequence[Trait], operations: frozenset[str]) -> Iterator[str]:
    # A conversion's type may be that of its output.
    what = "tensors" if set(map(family, operations)) == {CONVERSIONS} else "inputs"
    yield from (f"on {trait.words} {what}" for trait in traits if trait.rank == TYPE)
    variations = [trait.words for trait in traits if trait.rank == VARIATION]
    yield from (trait.words for trait in traits if trait.rank not in (TYPE, VARIATION))
    if variations:
        yield f"with the {_listed(variations)} variation{'s' * (len(variations) > 1)}"


def _remark(shown: Symptom, members: Members) -> str:
    """The signal, message or explanation that the members have."""
    name, count = _usual_fault(members)
    how_often = "" if count == len(members) else "mostly " if 2 * count > len(members) else "some: "
    explanation = how_often + name if name else ""
    words = shown.words
    if shown.quoted:
        messages = {first_line(result.observed) for result in members}
        words = "such as: " * (len(messages) > 1) + min(messages)
    remark = "; ".join(filter(None, [words, explanation]))
    return f" ({remark})" if remark else ""


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _split(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, Members]:
    parts: dict[Key, Members] = defaultdict(list)
    for result in results:
        parts[key(result)].append(result)
    return dict(parts)
