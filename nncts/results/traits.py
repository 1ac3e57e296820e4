"""What failures can have in common, and the words for it."""

import re
from functools import cache
from typing import NamedTuple

from nncts.graph.types import Kind, OperandType
from nncts.results.messages import cause_lines, is_specific, wording
from nncts.results.records import Mode, Observation, Outcome, Result

_TYPE_CLASSES = {
    type.label: "float" if type.is_float else f"quant{type.bits}"
    for type in OperandType
    if type.is_float or type.is_quantized
}
_LABELS = {type.label for type in OperandType}
# Specs name a quantized variation freely after its first word, as in `quant8_mult_gt_1`.
_QUANTIZED_WORDS = {
    f"{'channel' * (type.kind is Kind.PER_CHANNEL)}quant{type.bits}"
    for type in OperandType
    if type.is_quantized
}
_SIGNAL = re.compile(r"\bSIG[A-Z]+\b")
_LONGEST_SYMPTOM = 160
_FORMS = {
    "count": "wrong number of outputs",
    "type": "wrong output type",
    "shape": "wrong output shape",
    "distribution": "wrong distribution",
}


class Trait(NamedTuple):
    """Something that is true of a case, whatever its outcome. Traits sort as they are worded."""

    rank: int
    breadth: int
    """Of two traits that fit the same cases, that with the lower number is the one to name."""
    words: str


class Profile(NamedTuple):
    """Cases with the same profile cannot be told apart by any cause."""

    operations: tuple[str, ...]
    type: str
    variations: tuple[str, ...]
    mode: Mode
    invalid: bool

    @classmethod
    def of(cls, result: Result) -> "Profile":
        case = result.case
        return cls(case.subjects, case.type, case.variations, result.mode, case.expect_failure)

    @property
    def traits(self) -> frozenset[Trait]:
        return _traits(self.type, self.variations, self.mode, self.invalid)


TYPE, INVALID, VARIATION, MODE = range(4)


@cache
def _traits(type: str, variations: tuple[str, ...], mode: Mode, invalid: bool) -> frozenset[Trait]:
    traits = {Trait(TYPE, 0, type_class(type))}
    if type != type_class(type):
        traits.add(Trait(TYPE, 1, type))
    traits |= {Trait(VARIATION, 0, name) for name in variations if not _only_retypes(name)}
    if mode is not Mode.PLAIN:
        traits.add(Trait(MODE, 0, f"in {mode} mode"))
    if invalid:
        traits.add(Trait(INVALID, 0, "in invalid models"))
    return frozenset(traits)


def _only_retypes(variation: str) -> bool:
    """Such a variation says no more than the case's type does."""
    name = variation.lower()
    return name in _LABELS or name.partition("_")[0] in _QUANTIZED_WORDS


def type_class(label: str) -> str:
    """Such as "float" or "quant8": the types that a driver tends to compute with the same code."""
    return _TYPE_CLASSES.get(label, label)


class Symptom(NamedTuple):
    """How a case failed, without the particulars that differ from case to case."""

    outcome: Outcome
    words: str
    telling: bool
    """Cases that share it share a cause, whatever their operations."""
    quoted: bool = False
    """The words are those of a message, with blanks for its particulars."""
    line: int = 0
    """Which of the message's `cause_lines` they are from."""


def symptom(result: Result, line: int = 0) -> Symptom:
    observed, outcome = result.observed, result.observed.outcome
    if observed.flaky:
        return Symptom(outcome, "flaky", telling=False)
    if outcome is Outcome.TIMEOUT:
        return Symptom(outcome, "", telling=False)
    if outcome is Outcome.CRASH and (signal := observed.signal or _named_signal(observed)):
        return Symptom(outcome, signal, telling=False)
    if observed.mismatches:
        kind = observed.mismatches[0].kind
        return Symptom(outcome, "" if kind == "values" else _FORMS.get(kind, kind), telling=False)
    words = wording(_line(observed, line), result.case.operations)[:_LONGEST_SYMPTOM]
    telling = outcome is Outcome.RIG or (outcome is not Outcome.CRASH and is_specific(words))
    return Symptom(outcome, words, telling, quoted=True, line=line)


def _named_signal(observed: Observation) -> str:
    """Another program's death reaches us as text, as does a crash in an older result file."""
    named = _SIGNAL.search(observed.message)
    return named[0] if named else ""


def _line(observed: Observation, number: int) -> str:
    lines = cause_lines(observed.message)
    return lines[min(number, len(lines) - 1)]


def cause_line(observed: Observation, number: int = 0) -> str:
    """The line of the message that gives the cause, short enough for a title."""
    line = _line(observed, number)
    return line if len(line) <= _LONGEST_SYMPTOM else line[: _LONGEST_SYMPTOM - 3] + "..."


def fault(observed: Observation) -> str:
    """The name of the simple fault that explains the wrong values, if one does."""
    # The releases that stored no `fault` began each explanation with it.
    explained = (m for m in observed.mismatches if m.explanation)
    return next((m.fault or m.explanation.partition(":")[0] for m in explained), "")
