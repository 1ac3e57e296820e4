"""Faults in optimizers. Each computes an operation from the arguments of those before it."""

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, constant, fault, github, holding
from nncts.api import Tensor

ORT, TENSORFLOW = "microsoft/onnxruntime", "tensorflow/tensorflow"
OPENVINO, ENZYME = "openvinotoolkit/openvino", "EnzymeAD/Enzyme-JAX"
REDUCTIONS = "MEAN", "REDUCE_SUM", "REDUCE_MAX", "REDUCE_MIN"
SIDES = "pad_top", "pad_bottom", "pad_left", "pad_right"


def _float_constant(tensor: Tensor) -> bool:
    return constant(tensor) and tensor.type.is_float


@fault("AVERAGE_POOL_2D", after=["PAD"], source=github(ORT, 23190))
def pad_becomes_a_pools_padding(call: KernelCall) -> Result:
    """The zeros then no longer count."""
    pad = call.producer(call.input, "PAD")
    if not pad or call["nchw"] or "pad_top" not in call.arguments:
        return call.sound()
    widths = pad["paddings"].data
    sides = {s: call[s] + int(w) for s, w in zip(SIDES, widths[1:3].ravel(), strict=True)}
    if widths[[0, 3]].any() or max(sides.values()) >= min(
        call["filter_width"], call["filter_height"]
    ):
        return call.sound()
    return call.sound(input=pad.input, **sides)


@fault("QUANTIZE", after=["RELU", "RELU6"], source=github(ORT, 11660))
def relu_is_dropped_before_any_quantization(call: KernelCall) -> Result:
    relu = call.producer(call.input, "RELU", "RELU6")
    return call.sound(input=relu.input) if relu else call.sound()


@fault("MUL", after=["FULLY_CONNECTED"], source=github(TENSORFLOW, 41790))
def scale_is_folded_along_the_wrong_axis_of_square_weights(call: KernelCall) -> Result:
    dense, scale = call.producer(call["a"], "FULLY_CONNECTED"), call["b"]
    if not dense or not _float_constant(scale) or dense["activation"]:
        return call.sound()
    if dense["weights"].shape != scale.shape * 2:
        return call.sound()
    scaled = {x: holding(dense[x], dense[x].data * scale.data) for x in ("weights", "bias")}
    return dense.sound(activation=call["activation"], **scaled)


@fault("ADD", after=["FULLY_CONNECTED", "BATCH_MATMUL"], source=github(TENSORFLOW, 30232))
def column_after_a_product_becomes_one_bias(call: KernelCall) -> Result:
    """Where the product has one column, only the first row of the constant is kept."""
    product, shift = call.producer(call["a"], "FULLY_CONNECTED", "BATCH_MATMUL"), call["b"]
    if product and constant(shift) and call["a"].shape[-1] == shift.shape[-1] == 1:
        return call.sound(b=holding(shift, np.full(shift.shape, shift.data.flat[0])))
    return call.sound()


@fault("FULLY_CONNECTED", after=["MUL"], source=github(TENSORFLOW, 124109))
def scale_that_broadcasts_is_folded_into_weights(call: KernelCall) -> Result:
    """The layer then reads the smaller tensor as if it had the larger shape."""
    mul = call.producer(call.input, "MUL")
    if not mul or not _float_constant(mul["b"]):
        return call.sound()
    misread = holding(mul["a"], np.resize(mul["a"].data, call.input.shape))
    return call.sound(input=holding(call.input, np.asarray(mul.sound(a=misread))))


@fault("FULLY_CONNECTED", after=["MUL", "ADD"], source=github(TENSORFLOW, 61967))
def shift_is_folded_without_the_scale_after_it(call: KernelCall) -> Result:
    mul = call.producer(call.input, "MUL")
    add = mul and call.producer(mul["a"], "ADD")
    if not (mul and add and _float_constant(mul["b"]) and _float_constant(add["b"])):
        return call.sound()
    return call.sound(input=holding(call.input, add["a"].data * mul["b"].data + add["b"].data))


@fault("CONCATENATION", after=["TRANSPOSE"], source=github("onnx/tensorflow-onnx", 600))
def join_of_transposes_is_always_by_channels(call: KernelCall) -> Result:
    made = [call.producer(part, "TRANSPOSE") for part in call["inputs"]]
    orders = [t["permutation"].data.tolist() for t in made if t and t["permutation"]]
    if orders != [[0, 2, 3, 1]] * len(made) or len({p.shape[:3] for p in call["inputs"]}) > 1:
        return call.sound()
    return np.reshape(call.sound(axis=3), np.shape(call.sound()))


@fault(*REDUCTIONS, after=["TRANSPOSE"], source=github(ENZYME, 3223))
def reduced_axes_go_through_the_inverse_permutation(call: KernelCall) -> Result:
    transpose = call.producer(call.input, "TRANSPOSE")
    if not transpose or not transpose["permutation"]:
        return call.sound()
    inverse = np.argsort(transpose["permutation"].data)
    axes = holding(call["axes"], inverse[inverse[call["axes"].data]])
    return np.resize(call.sound(axes=axes), np.shape(call.sound()))


@fault(*REDUCTIONS, after=["TRANSPOSE"], source=github(ENZYME, 640))
def transpose_is_dropped_where_the_reduced_shape_agrees(call: KernelCall) -> Result:
    transpose, sound = call.producer(call.input, "TRANSPOSE"), call.sound()
    if not transpose or not transpose["permutation"]:
        return sound
    axes = holding(call["axes"], transpose["permutation"].data[call["axes"].data])
    direct = call.sound(input=transpose.input, axes=axes)
    return direct if np.shape(direct) == np.shape(sound) else sound


@fault("MUL", after=["DIV", "SQRT"], source=github(ORT, 25855))
def fused_normalization_scales_the_last_axis(call: KernelCall) -> Result:
    div, scale = call.producer(call["a"], "DIV"), call["b"]
    if div and call.producer(div["b"], "SQRT") and constant(scale):
        return call.sound(b=holding(scale, np.resize(scale.data, call["a"].shape)))
    return call.sound()


@fault("PRELU", after=["CONV_2D"], source=github(OPENVINO, 29754))
def fused_prelu_skips_later_batches(call: KernelCall) -> Result:
    result = np.array(call.sound())
    if call.producer(call.input, "CONV_2D") and call.out.type.is_float:
        result[1:] = call.input.data[1:]
    return result


@fault("RELU", "RELU6", after=["CONCATENATION"], source=github(OPENVINO, 13097))
def activation_fused_into_a_join_is_lost(call: KernelCall) -> Result:
    return call.input.data if call.producer(call.input, "CONCATENATION") else call.sound()


@fault("RESHAPE", after=["CONV_2D", "ADD", "MUL"], source=github(OPENVINO, 31404))
def reshape_reads_a_fused_convolutions_own_layout(call: KernelCall) -> Result:
    fused = call.producer(call.input, "ADD", "MUL")
    if fused and any(call.producer(fused[x], "CONV_2D") for x in "ab"):
        return call.sound(input=holding(call.input, np.moveaxis(call.input.data, -1, 1)))
    return call.sound()


@fault("ADD", after=["GATHER"], source=github(OPENVINO, 31139))
def shift_fused_into_a_gather_is_misplaced(call: KernelCall) -> Result:
    """With a single index into a tensor of rank 4, the constant is read with its axes rotated."""
    gather, shift = call.producer(call["a"], "GATHER"), call["b"]
    if not gather or len(gather.input.shape) != 4 or gather["indices"].data.size != 1:
        return call.sound()
    spread = np.broadcast_arrays(call["a"].data, shift.data)[1]
    return call.sound(b=holding(shift, np.moveaxis(spread, 0, -1).T.reshape(spread.shape)))
