"""What failures can have in common, and the words for it."""

import re
from functools import cache
from typing import NamedTuple

from nncts.results.records import Mode, Observation, Outcome, Result

CONVERSIONS = "type conversions"
# Operations that drivers tend to implement with shared code.
_FAMILIES = {
    "comparisons": r"(NOT_)?EQUAL|(GREATER|LESS)(_EQUAL)?",
    "arithmetic operations": r"ADD(V2)?|SUB|MUL|DIV",
    "MAXIMUM and MINIMUM": r"MAXIMUM|MINIMUM",
    "logical operations": r"LOGICAL_.*",
    "elementwise functions": r"ABS|COS|EXP|FLOOR|LOG|NEG|ROUND|RSQRT|SIN|SQRT",
    "activations": r"RELU[16]?|ELU|HARD_SWISH|LOGISTIC|TANH",
    CONVERSIONS: r"CAST|(DE)?QUANTIZE",
    "reductions": r"REDUCE_.*|MEAN|TENSORFLOW_MAX",
    "ARGMAX and ARGMIN": r"ARGMAX|ARGMIN",
    "softmax operations": r"(LOG_)?SOFTMAX",
    "convolutions": r".*CONV(_2D)?",
    "pooling operations": r".*_POOL_2D",
    "resizing operations": r"RESIZE_.*",
    "padding operations": r"(MIRROR_)?PAD(_V2)?",
    "block rearrangements": r"(DEPTH|SPACE|BATCH)_TO_.*",
    "reshaping operations": r"RESHAPE|SQUEEZE|EXPAND_DIMS",
    "slicing operations": r"(STRIDED_)?SLICE",
    "LSTMs": r".*LSTM",
    "RNNs": r".*RNN",
    "ROI operations": r"ROI_.*",
    "control flow operations": r"IF|WHILE",
}
_SIGNAL = re.compile(r"\bSIG[A-Z]+\b")
_PARTICULARS = re.compile(r'"[^"]*"|\b0x[0-9a-fA-F]+\b|(?<![\w.:])-?\d+(\.\d+)?(e[-+]?\d+)?\b')
_CAPITALS = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_PROSE = re.compile(r"\b[A-Za-z][a-z]+\b")
_WORDS_OF_A_SENTENCE = 5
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
        return cls(case.operations, case.type, case.variations, result.mode, case.expect_failure)

    @property
    def traits(self) -> frozenset[Trait]:
        return _traits(self.type, self.variations, self.mode, self.invalid)


TYPE, INVALID, VARIATION, MODE = range(4)


@cache
def _traits(type: str, variations: tuple[str, ...], mode: Mode, invalid: bool) -> frozenset[Trait]:
    traits = {Trait(TYPE, 0, type_class(type))}
    if type != type_class(type):
        traits.add(Trait(TYPE, 1, type))
    # A variation that only changes the type says nothing more.
    retyping = re.compile(r"(channel)?quant\d|(float|int)(16|32)$", re.IGNORECASE)
    traits |= {Trait(VARIATION, 0, word) for word in variations if not retyping.match(word)}
    if mode is not Mode.PLAIN:
        traits.add(Trait(MODE, 0, f"in {mode} mode"))
    if invalid:
        traits.add(Trait(INVALID, 0, "in invalid models"))
    return frozenset(traits)


def type_class(label: str) -> str:
    if label.startswith("float"):
        return "float"
    return label.partition("_")[0]


@cache
def family(operation: str) -> str:
    """The plural name of the operation's family, or else its own name."""
    stem = operation.removesuffix("_EX")
    return next((name for name, ops in _FAMILIES.items() if re.fullmatch(ops, stem)), stem)


class Symptom(NamedTuple):
    """How a case failed, without the particulars that differ from case to case."""

    outcome: Outcome
    words: str
    telling: bool
    """Cases that share it share a cause, whatever their operations."""
    quoted: bool = False
    """The words are those of a message, with blanks for its particulars."""


def symptom(result: Result) -> Symptom:
    observed, outcome = result.observed, result.observed.outcome
    if observed.flaky:
        return Symptom(outcome, "flaky", telling=False)
    if outcome is Outcome.TIMEOUT:
        return Symptom(outcome, "", telling=False)
    if outcome is Outcome.CRASH and (signal := _SIGNAL.search(observed.message)):
        return Symptom(outcome, signal[0], telling=False)
    if observed.mismatches:
        kind = observed.mismatches[0].kind
        return Symptom(outcome, "" if kind == "values" else _FORMS.get(kind, kind), telling=False)
    words = _PARTICULARS.sub("_", first_line(observed))
    words = _CAPITALS.sub(lambda word: "_" if word[0] in result.case.operations else word[0], words)
    # A bare status code is the same for every cause.
    sentence = outcome is not Outcome.CRASH and len(_PROSE.findall(words)) >= _WORDS_OF_A_SENTENCE
    return Symptom(outcome, words, sentence or outcome is Outcome.RIG, quoted=True)


def first_line(observed: Observation) -> str:
    line = observed.message.strip().partition("\n")[0]
    return line if len(line) <= _LONGEST_SYMPTOM else line[: _LONGEST_SYMPTOM - 3] + "..."


def fault(observed: Observation) -> str:
    """The name of the simple fault that explains the wrong values, if one does."""
    return next((m.explanation.partition(":")[0] for m in observed.mismatches if m.explanation), "")
