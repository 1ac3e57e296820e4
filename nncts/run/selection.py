"""Which cases a command is about."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from nncts.errors import UsageError, did_you_mean
from nncts.graph.filters import Facet, Filter, passes
from nncts.graph.info import PackedCase
from nncts.results.records import Mode, Shard
from nncts.run.messages import Job
from nncts.spec.sandbox import LoadedSpec


class Selected(Struct, frozen=True):
    spec: LoadedSpec
    cases: list[tuple[int, PackedCase]]
    """With their positions in the spec. None of a spec that did not load."""
    digest: str
    """Of the fingerprints that the sandbox gave, and their positions; alike in every shard."""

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
        marks = [case.info.fingerprint or "-" for case in spec.cases]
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
