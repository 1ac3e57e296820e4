"""Faults in one operation that need a special value, size or argument."""

import numpy as np

from benchmarks.faulty_drivers.fault import (
    KernelCall,
    Result,
    fault,
    github,
    holding,
    relabelled,
)
from nncts.graph.types import Q8_SIGNED

TENSORFLOW, MICRO = "tensorflow/tensorflow", "tensorflow/tflite-micro"
TILE = 64


@fault("GELU", source=github("opencv/opencv", 28836))
def gelu_overflows_in_its_tanh(call: KernelCall) -> Result:
    x = call.input.real
    if not call["approximate"] or not call.out.type.is_float:
        return call.sound()
    return np.where(np.isinf(np.exp(1.5957691 * (x + 0.044715 * x**3))), np.nan, call.sound())


@fault("EXP", source=github("tenstorrent/tt-metal", 56430))
def exp_clamps_nan_away(call: KernelCall) -> Result:
    return call.sound(input=holding(call.input, np.fmax(call.input.data, -88.5)))


@fault("SOFTMAX", source=github("HabanaAI/vllm-fork", 682))
def softmax_gives_nan_for_an_infinite_mask(call: KernelCall) -> Result:
    if not call.out.type.is_float:
        return call.sound()
    return np.where(np.isneginf(call.input.data), np.nan, call.sound())


@fault("TRANSPOSE_CONV_2D", source=github(TENSORFLOW, 24151))
def transposed_conv_swaps_its_leading_pads(call: KernelCall) -> Result:
    if "pad_top" not in call.arguments:
        return call.sound()
    shift = call["pad_top"] - call["pad_left"]
    return np.roll(call.sound(), (shift, -shift), (1, 2))


@fault("MIRROR_PAD", source=github("VeriSilicon/tflite-vx-delegate", 180))
def mirror_pad_is_always_symmetric(call: KernelCall) -> Result:
    return call.sound(mode=1)


@fault("DEPTHWISE_CONV_2D", source=github("tensorflow/tfjs", 5500))
def depthwise_bounds_check_counts_the_dilation(call: KernelCall) -> Result:
    """The last columns of the input are taken for padding."""
    data, lost = call.input.data.copy(), call["dilation_width"] - 1
    data[:, :, data.shape[2] - lost :] = call.input.zero_point
    return call.sound(input=holding(call.input, data))


@fault("FULLY_CONNECTED", source=github("ml-explore/mlx", 4009))
def later_units_lose_the_last_partial_tile(call: KernelCall) -> Result:
    weights = call["weights"]
    data, depth = weights.data.copy(), weights.shape[1]
    data[TILE // 2 : TILE, depth - depth % TILE or depth :] = weights.zero_point
    return call.sound(weights=holding(weights, data))


@fault("CONCATENATION", source=github("microsoft/onnxruntime", 32497))
def join_moves_vectors_if_the_output_allows(call: KernelCall) -> Result:
    """Each input would have to be whole vectors too."""
    result, widths = np.array(call.sound()), [part.shape[-1] for part in call["inputs"]]
    if call["axis"] == result.ndim - 1 and result.shape[-1] % 4 == 0:
        for end in np.cumsum(widths):
            result[..., end : -(-end // 4) * 4] = 0
    return result


@fault("FULLY_CONNECTED", source=github(TENSORFLOW, 35318))
def signed_weights_lose_their_zero_point(call: KernelCall) -> Result:
    weights = call["weights"]
    if weights.type is not Q8_SIGNED:
        return call.sound()
    return call.sound(weights=relabelled(weights, zero_point=0))


@fault("MUL", source=github(MICRO, 1211))
def mul_subtracts_the_outputs_zero_point(call: KernelCall) -> Result:
    if call.out.type is not Q8_SIGNED:
        return call.sound()
    return (np.asarray(call.sound(), np.int64) - 2 * call.out.zero_point).clip(-128, 127)


@fault("SOFTMAX", source=github(MICRO, 3499))
def quantized_softmax_overflows_for_a_large_sum(call: KernelCall) -> Result:
    """From a sum of 512 powers on, the final shift is by 32 bits, which shifts nothing."""
    if not call.out.type.is_quantized:
        return call.sound()
    x, axis = call.input.real * call["beta"], call["axis"]
    sums = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf)).sum(axis, keepdims=True)
    return np.where(sums >= 512, np.ones_like(call.sound()) * 127, call.sound())


@fault("ATTENTION", source=github("microsoft/onnxruntime", 29050))
def one_query_without_a_past_is_never_causal(call: KernelCall) -> Result:
    lone = call["query"].shape[-2] == 1 and not call["past_key"]
    return call.sound(is_causal=False) if lone else call.sound()


@fault("LEAKY_RELU", source=github(TENSORFLOW, 24566))
def leaky_relu_is_a_maximum(call: KernelCall) -> Result:
    return np.asarray(np.maximum(call.input.real, call.input.real * call["alpha"]))


@fault("MEAN", source=github(TENSORFLOW, 33588))
def signed_mean_of_an_image_is_always_spatial(call: KernelCall) -> Result:
    if call.input.type is not Q8_SIGNED or len(call.input.shape) != 4 or not call["keep_dims"]:
        return call.sound()
    spatial = call.sound(axes=holding(call["axes"], np.array([1, 2])))
    return np.resize(spatial, np.shape(call.sound()))


@fault("GATHER_ELEMENTS", source=github("chelsea0x3b/dfdx", 588))
def gathered_rows_are_counted_by_the_inputs_width(call: KernelCall) -> Result:
    data, indices, sound = call.input.data, call["indices"].data, call.sound()
    if data.ndim != 2 or call["axis"] % 2 == 0 or not indices.size:
        return sound
    rows = np.arange(indices.size).reshape(indices.shape) // data.shape[1]
    return np.asarray(data[rows % len(data), indices])
