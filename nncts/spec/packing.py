"""Packs a spec's cases for the way out of the sandbox."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from nncts.graph.case import Case, fingerprint, moved_fingerprint, packed_body
from nncts.graph.filters import passes
from nncts.graph.info import NO_BODY
from nncts.ops.forms import forms
from nncts.ops.summary import summary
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
        base, body = summary(case), packed_body(case)
        if request.forms:
            base = replace(base, forms=forms(case))
        room -= len(body) * len(variants)
        if room < 0:
            raise MemoryError
        members = [
            (replace(base, name=variant.name, variations=variant.variations), variant.lifetimes)
            for variant in variants
        ]
        if request.summaries_only or not any(passes(info, request.filters) for info, _ in members):
            families.append(Family(members, NO_BODY))
            continue
        unmoved = fingerprint(case)
        members = [
            (replace(info, fingerprint=moved_fingerprint(unmoved, lifetimes)), lifetimes)
            for info, lifetimes in members
        ]
        families.append(Family(members, body))
    return families
