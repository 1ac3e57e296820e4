"""Arithmetic on two tensors that broadcast against each other."""

from functools import partial

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array, Operand
from nncts.graph.types import I32
from nncts.ops.declaration import ACTIVATION, FLOATS, QUANT8, Arg, Op, gives, takes
from nncts.ops.fixed_point import activate, finish, rescale
from nncts.ops.tensor import Tensor, limit_size, require

# Headroom for bringing both operands to one scale without losing their low bits.
_ADD_SHIFT = 20


def check_broadcast(a: Tensor, b: Tensor) -> None:
    if a.shape != b.shape and b.shape != (1,):
        try:
            limit_size(np.broadcast_shapes(a.shape, b.shape))
        except ValueError:
            raise InvalidModel(
                f'"b" has shape {list(b.shape)}, which does not broadcast with {list(a.shape)}'
            ) from None


def add_or_subtract(
    combine: np.ufunc, a: Tensor, b: Tensor, activation: int, out: Operand
) -> Array:
    check_broadcast(a, b)
    if not a.type.is_quantized:
        require(a.type is not I32 or not activation, "activation", "must be 0 for int32")
        return activate(combine(a.real, b.real), activation)
    common = 2 * max(a.scale, b.scale)
    total = combine(*(rescale(x.centered << _ADD_SHIFT, x.scale / common) for x in (a, b)))
    return finish(rescale(total, common / (2**_ADD_SHIFT * out.scale)), out, activation)


_FUSED = takes(Arg("a", rank=(0, 4)), Arg("b", rank=(0, 4)), ACTIVATION)
_RESULT = gives(Arg("output"))

OPERATIONS = (
    Op("ADD", 0, (*FLOATS, *QUANT8, I32), _FUSED, _RESULT, partial(add_or_subtract, np.add)),
    Op("SUB", 36, (*FLOATS, *QUANT8, I32), _FUSED, _RESULT, partial(add_or_subtract, np.subtract)),
)
