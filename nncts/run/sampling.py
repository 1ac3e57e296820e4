"""`--sample`: the few cases that cover the most.

Each pick is the case that adds most to what the earlier picks cover. A new operation counts above
all else, then a new type of an operation, then the number of new forms, then a new example. Nothing
else decides but the cases' summaries, so every run and machine picks alike.
"""

import heapq
import zlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import chain, cycle

from nncts.graph.info import CaseInfo
from nncts.graph.parts import Scope

_Gain = tuple[float, ...]


class _Candidate:
    def __init__(self, spec: str, case: CaseInfo, focus: Collection[str], commonness: int) -> None:
        names = [name for name in case.subjects if name.rpartition(".")[2].lower() in focus]
        self.operations = frozenset(names or case.subjects)
        self.computes = not (case.expect_failure or Scope.FOLDED in case.variations)
        typed = self.operations if self.computes and len(self.operations) == 1 else ()
        self.types = {(name, case.type) for name in typed}
        own = (*case.variations, *["invalid"] * case.expect_failure)
        self.forms = set(case.forms if self.computes else ())
        self.variations = {(self.operations, "variation", word) for word in own}
        self.example = spec, case.line, case.nodes
        self.commonness = commonness
        self.size = len(case.operations)
        self.ties = len(case.forms), -len(case.variations), zlib.crc32(case.name.encode())

    def gain(self, covered: set[Hashable]) -> _Gain:
        """It never grows as more is covered."""
        forms = len(self.forms - covered)
        if not self.operations <= covered:
            # Alone and in the commonest type, it is likeliest to run on a driver that has it.
            repeated = len(self.operations & covered)
            return 1, -repeated, self.computes, -self.size, self.commonness, forms, *self.ties
        return (
            0,
            not self.types <= covered,
            forms,
            not self.variations <= covered,
            self.example not in covered,
            *self.ties,
        )

    def cover(self, covered: set[Hashable]) -> None:
        covered.update(self.operations, self.types, self.forms, self.variations)
        covered.add(self.example)


def sampling_order(
    cases: Sequence[tuple[str, CaseInfo]], focus: Collection[str] = ()
) -> Iterator[int]:
    """The places of all the cases, each given with its spec's name, the best sample first.

    `focus` has the operations that were asked for by name. Others then only accompany them.
    """
    types = Counter(case.type for _, case in cases)
    focus = {name.rpartition(".")[2].lower() for name in focus}
    candidates = [_Candidate(spec, case, focus, types[case.type]) for spec, case in cases]
    covered: set[Hashable] = set()

    def best_first(places: Collection[int]) -> Iterator[int]:
        def entry(place: int) -> tuple[_Gain, int]:
            return tuple(-part for part in candidates[place].gain(covered)), place

        # Since gains only shrink, a case whose gain is still as the heap has it is the best.
        heap = sorted(map(entry, places))
        while heap:
            if (fresh := entry(heap[0][1])) == heap[0]:
                candidates[fresh[1]].cover(covered)
                yield heapq.heappop(heap)[1]
            else:
                heapq.heapreplace(heap, fresh)

    left = set(range(len(cases)))
    operations = set(chain.from_iterable(each.operations for each in candidates))
    firsts = best_first(left)
    while not operations <= covered:
        left.remove(place := next(firsts))
        yield place
    # A graph of several operations is no one operation's type or form, so it would come last.
    in_graphs = {place for place in left if len(candidates[place].operations) > 1}
    singles, graphs = best_first(left - in_graphs), best_first(in_graphs)
    for turn in cycle((singles, singles, graphs)):
        if (following := next(turn, None)) is None:
            break
        yield following
    yield from chain(singles, graphs)
