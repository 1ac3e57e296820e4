"""Packs a spec's cases for the way out of the sandbox."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from nncts.files import MIB
from nncts.graph.case import Case, fingerprint, moved_fingerprint, packed_body
from nncts.ops.forms import forms
from nncts.ops.summary import summary
from nncts.spec.expand import Variant
from nncts.spec.messages import Family, Request


def pack_families(
    expanded: Iterable[tuple[Case, Sequence[Variant]]], request: Request
) -> list[Family]:
    """Raises MemoryError once the cases are too large together."""
    families = []
    # The cases' receiver makes two more copies.
    room = request.limits.memory_mib * MIB / 3
    for case, variants in expanded:
        base, body = summary(case), packed_body(case)
        if request.forms:
            base = replace(base, forms=forms(case))
        room -= len(body) * len(variants)
        if room < 0:
            raise MemoryError
        unmoved, members = fingerprint(case), []
        for variant in variants:
            mark = moved_fingerprint(unmoved, variant.lifetimes)
            info = replace(base, name=variant.name, variations=variant.variations, fingerprint=mark)
            members.append((info, variant.lifetimes))
        families.append(Family(members, body))
    return families
