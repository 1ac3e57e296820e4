"""Faults that keep fewer bits than float32 has."""

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, constant, fault, github, holding
from nncts.api import Array, Tensor
from nncts.graph.types import F16, F32

TRITON, TT_METAL = "triton-lang/triton", "tenstorrent/tt-metal"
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


def _with_variance(call: KernelCall, wrong: Array, right: Array) -> Result:
    """The normalization, had it found the wrong variance."""
    bias = call.arguments.get("bias")
    shift = bias.real if bias else 0
    factor = np.sqrt((right + call["epsilon"]) / (np.maximum(wrong, 0) + call["epsilon"]))
    return np.asarray((np.asarray(call.sound(), np.float32) - shift) * factor + shift)


def _axes(call: KernelCall) -> tuple[int, ...]:
    rank = len(call.input.shape)
    return tuple(range(call["axis"] % rank, rank))


@fault("LAYER_NORM", source=github("tracel-ai/burn", 5607))
def layer_norm_variance_cancels(call: KernelCall) -> Result:
    x, axes = call.input.real, _axes(call)
    wrong = (x * x).mean(axes, keepdims=True) - x.mean(axes, keepdims=True) ** 2
    return _with_variance(call, wrong, x.astype(np.float64).var(axes, keepdims=True))


@fault("RMS_NORM", source=github("microsoft/onnxruntime", 28442))
def mean_square_overflows_float16(call: KernelCall) -> Result:
    right = (call.input.real**2).mean(_axes(call), keepdims=True)
    overflows = (call.input.type is F16) & (right > np.finfo(np.float16).max)
    return _with_variance(call, np.where(overflows, np.inf, right), right)


@fault("RMS_NORM", source=github(TT_METAL, 52081))
def squares_are_kept_in_bfloat16(call: KernelCall) -> Result:
    squares = call.input.real**2
    if call.input.type is not F32:
        return call.sound()
    wrong = squares.astype("bfloat16").astype(np.float32).mean(_axes(call), keepdims=True)
    return _with_variance(call, wrong, squares.mean(_axes(call), keepdims=True))


@fault("LAYER_NORM", after=["ADD"], source=github(TT_METAL, 47791))
def residual_before_a_layer_norm_is_added_in_tf32(call: KernelCall) -> Result:
    if not (add := call.producer(call.input, "ADD")):
        return call.sound()
    total = np.asarray(add.sound(a=_tf32(add["a"]), b=_tf32(add["b"])))
    return call.sound(input=holding(call.input, total))
