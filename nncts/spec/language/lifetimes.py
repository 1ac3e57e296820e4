"""The variations that change where a single operation's operands come from."""

from typing import ClassVar

import numpy as np

from nncts.graph.types import F16, F32, Q8, Q8_SIGNED, Role
from nncts.spec.draft import Draft, Slot
from nncts.spec.language.model import Step
from nncts.spec.language.operands import Int32Scalar, Parameter, Type, new_key
from nncts.spec.language.variations import ModelVariation


class AllTensorsAsInputsConverter(ModelVariation):
    def default_name(self) -> str:
        return "all_tensors_as_inputs"

    def apply(self, draft: Draft) -> Draft | None:
        # Android leaves the shorthands, such as Int32Vector, as constants.
        changes = {
            key: slot.in_role(Role.INPUT)
            for key, slot in draft.slots.items()
            if slot.role == "constant"
            and type(slot.source) is Parameter
            and slot.type.type.is_tensor
        }
        return draft.changed(changes) if changes and len(draft.steps) == 1 else None


_ZERO = Parameter("placeholder", ("TENSOR_FLOAT32", [1]), [0])
_NONE = Int32Scalar("param", 0)
_NO_ACTIVATION = Slot(_NONE, Role.CONSTANT, _NONE.type, np.array(0), 0)


class _AsInternal(ModelVariation):
    """Puts an ADD of zero between each of the model's inputs, or outputs, and the operation."""

    role: ClassVar[Role]

    def default_name(self) -> str:
        return f"all_{self.role}s_as_internal"

    def apply(self, draft: Draft) -> Draft | None:
        if len(draft.steps) != 1:
            return None
        changes: dict[int, Slot] = {}
        steps = []
        for key, slot in draft.slots.items():
            if slot.role is not self.role or not _suits_add(slot):
                continue
            outer, zero, activation = new_key(), new_key(), new_key()
            changes[key] = slot.in_role(Role.INTERNAL)
            changes |= {outer: slot, zero: _zero(slot.type), activation: _NO_ACTIVATION}
            source, result = (outer, key) if self.role is Role.INPUT else (key, outer)
            line = draft.steps[0].line
            steps.append(Step("ADD", (source, zero, activation), (result,), line, helper=True))
        ordered = (*steps, *draft.steps) if self.role is Role.INPUT else (*draft.steps, *steps)
        return draft.changed(changes, ordered) if steps else None


def _suits_add(slot: Slot) -> bool:
    has_values = slot.values is not None or slot.role is Role.OUTPUT
    return (
        has_values
        and slot.source.mayBeInternal
        and slot.type.type in (F32, F16, Q8, Q8_SIGNED)
        and len(slot.type.dimensions) <= 4
        and 0 not in slot.type.dimensions
    )


_zeros: dict[tuple[str, float, int], Slot] = {}


def _zero(like: Type) -> Slot:
    key = like.type, like.scale, like.zeroPoint
    if key not in _zeros:
        type = Type(like.type, [1], like.scale, like.zeroPoint)
        _zeros[key] = Slot(_ZERO, Role.CONSTANT, type, np.array([like.zeroPoint]), 0)
    return _zeros[key]


# "Coverter" is Android's spelling.
class AllInputsAsInternalCoverter(_AsInternal):
    role = Role.INPUT


class AllOutputsAsInternalCoverter(_AsInternal):
    role = Role.OUTPUT
