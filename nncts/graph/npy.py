"""Arrays in NumPy's files, which have no names for the types of `ml_dtypes`.

An element of such a type is stored as its bytes, under the void type of its size.
"""

import io

import numpy as np

from nncts.graph.model import Array
from nncts.graph.types import OperandType


def storable(values: Array) -> Array:
    values = np.asarray(values, order="C")
    return values.view(f"V{values.itemsize}") if _is_nameless(values.dtype) else values


def restored(values: Array, type: OperandType) -> Array:
    """Any other array stays as it is, for the comparison to judge its type."""
    is_bytes = values.dtype == f"V{type.itemsize}"
    return values.view(type.dtype) if is_bytes and _is_nameless(np.dtype(type.dtype)) else values


def read(content: bytes, type: OperandType) -> Array:
    """Raises whatever parsing the header raises."""
    # `numpy.save` calls float8_e5m2 "<f1", which NumPy cannot read again.
    stream = io.BytesIO(content[:32].replace(b"'<f1'", b"'|V1'") + content[32:])
    values = np.lib.format.read_array(stream, allow_pickle=False)
    if stream.tell() != len(content):
        raise ValueError("it has bytes after its array")
    return restored(values, type)


def _is_nameless(dtype: np.dtype[np.generic]) -> bool:
    return dtype.type.__module__ == "ml_dtypes"
