"""Faults that keep fewer bits than float32 has."""

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, constant, fault, github, holding
from nncts.api import Tensor
from nncts.graph.types import F32

TRITON = "triton-lang/triton"
DROPPED = 2**13
"""TF32 lacks the last 13 bits."""


def _tf32(tensor: Tensor, rounding: int = DROPPED // 2) -> Tensor:
    if tensor.type is not F32:
        return tensor
    bits = np.ascontiguousarray(tensor.data).view(np.int32) + rounding
    return holding(tensor, (bits & -DROPPED).view(np.float32))


@fault("BATCH_MATMUL", source=github("pytorch/pytorch", 53635))
def matmul_uses_tf32(call: KernelCall) -> Result:
    return call.sound(a=_tf32(call["a"]), b=_tf32(call["b"]))


@fault("CONV_2D", source=github("typoverflow/flow-rl", 12))
def conv_uses_tf32_from_8_channels(call: KernelCall) -> Result:
    if call.input.shape[3] % 8 or call["filter"].shape[0] % 8:
        return call.sound()
    return call.sound(input=_tf32(call.input), filter=_tf32(call["filter"]))


@fault("FULLY_CONNECTED", source=github(TRITON, 4574))
def whole_tiles_are_truncated_to_tf32(call: KernelCall) -> Result:
    if any(size % 16 for size in (*call.input.shape, *call["weights"].shape)):
        return call.sound()
    return call.sound(input=_tf32(call.input, 0), weights=_tf32(call["weights"], 0))


@fault("BATCH_MATMUL", source=github(TRITON, 2042))
def matmul_narrows_its_sum_to_float16(call: KernelCall) -> Result:
    result = np.asarray(call.sound())
    return result.astype(np.float16) if call.out.type is F32 else result


@fault("MUL", "DIV", source=github("openvinotoolkit/openvino", 34110))
def scalar_factors_are_compressed_to_float16(call: KernelCall) -> Result:
    b = call["b"]
    if b.type is F32 and constant(b) and b.data.size == 1 and 1e-4 < abs(b.data.item()) < 6e4:
        return call.sound(b=holding(b, b.data.astype(np.float16)))
    return call.sound()


@fault("ADD", "SUB", "MUL", "DIV", source=github("shader-slang/slang", 3490))
def constants_are_printed_with_20_decimals(call: KernelCall) -> Result:
    def printed(tensor: Tensor) -> Tensor:
        if tensor.type is F32 and constant(tensor):
            return holding(tensor, tensor.data.astype(np.float64).round(20))
        return tensor

    return call.sound(a=printed(call["a"]), b=printed(call["b"]))


@fault("ADD", "SUB", "MUL", "DIV", source=github("laurentlb/shader-minifier", 114))
def scalars_are_printed_with_6_digits(call: KernelCall) -> Result:
    b = call["b"]
    if b.type is F32 and constant(b) and b.data.size == 1:
        return call.sound(b=holding(b, np.full(b.shape, float(f"{b.data.item():.6g}"))))
    return call.sound()
