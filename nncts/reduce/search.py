"""The searches, which know nothing of graphs but what their callers tell them.

Both are greedy: a smaller version that still fails replaces the current one, so the result always
fails, and no single further step keeps it failing.

Say the nodes are A to H, and the driver is wrong only where E reads D. Dropping the run A to D
makes it pass, and so does dropping E to H. Of the runs of two, A and B can go, then G and H. Of
the single nodes, C and F can go, which leaves D and E. Whenever the rest falls into pieces that
share no tensor, each piece is tried alone, so nothing unconnected is left over.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from nncts.graph.cut import Crop

Nodes = Sequence[int]


def fewest_nodes(
    nodes: Nodes, pieces: Callable[[Nodes], Sequence[Nodes]], fails: Callable[[Nodes], bool]
) -> list[int]:
    """`nodes` fail, and are in running order. `pieces` splits nodes into connected ones."""
    best, tried = list(nodes), {tuple(nodes), ()}

    def take(candidate: Nodes) -> bool:
        nonlocal best
        if tuple(candidate) in tried:
            return False
        tried.add(tuple(candidate))
        if not fails(candidate):
            return False
        best = list(candidate)
        any(map(take, sorted(pieces(best), key=len)))
        return True

    any(map(take, sorted(pieces(best), key=len)))
    length = len(best) // 2
    while length:
        before, start = len(best), 0
        while start < len(best):
            if not take(best[:start] + best[start + length :]):
                start += length
        if length > 1 or len(best) == before:
            length = min(length // 2, len(best) // 2) or int(length > 1)
    return best


def tightest_crops(
    sizes: Iterable[int],
    worst: Callable[[], Sequence[int]],
    fails: Callable[[Sequence[Crop]], bool],
) -> list[Crop]:
    """`sizes` are those of the axes. `worst` gives the latest failure's worst element."""
    crops: list[Crop] = []
    waiting = {size for size in sizes if size > 1}
    while waiting:
        size = max(waiting)
        waiting.remove(size)
        if crop := next((c for c in _crops(size, worst()) if fails([*crops, c])), None):
            crops.append(crop)
            waiting |= {crop.length} - {1}
    return crops


def _crops(size: int, worst: Sequence[int]) -> Iterator[Crop]:
    """The shortest first: around the worst element, or else at the start or the end."""
    for length in sorted({1, 2, 4, size // 8, size // 2} & set(range(1, size))):
        starts = [min(index, size - length) for index in worst if index < size]
        for start in dict.fromkeys([0, *starts, size - length]):
            yield from (Crop(size, start, length, constants) for constants in (False, True))
