"""Packs a spec's cases for the way out of the sandbox."""

from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec.structs import replace

from nncts.graph.case import Case, fingerprint, moved_fingerprint, packed_body, summary
from nncts.graph.filters import passes
from nncts.spec.expand import Variant
from nncts.spec.messages import MIB, Family, Request


def pack_families(
    expanded: Iterable[tuple[Case, Sequence[Variant]]], request: Request
) -> list[Family]:
    """Raises MemoryError once the cases are too large together, whichever of them are wanted."""
    families = []
    # The cases' receiver makes two more copies.
    room = request.limits.memory_mib * MIB / 3
    for case, variants in expanded:
        base = summary(case)
        infos = [replace(base, name=v.name, variations=v.variations) for v in variants]
        wanted = request.wanted
        if wanted is None or (wanted and not any(passes(info, wanted) for info in infos)):
            family = Family([(info, v.lifetimes) for info, v in zip(infos, variants, strict=True)])
            size = _data_size(case)
        else:
            digest = fingerprint(case)
            members = [
                (replace(info, fingerprint=moved_fingerprint(digest, v.lifetimes)), v.lifetimes)
                for info, v in zip(infos, variants, strict=True)
            ]
            family = Family(members, packed_body(case))
            size = len(family.body)
        room -= size * len(variants)
        if room < 0:
            raise MemoryError
        families.append(family)
    return families


def _data_size(case: Case) -> int:
    operands = chain(case.inputs, case.expected, *[graph.operands for graph in case.model.graphs])
    return sum([len(operand.data) for operand in operands if operand.data])
