"""Failures, grouped by what they share and passing cases lack.

Failures are first split by symptom: the outcome, with its signal or the words of its message. A
line of a message that is specific names its cause, so its failures stay together. The others are
split further. Where most cases with some type, variation or mode fail, in many families of
operations, that trait is the cause. Each failure left is blamed on one operation, and the
operations of a family that fail in the same classes of type make a group. Groups are then parted or
joined by the simple faults that explain their wrong values. Last, a group is named by its
operations and by the traits that all its members have and that rule out the most passing cases of
those operations.

Suppose that every float16 case is a mismatch, and that EQUAL, LESS and GREATER abort on quantized
inputs. The symptoms part the mismatches from the aborts. Float16 fails in many families and passes
in none, which gives "12 operations on float16 inputs". The aborts are all in one family, whose
float and int32 cases pass, which gives "comparisons on quant8 inputs (SIGABRT)".
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from os.path import commonprefix
from typing import TypeVar

from msgspec import Struct

from nncts.graph.info import CONVERSIONS, CaseInfo
from nncts.results.messages import cause_lines
from nncts.results.records import Outcome, Result
from nncts.results.traits import (
    TYPE,
    VARIATION,
    Profile,
    Symptom,
    Trait,
    cause_line,
    fault,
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
_MOST_LINES = 8
_FEW_CAUSES = 4
_SHUTDOWN = "the driver's shutdown"
_MOST_NAMED = 3
_MOST_COMBINED = 5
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
    run = _Run(results)
    causes: dict[tuple[Outcome, str], Members] = defaultdict(list)
    for shown, alike in _by_symptom(failures):
        for operations, members in _suspects(shown, alike, run):
            cause = _subject(operations, members, run) + _remark(shown, members)
            causes[shown.outcome, cause] += members
    groups = [
        Group(outcome, cause, tuple(sorted(members, key=lambda r: (r.spec, r.position, r.mode))))
        for (outcome, cause), members in causes.items()
    ]
    return sorted(groups, key=lambda group: (-len(group.members), group.outcome, group.cause))


def _by_symptom(failures: Members) -> Iterator[tuple[Symptom, Members]]:
    for (shown, _), alike in _split(failures, lambda r: (symptom(r), r.is_shutdown)).items():
        by_message = shown.quoted and shown.outcome is not Outcome.RIG
        yield from ((by_message and _by_later_line(alike)) or {shown: alike}).items()


def _by_later_line(alike: Members) -> dict[Symptom, Members]:
    """Where messages start alike, the first line that names different causes tells them apart."""
    longest = max(len(cause_lines(result.observed.message)) for result in alike)
    for line in range(1, min(longest, _MOST_LINES)):
        parts = _split(alike, partial(symptom, line=line))
        # A line that differs for nearly every case, as a dump of its graph does, names no cause.
        is_few = 1 < len(parts) <= max(len(alike) // 2, _FEW_CAUSES)
        if is_few and all(shown.telling for shown in parts):
            return parts
    return {}


def families(case: CaseInfo) -> tuple[str, ...]:
    """The releases that stored no dialect stored no families, so those come from declarations."""
    has_no_declarations = all("." in name for name in case.operations)  # As native nodes are named.
    if case.dialect or case.families or has_no_declarations:
        return case.families
    from nncts.ops.registry import operations  # Not sooner, as it brings NumPy.

    declared = map(operations().get, case.operations)
    return tuple(op.family or op.same_as if op else "" for op in declared)


class _Run:
    """A run's families, and its passing cases' profiles by number, so that sets are cheap."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._families = {
            operation: family
            for result in results
            for operation, family in zip(
                result.case.operations, families(result.case), strict=False
            )
            if family
        }
        results = [result for result in results if result.observed.outcome is Outcome.PASS]
        self._names = sorted(result.case.name for result in results)
        self._with: dict[str | Trait, set[int]] = defaultdict(set)
        self._all: set[int] = set()
        for number, profile in enumerate(set(map(Profile.of, results))):
            self._all.add(number)
            for operation in profile.operations:
                self._with[operation].add(number)
            for trait in profile.traits:
                self._with[trait].add(number)

    def family(self, operation: str) -> str:
        return self._families.get(operation, operation)

    def span_many(self, models: Iterable[tuple[str, ...]], many: int = _MANY_FAMILIES) -> bool:
        # A model of several operations counts once, as one of them is enough to break it.
        return len({self.family(names[-1]) for names in models if names}) >= many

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


def _suspects(shown: Symptom, failures: Members, run: _Run) -> Iterator[Suspect]:
    if shown.telling:
        yield frozenset(_by_operation(failures, run)), failures
        return
    widespread, failures = _widespread(failures, run)
    by_operation = _by_operation(failures, run)
    kin: dict[tuple[str, tuple[str, ...]], dict[str, Members]] = defaultdict(dict)
    for operation, members in by_operation.items():
        classes = tuple(sorted({type_class(result.case.type) for result in members}))
        kin[run.family(operation), classes][operation] = members
    related = [[r for members in ops.values() for r in members] for ops in kin.values()]
    narrow = [part for members in related for part in _by_fault(members)]
    broad = [part for members in widespread for part in _by_fault(members)]
    for members in (*broad, *_joined_by_fault(narrow, run)):
        yield frozenset(_by_operation(members, run)), members


def _widespread(failures: Members, run: _Run) -> tuple[list[Members], Members]:
    """Sets of failures that a type, variation or mode brings to many families, and the rest."""
    left = _split(failures, Profile.of)
    holders: dict[tuple[Trait, ...], set[Profile]] = defaultdict(set)
    for profile in left:
        for size in range(3):
            for traits in combinations(sorted(profile.traits), size):
                holders[traits].add(profile)

    def against(traits: tuple[Trait, ...]) -> int:
        return len(run.having(traits))

    wide = [traits for traits, held in holders.items() if run.span_many(p.operations for p in held)]
    found = []
    for traits in sorted(wide, key=lambda t: (against(t) - len(holders[t]), len(t), t)):
        held = holders[traits] & left.keys()
        mostly_fails = len(held) >= _MOST * (len(held) + against(traits))
        many = _MANY_FAMILIES if against(traits) < against(()) else _VERY_MANY_FAMILIES
        if mostly_fails and run.span_many((profile.operations for profile in held), many):
            found.append([result for profile in held for result in left.pop(profile)])
    return found, [result for members in left.values() for result in members]


def _by_operation(failures: Members, run: _Run) -> dict[str, Members]:
    """In a model of several operations, blame the one that fails most and passes least.

    One that a case is not about takes the blame only if a case about it fails in the same way.
    """
    failing = Counter(name for p in set(map(Profile.of, failures)) for name in p.operations)
    share = {name: count / (count + len(run.of([name]))) for name, count in failing.items()}

    def blamed(result: Result) -> str:
        if result.is_shutdown:
            return _SHUTDOWN
        names = [name for name in result.case.operations if name in failing]
        names = names or ["models without operations"]
        return max(names, key=lambda name: (share.get(name, 0) * failing[name], name))

    return _split(failures, blamed)


def _by_fault(failures: Members) -> list[Members]:
    """Apart where explanations differ. Tensors too small to explain stay with their like."""
    if len({fault(result.observed) for result in failures} - {""}) < 2:
        return [failures]
    parts: dict[str, Members] = defaultdict(list)
    for members in _split(failures, lambda r: (r.case.subjects, r.case.type)).values():
        parts[_usual_fault(members)[0]] += members
    unexplained = parts.pop("", [])
    ranked = [parts[name] for name in sorted(parts, key=lambda name: (-len(parts[name]), name))]
    ranked[0] += unexplained
    return ranked


def _joined_by_fault(parts: list[Members], run: _Run) -> Iterator[Members]:
    """As one, where a single explanation is the rule in many families."""
    alike: dict[str, list[Members]] = defaultdict(list)
    for members in parts:
        name, count = _usual_fault(members)
        alike[name if 2 * count >= len(members) else ""].append(members)
    for name, similar in alike.items():
        joined = [result for members in similar for result in members]
        yield from [joined] if name and run.span_many(r.case.subjects for r in joined) else similar


def _usual_fault(members: Members) -> tuple[str, int]:
    counts = Counter(filter(None, (fault(result.observed) for result in members)))
    return min(counts.items(), key=lambda item: (-item[1], item[0]), default=("", 0))


def _subject(operations: frozenset[str], members: Members, run: _Run) -> str:
    """The operations, then those traits of all the members that set them apart from passes."""
    if operations == {_SHUTDOWN}:
        return _SHUTDOWN
    shared = frozenset.intersection(*{Profile.of(result).traits for result in members})
    many = run.span_many((name,) for name in operations)
    similar = run.having((), None if many else run.of(operations))
    chosen: list[Trait] = []
    while similar and shared and len(chosen) < _MOST_NAMED:
        left = {trait: run.having([trait], similar) for trait in shared}
        # Variations are many, so one that rules out few passes is likely shared by chance.
        useful = [t for t in shared if len(left[t]) < len(similar) / (1 + (t.rank == VARIATION))]
        if not useful:
            break
        chosen.append(min(useful, key=lambda t: (t.rank != TYPE, len(left[t]), t)))
        similar = left[chosen[-1]]
        shared = frozenset(t for t in shared if t.rank != TYPE)
    conditions = list(_conditions(sorted(chosen), operations, run))
    if similar and not chosen:
        # What sets them apart is not on record, but the names that the spec gave them may say.
        prefix = commonprefix([result.case.name for result in members])  # noqa: RUF071
        conditions += [] if run.any_starts_with(prefix) else [f"in {prefix}*"]
    name = _combination(operations, members, run) or _name(operations, run)
    return " ".join([name, *conditions])


def _combination(operations: frozenset[str], members: Members, run: _Run) -> str:
    """An operation that passes elsewhere, and fails only beside certain others, is no cause."""
    graphs = {result.case.subjects for result in members}
    smallest = min(sorted(graphs), key=len)
    shared = [name for name in smallest if all(name in graph for graph in graphs)]
    if len(shared) < 2 or not operations.issubset(shared) or not run.of(operations):
        return ""
    if len(shared) > _MOST_COMBINED:
        shared[_MOST_COMBINED - 1 :] = [f"{len(shared) - _MOST_COMBINED + 1} more"]
    return f"{_listed(shared)} together"


def _name(operations: frozenset[str], run: _Run) -> str:
    by_family: dict[str, list[str]] = defaultdict(list)
    for operation in sorted(operations):
        by_family[run.family(operation)].append(operation)
    if len(by_family) >= _MANY_FAMILIES:
        return f"{len(operations)} operations"
    words = []
    for name, names in by_family.items():
        words += names if len(names) < _MOST_NAMED else [name]
    return _listed(words)


def _conditions(traits: Sequence[Trait], operations: frozenset[str], run: _Run) -> Iterator[str]:
    # A conversion's type may be that of its output.
    what = "tensors" if set(map(run.family, operations)) == {CONVERSIONS} else "inputs"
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
        messages = {cause_line(result.observed, shown.line) for result in members}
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
