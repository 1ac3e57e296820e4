"""Faults in convolutions and matrix products."""

import numpy as np

from benchmarks.faulty_drivers.fault import (
    ONNXRUNTIME,
    OPENVINO,
    KernelCall,
    Result,
    fault,
    holding,
    relabelled,
)
from nncts.graph.types import I32, Q8, Q8_PER_CHANNEL
from nncts.ops.products import finish_sums
from nncts.ops.window import SAME, Window

CHANNEL_BLOCK = 16
INT16 = (-(2**15), 2**15 - 1)


def _window(call: KernelCall) -> Window:
    return Window.over(call.input.shape[1:3], call["filter"].shape[1:3], call.arguments)


def _padding(top: int, bottom: int, left: int, right: int) -> dict[str, int | None]:
    """The arguments for explicit padding."""
    sides = {"pad_top": top, "pad_bottom": bottom, "pad_left": left, "pad_right": right}
    return {"padding": None, **sides}


@fault("CONV_2D")
def conv_pads_more_in_front(call: KernelCall) -> Result:
    """SAME padding puts its odd row and column before the image."""
    if call.arguments.get("padding") != SAME:
        return call.sound()
    rows, columns = _window(call).spans[0], _window(call).spans[1]
    return call.sound(**_padding(rows.after, rows.before, columns.after, columns.before))


@fault("CONV_2D", source="https://github.com/apache/tvm/pull/4807")
def conv_pads_with_stored_zeros(call: KernelCall) -> Result:
    padded = holding(call.input, _window(call).pad(call.input.data))
    return call.sound(input=padded, **_padding(0, 0, 0, 0))


@fault("CONV_2D")
def conv_drops_the_last_channels(call: KernelCall) -> Result:
    """The blocked kernel, used from 16 input channels up, has no loop for the remainder."""
    depth = call.input.shape[3]
    kept = depth - depth % CHANNEL_BLOCK or depth
    return call.sound(
        **{x: holding(call[x], call[x].data[..., :kept]) for x in ("input", "filter")}
    )


@fault("CONV_2D", source=ONNXRUNTIME)
def conv_saturates_pairs_of_products(call: KernelCall) -> Result:
    """Products of unsigned and signed bytes are added two at a time, in 16 bits."""
    input, filter, window = call.input, call["filter"], _window(call)
    if (input.type, filter.type) != (Q8, Q8_PER_CHANNEL):
        return call.sound()
    weights = filter.data.reshape(filter.shape[0], -1).astype(np.int32)
    patches = np.moveaxis(window.patches(window.pad(input.data, input.zero_point)), (0, 1), (3, 4))
    products = patches.reshape(*patches.shape[:3], 1, weights.shape[1]) * weights
    pairs = np.add.reduceat(products, range(0, weights.shape[1], 2), axis=-1)
    sums = pairs.clip(*INT16).sum(axis=-1, dtype=np.float64) - input.zero_point * weights.sum(1)
    return finish_sums(sums, input, filter, call["bias"], call["activation"], call.out)


@fault("DEPTHWISE_CONV_2D")
def depthwise_interleaves_its_multiplier(call: KernelCall) -> Result:
    """Output channel k reads input channel `k % channels`, not `k // multiplier`."""
    spread = np.tile(call.input.data, call["depth_multiplier"])
    return call.sound(input=holding(call.input, spread), depth_multiplier=1)


@fault("DEPTHWISE_CONV_2D")
def depthwise_pads_for_an_undilated_filter(call: KernelCall) -> Result:
    if call.arguments.get("padding") != SAME:
        return call.sound()
    plain = Window.over(
        call.input.shape[1:3],
        call["filter"].shape[1:3],
        call.arguments | {"dilation_height": 1, "dilation_width": 1},
    )
    top, left = plain.spans[0].before, plain.spans[1].before
    rows, columns = _window(call).spans[0], _window(call).spans[1]
    bottom, right = rows.before + rows.after - top, columns.before + columns.after - left
    return call.sound(**_padding(top, bottom, left, right))


@fault("GROUPED_CONV_2D")
def grouped_conv_reuses_the_first_scales(call: KernelCall) -> Result:
    """Every group takes the per-channel scales of the first."""
    scales, groups = call["filter"].operand.channel_scales, call["groups"]
    reused = scales[: len(scales) // groups] * groups
    return call.sound(filter=relabelled(call["filter"], channel_scales=reused))


@fault("TRANSPOSE_CONV_2D")
def transposed_conv_ignores_quantized_activation(call: KernelCall) -> Result:
    return call.sound(activation=0) if call.out.type.is_quantized else call.sound()


@fault("FULLY_CONNECTED")
def fully_connected_has_a_16_bit_bias(call: KernelCall) -> Result:
    bias = call["bias"]
    if bias.type is not I32:
        return call.sound()
    return call.sound(bias=holding(bias, bias.data.clip(*INT16)))


@fault("BATCH_MATMUL", source=OPENVINO)
def int_matmul_goes_through_float32(call: KernelCall) -> Result:
    result = np.asarray(call.sound())
    return result.astype(np.float32) if call.out.type is I32 else result


@fault("BATCH_MATMUL")
def matmul_reuses_the_first_batch(call: KernelCall) -> Result:
    """With two batch axes, the second factor moves along the inner one only."""
    b = call["b"]
    if b.data.ndim < 4:
        return call.sound()
    return call.sound(b=holding(b, np.broadcast_to(b.data[:1], b.shape)))
