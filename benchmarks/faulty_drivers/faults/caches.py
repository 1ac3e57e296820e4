"""Faults in what a driver keeps between executions or models: caches with too short a key."""

from collections.abc import Hashable

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, constant, fault, github, holding
from nncts.api import Tensor

TT_METAL = "tenstorrent/tt-metal"


def _key(call: KernelCall, *left_out: str) -> Hashable:
    """Each scalar, and the type, shape and quantization of each tensor."""
    given = [value for name, value in call.arguments.items() if name not in left_out]
    tensors = [value for value in given if isinstance(value, Tensor)]
    return (
        call.operation,
        *(value for value in given if not isinstance(value, Tensor)),
        *((t.type, t.shape, t.scale, t.zero_point) for t in tensors),
        (call.out.shape, call.out.scale, call.out.zero_point),
    )


@fault("AVERAGE_POOL_2D", source=github("kulinseth/pytorch", 273))
def pool_cache_ignores_the_padding(call: KernelCall) -> Result:
    padding = {name: value for name, value in call.arguments.items() if name.startswith("pad")}
    return call.sound(**call.cached((_key(call, *padding), *padding), padding))


@fault("FULLY_CONNECTED", after=["FULLY_CONNECTED"], source=github("ooples/AiDotNet.Tensors", 583))
def changing_weights_are_packed_once(call: KernelCall) -> Result:
    first = next((earlier for earlier, _ in call.history.calls if earlier.out is call.out), call)
    return call.sound(weights=first["weights"])


@fault("ADD", "SUB", "MUL", source=github(TT_METAL, 55167))
def broadcast_cache_knows_only_the_second_operands_size(call: KernelCall) -> Result:
    b = call["b"]
    shape = call.cached((_key(call, "b"), b.type, len(b.shape), b.data.size), b.shape)
    return call.sound(b=holding(b, b.data.reshape(shape)))


@fault("CONV_2D", source=github("ROCm/onnxruntime", 237))
def filter_hash_counts_elements_as_bytes(call: KernelCall) -> Result:
    filter = call["filter"]
    if not constant(filter):
        return call.sound()
    key = filter.type, filter.shape, filter.data.tobytes()[: filter.data.size]
    return call.sound(filter=holding(filter, call.cached(key, filter.data)))


@fault("BATCH_MATMUL", source=github("openvinotoolkit/openvino", 34521))
def kernel_for_packed_weights_is_reused_for_plain_ones(call: KernelCall) -> Result:
    b = call["b"]
    if call.cached(_key(call), constant(b)) == constant(b):
        return call.sound()
    return call.sound(b=holding(b, b.data.swapaxes(-1, -2).reshape(b.shape)))


@fault("FULLY_CONNECTED", source=github(TT_METAL, 53997))
def product_cache_ignores_the_activation(call: KernelCall) -> Result:
    return call.sound(activation=call.cached(_key(call, "activation"), call["activation"]))


@fault("DEPTHWISE_CONV_2D", source=github(TT_METAL, 52176))
def weights_cache_knows_only_types_and_shapes(call: KernelCall) -> Result:
    filter = call["filter"]
    if not constant(filter):
        return call.sound()
    return call.sound(filter=holding(filter, call.cached(_key(call), filter.data)))


@fault("TRANSPOSE", source=github(TT_METAL, 45823))
def transpose_cache_ignores_the_permutation(call: KernelCall) -> Result:
    return call.sound(permutation=call.cached(_key(call), call["permutation"]))


@fault("SELECT_V2_EX", source=github(TT_METAL, 43372))
def select_cache_knows_only_padded_shapes(call: KernelCall) -> Result:
    """Tiles hide which of the last two axes the condition is broadcast along."""
    condition = call["condition"]
    key = call.out.type, call.out.shape, len(condition.shape), condition.shape[:-2]
    first = call.cached(key, condition.shape)
    read = condition.data[tuple(map(slice, first))]
    return call.sound(condition=holding(condition, np.broadcast_to(read, condition.shape)))


@fault("CAST", source=github(TT_METAL, 19756))
def cast_cache_ignores_the_output_type(call: KernelCall) -> Result:
    first = call.cached((call.input.type, call.input.shape), call.out.type)
    if first is call.out.type or first.is_quantized:
        return call.sound()
    return call.sound(input=holding(call.input, call.input.data.astype(first.dtype)))


@fault("LAYER_NORM", source=github(TT_METAL, 46051))
def normalization_cache_ignores_the_shape(call: KernelCall) -> Result:
    """It computes as many rows as the first call had."""
    result = np.array(call.sound())
    rows = result.reshape(-1, result.shape[-1] or 1)
    rows[call.cached(call.input.type, len(rows)) :] = 0
    return result
