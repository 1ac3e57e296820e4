"""NNAPI's feature levels: a library that refuses a model newer than itself has not judged it."""

from collections.abc import Iterator

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import (
    B8,
    F16,
    I32,
    Q8,
    Q8_SIGNED,
    Q8_SYMM,
    Q16_ASYMM,
    Q16_SYMM,
    OperandType,
    Role,
)
from nncts.ops.declaration import Op
from nncts.ops.decode import Signature, decode
from nncts.ops.levels import (
    EXPERIMENTAL,
    LARGE_FILTER_SCALE,
    Since,
    Usage,
    given,
    has_zero_point,
    product_scale_reaches,
    rank_other_than,
    rescales_inputs,
    typed,
)
from nncts.ops.registry import lookup

BEYOND_STANDARD = 2**32 - 1
"""In place of a level's code, for a model that no level has."""
_FIRST_EX_CODE = 50_000
_EXTENSIONS_LEVEL = 3
_CONTROL_FLOW = ("IF", "WHILE")
_LAST_CODES = ((28, 1), (37, 2), (94, 3), (101, 4), (103, 6), (105, 7))
_LATER = dict(  # noqa: C408
    ADD=[Since(4, typed(I32))],
    MUL=[Since(4, typed(I32))],
    DIV=[Since(4, typed(I32))],
    ABS=[Since(4, typed(I32))],
    SUB=[Since(3, typed(Q8)), Since(4, typed(I32))],
    RSQRT=[Since(7, typed(Q8, Q8_SIGNED))],
    TANH=[Since(3, typed(Q8))],
    SOFTMAX=[Since(3, given("axis")), Since(3, rank_other_than(2, 4))],
    L2_NORMALIZATION=[Since(3, typed(Q8)), Since(3, given("axis")), Since(3, rank_other_than(4))],
    LOCAL_RESPONSE_NORMALIZATION=[Since(3, given("axis")), Since(3, rank_other_than(4))],
    CONV_2D=[LARGE_FILTER_SCALE],
    DEPTHWISE_CONV_2D=[LARGE_FILTER_SCALE],
    FULLY_CONNECTED=[Since(3, product_scale_reaches("output", "weights"))],
    CONCATENATION=[Since(3, rescales_inputs)],
    PAD=[Since(3, has_zero_point)],
    SPACE_TO_BATCH_ND=[Since(3, has_zero_point)],
    RESHAPE=[Since(6, typed(I32))],
    CAST=[Since(4, typed(B8, Q8_SYMM, Q16_SYMM, Q16_ASYMM))],
    EMBEDDING_LOOKUP=[Since(3, typed(I32, Q8)), Since(4, typed(F16))],
    RESIZE_BILINEAR=[
        Since(3, typed(Q8)),
        Since(3, given("width_scale")),
        Since(4, given("align_corners")),
    ],
    RESIZE_NEAREST_NEIGHBOR=[Since(4, given("align_corners"))],
    LSTM=[Since(3, given("input_norm_weights"))],
    UNIDIRECTIONAL_SEQUENCE_LSTM=[Since(4, given("output_state_out"))],
    UNIDIRECTIONAL_SEQUENCE_RNN=[Since(4, given("state_out"))],
    BIDIRECTIONAL_SEQUENCE_LSTM=[Since(4, given("results", 3))],
    BIDIRECTIONAL_SEQUENCE_RNN=[Since(4, given("results", 3))],
)


def level_code(level: int) -> int:
    """The value of `ANEURALNETWORKS_FEATURE_LEVEL_<level>`. The first five are API levels."""
    if level == EXPERIMENTAL:
        return 2**31 - 1
    return 26 + level if level <= 5 else 1_000_000 + level


def level_needed(model: Model) -> int:
    """The code of the least level with the model's operations, forms and types."""
    if beyond_standard(model):
        return BEYOND_STANDARD
    levels = {1}
    for graph in model.graphs:
        levels.update(map(_operand_level, graph.operands))
        for operation in graph.operations:
            levels.update(_operation_levels(graph, operation))
    return level_code(max(levels))


def beyond_standard(model: Model) -> bool:
    """Whether it uses what NNAPI lacks, not counting the operations of ONE and of vendors."""
    operands = [operand for graph in model.graphs for operand in graph.operands]
    if any(operand.type.code is None for operand in operands):
        return True
    # ONE gives booleans a scale of 1, which only its own library takes.
    scaled_boolean = any(each.type is B8 and each.scale == 1 for each in operands)
    if scaled_boolean and not has_ones_operation(model):
        return True
    return any(_is_beyond(graph, each) for graph in model.graphs for each in graph.operations)


def is_ones(op: Op) -> bool:
    """Whether it takes ONE's `ANeuralNetworksModel_addOperationEx`."""
    return not op.extension and (op.code or 0) >= _FIRST_EX_CODE


def has_ones_operation(model: Model) -> bool:
    return any(is_ones(lookup(each.type)) for graph in model.graphs for each in graph.operations)


def has_unsized_control_flow(model: Model) -> bool:
    """Whether an IF or WHILE, or a graph that it names, takes or gives a tensor of unknown size."""
    ends = [
        graph.operands[index]
        for graph in model.graphs
        for operation in graph.operations
        if operation.type in _CONTROL_FLOW
        for index in operation.inputs + operation.outputs
    ]
    for graph in model.referenced:
        ends += [graph.operands[index] for index in graph.inputs + graph.outputs]
    return any(end.type.is_tensor and (not end.shape or 0 in end.shape) for end in ends)


def _is_beyond(graph: Graph, operation: Operation) -> bool:
    op = lookup(operation.type)
    if op.code is None:
        return True
    signature = _signature(graph, operation)
    departures = signature.beyond_standard if signature else ()
    return any(op.standard or departure.dialect is Dialect.MODERN for departure in departures)


def _operand_level(operand: Operand) -> int:
    type = operand.type
    if type is Q8_SIGNED or type is OperandType.SUBGRAPH:
        return 4
    unknown_rank = type.is_tensor and not operand.shape
    unknown_output = operand.role is Role.OUTPUT and 0 in operand.shape
    return 3 if type.code in range(6, 14) or unknown_rank or unknown_output else 1


def _operation_levels(graph: Graph, operation: Operation) -> Iterator[int]:
    op = lookup(operation.type)
    if op.extension:
        yield _EXTENSIONS_LEVEL
    if not op.standard or is_ones(op):
        return
    yield next((level for last, level in _LAST_CODES if (op.code or 0) <= last), EXPERIMENTAL)
    if op.name in _LATER and (signature := _signature(graph, operation)):
        sides = (signature.inputs, operation.inputs), (signature.outputs, operation.outputs)
        operands = {
            arg.name: [graph.operands[index] for index in indices[positions]]
            for slots, indices in sides
            for arg, positions in slots
        }
        usage = Usage(signature.type, operands)
        yield from (since.level for since in _LATER[op.name] if since.applies(usage))


def _signature(graph: Graph, operation: Operation) -> Signature | None:
    """None for a number of operands that is wrong at every level."""
    try:
        return decode(graph, operation)
    except InvalidModel:
        return None
