"""Faults in pooling, resizing and object detection."""

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, fault, holding
from nncts.api import Array
from nncts.graph.types import F16, Q8
from nncts.ops.fixed_point import activate, finish
from nncts.ops.window import Window


def _pool_window(call: KernelCall) -> Window:
    taps = call["filter_height"], call["filter_width"]
    return Window.over(call.input.shape[1:3], taps, call.arguments)


def _running_mean(call: KernelCall, accumulator: type) -> Array:
    """Each window's mean, from a sum that is kept in this type."""
    window = _pool_window(call)

    def sums(image: Array) -> Array:
        patches = np.moveaxis(window.patches(window.pad(image)), (0, 1), (3, 4))
        *positions, rows, columns, channels = patches.shape
        in_turn = patches.reshape(*positions, rows * columns, channels)
        return in_turn.cumsum(axis=3, dtype=accumulator)[:, :, :, -1].astype(np.float32)

    mean: Array = sums(call.input.data) / sums(np.ones_like(call.input.data))
    return mean


@fault("AVERAGE_POOL_2D", source="https://github.com/apache/tvm/issues/1144")
def average_pool_counts_padding(call: KernelCall) -> Result:
    padded = _pool_window(call).pad(call.input.data, call.input.zero_point)
    no_padding = {f"pad_{side}": 0 for side in ("top", "bottom", "left", "right")}
    return call.sound(input=holding(call.input, padded), padding=None, **no_padding)


@fault("AVERAGE_POOL_2D", source="https://github.com/huggingface/candle/pull/3719")
def average_pool_sums_in_float16(call: KernelCall) -> Result:
    if call.out.type is not F16:
        return call.sound()
    return activate(_running_mean(call, np.float16), call["activation"])


@fault("AVERAGE_POOL_2D")
def average_pool_sums_bytes_in_16_bits(call: KernelCall) -> Result:
    if call.out.type is not Q8:
        return call.sound()
    stored = np.floor(_running_mean(call, np.uint16) + 0.5)
    return finish(stored - call.out.zero_point, call.out, call["activation"])


@fault("MAX_POOL_2D", source="https://github.com/uxlfoundation/oneDNN/pull/1677")
def max_pool_starts_from_zero(call: KernelCall) -> Result:
    return np.maximum(call.sound(), 0) if call.out.type.is_float else call.sound()


@fault("RESIZE_NEAREST_NEIGHBOR", source="https://github.com/tensorflow/tflite-micro/pull/3279")
def nearest_ignores_half_pixel_centers(call: KernelCall) -> Result:
    return call.sound(half_pixel_centers=False)


@fault("RESIZE_NEAREST_NEIGHBOR")
def nearest_rounds_halves_to_even(call: KernelCall) -> Result:
    result, image = np.asarray(call.sound()), call.input.data
    if not call["align_corners"]:
        return result
    for axis in 1, 2:
        places = np.linspace(0, image.shape[axis] - 1, result.shape[axis])
        image = image.take(np.rint(places).astype(int), axis)
    return image


@fault("RESIZE_BILINEAR")
def bilinear_divides_by_zero_for_one_pixel(call: KernelCall) -> Result:
    """With aligned corners, the step is (old - 1) / (new - 1) even where new is 1."""
    result = np.asarray(call.sound())
    spoilt = call["align_corners"] and 1 in result.shape[1:3]
    return np.full(result.shape, np.nan) if spoilt else result


@fault("ROI_ALIGN")
def roi_align_never_adapts_its_samples(call: KernelCall) -> Result:
    """A count of 0 asks for as many samples as a bin has cells. It takes 2."""
    return call.sound(**{x: call[x] or 2 for x in ("samples_height", "samples_width")})


@fault("AXIS_ALIGNED_BBOX_TRANSFORM")
def boxes_are_clipped_to_the_first_image(call: KernelCall) -> Result:
    return call.sound(batches=holding(call["batches"], np.zeros(call["batches"].shape)))


@fault("BOX_WITH_NMS_LIMIT")
def nms_keeps_an_overlap_at_the_threshold(call: KernelCall) -> Result:
    above = np.nextafter(np.float32(call["iou_threshold"]), np.float32(np.inf))
    return call.sound(iou_threshold=float(above))


@fault("DETECTION_POSTPROCESSING")
def detection_swaps_its_x_and_y_scales(call: KernelCall) -> Result:
    return call.sound(scale_x=call["scale_y"], scale_y=call["scale_x"])
