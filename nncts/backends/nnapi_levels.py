"""NNAPI's feature levels: a library that refuses a model newer than itself has not judged it."""

from collections.abc import Iterator

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import B8, Q8_SIGNED, OperandType, Role
from nncts.ops.declaration import Op
from nncts.ops.decode import decode
from nncts.ops.levels import EXPERIMENTAL, Usage
from nncts.ops.registry import lookup
from nncts.ops.summary import departures

NO_LEVEL = 2**32 - 1
"""In place of a level's code, for a model that no level has."""
_FIRST_EX_CODE = 50_000
_EXTENSIONS_LEVEL = 3
_CONTROL_FLOW = ("IF", "WHILE")


def level_code(level: int) -> int:
    """The value of `ANEURALNETWORKS_FEATURE_LEVEL_<level>`. The first five are API levels."""
    if level == EXPERIMENTAL:
        return 2**31 - 1
    return 26 + level if level <= 5 else 1_000_000 + level


def level_needed(model: Model) -> int:
    """The code of the least level with the model's operations, forms and types."""
    if beyond_standard(model):
        return NO_LEVEL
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
    return any(
        _is_beyond(model, graph, each) for graph in model.graphs for each in graph.operations
    )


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


def _is_beyond(model: Model, graph: Graph, operation: Operation) -> bool:
    op, dialects = lookup(operation.type), departures(model, graph, operation)
    return op.code is None or Dialect.MODERN in dialects or (op.standard and bool(dialects))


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
    yield op.level
    if not op.later:
        return
    try:
        signature = decode(graph, operation)
    except InvalidModel:  # Its number of operands is wrong at every level.
        return
    operands: dict[str, list[Operand]] = {}
    for arg, index in signature.paired(operation.inputs, operation.outputs):
        operands.setdefault(arg.name, []).append(graph.operands[index])
    usage = Usage(signature.type, operands)
    yield from (since.level for since in op.later if since.applies(usage))
