"""The variations that change where a single operation's operands come from.

They only choose the operands. Whoever unpacks a case moves them, so that such cases, which are most
of a suite, share one encoding.
"""

from typing import ClassVar

from msgspec.structs import replace

from nncts.graph.info import Dialect, Lifetimes
from nncts.graph.types import F16, F32, Q8, Q8_SIGNED, Role
from nncts.ops.registry import operations
from nncts.spec.draft import Draft, Slot
from nncts.spec.language.operands import Parameter
from nncts.spec.language.place import RunningSpec
from nncts.spec.language.variations import ModelVariation


def _is_single(draft: Draft) -> bool:
    return len(draft.operations) == 1 and not draft.lifetimes.behind_add


class AllTensorsAsInputsConverter(ModelVariation):
    def default_name(self) -> str:
        return "all_tensors_as_inputs"

    def apply(self, draft: Draft) -> Draft | None:
        # Android leaves the shorthands, such as Int32Vector, as constants.
        chosen = [
            index
            for index, slot in enumerate(draft.slots.values())
            if slot.type.type.is_tensor
            and slot.role == "constant"
            and type(slot.source) is Parameter
        ]
        if not chosen or draft.lifetimes.as_inputs or not _is_single(draft):
            return None
        return replace(draft, lifetimes=Lifetimes(as_inputs=tuple(chosen)))


class _AsInternal(ModelVariation):
    role: ClassVar[Role]

    def default_name(self) -> str:
        return f"all_{self.role}s_as_internal"

    def apply(self, draft: Draft) -> Draft | None:
        role, as_inputs = self.role, draft.lifetimes.as_inputs
        also = frozenset(as_inputs if role == "input" else ())
        least_rank = _least_rank(draft)
        chosen = [
            index
            for index, slot in enumerate(draft.slots.values())
            if (slot.role is role or index in also) and _suits_add(slot, least_rank)
        ]
        if not chosen or not _is_single(draft):
            return None
        return replace(draft, lifetimes=Lifetimes(as_inputs, behind_add=tuple(chosen)))


def _least_rank(draft: Draft) -> int:
    """The ADD gives a tensor of rank 0 an axis. ONE's and vendors' operations take it even so."""
    op = operations().get(draft.operations[0].type)
    tells_apart = op is not None and op.dialect in (Dialect.NNAPI, Dialect.MODERN)
    return 1 if RunningSpec.beyond_standard and tells_apart else 0


def _suits_add(slot: Slot, least_rank: int) -> bool:
    has_values = slot.values is not None or slot.role is Role.OUTPUT
    return (
        has_values
        and slot.source.mayBeInternal
        and slot.type.type in (F32, F16, Q8, Q8_SIGNED)
        and least_rank <= len(slot.type.dimensions) <= 4
        and 0 not in slot.type.dimensions
    )


# "Coverter" is Android's spelling.
class AllInputsAsInternalCoverter(_AsInternal):
    role = Role.INPUT


class AllOutputsAsInternalCoverter(_AsInternal):
    role = Role.OUTPUT
