"""What a format says of itself, and the names of the rewrites."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from msgspec import Struct

from nncts.convert.lowering.graph import Node
from nncts.graph.types import (
    BF16,
    F8_E4M3,
    F8_E5M2,
    I8,
    I64,
    NNAPI_TYPES,
    Q4_PER_BLOCK,
    Q8_PER_BLOCK,
    U8,
    OperandType,
)
from nncts.ops.declaration import Op

if TYPE_CHECKING:
    from nncts.convert.lowering.rewriter import Rewriter

SPEC_TYPES = frozenset(
    (*NNAPI_TYPES, I64, I8, U8, BF16, F8_E4M3, F8_E5M2, Q4_PER_BLOCK, Q8_PER_BLOCK)
)


class Rewrite(StrEnum):
    """As results record them, whatever the format."""

    FOLD_INPUTS = "fold inputs into constants"
    WIDEN_FLOAT16 = "compute float16 in float32"
    LAYOUT = "transpose the layout"
    WEIGHTS = "transpose the weights"
    QDQ = "quantize as QDQ"
    ACTIVATION = "separate the activation"
    DECOMPOSE = "decompose"
    """Followed by the operation's name."""
    ONE_AXIS = "give a single result one axis"
    SCALES_TO_SIZES = "turn scales into sizes"
    TRUTH_AS_BYTES = "store truth values as bytes"
    RESHAPE_INPUT = "reshape the input"
    AXIS_LAST = "move the axis to the end"
    PAD_INPUT = "pad the input"
    POOL_EVERYWHERE = "pool everywhere, then slice"
    CROP_OUTPUT = "crop the output"
    SHIFT_SIGNEDNESS = "shift signedness"
    REQUANTIZE = "requantize the inputs"
    SCALE_LOGITS = "apply beta to the logits"
    REVERSE_ROWS = "reverse the rows"
    SATURATE = "clamp before the cast"
    ORDER_BOOLEANS = "order booleans as int32"
    THROUGH_FLOAT32 = "convert through float32"
    INTEGER_WIDTH = "change the width of integers"
    WRAP_INDICES = "count indices from the start"
    SCALE_BOXES = "scale the boxes"
    INLINE_CONDITION = "inline the loop's condition"
    CARRY_INPUTS = "carry all inputs through the loop"
    STATE_VARIABLES = "copy states into variables"
    ZERO_SCRATCH = "fill the scratch output with zeros"
    JOIN_WEIGHTS = "join the gates' weights"
    SPARSE_CONSTANT = "store the sparse structure in a constant"
    BYTES_AS_STEPS = "give plain bytes a scale"
    BYTES_AS_INT8 = "move uint8 bytes as int8"
    REAL_BIAS = "dequantize the bias beforehand"
    SHUFFLE_CHANNELS = "shuffle the channels"

    def of(self, operation: str) -> str:
        """As it is recorded for this operation."""
        return f"{self} {operation}" if self is Rewrite.DECOMPOSE else str(self)


Adaptation = Callable[["Rewriter", Node], None]
"""Changes a node in place, if it needs that, and puts nodes around it to keep its meaning."""


class Target(Struct, frozen=True):
    name: str
    types: Collection[OperandType]
    operators: Collection[str]
    """The nodes that its writer takes. Any other is decomposed."""
    declines: Mapping[str, Callable[[Node], bool]] = {}
    """The forms of those nodes that are decomposed too."""
    adaptations: Mapping[str, Sequence[Adaptation]] = {}
    channels_first: bool = False
    """Of images, and of filters."""
    fuses: Collection[str] = ()
    """The nodes that keep a fused activation."""
    qdq: bool = False
    """It has no quantized operators: float ones stand between DEQUANTIZE and QUANTIZE."""
    float_only: Collection[str] = ()
    """The nodes for which that holds in any case."""
    custom_name: Callable[[Op], str] = lambda op: ""
    """Its name for a vendor's operation, which then becomes a CUSTOM node."""
