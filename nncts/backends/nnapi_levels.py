"""NNAPI's feature levels: a library that refuses a model newer than itself has not judged it."""

from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import F16, I32, Q8, Q8_SIGNED, OperandType
from nncts.ops.registry import lookup

LEVEL_1, LEVEL_2, LEVEL_3, LEVEL_4, LEVEL_6, LEVEL_7 = 27, 28, 29, 30, 1_000_006, 1_000_007
EXPERIMENTAL = 2**31 - 1
FIRST_EX_CODE = 50_000

_LAST_CODES = (
    (28, LEVEL_1),
    (37, LEVEL_2),
    (94, LEVEL_3),
    (101, LEVEL_4),
    (103, LEVEL_6),
    (105, LEVEL_7),
    (FIRST_EX_CODE - 1, EXPERIMENTAL),
)
# Operations that came to take an old type only later.
_LATER_TYPES = {
    ("TANH", Q8): LEVEL_3,
    ("SUB", Q8): LEVEL_3,
    ("L2_NORMALIZATION", Q8): LEVEL_3,
    ("RESIZE_BILINEAR", Q8): LEVEL_3,
    ("EMBEDDING_LOOKUP", Q8): LEVEL_3,
    ("EMBEDDING_LOOKUP", I32): LEVEL_3,
    ("EMBEDDING_LOOKUP", F16): LEVEL_4,
    ("RSQRT", Q8): LEVEL_7,
    ("RSQRT", Q8_SIGNED): LEVEL_7,
    **{(name, I32): LEVEL_4 for name in ("ADD", "SUB", "MUL", "DIV", "ABS")},
}
# Old operations that gained an axis or layer normalization at level 3: how many inputs they had
# before, and the ranks of the first. Other later forms have a BOOL, which tells their level.
_FIRST_INPUT_COUNTS = {
    "SOFTMAX": 2,
    "L2_NORMALIZATION": 1,
    "LOCAL_RESPONSE_NORMALIZATION": 5,
    "LSTM": 23,
}
_FIRST_RANKS = {"SOFTMAX": (2, 4), "L2_NORMALIZATION": (4,), "LOCAL_RESPONSE_NORMALIZATION": (4,)}


def level_needed(model: Model) -> int:
    """The least value of `ANEURALNETWORKS_FEATURE_LEVEL_*` with its operations, forms and types."""
    levels = {LEVEL_1}
    for graph in model.graphs:
        levels.update(map(_operand_level, graph.operands))
        levels.update(_operation_level(graph, operation) for operation in graph.operations)
    return max(levels)


def _operand_level(operand: Operand) -> int:
    type = operand.type
    if type is Q8_SIGNED or type is OperandType.SUBGRAPH:
        return LEVEL_4
    if type.code in range(6, 14) or (0 in operand.shape and operand.role == "output"):
        return LEVEL_3
    return LEVEL_1


def _operation_level(graph: Graph, operation: Operation) -> int:
    op = lookup(operation.type)
    if op.extension or op.code is None:
        return LEVEL_3
    if op.name.startswith("RESIZE_") and len(operation.inputs) > 4:  # It aligns corners or centres.
        return LEVEL_4
    level = next((level for last, level in _LAST_CODES if op.code <= last), LEVEL_1)
    if _has_later_form(graph, operation):
        level = LEVEL_3
    types = [graph.operands[index].type for index in operation.outputs]
    return max([level, *[_LATER_TYPES.get((op.name, type), level) for type in types]])


def _has_later_form(graph: Graph, operation: Operation) -> bool:
    name, inputs = operation.type, operation.inputs
    if name not in _FIRST_INPUT_COUNTS or not inputs:
        return False
    rank = len(graph.operands[inputs[0]].shape)
    has_later_rank = name in _FIRST_RANKS and rank not in (0, *_FIRST_RANKS[name])
    return has_later_rank or len(inputs) > _FIRST_INPUT_COUNTS[name]
