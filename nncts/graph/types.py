"""The operand types. Free of NumPy, which the coordinating process never imports."""

from enum import Enum, StrEnum, auto
from typing import Self


class Kind(Enum):
    """What a type's stored values mean."""

    FLOAT = auto()
    INTEGER = auto()
    BOOL = auto()
    ASYMMETRIC = auto()
    """Steps of one scale, counted from a zero point."""
    SYMMETRIC = auto()
    """Steps of one scale, counted from 0."""
    PER_CHANNEL = auto()
    """Symmetric, with a scale for each index of one axis."""
    PER_BLOCK = auto()
    """Symmetric, with a scale for each run of so many values along one axis."""


_TENSOR, _SCALAR = True, False
_SIGNED, _UNSIGNED = True, False


class OperandType(StrEnum):
    label: str
    """The name in filters, tolerances and reports, shared by a scalar and its tensor: `float32`."""
    dtype: str
    """The name of an element in NumPy, or in `ml_dtypes`."""
    bits: int
    kind: Kind
    is_tensor: bool
    code: int | None
    """The value of `ANEURALNETWORKS_<name>`, if NNAPI has the type."""
    itemsize: int
    """The bytes of an element in memory, where one of fewer than 8 bits has a byte to itself."""
    is_float: bool
    is_quantized: bool
    limits: tuple[int, int] | None
    """The least and greatest value of an integer type."""

    def __new__(
        cls,
        name: str,
        label: str = "",
        dtype: str = "",
        bits: int = 0,
        signed: bool = _SIGNED,
        kind: Kind = Kind.FLOAT,
        is_tensor: bool = _TENSOR,
        code: int | None = None,
    ) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.label, member.dtype, member.bits, member.kind = label, dtype, bits, kind
        member.is_tensor, member.code, member.itemsize = is_tensor, code, max(bits // 8, 1)
        member.is_float = kind is Kind.FLOAT
        member.is_quantized = kind not in (Kind.FLOAT, Kind.INTEGER, Kind.BOOL)
        low = -(2 ** (bits - 1)) if signed else 0
        member.limits = None if kind in (Kind.FLOAT, Kind.BOOL) else (low, low + 2**bits - 1)
        return member

    # fmt: off
    FLOAT32 = "FLOAT32", "float32", "float32", 32, _SIGNED, Kind.FLOAT, _SCALAR, 0
    INT32 = "INT32", "int32", "int32", 32, _SIGNED, Kind.INTEGER, _SCALAR, 1
    UINT32 = "UINT32", "uint32", "uint32", 32, _UNSIGNED, Kind.INTEGER, _SCALAR, 2
    TENSOR_FLOAT32 = "TENSOR_FLOAT32", "float32", "float32", 32, _SIGNED, Kind.FLOAT, _TENSOR, 3
    TENSOR_INT32 = "TENSOR_INT32", "int32", "int32", 32, _SIGNED, Kind.INTEGER, _TENSOR, 4
    TENSOR_QUANT8_ASYMM = "TENSOR_QUANT8_ASYMM", "quant8_asymm", "uint8", 8, _UNSIGNED, Kind.ASYMMETRIC, _TENSOR, 5
    BOOL = "BOOL", "bool", "bool", 8, _UNSIGNED, Kind.BOOL, _SCALAR, 6
    TENSOR_QUANT16_SYMM = "TENSOR_QUANT16_SYMM", "quant16_symm", "int16", 16, _SIGNED, Kind.SYMMETRIC, _TENSOR, 7
    TENSOR_FLOAT16 = "TENSOR_FLOAT16", "float16", "float16", 16, _SIGNED, Kind.FLOAT, _TENSOR, 8
    TENSOR_BOOL8 = "TENSOR_BOOL8", "bool", "bool", 8, _UNSIGNED, Kind.BOOL, _TENSOR, 9
    FLOAT16 = "FLOAT16", "float16", "float16", 16, _SIGNED, Kind.FLOAT, _SCALAR, 10
    TENSOR_QUANT8_SYMM_PER_CHANNEL = "TENSOR_QUANT8_SYMM_PER_CHANNEL", "quant8_symm_per_channel", "int8", 8, _SIGNED, Kind.PER_CHANNEL, _TENSOR, 11
    TENSOR_QUANT16_ASYMM = "TENSOR_QUANT16_ASYMM", "quant16_asymm", "uint16", 16, _UNSIGNED, Kind.ASYMMETRIC, _TENSOR, 12
    TENSOR_QUANT8_SYMM = "TENSOR_QUANT8_SYMM", "quant8_symm", "int8", 8, _SIGNED, Kind.SYMMETRIC, _TENSOR, 13
    TENSOR_QUANT8_ASYMM_SIGNED = "TENSOR_QUANT8_ASYMM_SIGNED", "quant8_asymm_signed", "int8", 8, _SIGNED, Kind.ASYMMETRIC, _TENSOR, 14
    SUBGRAPH = "SUBGRAPH", "subgraph", "uint32", 32, _UNSIGNED, Kind.INTEGER, _SCALAR, 15
    TENSOR_OEM_BYTE = "TENSOR_OEM_BYTE", "oem_byte", "uint8", 8, _UNSIGNED, Kind.INTEGER, _TENSOR, 10001

    # For specs beyond the standard.
    TENSOR_INT64 = "TENSOR_INT64", "int64", "int64", 64, _SIGNED, Kind.INTEGER, _TENSOR
    TENSOR_INT8 = "TENSOR_INT8", "int8", "int8", 8, _SIGNED, Kind.INTEGER, _TENSOR
    TENSOR_UINT8 = "TENSOR_UINT8", "uint8", "uint8", 8, _UNSIGNED, Kind.INTEGER, _TENSOR
    TENSOR_BFLOAT16 = "TENSOR_BFLOAT16", "bfloat16", "bfloat16", 16, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_FLOAT8_E4M3FN = "TENSOR_FLOAT8_E4M3FN", "float8_e4m3fn", "float8_e4m3fn", 8, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_FLOAT8_E5M2 = "TENSOR_FLOAT8_E5M2", "float8_e5m2", "float8_e5m2", 8, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_QUANT4_SYMM_PER_BLOCK = "TENSOR_QUANT4_SYMM_PER_BLOCK", "quant4_symm_per_block", "int4", 4, _SIGNED, Kind.PER_BLOCK, _TENSOR
    TENSOR_QUANT8_SYMM_PER_BLOCK = "TENSOR_QUANT8_SYMM_PER_BLOCK", "quant8_symm_per_block", "int8", 8, _SIGNED, Kind.PER_BLOCK, _TENSOR

    # Only model files have these.
    TENSOR_FLOAT64 = "TENSOR_FLOAT64", "float64", "float64", 64, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_UINT64 = "TENSOR_UINT64", "uint64", "uint64", 64, _UNSIGNED, Kind.INTEGER, _TENSOR
    TENSOR_UINT32 = "TENSOR_UINT32", "uint32", "uint32", 32, _UNSIGNED, Kind.INTEGER, _TENSOR
    TENSOR_INT16 = "TENSOR_INT16", "int16", "int16", 16, _SIGNED, Kind.INTEGER, _TENSOR
    TENSOR_UINT16 = "TENSOR_UINT16", "uint16", "uint16", 16, _UNSIGNED, Kind.INTEGER, _TENSOR
    TENSOR_INT4 = "TENSOR_INT4", "int4", "int4", 4, _SIGNED, Kind.INTEGER, _TENSOR
    TENSOR_UINT4 = "TENSOR_UINT4", "uint4", "uint4", 4, _UNSIGNED, Kind.INTEGER, _TENSOR
    TENSOR_INT2 = "TENSOR_INT2", "int2", "int2", 2, _SIGNED, Kind.INTEGER, _TENSOR
    TENSOR_UINT2 = "TENSOR_UINT2", "uint2", "uint2", 2, _UNSIGNED, Kind.INTEGER, _TENSOR
    TENSOR_FLOAT8_E4M3FNUZ = "TENSOR_FLOAT8_E4M3FNUZ", "float8_e4m3fnuz", "float8_e4m3fnuz", 8, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_FLOAT8_E5M2FNUZ = "TENSOR_FLOAT8_E5M2FNUZ", "float8_e5m2fnuz", "float8_e5m2fnuz", 8, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_FLOAT8_E8M0 = "TENSOR_FLOAT8_E8M0", "float8_e8m0", "float8_e8m0fnu", 8, _UNSIGNED, Kind.FLOAT, _TENSOR
    TENSOR_FLOAT6_E2M3 = "TENSOR_FLOAT6_E2M3", "float6_e2m3", "float6_e2m3fn", 6, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_FLOAT6_E3M2 = "TENSOR_FLOAT6_E3M2", "float6_e3m2", "float6_e3m2fn", 6, _SIGNED, Kind.FLOAT, _TENSOR
    TENSOR_FLOAT4_E2M1 = "TENSOR_FLOAT4_E2M1", "float4_e2m1", "float4_e2m1fn", 4, _SIGNED, Kind.FLOAT, _TENSOR
    # fmt: on

    @property
    def unwritten_byte(self) -> int:
        """What fills an output buffer before a run, so that an output never written shows."""
        return 0xFF if self.is_float else 0xA5  # All ones is NaN.


F32 = OperandType.TENSOR_FLOAT32
F16 = OperandType.TENSOR_FLOAT16
I32 = OperandType.TENSOR_INT32
B8 = OperandType.TENSOR_BOOL8
Q8 = OperandType.TENSOR_QUANT8_ASYMM
Q8_SIGNED = OperandType.TENSOR_QUANT8_ASYMM_SIGNED
Q8_SYMM = OperandType.TENSOR_QUANT8_SYMM
Q8_PER_CHANNEL = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL
Q16_SYMM = OperandType.TENSOR_QUANT16_SYMM
Q16_ASYMM = OperandType.TENSOR_QUANT16_ASYMM
I64 = OperandType.TENSOR_INT64
I8 = OperandType.TENSOR_INT8
U8 = OperandType.TENSOR_UINT8
BF16 = OperandType.TENSOR_BFLOAT16
F8_E4M3 = OperandType.TENSOR_FLOAT8_E4M3FN
F8_E5M2 = OperandType.TENSOR_FLOAT8_E5M2
Q4_PER_BLOCK = OperandType.TENSOR_QUANT4_SYMM_PER_BLOCK
Q8_PER_BLOCK = OperandType.TENSOR_QUANT8_SYMM_PER_BLOCK

NNAPI_TYPES = tuple(type for type in OperandType if type.code is not None)


class Role(StrEnum):
    """Where an operand's value comes from."""

    INPUT = "input"
    OUTPUT = "output"
    CONSTANT = "constant"
    INTERNAL = "internal"
    OMITTED = "omitted"
    SUBGRAPH = "subgraph"
