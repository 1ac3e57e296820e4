"""Sorts a campaign's failures by cause, and shrinks one case for each."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from nncts.fuzz.build import Fuzzed, Step, replay
from nncts.fuzz.choices import Discard
from nncts.fuzz.generate import Generator
from nncts.fuzz.shrink import Attempt, Failure, Shrinker, with_other_values
from nncts.results.groups import group_failures
from nncts.results.records import Outcome, Result
from nncts.results.traits import Symptom, family, type_class

MOST_CAUSES = 50

Site = tuple[str, str]
"""An operation, and the class of its type."""


def _site(step: Step) -> Site:
    return step.op, type_class(step.choices["type"].label)


def _are_related(one: Step, other: Step) -> bool:
    """One operation in two types, or two of a family in one class of types."""
    siblings = family(one.op) == family(other.op) and _site(one)[1] == _site(other)[1]
    return siblings or one.op == other.op


def _features(steps: Sequence[Step]) -> set[str]:
    """The kinds of options that are in use, such as "dilation" or "nchw"."""
    return {
        value if isinstance(value, str) else key.partition("_")[0]
        for step in steps
        for key, value in step.choices.items()
        if "." not in key and type(value) in (bool, int, str)
        if value != step.simplest_first[key][0]
    }


class Cause(Struct, eq=False):
    versions: list[Failure]
    """One of its failures, ever smaller."""
    members: list[Result]
    group: int
    """That of the reports, for its first member."""
    places: list[set[Site]]
    """Where it is known to strike. Each has several sites only if it takes a graph."""
    features: set[str]

    @classmethod
    def of(cls, versions: list[Failure], group: int) -> "Cause":
        steps = versions[-1].fuzzed.steps
        return cls(versions, [], group, [set(map(_site, steps))], _features(steps))

    @property
    def minimal(self) -> Failure:
        return self.versions[-1]

    def explains(self, symptom: Symptom, steps: Sequence[Step]) -> bool:
        if symptom != self.minimal.symptom:
            return False
        # Graphs are too many to shrink each of those that the driver refuses in the same words.
        if symptom.telling and len(steps) > 1:
            return True
        sites = set(map(_site, steps))
        return any(place <= sites for place in self.places) and self.features <= _features(steps)


class Inquiry:
    def __init__(self, generator: Generator, attempt: Attempt) -> None:
        self._generator, self._attempt = generator, attempt
        self._causes: list[Cause] = []

    def causes(self, results: Sequence[Result]) -> list[Cause]:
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

    def _cause_of(self, failure: Failure, group: int) -> Cause | None:
        if known := self._known(failure):
            return known
        if len(self._causes) >= MOST_CAUSES:
            return None
        again = next(self._again(failure.fuzzed), None)
        if again is None:
            return None
        known = self._known(again) or self._by_analogy(again, group)
        if known:
            return known
        versions = Shrinker(again, self._attempt).shrink()
        known = self._known(versions[-1]) or self._by_analogy(versions[-1], group)
        return known or self._admit(Cause.of(versions, group))

    def _known(self, failure: Failure) -> Cause | None:
        symptom, steps = failure.symptom, failure.fuzzed.steps
        return next((cause for cause in self._causes if cause.explains(symptom, steps)), None)

    def _again(self, fuzzed: Fuzzed) -> Iterator[Failure]:
        """Those that fail of a graph's operations, each alone on the same values, and the whole."""
        for step in fuzzed.steps if len(fuzzed.steps) > 1 else ():
            if alone := self._failing(fuzzed.case.name, [step]):
                yield alone
        if whole := self._failing(fuzzed.case.name, fuzzed.steps):
            yield whole

    def _failing(self, name: str, steps: Sequence[Step]) -> Failure | None:
        try:
            fuzzed = replay(name, steps)
        except Discard:
            return None
        result = self._attempt(fuzzed)
        outcome = result.observed.outcome
        return Failure(fuzzed, result) if outcome.failed and outcome is not Outcome.RIG else None

    def _by_analogy(self, failure: Failure, group: int) -> Cause | None:
        return next((cause for cause in self._causes if self._extend(cause, failure, group)), None)

    def _extend(self, cause: Cause, failure: Failure, group: int) -> bool:
        """Whether a related cause's minimal case also fails with these operations and types."""
        models, steps = cause.minimal.fuzzed.steps, failure.fuzzed.steps
        if len(models) != len(steps) or cause.minimal.symptom != failure.symptom:
            return False
        is_related = cause.group == group or all(map(_are_related, models, steps))
        if not (is_related and cause.features <= _features(steps)):
            return False
        swapped = [
            replace(model, op=step.op).changed({"type": step.choices["type"]})
            for model, step in zip(models, steps, strict=True)
        ]
        for version in with_other_values(swapped):
            analogue = self._failing(failure.fuzzed.case.name, version)
            if analogue and analogue.symptom == failure.symptom:
                cause.places.append(set(map(_site, steps)))
                return True
        return False

    def _admit(self, new: Cause) -> Cause:
        """It takes over the earlier causes that turn out to be special cases of it."""
        for old in list(self._causes):
            covers = new.explains(old.minimal.symptom, old.minimal.fuzzed.steps)
            if covers or (
                new.features < old.features and self._extend(new, old.minimal, old.group)
            ):
                self._causes.remove(old)
                new.members += old.members
                new.places += old.places
        self._causes.append(new)
        return new
