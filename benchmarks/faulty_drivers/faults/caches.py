"""Faults in what a driver keeps between executions or models: caches with too short a key."""

from collections.abc import Hashable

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
