"""The variations that change values: data types and activations.

Their arithmetic is that of Android's generator (float32 steps, halves to even), because that is
what defines the expected values.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.graph.model import Array
from nncts.graph.types import (
    BF16,
    F16,
    F32,
    I32,
    I64,
    Q4_PER_BLOCK,
    Q8,
    Q8_PER_BLOCK,
    Q8_PER_CHANNEL,
    Q8_SIGNED,
    Q16_ASYMM,
    Kind,
    OperandType,
    Role,
)
from nncts.ops.declaration import FUSED_ACTIVATIONS
from nncts.ops.fixed_point import ACTIVATION_RANGES
from nncts.spec.draft import Draft, Slot
from nncts.spec.language.int64 import widened_to_int64
from nncts.spec.language.model import Model
from nncts.spec.language.operands import (
    Operand,
    Option,
    QuantParams,
    SymmPerBlockQuantParams,
    Type,
    make_type,
    type_named,
)
from nncts.spec.language.place import RunningSpec, SpecError
from nncts.spec.language.variations import ModelVariation, choice

_CLAMPS = {
    Q8: (0, 255),
    Q8_SIGNED: (-128, 127),
    Q8_PER_CHANNEL: (-127, 127),
    Q4_PER_BLOCK: (-8, 7),
    Q8_PER_BLOCK: (-127, 127),
    Q16_ASYMM: (0, 65535),
    OperandType.UINT32: (0, np.inf),
}
# A converter is named after the first of these that it converts to, or else "float32".
_WORDS = {
    Q8_PER_CHANNEL: "channelQuant8",
    Q8: "quant8",
    Q8_SIGNED: "quant8_signed",
    I32: "int32",
    F16: "float16",
}
TARGET_TYPES = {word: type for type, word in _WORDS.items() if type is not Q8_PER_CHANNEL}
TARGET_TYPES |= {type.label: type for type in (BF16, I64)}


def _block_scales(blocks: SymmPerBlockQuantParams, shape: list[int]) -> Array:
    axis, size, counts = blocks.channelDim, blocks.blockSize, list(shape)
    if has_axis := -len(shape) <= axis < len(shape):
        counts[axis] = -(-shape[axis] // size)
    if not has_axis or len(blocks.scales) != math.prod(counts):
        raise SpecError(
            f"{len(blocks.scales)} scales for blocks of {size} along dimension {axis} "
            f"do not fit shape {shape}"
        )
    return np.reshape(blocks.scales, counts).take(np.arange(shape[axis]) // size, axis)


def _channel_scales(channels: QuantParams, type: Type) -> Array:
    if isinstance(channels, SymmPerBlockQuantParams):
        return _block_scales(channels, type.dimensions)
    rank = len(type.dimensions)
    if not (
        0 <= channels.channelDim < rank
        and len(channels.scales) in (1, type.dimensions[channels.channelDim])
    ):
        raise SpecError(
            f"{len(channels.scales)} scales for dimension {channels.channelDim} "
            f"do not fit shape {type.dimensions}"
        )
    shape = [-1 if axis == channels.channelDim else 1 for axis in range(rank)]
    return np.array(channels.scales, np.float64).reshape(shape)


def _to_real(values: Array, type: Type) -> Array:
    real = values.astype(np.float32)
    if type.zeroPoint:
        real -= type.zeroPoint
    if type.scale:
        real *= type.scale
    if type.extraParams:
        real *= _channel_scales(type.extraParams, type)
    return real


def _to_stored(real: Array, type: Type) -> Array:
    values = real / type.scale if type.scale else real
    if type.extraParams:
        values = values / _channel_scales(type.extraParams, type)
    values = values + type.zeroPoint
    if not type.type.is_float:
        values = np.rint(values)
    if type.type in _CLAMPS:
        low, high = _CLAMPS[type.type]
        values = np.minimum(np.maximum(values, low), high)
    return np.asarray(values)


def _converted(values: Array, old: Type, new: Type) -> Array:
    beyond = old.type.code is None or new.type.code is None
    if not beyond or old.scale or old.extraParams:
        return _to_stored(_to_real(values, old), new)
    # Android has no say in these types, and a step through float32 would round an int64.
    if new.type.kind is Kind.INTEGER and not new.scale and values.dtype.kind != "f":
        return values
    return _to_stored(values.astype(np.float64), new)


class DataTypeConverter(ModelVariation):
    """Converts the operands given to `Identify`, or else everything float32 to `targetType`."""

    def __init__(
        self,
        targetType: str | None = None,
        name: str | None = None,
        scale: float | None = None,
        zeroPoint: int | None = None,
    ) -> None:
        super().__init__(name)
        self.targetType = None if targetType is None else choice(targetType, TARGET_TYPES)
        if self.targetType and TARGET_TYPES[self.targetType].code is None:
            RunningSpec.require_beyond_standard(f'the variation "{self.targetType}"')
        self.scale, self.zeroPoint = scale, zeroPoint
        self._found: dict[Model, dict[Operand, Any]] = {}
        self._converted: dict[Draft, Draft] = {}

    def _types(self) -> list[OperandType]:
        arguments = [a for a in self.targetOperands.values() if not isinstance(a, ModelVariation)]
        if not all(isinstance(argument, list | tuple) and argument for argument in arguments):
            raise SpecError('Identify() takes {operand: ("TYPE", scale, zero point)}', self.line)
        named = [type_named(argument[0]) for argument in arguments]
        return named or ([TARGET_TYPES[self.targetType]] if self.targetType else [])

    def default_name(self) -> str:
        types = self._types()
        if any(type.code is None for type in types):
            telling = next((type for type in types if type.is_quantized), types[0])
            return self.targetType or _WORDS.get(telling, telling.label)
        return self.targetType or next((w for t, w in _WORDS.items() if t in types), "float32")

    def tags(self) -> Iterable[str]:
        types = self._types()
        # Int32 beside a quantized type is only its bias, and "float32" is Android's word for any
        # type that it has no word for.
        telling = [type for type in types if type.is_quantized] or types
        words = [_WORDS[type] for type in _WORDS if type in telling]
        return self.name or "", *words[:1], *(type.label for type in telling)

    def apply(self, draft: Draft) -> Draft:
        return self.apply_to(draft, self.targetOperands or self._float32_operands(draft))

    def _float32_operands(self, draft: Draft) -> Mapping[Operand, Any]:
        # As in Android, the first draft of a model decides, whatever varies it later on.
        if self.targetType is None or self._found.get(draft.source):
            return self._found.get(draft.source, {})
        type = TARGET_TYPES[self.targetType]
        if type is I64:
            return self._int64_operands(draft)
        conversions: dict[OperandType, Any] = {OperandType.SUBGRAPH: self}
        if type is BF16:  # It has no scalar.
            conversions[F32] = [type]
        elif not type.is_quantized:
            conversions |= {F32: [type], OperandType.FLOAT32: [self.targetType.upper()]}
        elif self.scale is None or self.zeroPoint is None:
            raise SpecError(f'converting to "{self.targetType}" needs scale= and zeroPoint=')
        else:
            conversions[F32] = [type, self.scale, self.zeroPoint]
        self._found[draft.source] = {
            slot.source: conversions[slot.type.type]
            for slot in draft.slots.values()
            if slot.type.type in conversions and not isinstance(slot.source, Option)
        }
        return self._found[draft.source]

    def _int64_operands(self, draft: Draft) -> Mapping[Operand, Any]:
        found: dict[Operand, Any] = {operand: [I64] for operand in widened_to_int64(draft)}
        found |= {slot.source: self for slot in draft.slots.values() if slot.subgraph}
        return found

    def _convert_subgraph(self, subgraph: Draft) -> Draft:
        if subgraph not in self._converted:
            self._converted[subgraph] = self.apply(subgraph)
        return self._converted[subgraph]

    def transform(self, slot: Slot, argument: Any) -> Slot:
        if isinstance(argument, DataTypeConverter):
            if slot.subgraph is None:
                raise self.unfit(slot)
            return replace(slot, subgraph=argument._convert_subgraph(slot.subgraph), encoded=None)
        type = make_type(argument[0], slot.type.dimensions, *argument[1:])
        if slot.values is None or slot.values.size == 0:
            return slot.changed(type, slot.values)
        return slot.changed(type, _converted(slot.values, slot.type, type))


ACTIVATIONS = dict(zip(FUSED_ACTIVATIONS.names.values(), ACTIVATION_RANGES, strict=True))
"""In the order of their codes."""


class ActivationConverter(ModelVariation):
    def __init__(self, act: str = "relu", name: str | None = None) -> None:
        super().__init__(name)
        self.act = choice(act, ACTIVATIONS)

    def default_name(self) -> str:
        return self.act

    def transform(self, slot: Slot, argument: Any) -> Slot:
        if slot.type.type is OperandType.INT32:
            return slot.changed(slot.type, np.array(list(ACTIVATIONS).index(self.act)))
        if slot.role is not Role.OUTPUT:
            raise self.unfit(slot)
        if slot.values is None or self.act == "none":
            return slot
        low, high = _to_stored(np.array(ACTIVATIONS[self.act]), slot.type)
        return slot.changed(slot.type, np.minimum(np.maximum(slot.values, low), high))
