"""NumPy's arrays as PyTorch's tensors, and back."""

from typing import Any

import numpy as np
import torch

from nncts.convert.lowering.target import SPEC_TYPES
from nncts.graph.model import Array

# PyTorch keeps each 4-bit weight in an int8.
DTYPES = {type: getattr(torch, type.dtype if type.bits >= 8 else "int8") for type in SPEC_TYPES}


def name_of(dtype: Any) -> str:
    """NumPy's name for it, with ml_dtypes."""
    return str(dtype).removeprefix("torch.")


def to_tensor(values: Array) -> Any:
    """A copy. It goes by bytes, since `torch.from_numpy` knows neither bfloat16 nor float8."""
    tensor = torch.empty(values.shape, dtype=getattr(torch, values.dtype.name))
    array_of(tensor)[...] = values
    return tensor


def array_of(tensor: Any) -> Array:
    """A view, if the tensor is contiguous."""
    dtype = np.dtype(name_of(tensor.dtype))
    if not tensor.numel():
        return np.empty(tensor.shape, dtype)
    raw = tensor.contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8)
    values: Array = raw.numpy().view(dtype).reshape(tensor.shape)
    return values
