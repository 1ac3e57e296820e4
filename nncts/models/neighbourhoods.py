"""The small groups of nodes that a runtime might fuse."""

from collections.abc import Iterator

from nncts.convert.native.operators import DEQUANTIZES, EXPANDS_WEIGHTS, QUANTIZES
from nncts.graph.cut import Wiring
from nncts.models.trace import Trace

_CONE_SIZES = (3, 5, 12)
"""A convolution with its bias and activation; GELU spelled out; a normalization or attention."""


def neighbourhoods(trace: Trace, wiring: Wiring) -> Iterator[list[int]]:
    """For each node in turn: its QDQ group, it with each producer, and its nearest ancestors.

    The quantize and dequantize nodes around a node go wherever that node goes, and do not count.
    """
    operations, nodes = trace.model.main.operations, trace.nodes

    def usable(at: int, near: int) -> bool:
        return not nodes[at].declined and nodes[at].scope == nodes[near].scope

    def is_wrapping(at: int) -> bool:
        kind = operations[at].type
        return kind in QUANTIZES | DEQUANTIZES or (kind in EXPANDS_WEIGHTS and trace.is_folded(at))

    def group(at: int) -> list[int]:
        before = [
            p
            for p in wiring.producers(at)
            if is_wrapping(p) and operations[p].type not in QUANTIZES
        ]
        after = [c for c in wiring.consumers(at) if operations[c].type in QUANTIZES]
        return [at, *(other for other in before + after if usable(other, at))]

    def producers(at: int) -> Iterator[tuple[int, list[int]]]:
        """Each, with the wrapping nodes on the way to it."""
        for producer in wiring.producers(at):
            if usable(producer, at) and not trace.is_folded(producer):
                if not is_wrapping(producer):
                    yield producer, []
                else:
                    yield from ((far, [producer, *way]) for far, way in producers(producer))

    for at in range(len(operations)):
        if nodes[at].declined or trace.is_folded(at):
            continue
        if is_wrapping(at):  # Requantizations in a row are merged.
            yield from ([p, at] for p in wiring.producers(at) if is_wrapping(p) and usable(p, at))
            continue
        yield sorted(group(at))
        nearest = dict(producers(at))
        for producer, way in nearest.items():
            yield sorted({*group(producer), *way, *group(at)})
        members, count = set(group(at)), 1
        while nearest and count < _CONE_SIZES[-1]:
            # The latest first, so that no path leaves the group and comes back.
            latest = max(nearest)
            members.update(group(latest), nearest.pop(latest))
            for producer, way in producers(latest):
                nearest[producer] = nearest.get(producer, []) + way
            count += 1
            if count in _CONE_SIZES or not nearest:
                yield sorted(members)
