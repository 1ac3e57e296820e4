"""Rounding to the narrow float types."""

import numpy as np

from nncts.graph.model import Array
from nncts.graph.types import OperandType


def round_to(values: Array, type: OperandType) -> Array:
    """The nearest values of a float type, with halves to even.

    `ml_dtypes` goes through float32, so a value just beside a half would land on it and might then
    round the wrong way. Going to the float32 neighbour whose last bit is set keeps it off the half.
    """
    if type.bits >= 32 or values.dtype.itemsize < 4 or values.dtype == np.float32:
        return values.astype(type.dtype, copy=False)
    single = values.astype(np.float32)
    if values.dtype.kind == "f":
        error = values - single
    else:  # In two parts that float64 holds, since an int64 may not fit in one.
        low = values % 2**16
        error = ((values - low).astype(np.float64) - single) + low
    beside = np.nextafter(single, np.copysign(np.inf, error).astype(np.float32))
    inexact = (error != 0) & np.isfinite(single) & (single.view(np.uint32) % 2 == 0)
    return np.where(inexact, beside, single).astype(type.dtype)
