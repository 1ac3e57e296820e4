"""Which cases a command is about."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from nncts.compare.tolerances import matches
from nncts.errors import UsageError, did_you_mean
from nncts.graph.info import CaseInfo, PackedCase
from nncts.results.records import Shard
from nncts.spec.sandbox import LoadedSpec


class Facet(Struct, frozen=True):
    """Something that a case has, and that a filter can ask for."""

    noun: str
    words: Callable[[CaseInfo], Iterable[str]]
    fits: Callable[[str, str], bool]


def _same(word: str, value: str) -> bool:
    return word.lower() == value.lower()


OPERATION = Facet("the operation", lambda case: case.operations, _same)
VARIATION = Facet("the variation", lambda case: case.traits, _same)
NAME = Facet("a name like", lambda case: (case.name,), matches)
EXACT_NAME = Facet("the name", lambda case: (case.name,), str.__eq__)


class Filter(Struct, frozen=True):
    """Keeps the cases that have any of the values; or, if it excludes, those that have none."""

    flag: str
    facet: Facet
    values: tuple[str, ...]
    excludes: bool = False

    def found_in(self, case: CaseInfo) -> list[str]:
        words, fits = list(self.facet.words(case)), self.facet.fits
        return [value for value in self.values if any(fits(word, value) for word in words)]


class Selected(Struct, frozen=True):
    spec: LoadedSpec
    cases: list[tuple[int, PackedCase]]
    """With their positions in the spec. None of a spec that did not load."""
    digest: str
    """Of all the spec's cases, selected or not."""


def select(
    specs: Iterable[LoadedSpec], filters: Sequence[Filter], shard: Shard | None = None
) -> Iterator[Selected]:
    """Yields nothing until each filter value has been seen, so that a typo stops a run before it
    starts."""
    unseen = {(filter.flag, value): filter for filter in filters for value in filter.values}
    vocabulary: dict[Facet, set[str]] = {filter.facet: set() for filter in filters}
    held: list[Selected] = []
    for spec in specs:
        cases = []
        # Dealt in turn from a start that only the spec's name decides, so that shards are even
        # and a change to one spec moves no other's cases.
        start = zlib.crc32(spec.file.name.encode())
        for position, case in enumerate([] if spec.error else spec.cases):
            wanted = shard is None or (start + position) % shard.of == shard.number - 1
            for filter in filters:
                found = filter.found_in(case.info)
                wanted &= bool(found) != filter.excludes
                if unseen:
                    vocabulary[filter.facet].update(filter.facet.words(case.info))
                    for value in found:
                        unseen.pop((filter.flag, value), None)
            if wanted:
                cases.append((position, case))
        digest = zlib.crc32("".join(case.info.fingerprint for case in spec.cases).encode())
        held.append(Selected(LoadedSpec(spec.file, [], spec.problems), cases, f"{digest:08x}"))
        if not unseen:
            yield from held
            held.clear()
    for (flag, value), filter in unseen.items():
        broken = (
            f"{s.spec.file.path} did not load: {e.message}" for s in held if (e := s.spec.error)
        )
        words = vocabulary[filter.facet]
        hint = did_you_mean(value, words) or next(broken, "`nncts list` shows the cases")
        raise UsageError(f'{flag}: no case has {filter.facet.noun} "{value}"', hint)
