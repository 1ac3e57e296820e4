"""Models of one operation, for tests.

    (total,) = run_op("ADD", [tensor([1, 2]), tensor([3, 4]), 0], [output()])

An argument is an operand, or a bare bool, int or float for a BOOL, INT32 or FLOAT32 scalar.
"""

import numpy as np
from msgspec.structs import replace

from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import F32, I32, OperandType, Role
from nncts.ops.interpreter import interpret

SCALAR_TYPES = {bool: OperandType.BOOL, int: OperandType.INT32, float: OperandType.FLOAT32}


def tensor(values, type=F32, scale=0.0, zero_point=0, **more):
    """A constant that holds these stored values. `more` sets other fields of the operand."""
    array = np.asarray(values, type.dtype)
    operand = output(type, scale, zero_point, array.shape)
    return replace(operand, **{"role": Role.CONSTANT, "data": array.tobytes(), **more})


def ints(values):
    return tensor(values, I32)


def omitted(type=F32):
    return Operand("", type, (), Role.OMITTED)


def output(type=F32, scale=0.0, zero_point=0, shape=()):
    """Its shape is unknown unless given."""
    return Operand("", type, tuple(shape), Role.OUTPUT, float(np.float32(scale)), zero_point)


def one_op_model(name, arguments, outputs):
    given = [a if isinstance(a, Operand) else tensor(a, SCALAR_TYPES[type(a)]) for a in arguments]
    operands = tuple(
        replace(operand, name=operand.name or f"op{index}")
        for index, operand in enumerate([*given, *outputs])
    )
    read, written = tuple(range(len(given))), tuple(range(len(given), len(operands)))
    return Model(Graph(operands, (Operation(name, read, written),), (), written))


def run_op(name, arguments, outputs):
    """The list of arrays that the reference kernels compute."""
    return interpret(one_op_model(name, arguments, outputs), [])
