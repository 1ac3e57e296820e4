"""Tiny valid models that show whether a driver works. Each turns zeros into a zero."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import F16, F32, I32, Q8, Q8_SIGNED, OperandType, Role

# A letter for each argument: an Input, constant Weights, a Bias, or the integer 0 or 1.
_ARGUMENTS = {"ADD": "II0", "CONV_2D": "IWB1110", "MAX_POOL_2D": "I111110", "RELU": "I", "NEG": "I"}
_SHAPE = (1, 1, 1, 1)
_SCALE = 0.5
_LOOP_TIMEOUT = 1.0


@cache
def probes() -> list[Model]:
    """Several, since no operation or type is one that every device has."""
    return [
        _probe(name, type)
        for type in (F32, Q8, F16, Q8_SIGNED)
        for name in _ARGUMENTS
        if type.is_float or name != "NEG"
    ]


def runs_right(probe: Model, execute: Callable[[list[Array], float], Sequence[Array]]) -> bool:
    """`execute` takes the inputs and a loop timeout."""
    operands = [probe.main.operands[index] for index in probe.main.inputs]
    (output,) = execute([np.zeros(each.shape, each.type.dtype) for each in operands], _LOOP_TIMEOUT)
    return output.size == 1 and not output.any()


def _probe(name: str, type: OperandType) -> Model:
    letters = _ARGUMENTS[name]
    operands = tuple(_operand(letter, type) for letter in letters + "O")
    outputs = (len(letters),)
    operation = Operation(name, tuple(range(len(letters))), outputs)
    return Model(Graph(operands, (operation,), tuple(range(letters.count("I"))), outputs))


def _operand(letter: str, type: OperandType) -> Operand:
    if letter.isdigit():
        data = int(letter).to_bytes(4, "little")
        return Operand(letter, OperandType.INT32, (), Role.CONSTANT, data=data)
    scale = _SCALE if type.is_quantized else 0.0
    if letter == "B":
        type = I32 if type.is_quantized else type
        return Operand(letter, type, (1,), Role.CONSTANT, scale**2, data=bytes(type.itemsize))
    if letter == "W":
        return Operand(letter, type, _SHAPE, Role.CONSTANT, scale, data=bytes(type.itemsize))
    return Operand(letter, type, _SHAPE, Role.INPUT if letter == "I" else Role.OUTPUT, scale)
