"""What the declarations of the operations beyond NNAPI share. They follow ONNX's definitions."""

from enum import IntEnum
from typing import Any

import numpy as np

from nncts.graph.info import Dialect
from nncts.graph.model import Array
from nncts.graph.types import BF16, F16, I32, I64, Q16_SYMM, OperandType
from nncts.ops.declaration import (
    BOOL,
    FLOATS,
    QUANT8,
    WIDEST_RANK,
    Arg,
    Form,
    Kernel,
    Op,
    TypeRule,
    Types,
    option,
)
from nncts.ops.rules import Domain, OneOf
from nncts.ops.tensor import Tensor, require

ALL_FLOATS: Types = (*FLOATS, BF16)
QUANTIZED: Types = (*QUANT8, Q16_SYMM)
INDICES: Types = (I32, I64)
ANY_RANK = (0, WIDEST_RANK)
WITH_AXES = (1, WIDEST_RANK)
REAL: TypeRule = {
    type: (OperandType.FLOAT32, OperandType.FLOAT16) if type is F16 else (OperandType.FLOAT32,)
    for type in OperandType
}
"""Float32, like ONNX's attributes. The float16 variation narrows one that is given by position."""


class AutoPad(IntEnum):
    NOTSET, VALID, SAME_UPPER, SAME_LOWER = range(4)


def modern(
    name: str, types: Types, forms: list[Form], outputs: Form, kernel: Kernel, **more: Any
) -> Op:
    return Op(name, None, types, forms, outputs, kernel, dialect=Dialect.MODERN, **more)


def real_option(name: str, default: float | None, values: Domain | None = None) -> Arg:
    return option(name, REAL, default, values)


def flag_option(name: str) -> Arg:
    return option(name, BOOL, False)


def word_option(name: str, *words: str) -> Arg:
    """Stored as its place among the words. The first is the default."""
    return option(name, (OperandType.INT32,), 0, OneOf(dict(enumerate(words))))


def tensor_option(name: str, types: TypeRule = None, shape: str | None = None, **more: Any) -> Arg:
    return Arg(name, types, shape, omittable=True, keyword=True, **more)


def doubles(tensor: Tensor) -> Array:
    """The numbers meant, in float64, so that a result is rounded only when it is stored."""
    return tensor.real.astype(np.float64)


def require_broadcast(name: str, shape: tuple[int, ...], target: tuple[int, ...]) -> None:
    """Reject the model unless `shape` stretches to `target`, which itself does not stretch."""
    sizes = zip(reversed(shape), reversed(target), strict=False)
    fits = len(shape) <= len(target) and all(size in (1, needed) for size, needed in sizes)
    require(fits, name, f"has shape {list(shape)}, which does not broadcast to {list(target)}")
