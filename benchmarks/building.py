"""Models of one operation, for tests and benchmarks.

    (total,) = run_op("ADD", [tensor([1, 2]), tensor([3, 4]), 0], [output()])

An argument is an operand, or a bare bool, int or float for a BOOL, INT32 or FLOAT32 scalar.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import F32, I32, OperandType, Role
from nncts.ops.interpreter import interpret

SCALAR_TYPES = {bool: OperandType.BOOL, int: OperandType.INT32, float: OperandType.FLOAT32}

Arguments = Sequence[Operand | float]


def tensor(
    values: ArrayLike, type: OperandType = F32, scale: float = 0.0, zero_point: int = 0, **more: Any
) -> Operand:
    """A constant that holds these stored values. `more` sets other fields of the operand."""
    array = np.asarray(values, type.dtype)
    operand = output(type, scale, zero_point, array.shape)
    return replace(operand, **{"role": Role.CONSTANT, "data": array.tobytes(), **more})


def ints(values: ArrayLike) -> Operand:
    return tensor(values, I32)


def omitted(type: OperandType = F32) -> Operand:
    return Operand("", type, (), Role.OMITTED)


def output(
    type: OperandType = F32, scale: float = 0.0, zero_point: int = 0, shape: Sequence[int] = ()
) -> Operand:
    """Its shape is unknown unless given."""
    return Operand("", type, tuple(shape), Role.OUTPUT, float(np.float32(scale)), zero_point)


def one_op_model(name: str, arguments: Arguments, outputs: Sequence[Operand]) -> Model:
    given = [a if isinstance(a, Operand) else tensor(a, SCALAR_TYPES[type(a)]) for a in arguments]
    operands = tuple(
        replace(operand, name=operand.name or f"op{index}")
        for index, operand in enumerate([*given, *outputs])
    )
    read, written = tuple(range(len(given))), tuple(range(len(given), len(operands)))
    return Model(Graph(operands, (Operation(name, read, written),), (), written))


def run_op(name: str, arguments: Arguments, outputs: Sequence[Operand]) -> list[Array]:
    """The list of arrays that the reference kernels compute."""
    return interpret(one_op_model(name, arguments, outputs), [])
