"""Variations: each turns a draft into another, and adds a word to the case's name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from nncts.graph.model import Array
from nncts.graph.types import OperandType, Role
from nncts.ops.interpreter import TO_NCHW, TO_NHWC
from nncts.spec.draft import Draft, Slot
from nncts.spec.language.operands import Operand
from nncts.spec.language.place import SpecError, current_line

_ANDROID_HOOKS = {
    "TransformOperand",
    "TransformModel",
    "ApplyTo",
    "AutoIdentify",
    "SetToDefaultName",
}


class ModelVariation:
    """On its own, the variation that changes nothing."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self.line = current_line()
        self.targetOperands: Mapping[Operand, Any] = {}

    def __init_subclass__(cls) -> None:
        # Ignoring such a method would silently give other cases than Android's.
        if _ANDROID_HOOKS & set(vars(cls)):
            raise SpecError("a spec cannot define a kind of variation of its own")

    def Identify(self, operandArgs: Any = None, paramArgs: Any = None) -> Self:
        if operandArgs is not None:
            given = isinstance(operandArgs, dict)
            self.targetOperands = operandArgs if given else dict.fromkeys(operandArgs)
            for operand in self.targetOperands:
                if not isinstance(operand, Operand):
                    raise SpecError(f"a variation applies to operands, not to {operand!r}")
        return self

    IdentifyOperands = Identify

    def default_name(self) -> str:
        return ""

    def word(self) -> str:
        return self.default_name() if self.name is None else str(self.name)

    def tags(self) -> Iterable[str]:
        """What `--variation` finds its cases by."""
        return self.word(), self.default_name()

    def apply(self, draft: Draft) -> Draft | None:
        """The varied draft, or None if this variation makes no case of it."""
        return self.apply_to(draft, self.targetOperands)

    def apply_to(self, draft: Draft, targets: Mapping[Operand, Any]) -> Draft:
        if not targets:
            return draft
        changes = {}
        for operand, argument in targets.items():
            if operand.key not in draft.slots:
                raise SpecError(f'a variation names "{operand}", which is not in the model')
            changes[operand.key] = self.transform(draft.slots[operand.key], argument)
        return draft.changed(changes)

    def transform(self, slot: Slot, argument: Any) -> Slot:
        return slot

    def unfit(self, slot: Slot) -> SpecError:
        return SpecError(f'{type(self).__name__} cannot convert operand "{slot.source}"')


def choice(word: Any, choices: Iterable[str]) -> str:
    if str(word).lower() not in choices:
        raise SpecError(f"{word!r} is not one of {', '.join(choices)}")
    return str(word).lower()


class RelaxedModeConverter(ModelVariation):
    def __init__(self, isRelaxed: bool | str = True, name: str | None = None) -> None:
        super().__init__(name)
        self.isRelaxed = (
            bool(choice(isRelaxed, ["relaxed"])) if isinstance(isRelaxed, str) else isRelaxed
        )

    def default_name(self) -> str:
        return "relaxed" if self.isRelaxed else "float"

    def apply(self, draft: Draft) -> Draft:
        return replace(draft, relaxed=bool(self.isRelaxed))


def _transposed(slot: Slot, order: Sequence[int]) -> Slot:
    type = replace(slot.type, dimensions=[slot.type.dimensions[axis] for axis in order])
    return slot.changed(type, None if slot.values is None else slot.values.transpose(order))


def _filled(slot: Slot, value: int) -> Slot:
    return slot.changed(slot.type, np.full(slot.type.dimensions, value))


class DataLayoutConverter(ModelVariation):
    LAYOUTS = ("nchw", "nhwc")

    def __init__(self, targetLayout: str = "nchw", name: str | None = None) -> None:
        super().__init__(name)
        self.targetLayout = choice(targetLayout, self.LAYOUTS)

    def default_name(self) -> str:
        return self.targetLayout

    def transform(self, slot: Slot, argument: Any) -> Slot:
        nchw = self.targetLayout == "nchw"
        order = TO_NCHW if nchw else TO_NHWC
        if len(slot.type.dimensions) == 4:
            return _transposed(slot, order)
        if slot.type.dimensions == [4] and slot.values is not None:  # It holds a shape.
            return slot.changed(slot.type, slot.values[list(order)])
        if slot.type.type is OperandType.BOOL:
            return _filled(slot, nchw)
        raise self.unfit(slot)


class AxisConverter(ModelVariation):
    """Moves axis `origin` of rank-`dim` tensors to `target`; keeps one slice of each `drop`."""

    def __init__(
        self, origin: int, target: int, dim: int, drop: Any = (), name: str | None = None
    ) -> None:
        super().__init__(name)
        dropped = [drop] if isinstance(drop, int) else list(drop)
        if not all(-dim <= axis < dim for axis in (origin, target, *dropped)):
            raise SpecError(f"an axis of this variation is out of range for rank {dim}")
        self.dropped = {axis % dim for axis in dropped}
        if target % dim in self.dropped:
            raise SpecError(f"this variation drops its own axis, {target}")
        self.order = [axis for axis in range(dim) if axis != origin % dim]
        self.order.insert(target % dim, origin % dim)
        self.kept = [axis for axis in range(dim) if axis not in self.dropped]
        self.axis = self.kept.index(target % dim)
        self.from_end = target < 0

    def default_name(self) -> str:
        return f"dim{len(self.kept)}_axis{self.axis}{'_neg' if self.from_end else ''}"

    def transform(self, slot: Slot, argument: Any) -> Slot:
        if slot.type.type is OperandType.INT32:
            return _filled(slot, self.axis - len(self.kept) if self.from_end else self.axis)
        if len(slot.type.dimensions) != len(self.order):
            raise self.unfit(slot)
        moved = _transposed(slot, self.order)
        type = replace(moved.type, dimensions=[moved.type.dimensions[axis] for axis in self.kept])
        where = tuple(0 if axis in self.dropped else slice(None) for axis in range(len(self.order)))
        values: Array | None = None if moved.values is None else moved.values[where]
        return slot.changed(type, values)


class ParameterAsInputConverter(ModelVariation):
    """ONE's way to feed chosen constants as inputs."""

    def __init__(
        self, arg: str = "as_input", prefix: str = "weight", name: str | None = None
    ) -> None:
        super().__init__(name)
        self.prefix = prefix

    def default_name(self) -> str:
        return f"{self.prefix}_as_input"

    def transform(self, slot: Slot, argument: Any) -> Slot:
        if slot.role is not Role.CONSTANT:
            raise self.unfit(slot)
        return replace(slot, role=Role.INPUT, encoded=None)
