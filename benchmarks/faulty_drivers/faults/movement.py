"""Faults in operations that only move values."""

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, fault, holding, relabelled, unscaled


@fault("SPACE_TO_BATCH_ND")
def space_to_batch_pads_with_stored_zeros(call: KernelCall) -> Result:
    return call.sound(input=relabelled(call.input, zero_point=0))


@fault("DEPTH_TO_SPACE")
def depth_to_space_takes_channels_first(call: KernelCall) -> Result:
    """It reads a pixel's channels as [depth, row, column], as PyTorch's pixel shuffle does."""
    *pixels, channels = call.input.shape
    area = call["block_size"] ** 2
    mixed = call.input.data.reshape(*pixels, channels // area, area).swapaxes(3, 4)
    return call.sound(input=holding(call.input, mixed.reshape(call.input.shape)))


@fault("CONCATENATION")
def concatenation_compares_scales_only(call: KernelCall) -> Result:
    """An input with the output's scale is copied, whatever its zero point."""
    out = call.out
    return call.sound(
        inputs=[unscaled(x, out) if x.scale == out.scale else x for x in call["inputs"]]
    )


@fault("TRANSPOSE")
def transpose_inverts_its_permutation(call: KernelCall) -> Result:
    result = np.asarray(call.sound())
    if call["permutation"] is None:
        return result
    return call.input.data.transpose(np.argsort(call["permutation"].data)).reshape(result.shape)


@fault("STRIDED_SLICE")
def backward_slice_ignores_its_begin_mask(call: KernelCall) -> Result:
    """A masked begin is taken as 0 whatever the stride, and the reads wrap around from there."""
    image = call.input.data
    for axis, stride in enumerate(call["strides"].data):
        if stride < 0 and call["begin_mask"] >> axis & 1:
            image = np.roll(image, -1, axis)
    return call.sound(input=holding(call.input, image))


@fault("GATHER")
def gather_indices_go_through_float16(call: KernelCall) -> Result:
    """As on a GPU that keeps every tensor in half precision."""
    last = call.input.shape[call["axis"]] - 1
    rounded = np.minimum(call["indices"].data.astype(np.float16).astype(np.float32), last)
    return call.sound(indices=holding(call["indices"], rounded))
