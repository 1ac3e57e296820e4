"""The values that kernels work on, and the checks that they share."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct

from nncts.errors import InvalidModel, TooLarge
from nncts.graph.model import MAX_ELEMENTS, MAX_RANK, Array, Graph, Operand
from nncts.graph.quantization import dequantize
from nncts.graph.types import OperandType


class Tensor(Struct, frozen=True, gc=False):
    operand: Operand
    data: Array
    """The stored values, in the operand's own type. Never write to them."""

    @property
    def type(self) -> OperandType:
        return self.operand.type

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.data.shape
        return shape

    @property
    def scale(self) -> float:
        return self.operand.scale

    @property
    def zero_point(self) -> int:
        return self.operand.zero_point

    @property
    def real(self) -> Array:
        """The numbers meant: float32 for float and quantized types, otherwise the stored values."""
        type = self.operand.type
        if type.is_quantized:
            return dequantize(self.data, self.operand)
        return self.data.astype(np.float32, copy=False) if type.is_float else self.data

    @property
    def centered(self) -> Array:
        """The stored values less the zero point, as int64."""
        return self.data.astype(np.int64) - self.operand.zero_point


class Subgraph(Protocol):
    """A SUBGRAPH argument, as the kernels of IF and WHILE get it."""

    @property
    def graph(self) -> Graph: ...

    @property
    def loop_timeout(self) -> float: ...

    def __call__(self, inputs: Sequence[Array | None]) -> list[Array]: ...


def require(condition: object, argument: str, problem: str) -> None:
    """Reject the model unless `condition` holds. `problem` reads on from the argument's name."""
    if not condition:
        raise InvalidModel(f'"{argument}" {problem}')


def check_stored(value: float, type: OperandType, argument: str) -> None:
    """Reject the model unless the type can store this number."""
    if type.limits and not type.limits[0] <= value <= type.limits[1]:
        low, high = type.limits
        raise InvalidModel(f'"{argument}" is {value}, but must be from {low} to {high}')


def unless_scalar(result: Array, out: Operand, beyond_standard: bool) -> Array:
    """NNAPI gives shape [1] where no axis is left. Beyond it, an output may ask for rank 0."""
    return result if beyond_standard and not out.shape else np.atleast_1d(result)


def limit_size(shape: Sequence[int]) -> None:
    """Call before making an array whose size comes from arguments' values or from broadcasting."""
    if len(shape) > MAX_RANK:
        raise TooLarge(f"rank {len(shape)} is past the reference kernels' limit of {MAX_RANK}")
    # NumPy refuses an empty array too, if its other dimensions are huge.
    if math.prod(int(size) or 1 for size in shape) > MAX_ELEMENTS:
        raise TooLarge(
            f"a tensor of shape {[int(size) for size in shape]} is past "
            f"the reference kernels' limit of {MAX_ELEMENTS:,} elements"
        )
