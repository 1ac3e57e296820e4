"""Sums of products, as convolutions and matrix products make them.

They are taken in float64 for every type. That is exact for quantized values, and keeps a float
result from depending on the order in which a BLAS library adds.
"""

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.graph.quantization import quantize
from nncts.graph.types import BF16, I64, Q8_PER_CHANNEL, Q8_SIGNED, Q8_SYMM, Q16_SYMM
from nncts.ops.declaration import BIAS, FLOATS, QUANT8, Arg, TypeRule
from nncts.ops.fixed_point import activate, finish, rescale
from nncts.ops.rules import BiasOf
from nncts.ops.tensor import Tensor

INT8_WEIGHTS = (Q8_SYMM, Q8_SIGNED, Q8_PER_CHANNEL)
"""What int16 activations are multiplied by."""
FILTER_TYPES: TypeRule = {
    **{type: (type,) for type in (*FLOATS, BF16)},
    **{type: (type, Q8_PER_CHANNEL) for type in QUANT8},
    Q16_SYMM: INT8_WEIGHTS,
}


def bias_of(weights: str) -> Arg:
    return Arg("bias", BIAS, "O", quantization=BiasOf("input", weights), wider={Q16_SYMM: (I64,)})


def factors(tensor: Tensor, dtype: type = np.float64) -> Array:
    """What is multiplied: floats as they are, quantized values less their zero point."""
    if tensor.zero_point:
        centered: Array = np.subtract(tensor.data, tensor.zero_point, dtype=dtype)
        return centered
    return tensor.data.astype(dtype, copy=False)


def finish_sums(
    sums: Array, input: Tensor, weights: Tensor, bias: Tensor | None, activation: int, out: Operand
) -> Array:
    """Sums of products of `factors`, channels last, as output values. Overwrites `sums`."""
    if out.type is Q16_SYMM:
        # These sums need more than 32 bits, and NNAPI has no arithmetic for them to follow.
        total = sums if bias is None else sums + bias.data
        real = total * np.array(weights.operand.channel_scales or weights.scale) * input.scale
        return quantize(activate(real, activation), out)
    if bias is not None:
        sums += bias.data.astype(np.float64)
    if not out.type.is_quantized:
        return activate(sums.astype(np.float32), activation)
    # NNAPI multiplies the scales in float32, and only then divides in float64.
    scales = np.array(weights.operand.channel_scales or weights.scale, np.float32)
    product = scales * np.float32(input.scale)
    factor = (product.astype(np.float64) if product.ndim else float(product)) / out.scale
    return finish(rescale(sums.astype(np.int64), factor), out, activation)
