"""Moves a single operation's operands: constants to inputs, and inputs or outputs inside."""

from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from nncts.graph.info import Lifetimes
from nncts.graph.model import Graph, Operand, Operation
from nncts.graph.types import OperandType, Role

_NO_ACTIVATION = Operand("param", OperandType.INT32, (), Role.CONSTANT, data=bytes(4))


def move_operands(graph: Graph, values: dict[int, Operand], lifetimes: Lifetimes) -> Graph:
    """`values` has each input and output, with its data, by index; it moves along with them.

    Raises LookupError if an index does not fit the graph.
    """
    operands, operations = list(graph.operands), list(graph.operations)
    for index in lifetimes.as_inputs:
        if operands[index].role == "constant":
            values[index] = replace(operands[index], role=Role.INPUT)
            operands[index] = replace(values[index], data=None)
    for index in lifetimes.behind_add:
        values[outer := len(operands)] = values.pop(index)
        operand, line = operands[index], graph.operations[0].line
        operands[index] = replace(operand, role=Role.INTERNAL)
        operands += operand, _zero(operand.type, operand.scale, operand.zero_point), _NO_ACTIVATION
        if operand.role == "input":
            add = Operation("ADD", (outer, outer + 1, outer + 2), (index,), line, helper=True)
            operations.insert(-1, add)
        else:
            add = Operation("ADD", (index, outer + 1, outer + 2), (outer,), line, helper=True)
            operations.append(add)
    inputs: list[int] = []
    outputs: list[int] = []
    for index in sorted(values):
        (inputs if operands[index].role == "input" else outputs).append(index)
    return Graph(tuple(operands), tuple(operations), tuple(inputs), tuple(outputs))


@lru_cache(maxsize=256)
def _zero(type: OperandType, scale: float, zero_point: int) -> Operand:
    data = np.array([zero_point]).astype(type.dtype).tobytes()
    return Operand("placeholder", type, (1,), Role.CONSTANT, scale, zero_point, data=data)
