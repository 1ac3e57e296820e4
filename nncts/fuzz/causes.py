"""Sorts a campaign's failures by cause, and shrinks one case for each."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from nncts.fuzz.build import Fuzzed, RecordedCall, replay
from nncts.fuzz.choices import Discard
from nncts.fuzz.generate import Generator
from nncts.fuzz.random_call import BEYOND
from nncts.fuzz.shrink import Attempt, Failure, Shrinker, with_other_values
from nncts.ops.registry import lookup
from nncts.results.groups import group_failures
from nncts.results.records import Outcome, Result
from nncts.results.traits import Symptom, type_class

_OTHER_VALUES = 11
"""For a minimal case in another type, whose one element may well come out right by chance."""
_MANY_PLACES = 12
"""A refusal in the same words of so many plain operations is one of them all."""
_MOST_CAUSES = 50
_MOST_GRAPH_CAUSES = 10
"""A driver that mishandles all graphs would have one for each pair of operations."""

Site = tuple[str, str]
"""An operation, and the class of its type."""


def _site(step: RecordedCall) -> Site:
    return step.op, type_class(step.choices["type"].label)


def _families(sites: Iterable[Site]) -> set[Site]:
    return {(lookup(op).family or lookup(op).same_as or op, kind) for op, kind in sites}


def _are_related(one: RecordedCall, other: RecordedCall) -> bool:
    """One operation in two types, or two of a family in one class of types."""
    return one.op == other.op or len(_families(map(_site, (one, other)))) == 1


def _features(steps: Sequence[RecordedCall]) -> set[str]:
    """The kinds of options that are in use, such as "dilation" or "nchw"."""
    return {
        value if isinstance(value, str) else key.partition("_")[0]
        for step in steps
        for key, value in step.choices.items()
        if "." not in key and type(value) in (bool, int, str)
        if value != step.simplest_first[key][0]
    }


class FailureCause(Struct, eq=False):
    versions: list[Failure]
    """One of its failures, ever smaller."""
    members: list[Result]
    group: int
    """That of the reports, for its first member."""
    places: list[set[Site]]
    """Where it is known to strike. Each has several sites only if it takes a graph."""
    features: set[str]

    @classmethod
    def of(cls, versions: list[Failure], group: int) -> "FailureCause":
        steps = versions[-1].fuzzed.steps
        return cls(versions, [], group, [set(map(_site, steps))], _features(steps))

    @property
    def minimal(self) -> Failure:
        return self.versions[-1]

    def explains(self, symptom: Symptom, steps: Sequence[RecordedCall]) -> bool:
        if symptom != self.minimal.symptom:
            return False
        # Graphs are too many to shrink each of those that the driver refuses in the same words.
        is_general = not self.features and len(self.places) >= _MANY_PLACES
        if symptom.telling and (len(steps) > 1 or is_general):
            return True
        sites, places = set(map(_site, steps)), self.places
        # Siblings that die alike nearly always share code, and each test would cost a restart.
        if symptom.outcome in (Outcome.CRASH, Outcome.TIMEOUT):
            sites, places = _families(sites), list(map(_families, places))
        elif len(steps) > 1 and len(self.minimal.fuzzed.steps) == 1:
            return False  # The graph may only happen to hold that operation, so it is tried alone.
        return any(place <= sites for place in places) and self.features <= _features(steps)

    def may_cover(self, other: "FailureCause") -> bool:
        """Just as many features in another class of types suggest a bug of its own."""
        ours, theirs = (_site(cause.minimal.fuzzed.steps[0])[1] for cause in (self, other))
        return self.features < other.features or ours == theirs


class CauseFinder:
    def __init__(self, generator: Generator, attempt: Attempt) -> None:
        self._generator, self._attempt = generator, attempt
        self._causes: list[FailureCause] = []
        self.unrepeated: list[Result] = []
        """The failures that did not happen again."""

    def causes(self, results: Sequence[Result]) -> list[FailureCause]:
        """A failure that does not happen again, or is past the limit of causes, is in none."""
        failed = [
            (len(result.case.operations), result.position, number, result)
            for number, group in enumerate(group_failures(results))
            if group.outcome is not Outcome.RIG
            for result in group.members
        ]
        # Single operations first: their causes explain most graphs.
        for _, position, group, result in sorted(failed):
            if cause := self._cause_of(Failure(self._generator.case(position), result), group):
                cause.members.append(result)
        return self._causes

    def _cause_of(self, failure: Failure, group: int) -> FailureCause | None:
        is_single = len(failure.fuzzed.steps) == 1
        known = self._known(failure) or (self._by_analogy(failure, group) if is_single else None)
        if known:
            return known
        if len(self._causes) >= _MOST_CAUSES:
            return None
        again = next(self._again(failure.fuzzed), None)
        if again is None:
            self.unrepeated.append(failure.result)
            return None
        if not is_single and (known := self._known(again) or self._by_analogy(again, group)):
            return known
        graphs = sum(len(cause.minimal.fuzzed.steps) > 1 for cause in self._causes)
        if len(again.fuzzed.steps) > 1 and graphs >= _MOST_GRAPH_CAUSES:
            return None
        versions = Shrinker(again, self._attempt).shrink()
        known = self._known(versions[-1]) or self._by_analogy(versions[-1], group)
        return known or self._admit(FailureCause.of(versions, group))

    def _known(self, failure: Failure) -> FailureCause | None:
        symptom, steps = failure.symptom, failure.fuzzed.steps
        return next((cause for cause in self._causes if cause.explains(symptom, steps)), None)

    def _again(self, fuzzed: Fuzzed) -> Iterator[Failure]:
        """Those that fail of a graph's operations, each alone on the same values, and the whole."""
        for step in fuzzed.steps if len(fuzzed.steps) > 1 else ():
            if alone := self._failing(fuzzed.case.name, [step]):
                yield alone
        if whole := self._failing(fuzzed.case.name, fuzzed.steps):
            yield whole

    def _failing(self, name: str, steps: Sequence[RecordedCall]) -> Failure | None:
        try:
            fuzzed = replay(name, steps)
        except Discard:
            return None
        result = self._attempt(fuzzed)
        outcome = result.observed.outcome
        return Failure(fuzzed, result) if outcome.failed and outcome is not Outcome.RIG else None

    def _by_analogy(self, failure: Failure, group: int) -> FailureCause | None:
        return next((cause for cause in self._causes if self._extend(cause, failure, group)), None)

    def _extend(self, cause: FailureCause, failure: Failure, group: int) -> bool:
        """Whether a related cause's minimal case also fails with these operations and types."""
        models, steps = cause.minimal.fuzzed.steps, failure.fuzzed.steps
        if len(models) != len(steps) or cause.minimal.symptom != failure.symptom:
            return False
        is_related = cause.group == group or all(map(_are_related, models, steps))
        if not (is_related and cause.features <= _features(steps)):
            return False
        swapped = [
            replace(model, op=step.op).changed({key: step.choices[key] for key in ("type", BEYOND)})
            for model, step in zip(models, steps, strict=True)
        ]
        name = failure.fuzzed.case.name
        analogues = (
            self._failing(name, version) for version in with_other_values(swapped, _OTHER_VALUES)
        )
        recurs = any(analogue and analogue.symptom == failure.symptom for analogue in analogues)
        if recurs:
            cause.places.append(set(map(_site, steps)))
        return recurs

    def _admit(self, new: FailureCause) -> FailureCause:
        """It takes over the earlier causes that turn out to be special cases of it."""
        for old in list(self._causes):
            if new.explains(old.minimal.symptom, old.minimal.fuzzed.steps) or (
                new.may_cover(old) and self._extend(new, old.minimal, old.group)
            ):
                self._causes.remove(old)
                new.members += old.members
                new.places += old.places
        self._causes.append(new)
        return new
