"""What a model file holds, whatever its format."""

from msgspec import Struct

from nncts.errors import Unsupported
from nncts.graph.model import Model
from nncts.graph.types import Q8, Q8_SIGNED, Q16_SYMM, OperandType

OPAQUE = OperandType.TENSOR_OEM_BYTE
"""The type of what is no tensor of real numbers, such as a string, a sequence or a resource. A
result also has it until the model has run, if the file does not declare its type."""

TENSOR_TYPES = {
    type.dtype: type
    for type in OperandType
    if type.is_tensor and not type.is_quantized and type is not OPAQUE
}
QUANTIZED_TYPES = {type.dtype: type for type in (Q8, Q8_SIGNED, Q16_SYMM)}
_MOST_BYTES = 2**31 - 2**20
"""Protocol buffers and FlatBuffers both end at 2 GiB."""

Dimensions = tuple[int | str, ...]
"""A size that the file leaves open is its name, or an empty string."""


def require_one_piece(size: int) -> None:
    if size > _MOST_BYTES:
        raise Unsupported("its weights are past the limit of 2 GiB for a model in one piece")


class ModelSignature(Struct, frozen=True):
    """One way to call a model file."""

    name: str
    """Empty where the file has only one."""
    model: Model
    node_names: tuple[str, ...]
    declared: dict[int, Dimensions]
    """By operand, the shapes that the file gives. Only a constant's `Operand.shape` is set."""
    aliases: dict[str, int] = {}
    """Further names of its inputs."""
    data_files: tuple[str, ...] = ()
    """The other files that it was read from, in the model's folder."""
