"""Operands and their types, as specs write them."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from msgspec import Struct

from nncts.errors import did_you_mean
from nncts.graph.model import MAX_ELEMENTS, MAX_RANK, Array
from nncts.graph.types import NNAPI_TYPES, Kind, OperandType, Role
from nncts.spec.language.place import RunningSpec, SpecError, current_line

WIDER_TYPES = (
    OperandType.TENSOR_INT64,
    OperandType.TENSOR_INT8,
    OperandType.TENSOR_UINT8,
    OperandType.TENSOR_BFLOAT16,
    OperandType.TENSOR_FLOAT8_E4M3FN,
    OperandType.TENSOR_FLOAT8_E5M2,
    OperandType.TENSOR_QUANT4_SYMM_PER_BLOCK,
    OperandType.TENSOR_QUANT8_SYMM_PER_BLOCK,
)
_TYPES = {type.value: type for type in (*NNAPI_TYPES, *WIDER_TYPES)} | {
    # As ONNX spells them.
    "TENSOR_FLOAT8E4M3FN": OperandType.TENSOR_FLOAT8_E4M3FN,
    "TENSOR_FLOAT8E5M2": OperandType.TENSOR_FLOAT8_E5M2,
}
_SHAPE_TEXT = re.compile(r"[^{]*\{([^}]*)\}(.*)", re.DOTALL)


class SymmPerChannelQuantParams(Struct):
    channelDim: int
    scales: Sequence[float]
    hide: bool = False
    """Quantize the values with these scales, but leave the scales out of the model."""


class SymmPerBlockQuantParams(Struct):
    channelDim: int
    """The dimension along which `blockSize` values share a scale. The last block may be short."""
    scales: Sequence[Any]
    """One for each block, in row-major order; flat or nested."""
    blockSize: int

    def __post_init__(self) -> None:
        RunningSpec.require_beyond_standard("quantization per block")
        try:
            self.channelDim = operator.index(self.channelDim)
            self.blockSize = operator.index(self.blockSize)
            self.scales = np.array(self.scales, np.float64).ravel().tolist()
        except (TypeError, ValueError):
            raise SpecError(
                "SymmPerBlockQuantParams takes channelDim, a list of scales, and blockSize"
            ) from None
        if not 0 < self.blockSize <= MAX_ELEMENTS:
            raise SpecError(f"blockSize is {self.blockSize}, but must be 1 to {MAX_ELEMENTS:,}")


QuantParams = SymmPerChannelQuantParams | SymmPerBlockQuantParams


class Type(Struct):
    type: OperandType
    dimensions: list[int]
    scale: float = 0.0
    zeroPoint: int = 0
    extraParams: QuantParams | None = None

    def GetNumberOfElements(self) -> int:
        return math.prod(self.dimensions)

    def IsFloat(self) -> bool:
        return self.type.is_float

    def IsBool(self) -> bool:
        return self.type.dtype == "bool"

    def IsScalar(self) -> bool:
        return not self.type.is_tensor

    def GetSignatureTuple(self) -> tuple[str, list[int], float, int]:
        return self.type, self.dimensions, self.scale, self.zeroPoint


def type_named(name: str) -> OperandType:
    if name not in _TYPES:
        suggestion = did_you_mean(str(name), _TYPES) or "NNAPI's start with TENSOR_"
        raise SpecError(f'no operand type is named "{name}"; {suggestion}')
    type = _TYPES[name]
    if type.code is None:
        RunningSpec.require_beyond_standard(type)
    return type


def make_type(
    name: str,
    dimensions: Sequence[int],
    scale: float = 0,
    zeroPoint: int = 0,
    extraParams: QuantParams | None = None,
) -> Type:
    try:
        shape = list(map(operator.index, dimensions))
    except TypeError:
        raise SpecError(f"a shape is a list of integers, not {dimensions!r}") from None
    if shape and min(shape) < 0:
        raise SpecError(f"shape {shape} has a negative dimension")
    if len(shape) > MAX_RANK:
        raise SpecError(f"a shape of rank {len(shape)} is past the limit of {MAX_RANK}")
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise SpecError(f"shape {shape} is past the limit of {MAX_ELEMENTS:,} elements")
    type = type_named(name)
    if extraParams and isinstance(extraParams, SymmPerBlockQuantParams) != (
        type.kind is Kind.PER_BLOCK
    ):
        raise SpecError(f"{type} does not take {extraParams.__class__.__name__}")
    return Type(type, shape, float(scale), int(zeroPoint), extraParams)


@lru_cache(maxsize=4096)
def _parse_shape(text: str) -> tuple[list[int], float, int]:
    """Dimensions, scale and zero point, from text such as `{1, 2}, 0.5f, 128`."""
    if text == "":
        return [], 0.0, 0
    try:
        match = _SHAPE_TEXT.fullmatch(text)
        if match is None:
            raise ValueError(text)
        dimensions = [int(size) for size in match[1].split(",")] if match[1].strip() else []
        numbers = [part for part in match[2].replace("f", "").split(",") if part.strip()]
        scale, zero_point = numbers + ["0"] * (2 - len(numbers))
        return dimensions, float(scale), int(zero_point)
    except (ValueError, TypeError):
        raise SpecError(
            f'cannot read the shape {text!r}; write it as "{{2, 3}}" or "{{2, 3}}, 0.5f, 128"'
        ) from None


def fits_int32(numbers: Sequence[int]) -> bool:
    return not numbers or (min(numbers) >= -(2**31) and max(numbers) < 2**31)


def as_sequence(value: Any) -> Any:
    many = value is None or isinstance(value, (list, tuple, range, np.ndarray))
    return value if many else [value]


class Operand:
    """`Operand(name, "TYPE", "{shape}", values)`, or `Operand(name, ("TYPE", [shape]), values)`."""

    role: ClassVar[Role] = Role.INTERNAL

    def __init__(
        self,
        name: str,
        opType: Any,
        value: Any = None,
        backward: Any = None,
        skipRenaming: bool = False,
        extraParams: QuantParams | None = None,
    ) -> None:
        self.name = str(name)
        # A copy of an operand is the same operand, so identity will not do.
        self.key = next(RunningSpec.operand_keys)
        self.line = current_line()
        self.mayBeInternal = True
        if isinstance(opType, str):
            if value is None and isinstance(backward, str):  # Android's Input calls its shape that.
                value, backward = backward, None
            opType, value = (opType, *_parse_shape(value)), backward
        self.type = make_type(*opType)
        if extraParams:
            self.type = make_type(*self.type.GetSignatureTuple(), extraParams)
        self.value = as_sequence(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operand) and self.key == other.key

    def __hash__(self) -> int:
        return self.key

    def __lt__(self, other: "Operand") -> bool:
        return self.name < other.name

    def __repr__(self) -> str:
        return self.name

    def SetValue(self, value: Any) -> Self:
        self.value = as_sequence(value)
        return self

    def SetValueFromNumpy(self, value: Array) -> Self:
        return self.SetValue(value.ravel().tolist())

    def GetValueAsNumpy(self) -> Array:
        return np.array(self.value).reshape(self.type.dimensions)

    def ConvertTo(
        self, DerivedClass: "Callable[..., Operand]", name: str | None = None
    ) -> "Operand":
        """The same operand in another role; under another name, a new one."""
        converted = DerivedClass(name or self.name, self.type.GetSignatureTuple(), self.value)
        converted.type, converted.mayBeInternal = self.type, self.mayBeInternal
        if converted.name == self.name:
            converted.key = self.key
        return converted

    def ShouldNeverBeInternal(self) -> Self:
        self.mayBeInternal = False
        return self


class Input(Operand):
    role = Role.INPUT


class Output(Operand):
    role = Role.OUTPUT


class IgnoredOutput(Output):
    """An output whose values are not compared."""


class Internal(Operand):
    pass


class Parameter(Operand):
    """A constant; with None for its values, an omitted operand."""

    role = Role.CONSTANT


class Option(Parameter):
    """A keyword's number, word or list. Like an attribute in ONNX, no variation changes it."""


class Int32Scalar(Parameter):
    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, ("INT32", []), int(value))


class Float16Scalar(Parameter):
    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, ("FLOAT16", []), float(value))


class Float32Scalar(Parameter):
    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, ("FLOAT32", []), float(value))


class BoolScalar(Parameter):
    def __init__(self, name: str, value: Any) -> None:
        super().__init__(name, ("BOOL", []), bool(value))


class Int32Vector(Parameter):
    def __init__(self, name: str, value: Sequence[Any]) -> None:
        super().__init__(name, ("TENSOR_INT32", [len(value)]), [int(v) for v in value])


class Float32Vector(Parameter):
    def __init__(self, name: str, value: Sequence[Any]) -> None:
        super().__init__(name, ("TENSOR_FLOAT32", [len(value)]), [float(v) for v in value])
