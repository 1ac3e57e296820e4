"""Faults in arithmetic, functions of one tensor, and comparisons."""

import numpy as np

from benchmarks.faulty_drivers.fault import (
    LITERT,
    OPENVINO,
    KernelCall,
    Result,
    fault,
    holding,
    relabelled,
    unscaled,
)
from nncts.api import Tensor
from nncts.graph.types import I32, Q8, Q8_SIGNED

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
VECTOR = 16


@fault("ADD")
def add_broadcasts_by_cycling(call: KernelCall) -> Result:
    """It reads the smaller operand at `i % size`, which is right only along leading axes."""
    shape = np.broadcast_shapes(call["a"].shape, call["b"].shape)
    return call.sound(**{x: holding(call[x], np.resize(call[x].data, shape)) for x in "ab"})


@fault("SUB")
def sub_swaps_a_single_first_operand(call: KernelCall) -> Result:
    """The fast path for one value against many assumes that the operation commutes."""
    a, b = call["a"], call["b"]
    return call.sound(a=b, b=a) if a.data.size == 1 < b.data.size else call.sound()


@fault("MUL", source="https://github.com/pytorch/executorch/pull/20655")
def mul_subtracts_zero_point_in_8_bits(call: KernelCall) -> Result:
    def wrapped(tensor: Tensor) -> Tensor:
        return relabelled(holding(tensor, tensor.centered), zero_point=0)

    if call.out.type is not Q8_SIGNED:
        return call.sound()
    return call.sound(a=wrapped(call["a"]), b=wrapped(call["b"]))


@fault("DIV")
def int_div_rounds_toward_zero(call: KernelCall) -> Result:
    a, b = call["a"].data, call["b"].data
    return call.sound() if call.out.type is not I32 else (a - np.fmod(a, b)) // b


@fault("DIV", source=OPENVINO)
def int_div_goes_through_float32(call: KernelCall) -> Result:
    a, b = (call[x].data.astype(np.float32) for x in "ab")
    return call.sound() if call.out.type is not I32 else np.floor(a / b)


@fault("POW", source="https://github.com/taichi-dev/taichi/issues/5915")
def pow_drops_the_sign_of_its_base(call: KernelCall) -> Result:
    return call.sound(a=holding(call["a"], np.abs(call["a"].data)))


@fault("MAXIMUM", "MINIMUM", source=LITERT)
def maximum_does_not_rescale(call: KernelCall) -> Result:
    return call.sound(**{x: unscaled(call[x], call.out) for x in "ab"})


@fault("PRELU")
def prelu_is_a_maximum(call: KernelCall) -> Result:
    """max(x, alpha * x), which is wrong for slopes above 1."""
    x = call.input.real
    return np.maximum(x, x * call["alpha"].real) if call.out.type.is_float else call.sound()


@fault("TANH", source="https://github.com/apache/tvm/pull/16438")
def tanh_overflows(call: KernelCall) -> Result:
    power = np.exp(2 * call.input.real)
    return (power - 1) / (power + 1) if call.out.type.is_float else call.sound()


@fault("RELU6")
def relu6_bound_wraps(call: KernelCall) -> Result:
    """The stored value of 6 is put in a byte without saturation."""
    if call.out.type is not Q8:
        return call.sound()
    bound = (round(6 / call.out.scale) + call.out.zero_point) % 256
    return np.minimum(call.sound(), bound)


@fault("SIN")
def sin_reduces_its_argument_in_float32(call: KernelCall) -> Result:
    result: Result = np.sin(np.fmod(call.input.real, np.float32(2 * np.pi)))
    return result


@fault("FLOOR")
def floor_goes_through_int32(call: KernelCall) -> Result:
    result: Result = np.clip(call.sound(), -(2.0**31), 2.0**31)
    return result


@fault("EXP")
def exp_skips_the_vector_tail(call: KernelCall) -> Result:
    """The vector loop, used from 16 values up, leaves those that fill no vector unwritten."""
    result = np.array(call.sound())
    if result.size > VECTOR:
        result.flat[result.size - result.size % VECTOR :] = 0
    return result


@fault("CAST", source=LITERT)
def cast_to_bytes_wraps(call: KernelCall) -> Result:
    return call.input.data if (call.input.type, call.out.type) == (I32, Q8) else call.sound()


@fault("QUANTIZE")
def quantize_narrows_before_it_saturates(call: KernelCall) -> Result:
    """The number of steps passes through 16 bits."""
    steps = np.rint(call.input.real / call.out.scale).astype(np.int64)
    narrow = steps.astype(np.int16)
    return np.where(narrow == steps, call.input.real, narrow * np.float32(call.out.scale))


@fault(*COMPARISONS, source=LITERT)
def comparison_caps_scales_at_1(call: KernelCall) -> Result:
    return call.sound(**{x: relabelled(call[x], scale=min(call[x].scale, 1)) for x in "ab"})


@fault(*COMPARISONS)
def int_comparison_goes_through_float32(call: KernelCall) -> Result:
    return call.sound(**{x: holding(call[x], call[x].data.astype(np.float32)) for x in "ab"})


@fault("SELECT", source=LITERT)
def select_does_not_rescale(call: KernelCall) -> Result:
    return call.sound(**{x: unscaled(call[x], call.out) for x in "ab"})
