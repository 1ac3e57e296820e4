"""Arrays as the bytes that files and runtimes have, in which small elements share a byte."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nncts.graph.model import Array
from nncts.graph.types import OperandType

DType = np.dtype[Any]
_BITS = {np.dtype(type.dtype): type.bits for type in OperandType}


def bits(dtype: DType) -> int:
    return _BITS.get(dtype, 8 * dtype.itemsize)


def packed(values: Array) -> Array:
    """As bytes. Elements of fewer than 8 bits share one, the first in its lowest bits."""
    stored = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    if (width := bits(values.dtype)) < 8:
        each = np.unpackbits(stored[:, None], axis=1, count=width, bitorder="little")
        return np.packbits(each, bitorder="little")
    return stored


def unpacked(stored: Array, dtype: DType, shape: Sequence[int]) -> Array:
    """The reverse of `packed`, as a copy."""
    if (width := bits(dtype)) < 8:
        each = np.unpackbits(stored, count=width * math.prod(shape), bitorder="little")
        stored = np.packbits(each.reshape(-1, width), axis=1, bitorder="little")
    return stored.copy().view(dtype).reshape(shape)
