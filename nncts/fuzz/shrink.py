"""Makes a failing case smaller and plainer, for as long as it fails in the same way.

The shrinker edits the choices that made a case, never its tensors, and builds the case again from
them. So each version is valid, and has its own expected values from `ref`. Each choice lists its
options with the simplest first. A version is kept only if it fails with the same symptom and is no
larger, by its number of calls and then by its number of elements; a tiny case may grow a little.

A round has four passes. It drops calls, as a model file's nodes are dropped; a later call then gets
the lost result as data. It makes all of a call's choices the simplest except one, since most faults
depend on a single choice. It resets sizes, and then all choices, by halves. Last, it lowers each
choice that is left on its own. Rounds repeat until one changes nothing.

Suppose that a driver ignores dilation, and fails a 2x9x7x16 CONV_2D with dilation 3 that feeds a
RELU. The first pass drops the RELU. The second keeps nothing, because the fault needs two choices:
a dilation, and a filter of several taps. Halving resets all the others. The last pass lowers the
dilation to 2 and the filter to two taps, which leaves an input of three values.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from nncts.fuzz.build import Fuzzed, RecordedCall, replay
from nncts.fuzz.choices import Discard
from nncts.graph.case import fingerprint
from nncts.graph.cut import Wiring
from nncts.reduce.search import fewest_nodes
from nncts.results.records import Mode, Outcome, Result
from nncts.results.traits import Symptom, symptom, type_class

# For one failure. Counts and not times, so that the result does not depend on the machine.
_MOST_TRIES = 3000
_MOST_RESTARTS = 20
_OTHER_VALUES = 3
"""A smaller tensor has fewer values that could fail, so several sets of them are tried."""
_MOST_OPTIONS = 8
_FEW = 40
"""Up to so many elements, a case may grow to lose an option, which would else mark a new cause."""


class Failure(Struct, frozen=True):
    fuzzed: Fuzzed
    result: Result

    @property
    def symptom(self) -> Symptom:
        return symptom(self.result)


Attempt = Callable[[Fuzzed], Result]


def with_other_values(
    steps: Sequence[RecordedCall], others: int = _OTHER_VALUES
) -> Iterator[list[RecordedCall]]:
    """The steps as they are, and then with other numbers in their tensors."""
    for turn in range(others + 1):
        yield [_slid(step, dict.fromkeys(step.choices, turn * 101)) for step in steps]


def _slid(step: RecordedCall, distances: Mapping[str, int]) -> RecordedCall:
    """With the values of tensors, by their noise keys, taken from so much further on."""
    places = {key: place for key, place in step.choices.items() if key.endswith(".noise")}
    return step.changed({key: place + distances.get(key, 0) for key, place in places.items()})


def _to_worst(failure: Failure) -> dict[str, int]:
    """For each tensor, how far in the value lies that an elementwise operation got most wrong."""
    worst = [element for each in failure.result.observed.mismatches for element in each.worst]
    distances = {}
    for operand in failure.fuzzed.plain.model.main.operands if worst else ():
        distance, stride = 0, 1
        for index, size in zip(worst[0].index[::-1], operand.shape[::-1], strict=False):
            distance, stride = distance + stride * min(index, size - 1), stride * size
        distances[f"{operand.name}.noise"] = distance
    return distances


def _mark(fuzzed: Fuzzed) -> tuple[str, Mode]:
    return fingerprint(fuzzed.case), fuzzed.mode


class Shrinker:
    def __init__(self, failure: Failure, attempt: Attempt) -> None:
        self._best, self._attempt = failure, attempt
        self._versions = [failure]
        self._tries = self._restarts = 0
        self._seen = {_mark(failure.fuzzed)}

    def shrink(self) -> list[Failure]:
        """The versions that failed, the smallest last."""
        before = None
        while self._best is not before and self._may_go_on:
            before = self._best
            self._drop_steps()
            for position in range(len(self._steps)):
                self._reset_all_but_one(position)
                keys = list(self._simpler(position))
                self._reset(position, [key for key in keys if key.endswith((".size", ".rank"))])
                self._reset(position, keys)
                for key in keys:
                    self._lower(position, key)
        return self._versions

    @property
    def _may_go_on(self) -> bool:
        return self._tries < _MOST_TRIES and self._restarts < _MOST_RESTARTS

    @property
    def _steps(self) -> tuple[RecordedCall, ...]:
        return self._best.fuzzed.steps

    def _drop_steps(self) -> None:
        numbers = [step.number for step in self._steps]
        wiring = Wiring(self._best.fuzzed.plain.model.main)

        def fails(places: Sequence[int]) -> bool:
            kept = {numbers[place] for place in places}
            return self._try([step for step in self._steps if step.number in kept])

        fewest_nodes(range(len(numbers)), wiring.components, fails)

    def _simpler(self, position: int) -> dict[str, list[Any]]:
        """For each of a step's choices that could be simpler, the options, the simplest first."""
        step, found = self._steps[position], {}
        for key, value in step.choices.items():
            options = list(dict.fromkeys(step.simplest_first[key]))
            if key == "type":  # Floats and integers take different paths, with bugs of their own.
                options = [t for t in options if type_class(t.label) == type_class(value.label)]
            if key.endswith(".size"):
                options = sorted({*(size for size in options if size < value), value - 1} - {0})
            elif value in options:
                options = options[: options.index(value)]
            if options:
                found[key] = options
        return found

    def _reset_all_but_one(self, position: int) -> None:
        """Most faults hang on one choice, and attempts that pass are cheap."""
        simplest = {key: options[0] for key, options in self._simpler(position).items()}
        for spared in None, *simplest:
            steps = list(self._steps)
            steps[position] = steps[position].changed(
                {key: option for key, option in simplest.items() if key != spared}
            )
            if self._try(steps):
                return

    def _reset(self, position: int, keys: Sequence[str]) -> None:
        """Make many choices the simplest at once, since each success may cost a restart."""
        simpler = self._simpler(position)
        keys = [key for key in keys if key in simpler]
        if len(keys) > 1 and not self._change(position, {key: simpler[key][0] for key in keys}):
            self._reset(position, keys[: len(keys) // 2])
            self._reset(position, keys[len(keys) // 2 :])

    def _lower(self, position: int, key: str) -> None:
        options = self._simpler(position).get(key, [])
        for option in options if key.endswith(".size") else options[:_MOST_OPTIONS]:
            if self._change(position, {key: option}):
                return

    def _change(self, position: int, changes: Mapping[str, Any]) -> bool:
        steps = list(self._steps)
        steps[position] = steps[position].changed(changes)
        restarts = self._restarts
        if self._try(steps):
            return True
        if self._best.result.observed.outcome is not Outcome.MISMATCH or self._restarts > restarts:
            return False
        distances = _to_worst(self._best)
        return any(map(self._try, with_other_values([_slid(step, distances) for step in steps])))

    def _try(self, steps: Sequence[RecordedCall]) -> bool:
        if not self._may_go_on:
            return False
        self._tries += 1
        best = self._best
        try:
            fuzzed = replay(best.fuzzed.case.name, steps)
        except Discard:
            return False
        mark = _mark(fuzzed)
        if mark == (
            best.result.case.fingerprint,
            best.result.mode,
        ):  # The choice made no difference.
            is_news = [step.choices for step in fuzzed.steps] != [s.choices for s in self._steps]
            self._best = self._versions[-1] = Failure(fuzzed, best.result) if is_news else best
            return is_news
        if mark in self._seen or fuzzed.size > max(best.fuzzed.size, (len(self._steps), _FEW)):
            return False
        self._seen.add(mark)
        failure = Failure(fuzzed, self._attempt(fuzzed))
        outcome = failure.result.observed.outcome
        self._restarts += outcome in (Outcome.CRASH, Outcome.TIMEOUT, Outcome.RIG)
        if failure.symptom != best.symptom:
            return False
        self._best = failure
        self._versions.append(failure)
        return True
