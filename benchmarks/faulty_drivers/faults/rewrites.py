"""More faults in optimizers: rewrites that skip one of their conditions."""

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, constant, fault, github, holding
from benchmarks.faulty_drivers.faults.fusions import OPENVINO, ORT, TENSORFLOW
from nncts.api import Array, Tensor
from nncts.graph.types import F16

XNNPACK, COREML = "google/XNNPACK", "apple/coremltools"
PRODUCTS = "FULLY_CONNECTED", "BATCH_MATMUL"


def _sum_with(add: KernelCall | None, *operations: str) -> tuple[KernelCall, Tensor] | None:
    """The call that made one term of a float sum, and the other term."""
    if add and add.out.type.is_float:
        for one, other in ("ab", "ba"):
            if made := add.producer(add[one], *operations):
                return made, add[other]
    return None


def _mean_of_a_normalization(div: KernelCall) -> KernelCall | None:
    centering = div.producer(div["a"], "SUB")
    if centering and div.producer(div["b"], "SQRT"):
        return div.producer(centering["b"], "MEAN")
    return None


def _normalized(x: Array, axes: tuple[int, ...]) -> Array:
    return np.asarray((x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True)))


@fault("MAX_POOL_2D", after=["PAD"], source=github("onnx/optimizer", 318))
def zeros_become_a_max_pools_padding(call: KernelCall) -> Result:
    pad = call.producer(call.input, "PAD")
    if not pad or call["nchw"] or not call.out.type.is_float:
        return call.sound()
    padded = np.pad(pad.input.data, pad["paddings"].data, constant_values=-6e4)
    return call.sound(input=holding(call.input, padded))


@fault("BATCH_MATMUL", after=["TRANSPOSE"], source=github(ORT, 32228))
def any_transpose_becomes_a_products_flag(call: KernelCall) -> Result:
    for side in "ab":
        made, shape = call.producer(call[side], "TRANSPOSE"), call[side].shape
        if made and len(shape) == 2 and shape[0] == shape[1]:
            return call.sound(**{side: holding(call[side], made.input.data.T)})
    return call.sound()


@fault("BATCH_MATMUL", after=["TRANSPOSE"], source=github("tenstorrent/tt-metal", 40905))
def fused_transpose_misses_later_batches(call: KernelCall) -> Result:
    made, a = call.producer(call["a"], "TRANSPOSE"), call["a"]
    if not made or len(a.shape) < 3 or not np.array_equal(made.input.data.mT, a.data):
        return call.sound()
    data = made.input.data.reshape(a.shape).copy()
    data[0] = a.data[0]
    return call.sound(a=holding(a, data))


@fault("DIV", after=["MEAN", "SUB", "SQRT"], source=github(ORT, 31144))
def fused_normalization_always_keeps_its_axes(call: KernelCall) -> Result:
    mean = _mean_of_a_normalization(call)
    if not mean or mean["keep_dims"] or mean["axes"].data.tolist() == [0]:
        return call.sound()
    return _normalized(mean.input.real, tuple(mean["axes"].data))


@fault("DIV", after=["MEAN", "SUB", "SQRT"], source=github(ORT, 15844))
def fused_normalization_is_always_of_the_last_axis(call: KernelCall) -> Result:
    mean = _mean_of_a_normalization(call)
    if not mean or mean["axes"].data.tolist() in ([-1], [len(mean.input.shape) - 1]):
        return call.sound()
    return _normalized(mean.input.real, (-1,))


@fault("REDUCE_MAX", "REDUCE_MIN", after=["CONCATENATION"], source=github(OPENVINO, 33792))
def reduced_join_of_two_becomes_elementwise(call: KernelCall) -> Result:
    """That is right only if both parts have one element along the axis."""
    join = call.producer(call.input, "CONCATENATION")
    rank = len(call.input.shape)
    if not join or len(join["inputs"]) != 2:
        return call.sound()
    if (call["axes"].data % rank).tolist() != [join["axis"] % rank]:
        return call.sound()
    firsts = [np.take(part.data, [0], join["axis"]) for part in join["inputs"]]
    return call.sound(input=holding(call.input, np.concatenate(firsts, join["axis"])))


@fault("CAST", after=["CAST"], source=github("pytorch/glow", 3209))
def cast_there_and_back_is_dropped(call: KernelCall) -> Result:
    there = call.producer(call.input, "CAST")
    if there and there.input.type is call.out.type and not call.input.type.is_float:
        return there.input.data
    return call.sound()


@fault("SUB", source=github("alibaba/heterogeneity-aware-lowering-and-optimization", 643))
def subtraction_from_zero_is_dropped(call: KernelCall) -> Result:
    a, b = call["a"], call["b"]
    if constant(a) and a.type.is_float and not a.data.any():
        return call.sound(b=holding(b, -b.data))
    return call.sound()


@fault("MUL", after=["SQRT"], source=github("openxla/xla", 14074))
def any_two_roots_cancel(call: KernelCall) -> Result:
    roots = [call.producer(call[side], "SQRT") for side in "ab"]
    if all(roots) and call["a"].shape == call["b"].shape:
        return call.sound(b=call["a"])
    return call.sound()


@fault("MAXIMUM", "MINIMUM", after=["RSQRT"], source=github(XNNPACK, 11085))
def reciprocal_root_of_zero_is_folded_to_zero(call: KernelCall) -> Result:
    for side in "ab":
        root = call.producer(call[side], "RSQRT")
        if root and constant(root.input) and not root.input.data.any():
            return call.sound(**{side: root.input})
    return call.sound()


@fault("LOGISTIC", "TANH", after=[*PRODUCTS, "ADD"], source=github("amd/ZenDNN", 30))
def activation_runs_before_the_sum_after_a_product(call: KernelCall) -> Result:
    if not (terms := _sum_with(call.producer(call.input, "ADD"), *PRODUCTS)):
        return call.sound()
    product = holding(call.input, np.asarray(terms[0].sound()))
    return np.asarray(call.sound(input=product) + terms[1].data)


@fault("RELU", "RELU6", after=["CONV_2D", "ADD"], source=github(ORT, 15837))
def half_precision_residual_is_added_after_the_activation(call: KernelCall) -> Result:
    terms = _sum_with(call.producer(call.input, "ADD"), "CONV_2D")
    if not terms or call.out.type is not F16 or terms[1].shape != call.input.shape:
        return call.sound()
    convolved = holding(call.input, np.asarray(terms[0].sound()))
    return np.asarray(call.sound(input=convolved) + terms[1].data)


@fault("ADD", after=["CONV_2D"], source=github("uxlfoundation/oneDNN", 459))
def residual_is_read_in_the_convolutions_blocked_layout(call: KernelCall) -> Result:
    """Convolutions use that layout for whole blocks of 8 channels."""
    terms, sound = _sum_with(call, "CONV_2D"), np.asarray(call.sound())
    if not terms or terms[1].shape != sound.shape or sound.shape[-1] % 8:
        return sound
    conv, residual = terms
    if conv["nchw"] or call.producer(residual, "CONV_2D"):
        return sound
    misread = holding(residual, np.moveaxis(residual.data, -1, 1).reshape(sound.shape))
    return call.sound(**{"a" if residual is call["a"] else "b": misread})


@fault("ADD", "SUB", "MUL", after=["RESHAPE"], source=github(XNNPACK, 11201))
def dropped_copy_is_replaced_in_one_operand_only(call: KernelCall) -> Result:
    copy, b = call.producer(call["a"], "RESHAPE"), call["b"]
    if copy and copy.input.shape == b.shape and call["a"].operand is b.operand:
        return call.sound(b=holding(b, np.zeros(b.shape)))
    return call.sound()


@fault("CONCATENATION", after=["SPLIT"], source=github(TENSORFLOW, 61886))
def join_of_all_parts_along_any_axis_is_a_reshape(call: KernelCall) -> Result:
    sound, parts = np.asarray(call.sound()), [part.operand for part in call["inputs"]]
    for split, _ in call.history.calls:
        if list(map(id, split.outputs)) == list(map(id, parts)) and call.out.type.is_float:
            return split.input.data.reshape(sound.shape)
    return sound


@fault("MUL", after=PRODUCTS, source=github("pytorch/executorch", 17736))
def scale_of_rows_is_folded_into_columns(call: KernelCall) -> Result:
    shape, scale = call["a"].shape, call["b"]
    by_rows = len(shape) > 2 and scale.shape[-2:] == (shape[-1], 1) and scale.data.size == shape[-1]
    if by_rows and call.producer(call["a"], *PRODUCTS) and constant(scale):
        return call.sound(b=holding(scale, scale.data.ravel()))
    return call.sound()


@fault("LEAKY_RELU", after=[*PRODUCTS, "ADD"], source=github("tensorflow/tfjs", 6455))
def leaky_relu_fused_into_a_product_loses_its_slope(call: KernelCall) -> Result:
    add = call.producer(call.input, "ADD")
    fused = call.producer(call.input, *PRODUCTS) or _sum_with(add, *PRODUCTS)
    return call.sound(alpha=0.2) if fused else call.sound()


@fault(
    "MUL",
    after=["TRANSPOSE_CONV_2D"],
    source=github("SonySemiconductorSolutions/mct-model-optimization", 698),
)
def scale_is_folded_into_a_transposed_filters_input_channels(call: KernelCall) -> Result:
    conv, scale = call.producer(call["a"], "TRANSPOSE_CONV_2D"), call["b"]
    if not conv or not constant(scale) or not scale.type.is_float or conv["activation"]:
        return call.sound()
    if conv["nchw"] or {conv["filter"].shape[0], conv["filter"].shape[3]} != {scale.data.size}:
        return call.sound()
    scaled = {x: holding(conv[x], conv[x].data * scale.data.ravel()) for x in ("filter", "bias")}
    return conv.sound(**scaled)


@fault("BATCH_MATMUL", after=["BATCH_MATMUL", "ADD", "SOFTMAX"], source=github(COREML, 2650))
def fused_attention_goes_wrong_from_ten_batches(call: KernelCall) -> Result:
    softmax, result = call.producer(call["a"], "SOFTMAX"), np.array(call.sound())
    masked = softmax and _sum_with(call.producer(softmax.input, "ADD"), "BATCH_MATMUL")
    if masked and result.ndim > 2:
        result[9:] = result[:1]
    return result


@fault("ADD", after=["MUL"], source=github(COREML, 2020))
def scale_and_shift_cannot_add_channels(call: KernelCall) -> Result:
    mul, result = call.producer(call["a"], "MUL"), np.asarray(call.sound())
    if not (mul and constant(mul["b"]) and constant(call["b"])):
        return result
    if len(mul["a"].shape) != 4 or result.ndim != 4:
        return result
    return np.broadcast_to(result[tuple(map(slice, mul["a"].shape))], result.shape)


@fault("CONCATENATION", after=["MUL", "ADD"], source=github(COREML, 576))
def fused_scale_and_shift_becomes_its_readers_last_input(call: KernelCall) -> Result:
    def is_fused(part: Tensor) -> bool:
        add = call.producer(part, "ADD")
        mul = add and call.producer(add["a"], "MUL")
        return bool(add and mul and constant(add["b"]) and constant(mul["b"]))

    return call.sound(inputs=sorted(call["inputs"], key=is_fused))


@fault("ADD", after=["BATCH_MATMUL"], source=github(ORT, 3764))
def addend_larger_than_a_product_becomes_its_bias(call: KernelCall) -> Result:
    terms, result = _sum_with(call, "BATCH_MATMUL"), np.asarray(call.sound())
    if not terms or result.ndim != 2:
        return result
    return np.broadcast_to(result[tuple(map(slice, np.shape(terms[0].sound())))], result.shape)
