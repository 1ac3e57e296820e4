"""NNAPI's operand types. Free of NumPy, which the coordinating process never imports."""

from enum import StrEnum
from typing import Self


class OperandType(StrEnum):
    code: int
    """The value of `ANEURALNETWORKS_<name>`."""
    dtype: str
    """NumPy's name for an element."""
    itemsize: int
    label: str
    """The name in filters, tolerances and reports, shared by a scalar and its tensor: `float32`."""
    is_tensor: bool
    is_float: bool
    is_quantized: bool
    limits: tuple[int, int] | None
    """The least and greatest value of an integer type."""

    def __new__(cls, name: str, code: int = 0, dtype: str = "") -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.code, member.dtype = code, dtype
        member.label = name.removeprefix("TENSOR_").lower().replace("bool8", "bool")
        member.is_tensor = name.startswith("TENSOR_")
        member.is_float = dtype.startswith("float")
        member.is_quantized = "QUANT" in name
        bits = 8 if dtype == "bool" else int(dtype.lstrip("floatuin"))
        member.itemsize = bits // 8
        low = -(2 ** (bits - 1)) if dtype.startswith("int") else 0
        member.limits = (low, low + 2**bits - 1) if "int" in dtype else None
        return member

    FLOAT32 = "FLOAT32", 0, "float32"
    INT32 = "INT32", 1, "int32"
    UINT32 = "UINT32", 2, "uint32"
    TENSOR_FLOAT32 = "TENSOR_FLOAT32", 3, "float32"
    TENSOR_INT32 = "TENSOR_INT32", 4, "int32"
    TENSOR_QUANT8_ASYMM = "TENSOR_QUANT8_ASYMM", 5, "uint8"
    BOOL = "BOOL", 6, "bool"
    TENSOR_QUANT16_SYMM = "TENSOR_QUANT16_SYMM", 7, "int16"
    TENSOR_FLOAT16 = "TENSOR_FLOAT16", 8, "float16"
    TENSOR_BOOL8 = "TENSOR_BOOL8", 9, "bool"
    FLOAT16 = "FLOAT16", 10, "float16"
    TENSOR_QUANT8_SYMM_PER_CHANNEL = "TENSOR_QUANT8_SYMM_PER_CHANNEL", 11, "int8"
    TENSOR_QUANT16_ASYMM = "TENSOR_QUANT16_ASYMM", 12, "uint16"
    TENSOR_QUANT8_SYMM = "TENSOR_QUANT8_SYMM", 13, "int8"
    TENSOR_QUANT8_ASYMM_SIGNED = "TENSOR_QUANT8_ASYMM_SIGNED", 14, "int8"
    SUBGRAPH = "SUBGRAPH", 15, "uint32"
    TENSOR_OEM_BYTE = "TENSOR_OEM_BYTE", 10001, "uint8"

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


class Role(StrEnum):
    """Where an operand's value comes from."""

    INPUT = "input"
    OUTPUT = "output"
    CONSTANT = "constant"
    INTERNAL = "internal"
    OMITTED = "omitted"
    SUBGRAPH = "subgraph"
