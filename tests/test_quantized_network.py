"""A deep quantized network, in which one step of error would grow from layer to layer."""

import numpy as np
import pytest

from benchmarks.building import output, run_op, tensor
from nncts import api
from nncts.errors import InvalidModel
from nncts.graph.types import I32, Q8
from nncts.ops.interpreter import interpret

DEPTH = 8
LAYER_SCALE = 6 / 255
CLASSES = 32
STRIDES = (2, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)


def declare(name, kind, shape, scale, zero_point=0, values=None, type="TENSOR_QUANT8_ASYMM"):
    """Scales have 12 digits, as in Android's quantized MobileNet."""
    text = f"{{{', '.join(map(str, shape))}}}, {np.float32(scale):.12g}, {zero_point}"
    data = "" if values is None else f", {values.astype(int).ravel().tolist()}"
    return f'{name} = {kind}("{name}", "{type}", "{text}"{data})'


def layer(rng, name, side, stride=1, depthwise=False, depth=DEPTH):
    """Lines that take `x` one convolution further."""
    shape = (1, 3, 3, depth) if depthwise else (depth, 1, 1, DEPTH)
    weight_scale = rng.uniform(0.008, 0.012)
    weights = rng.normal(130, 35, shape).clip(0, 255)
    bias = rng.normal(2000, 1000, depth)
    operation, multiplier = ("DEPTHWISE_CONV_2D", "1, ") if depthwise else ("CONV_2D", "")
    arguments = f"x, w{name}, b{name}, 1, {stride}, {stride}, {multiplier}3"
    return [
        declare(f"w{name}", "Parameter", shape, weight_scale, 130, weights),
        declare(f"b{name}", "Parameter", [depth], LAYER_SCALE * weight_scale, 0, bias, I32),
        declare(f"x{name}", "Internal", (1, side, side, depth), LAYER_SCALE),
        f'model.Operation("{operation}", {arguments}).To(x{name})',
        f"x = x{name}",
    ]


def network(last, expected):
    rng, side = np.random.default_rng(0), 16
    image = rng.integers(0, 256, side * side * DEPTH)
    lines = [declare("image", "Input", (1, side, side, DEPTH), LAYER_SCALE, 128)]
    lines += ["model = Model()", "x = image", *layer(rng, "first", side)]
    for block, stride in enumerate(STRIDES):
        side //= stride
        lines += layer(rng, f"d{block}", side, stride, depthwise=True)
        lines += layer(rng, f"p{block}", side)
    lines += [
        declare("mean", "Internal", (1, 1, 1, DEPTH), LAYER_SCALE),
        f'model.Operation("AVERAGE_POOL_2D", x, 2, 1, 1, {side}, {side}, 0).To(mean)',
        "x = mean",
        *layer(rng, "last", 1, depth=CLASSES),
        declare("logits", "Internal", (1, CLASSES), LAYER_SCALE),
        f'model.Operation("RESHAPE", x, [1, {CLASSES}]).To(logits)',
        declare("y", "Output", (1, CLASSES), 1 / 256),
        f"model.Operation({last}).To(y)",
        f"Example({{image: {image.tolist()}, y: {expected}}})",
    ]
    return "\n".join(lines)


@pytest.mark.parametrize("last", ['"SOFTMAX", logits, 1.0', '"LOGISTIC", logits'])
def test_28_layers_match_the_reference_kernels_of_litert_exactly(litert, cli, write, last):
    case = api.load(write("draft.mod.py", network(last, [0] * CLASSES)))[0]
    (result,) = interpret(case.model, [operand.value for operand in case.inputs])
    assert len(np.unique(result)) > 8

    spec = write("network.mod.py", network(last, result.ravel().tolist()))
    run = cli("run", spec, "-b", "litert", "-o", "kernels=reference", "--tolerance", "exact")
    assert set(run.outcomes) == {"pass"}, run.output


def test_a_bias_scale_may_be_a_millionth_off_the_float32_product():
    def connect(bias_scale):
        factors = [tensor([[1]], Q8, scale) for scale in (0.02, 0.019)]
        arguments = [*factors, tensor([0], I32, bias_scale), 0]
        return run_op("FULLY_CONNECTED", arguments, [output(Q8, 2**-12)])[0].item()

    largest = np.float32(0.00038000036)
    assert connect(largest) == 2
    with pytest.raises(InvalidModel, match='"bias" has scale'):
        connect(np.nextafter(largest, np.float32(1)))
