"""Arithmetic on two tensors that broadcast against each other."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.quantization import requantize
from nncts.graph.types import BF16, I32, Q8, Q16_SYMM
from nncts.ops.declaration import (
    ACTIVATION,
    FLOATS,
    NUMBERS,
    OUTPUT,
    QUANT8,
    WIDER_NUMBERS,
    Kernel,
    Op,
    Rounding,
    broadcasting,
    takes,
    with_rounding,
)
from nncts.ops.fixed_point import activate, finish, rescale
from nncts.ops.fuzzing import arithmetic as hints
from nncts.ops.levels import Since, typed
from nncts.ops.tensor import Tensor, require

# Headroom for bringing both operands to one scale without losing their low bits, by type's bits.
_ADD_SHIFTS = {8: 20, 16: 15}


def _unquantized(combine: np.ufunc, a: Tensor, b: Tensor, activation: int) -> Array:
    """Integers wrap around."""
    require(a.type.is_float or not activation, "activation", f"must be 0 for {a.type.label}")
    return activate(combine(a.real, b.real), activation)


def add_or_subtract(
    combine: np.ufunc, a: Tensor, b: Tensor, activation: int, out: Operand
) -> Array:
    if not a.type.is_quantized:
        return _unquantized(combine, a, b, activation)
    shift, common = _ADD_SHIFTS[a.type.bits], 2 * max(a.scale, b.scale)
    terms = [rescale(x.centered << shift, x.scale / common) for x in (a, b)]
    return finish(rescale(combine(*terms), common / (2**shift * out.scale)), out, activation)


def _product_scale(a: Tensor, b: Tensor) -> float:
    return float(np.float32(a.scale) * np.float32(b.scale))


def multiply(a: Tensor, b: Tensor, activation: int, out: Operand) -> Array:
    if not a.type.is_quantized:
        return _unquantized(np.multiply, a, b, activation)
    scale = _product_scale(a, b)
    if out.scale <= scale:
        raise InvalidModel(
            f'"output" has scale {out.scale:g}, but needs one above {scale:g} '
            '(scale of "a" times that of "b")'
        )
    return finish(rescale(a.centered * b.centered, scale / out.scale), out, activation)


def divide(a: Tensor, b: Tensor, activation: int) -> Array:
    return _unquantized(np.divide if a.type.is_float else np.floor_divide, a, b, activation)


def power(a: Tensor, b: Tensor) -> Array:
    result: Array = np.power(a.real, b.real, dtype=np.float64)
    return result


def extreme(pick: np.ufunc, a: Tensor, b: Tensor, out: Operand) -> Array:
    result: Array = pick(requantize(a.data, a.operand, out), requantize(b.data, b.operand, out))
    return result


def prelu(input: Tensor, alpha: Tensor, out: Operand) -> Array:
    if not input.type.is_quantized:
        real = input.real
        return np.where(real >= 0, real, real * alpha.real)
    centered = input.centered
    kept = rescale(centered, float(np.float32(input.scale) / np.float32(out.scale)))
    sloped = rescale(centered * alpha.centered, _product_scale(input, alpha) / out.scale)
    return finish(np.where(centered >= 0, kept, sloped), out)


def squared_difference(a: Tensor, b: Tensor) -> Array:
    result: Array = np.square(a.real - b.real)
    return result


_A, _B = broadcasting("a", "b", rank=(0, 4))
_PAIR = takes(*broadcasting("a", "b"))
_WIDER = (*WIDER_NUMBERS, Q16_SYMM)


def _fused(name: str, code: int, kernel: Kernel, *later: Since, level: int = 1) -> Op:
    return Op(
        name,
        code,
        NUMBERS,
        takes(_A, _B, ACTIVATION),
        OUTPUT,
        kernel,
        level=level,
        later=[*later, Since(4, typed(I32))],
        family="arithmetic operations",
        wider=_WIDER,
    )


def _extreme(name: str, code: int, pick: np.ufunc) -> Op:
    kernel = partial(extreme, pick)
    return Op(
        name, code, NUMBERS, _PAIR, OUTPUT, kernel, family="MAXIMUM and MINIMUM", wider=_WIDER
    )


_ADD = _fused("ADD", 0, partial(add_or_subtract, np.add))

_DECLARED = (
    _ADD,
    _fused("SUB", 36, partial(add_or_subtract, np.subtract), Since(3, typed(Q8)), level=2),
    _fused("MUL", 18, multiply),
    Op(
        "DIV",
        30,
        (*FLOATS, I32),
        takes(_A, replace(_B, divisor=True), ACTIVATION),
        OUTPUT,
        divide,
        hint=hints.divide,
        level=2,
        later=[Since(4, typed(I32))],
        family="arithmetic operations",
        wider=WIDER_NUMBERS,
    ),
    Op("POW", 70, FLOATS, _PAIR, OUTPUT, power, hint=hints.power, wider=(BF16,)),
    _extreme("MAXIMUM", 65, np.maximum),
    _extreme("MINIMUM", 66, np.minimum),
    Op(
        "PRELU",
        71,
        (*FLOATS, *QUANT8),
        takes(*broadcasting("input", "alpha")),
        OUTPUT,
        prelu,
        wider=(BF16,),
    ),
    Op(
        "SQUARED_DIFFERENCE_EX",
        50006,
        FLOATS,
        _PAIR,
        OUTPUT,
        squared_difference,
        dialect=Dialect.ONE,
        wider=(BF16,),
    ),
    _ADD.alias("ADDV2_EX", 50039),
)
OPERATIONS = with_rounding(
    _DECLARED, Rounding.ONCE, MAXIMUM=Rounding.NONE, MINIMUM=Rounding.NONE, POW=Rounding.APPROXIMATE
)
