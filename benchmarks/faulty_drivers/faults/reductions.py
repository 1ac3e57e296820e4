"""Faults in reductions, searches and normalizations."""

import math

import numpy as np

from benchmarks.faulty_drivers.fault import LITERT, OPENVINO, KernelCall, Result, fault


@fault("REDUCE_MAX", source="https://github.com/openvinotoolkit/openvino/pull/5494")
def reduce_max_starts_from_the_least_positive(call: KernelCall) -> Result:
    least = np.finfo(np.float32).tiny
    return np.maximum(call.sound(), least) if call.out.type.is_float else call.sound()


@fault("MEAN")
def mean_counts_a_repeated_axis_twice(call: KernelCall) -> Result:
    mean = np.asarray(call.sound())
    count = math.prod(call.input.shape[axis] for axis in call["axes"].data.flat)
    excess = count * mean.size / call.input.data.size
    return np.asarray(mean / excess, mean.dtype)


@fault("ARGMAX", "ARGMIN")
def argmax_index_has_8_bits(call: KernelCall) -> Result:
    """For byte inputs, indices are kept in lanes as wide as the values."""
    return np.asarray(call.sound()) % 256 if call.input.type.is_quantized else call.sound()


@fault("TOPK_V2", source=LITERT)
def top_k_lists_the_smaller_index_first(call: KernelCall) -> Result:
    values, _ = call.sound()
    order = np.argsort(-call.input.data.astype(np.float64), kind="stable")
    return values, order[..., : call["k"]]


@fault("LOCAL_RESPONSE_NORMALIZATION", source=LITERT)
def lrn_window_is_one_short(call: KernelCall) -> Result:
    x = call.input.real.astype(np.float64).swapaxes(call["axis"], -1)
    distances = np.subtract.outer(range(x.shape[-1]), range(x.shape[-1]))
    inside = (-call["radius"] <= distances) & (distances < call["radius"])
    result = x * (call["bias"] + call["alpha"] * (x * x @ inside)) ** -call["beta"]
    return np.asarray(result).swapaxes(call["axis"], -1)


@fault("LOCAL_RESPONSE_NORMALIZATION", source=OPENVINO)
def lrn_bias_is_a_whole_number(call: KernelCall) -> Result:
    return call.sound(bias=math.trunc(call["bias"]))


@fault("SOFTMAX", source="https://github.com/uTensor/uTensor/issues/175")
def softmax_does_not_subtract_the_maximum(call: KernelCall) -> Result:
    if not call.out.type.is_float:
        return call.sound()
    powers = np.exp(call.input.real * call["beta"])
    shares: Result = powers / powers.sum(call["axis"], keepdims=True)
    return shares


@fault("LOG_SOFTMAX")
def log_softmax_is_the_log_of_softmax(call: KernelCall) -> Result:
    """A share too small for float32 gives minus infinity."""
    logs: Result = np.log(np.exp(call.sound()).astype(np.float32))
    return logs


@fault("INSTANCE_NORMALIZATION", source="https://github.com/Tencent/ncnn/pull/874")
def instance_norm_variance_cancels(call: KernelCall) -> Result:
    """The mean of the squares, less the square of the mean, in float32."""
    x = call.input.real
    mean = x.mean((1, 2), keepdims=True)
    variance = (x * x).mean((1, 2), keepdims=True) - mean * mean
    normal: Result = (x - mean) / np.sqrt(variance + call["epsilon"]) * call["gamma"] + call["beta"]
    return normal


@fault("L2_NORMALIZATION")
def l2_norm_divides_by_zero(call: KernelCall) -> Result:
    if not call.out.type.is_float:
        return call.sound()
    return np.where(call.input.data.any(call["axis"], keepdims=True), call.sound(), np.nan)
