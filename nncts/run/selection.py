"""Which cases a command is about."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from nncts.errors import UsageError, did_you_mean
from nncts.graph.filters import Facet, Filter, passes
from nncts.graph.info import PackedCase
from nncts.results.records import Mode, Shard
from nncts.run.messages import Job
from nncts.run.sampling import sampling_order
from nncts.spec.sandbox import LoadedSpec


class Selected(Struct, frozen=True):
    spec: LoadedSpec
    cases: list[tuple[int, PackedCase]]
    """With their positions in the spec. None of a spec that did not load."""
    digest: str
    """Of the names and fingerprints of all its cases, in order; alike in every shard."""

    def jobs(self, modes: Sequence[Mode]) -> Iterator[Job]:
        for position, case in self.cases:
            yield from (Job(self.spec.file.id, position, case, mode) for mode in modes)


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
            for filter in filters if unseen else ():
                vocabulary[filter.facet].update(filter.words(case.info))
                for value in filter.found_in(case.info):
                    unseen.pop((filter.flag, value), None)
            dealt = shard is None or (start + position) % shard.of == shard.number - 1
            if dealt and (not filters or passes(case.info, filters)):
                cases.append((position, case))
        marks = [case.info.name + case.info.fingerprint for case in spec.cases]
        digest = zlib.crc32("".join(marks).encode())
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
        raise UsageError(f'{flag}: no case has {filter.facet} "{value}"', hint)


def sample(
    selection: Iterable[Selected],
    size: int,
    filters: Sequence[Filter] = (),
    shard: Shard | None = None,
    eligible: Callable[[Selected, int, PackedCase], bool] = lambda selected, position, case: True,
) -> Iterator[Selected]:
    """The selection, cut down to a sample of it, or to a shard of that sample."""
    specs = list(selection)
    places = [
        (each.spec.file, position, case.info)
        for each in specs
        for position, case in each.cases
        if eligible(each, position, case)
    ]
    named = [f for f in filters if f.facet is Facet.OPERATION and not f.excludes]
    focus = [name for filter in named for name in filter.values]
    order = sampling_order([(file.id, info) for file, _, info in places], focus)
    picks = [(places[at][0].id, places[at][1]) for at in islice(order, min(size, len(places)))]
    dealt = set(picks[shard.number - 1 :: shard.of] if shard else picks)
    for each in specs:
        yield replace(each, cases=[c for c in each.cases if (each.spec.file.id, c[0]) in dealt])
