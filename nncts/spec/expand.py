"""A spec's examples as cases, in Android's order and with Android's names."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from nncts.graph.case import Case
from nncts.graph.info import Lifetimes
from nncts.spec.draft import Draft, Drafter
from nncts.spec.encode import Report, encode, encode_bounds
from nncts.spec.language.example import Example
from nncts.spec.language.lifetimes import AllInputsAsInternalCoverter, AllTensorsAsInputsConverter
from nncts.spec.language.place import SpecError
from nncts.spec.language.variations import ModelVariation
from nncts.spec.messages import Problem, Request


class Variant(Struct, frozen=True, gc=False):
    """What tells a case from the others that share its model and values."""

    name: str
    variations: tuple[str, ...]
    lifetimes: Lifetimes


class _Choice(Struct, frozen=True):
    variation: ModelVariation
    word: str
    tags: tuple[str, ...]


def _choices(variations: Sequence[ModelVariation]) -> list[_Choice]:
    return [_Choice(v, v.word(), tuple(tag for tag in v.tags() if tag)) for v in variations]


_LIFETIMES = [
    _choices([ModelVariation(), AllTensorsAsInputsConverter()]),
    _choices([ModelVariation(), AllInputsAsInternalCoverter()]),
]


class _CaseNames:
    """Gives a repeated name the suffix _2, _3 and so on."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self._tried: Counter[str] = Counter()

    def unique(self, *words: str) -> str:
        name = stem = "_".join(filter(None, words))
        while name in self.taken:
            self._tried[stem] += 1
            name = f"{stem}_{self._tried[stem] + 1}"
        self.taken.add(name)
        return name


def expand(
    examples: Sequence[Example], request: Request, report: Report
) -> Iterator[tuple[Case, list[Variant]]]:
    """Each distinct model with its values, as a nameless case, and the variants to make of it."""
    names, limit = _CaseNames(), request.limits.cases
    too_many = f"it makes more than the limit of {limit:,} cases (limits.cases)"
    for example, levels in _in_android_order(examples):
        if len(example.feeds) * math.prod(map(len, example.variations)) > limit:
            raise SpecError(too_many, example.line)
        if not (example.feeds and example.model.operations and example.model.GetOutputs()):
            raise SpecError("an example needs values, an operation and an output", example.line)
        if example.bounds and example.variations:
            raise SpecError("an example with bounds cannot have variations", example.line)
        parts = request.name, example.model.name, example.name
        stem = [str(part) for part in parts if part is not None]
        for feed in example.feeds:
            drafter = Drafter(outputs_may_lack_values=request.draft or example.expectFailure)
            first = drafter.draft(example.model, feed)
            for mistake in drafter.mistakes:
                report(Problem(mistake.line, str(mistake)))
            varied = () if drafter.mistakes else _vary(first, levels)
            # Ids are safe to compare, since `draft` keeps the last one's slots alive.
            for _, alike in groupby(varied, lambda each: (id(each[0].slots), each[0].relaxed)):
                variants = []
                for draft, words, tags in alike:
                    if len(names.taken) == limit:
                        raise SpecError(too_many, example.line)
                    variations = tuple(dict.fromkeys(tags + ("relaxed",) * draft.relaxed))
                    name = names.unique(*stem, *words)
                    variants.append(Variant(name, variations, draft.lifetimes))
                yield _case(example, draft, report), variants


def _case(example: Example, draft: Draft, report: Report) -> Case:
    return Case(
        "",
        *encode(draft, report),
        expect_failure=bool(example.expectFailure),
        distribution_tolerance=float(example.expectedMultinomialDistributionTolerance),
        line=example.line,
        allows_unknown_shapes=bool(example.testDynamicOutputShape),
        bounds=encode_bounds(draft, example.bounds, example.line) if example.bounds else (),
    )


def _in_android_order(examples: Sequence[Example]) -> Iterator[tuple[Example, list[list[_Choice]]]]:
    """Examples with one model, name and set of variations follow the first of them, and share its
    lifetime variations. This decides which case gets which suffix."""
    groups: dict[object, list[Example]] = {}
    for example in examples:
        key = example.model, example.name, tuple(map(tuple, example.variations))
        groups.setdefault(key, []).append(example)
    for group in groups.values():
        first = group[0]
        try:
            levels = [_choices(variations) for variations in first.variations]
        except SpecError as error:
            raise SpecError(str(error), error.line or first.line) from None
        single = len(first.model.operations) == 1
        sampled = first.expectedMultinomialDistributionTolerance
        if single and first.testLifeTimeVariation and not sampled:
            levels += _LIFETIMES
        for example in group:
            yield example, [] if example.bounds else levels


def _vary(
    draft: Draft,
    levels: Sequence[Sequence[_Choice]],
    words: tuple[str, ...] = (),
    tags: tuple[str, ...] = (),
) -> Iterator[tuple[Draft, tuple[str, ...], tuple[str, ...]]]:
    """Every combination of one choice from each level. Those that start alike share that work."""
    if not levels:
        yield draft, words, tags
        return
    for choice in levels[0]:
        try:
            varied = choice.variation.apply(draft)
        except (SpecError, TypeError, ValueError) as error:
            raise SpecError(str(error), choice.variation.line) from None
        if varied is not None:
            yield from _vary(varied, levels[1:], (*words, choice.word), tags + choice.tags)
