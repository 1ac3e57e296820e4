"""Arithmetic on two tensors that broadcast against each other."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.quantization import requantize
from nncts.graph.types import I32
from nncts.ops.declaration import (
    ACTIVATION,
    FLOATS,
    NUMBERS,
    OUTPUT,
    QUANT8,
    Op,
    broadcasting,
    takes,
)
from nncts.ops.fixed_point import activate, finish, rescale
from nncts.ops.hints import Call, within
from nncts.ops.tensor import Tensor, require

# Headroom for bringing both operands to one scale without losing their low bits.
_ADD_SHIFT = 20
_BYTES = np.arange(256, dtype=np.uint8)


def _by_pairs(compute: Callable[[Tensor, Tensor], Array], a: Tensor, b: Tensor) -> Array:
    """For 8-bit tensors with more values than there are pairs, compute each pair only once."""
    if max(a.data.size, b.data.size) <= _BYTES.size**2:
        return compute(a, b)
    every = _BYTES.view(a.data.dtype)
    table = compute(Tensor(a.operand, every[:, None]), Tensor(b.operand, every))
    return np.asarray(table.take(a.data.view(np.uint8) * np.uint16(256) + b.data.view(np.uint8)))


def _unquantized(combine: np.ufunc, a: Tensor, b: Tensor, activation: int) -> Array:
    require(a.type is not I32 or not activation, "activation", "must be 0 for int32")
    return activate(combine(a.real, b.real), activation)


@lru_cache(maxsize=256)
def _addends(dtype: str, zero_point: int, factor: float) -> Array:
    """What each stored value adds to a sum. A negative one finds its entry from the end."""
    stored = _BYTES.view(dtype).astype(np.int64)
    return rescale((stored - zero_point) << _ADD_SHIFT, factor)


def _quantized_sum(combine: np.ufunc, activation: int, out: Operand, a: Tensor, b: Tensor) -> Array:
    common = 2 * max(a.scale, b.scale)
    terms = [_addends(x.type.dtype, x.zero_point, x.scale / common).take(x.data) for x in (a, b)]
    return finish(rescale(combine(*terms), common / (2**_ADD_SHIFT * out.scale)), out, activation)


@lru_cache(maxsize=256)
def _sums_with(combine: np.ufunc, activation: int, number: int, *operands: Operand) -> Array:
    """The result for each stored value of the first operand, where the second is this number."""
    a, b, out = operands
    every = _BYTES.view(a.type.dtype)
    pair = Tensor(a, every), Tensor(b, np.array([number], every.dtype))
    return _quantized_sum(combine, activation, out, *pair)


def _quantization(of: Operand) -> Operand:
    return Operand("", of.type, (), of.role, of.scale, of.zero_point)


def add_or_subtract(
    combine: np.ufunc, a: Tensor, b: Tensor, activation: int, out: Operand
) -> Array:
    if not a.type.is_quantized:
        return _unquantized(combine, a, b, activation)
    if b.data.size == 1 and b.data.ndim <= a.data.ndim:
        operands = map(_quantization, (a.operand, b.operand, out))
        return _sums_with(combine, activation, b.data.item(), *operands).take(a.data)
    return _by_pairs(partial(_quantized_sum, combine, activation, out), a, b)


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

    def compute(a: Tensor, b: Tensor) -> Array:
        return finish(rescale(a.centered * b.centered, scale / out.scale), out, activation)

    return _by_pairs(compute, a, b)


def divide(a: Tensor, b: Tensor, activation: int) -> Array:
    return _unquantized(np.floor_divide if a.type is I32 else np.divide, a, b, activation)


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
    return _by_pairs(partial(_quantized_prelu, out), input, alpha)


def _quantized_prelu(out: Operand, input: Tensor, alpha: Tensor) -> Array:
    centered = input.centered
    kept = rescale(centered, float(np.float32(input.scale) / np.float32(out.scale)))
    sloped = rescale(centered * alpha.centered, _product_scale(input, alpha) / out.scale)
    return finish(np.where(centered >= 0, kept, sloped), out)


def squared_difference(a: Tensor, b: Tensor) -> Array:
    result: Array = np.square(a.real - b.real)
    return result


def _hint_divide(call: Call) -> None:
    least = 1 if call.type is I32 else 0.25
    call.between("b", *call.pick("divisors", [(least, 8), (-8, -least)]))


def _hint_power(call: Call) -> None:
    if call.flag("negative_base"):
        call.set("b", np.floor(call.noise("b", call.shape("b")) * 4))
    else:
        within(a=(0.25, 4), b=(-3, 3))(call)


_FUSED = takes(*broadcasting("a", "b", rank=(0, 4)), ACTIVATION)
_PAIR = takes(*broadcasting("a", "b"))
_ADD = Op("ADD", 0, NUMBERS, _FUSED, OUTPUT, partial(add_or_subtract, np.add))

OPERATIONS = (
    _ADD,
    Op("SUB", 36, NUMBERS, _FUSED, OUTPUT, partial(add_or_subtract, np.subtract)),
    Op("MUL", 18, NUMBERS, _FUSED, OUTPUT, multiply),
    Op("DIV", 30, (*FLOATS, I32), _FUSED, OUTPUT, divide, hint=_hint_divide),
    Op("POW", 70, FLOATS, _PAIR, OUTPUT, power, hint=_hint_power),
    Op("MAXIMUM", 65, NUMBERS, _PAIR, OUTPUT, partial(extreme, np.maximum)),
    Op("MINIMUM", 66, NUMBERS, _PAIR, OUTPUT, partial(extreme, np.minimum)),
    Op("PRELU", 71, (*FLOATS, *QUANT8), takes(*broadcasting("input", "alpha")), OUTPUT, prelu),
    Op(
        "SQUARED_DIFFERENCE_EX",
        50006,
        FLOATS,
        _PAIR,
        OUTPUT,
        squared_difference,
        dialect=Dialect.ONE,
    ),
    _ADD.alias("ADDV2_EX", 50039),
)
