"""Operators that compute: quantization, windows, products, normalizations and reductions."""

from functools import partial
from typing import Any

import numpy as np

from nncts.convert.lowering import Rewrite, Scaling, Symbol
from nncts.convert.lowering.graph import constant, require
from nncts.convert.lowering.resolving import distinct_axes
from nncts.convert.onnx.writer import NodeWriter, OnnxWriter
from nncts.graph.types import F16, F32, I32, I64, Q8
from nncts.ops.kernels.matrix import InputQuantization
from nncts.ops.window import SAME, Span

Spans = tuple[Span, ...]


def _linear(
    g: OnnxWriter, kind: str, input: Symbol, stored: Symbol, real: Symbol, scaling: Any
) -> Symbol:
    scaling = scaling or Scaling((1.0,))
    # The scales have the type of the real numbers.
    if real.type is F16:
        with np.errstate(over="ignore"):
            exact = (np.array(scaling.scales, np.float16) == np.array(scaling.scales)).all()
        require(exact, "has a scale that float16 cannot hold")
    result = (real if input is stored else stored).type
    # A vector of one scale is ONNX's other way to write a scale for the whole tensor.
    if scaling.axis is None or (scaling.block_size and scaling.array(stored).shape == (1,)):
        scale = g.literal(scaling.scales[0], real.type)
        return g.op(kind, input, scale, g.literal(scaling.zero_point, stored.type), type=result)
    scales = scaling.array(stored)
    scale = constant(scales, real.type)
    zero = constant(np.full(scales.shape, scaling.zero_point), stored.type)
    blocks = {"block_size": scaling.block_size} if scaling.block_size else {}
    return g.op(kind, input, scale, zero, type=result, axis=scaling.axis, **blocks)


def quantize(g: OnnxWriter, input: Symbol, outputs: list[Symbol]) -> Symbol:
    return _linear(g, "QuantizeLinear", input, outputs[0], input, outputs[0].scaling)


def dequantize(
    g: OnnxWriter, input: Symbol, outputs: list[Symbol], scaling: Scaling | None = None
) -> Symbol:
    return _linear(g, "DequantizeLinear", input, input, outputs[0], scaling or input.scaling)


def _window(spans: Spans, padding: int | None = None, **_: Any) -> dict[str, Any]:
    known = all(span.taps and (span.size or padding != SAME) for span in spans)
    require(known, "needs a size that is known only at run time")
    attributes = {
        "kernel_shape": tuple([span.taps for span in spans]),
        "strides": tuple([span.stride for span in spans]),
        "pads": tuple([span.before for span in spans] + [span.after for span in spans]),
    }
    if any(span.dilation != 1 for span in spans):
        attributes["dilations"] = tuple([span.dilation for span in spans])
    return attributes


def conv(
    g: OnnxWriter,
    input: Symbol,
    filter: Symbol,
    bias: Symbol | None,
    groups: int = 1,
    **window: Any,
) -> Symbol:
    return g.op("Conv", input, filter, bias, group=groups, **_window(**window))


def depthwise_conv(g: OnnxWriter, filter: Symbol, depth_multiplier: int, **rest: Any) -> Symbol:
    return conv(g, filter=filter, groups=filter.size(0) // depth_multiplier, **rest)


def transpose_conv(
    g: OnnxWriter, input: Symbol, filter: Symbol, spans: Spans, bias: Symbol | None = None, **_: Any
) -> Symbol:
    # What the windows reach beyond the output's far end is cut off; what they miss is added.
    excess = [
        (input.size(axis) - 1) * span.stride + span.extent - span.inside.stop
        for axis, span in enumerate(spans, start=2)
    ]
    attributes = _window(spans, SAME)
    fits = all(-size < span.stride or not size for size, span in zip(excess, spans, strict=True))
    require(fits, "extends its output by a whole stride")
    attributes["pads"] = tuple([span.before for span in spans] + [max(size, 0) for size in excess])
    added = tuple([max(-size, 0) for size in excess])
    operands = [input, filter, bias] if bias else [input, filter]
    return g.op("ConvTranspose", *operands, output_padding=added, **attributes)


def pool(kind: str, g: OnnxWriter, input: Symbol, **window: Any) -> Symbol:
    settings = _window(**window)
    settings |= {name: 1 for name in ("ceil_mode", "count_include_pad") if window.get(name)}
    if "ceil_mode" in settings:
        g.need_opset(22)  # Before it, the last window could start past the image.
    return g.op(kind, input, **settings)


def resize(mode: str, g: OnnxWriter, input: Symbol, size: tuple[int, ...], **flags: Any) -> Symbol:
    sizes: Symbol | list[int]
    if input.shape is None or None in input.shape:
        sizes = g.op("Concat", g.shape_of(input, end=2), list(size), axis=0)
    else:
        sizes = [*input.sizes[:2], *size]
    coordinates, nearest = "asymmetric", "floor"
    if flags["align_corners"] or flags["half_pixel_centers"]:
        coordinates = "align_corners" if flags["align_corners"] else "half_pixel"
        nearest = "round_prefer_ceil"
    settings = {"coordinate_transformation_mode": coordinates, "nearest_mode": nearest}
    return g.ops("Resize", [input, None, None, sizes], [None], mode=mode, **settings)[0]


def _regions(
    g: OnnxWriter, boxes: Symbol, stride_height: float, stride_width: float, **_: Any
) -> tuple[Symbol, float]:
    """The boxes, and the one scale that takes them to the feature map."""
    if stride_height == stride_width:
        return boxes, 1 / stride_width
    g.note(Rewrite.SCALE_BOXES)
    return g.op("Div", boxes, g.literal([stride_width, stride_height] * 2, boxes.type)), 1.0


def roi_align(g: OnnxWriter, input: Symbol, batches: Symbol, **named: Any) -> Symbol:
    alike = named["samples_height"] == named["samples_width"]
    require(alike, "samples rows and columns differently")
    boxes, scale = _regions(g, **named)
    # A box narrower than a cell is widened, even past the far edge. There NNAPI samples the last
    # cell, and ONNX takes 0.
    g.note(Rewrite.PAD_INPUT)
    return g.op(
        "RoiAlign",
        g.op("Pad", input, [0, 0, 0, 0, 0, 0, 1, 1], mode="edge"),
        boxes,
        g.cast(batches, I64),
        coordinate_transformation_mode="output_half_pixel",
        output_height=named["output_height"],
        output_width=named["output_width"],
        sampling_ratio=named["samples_height"],
        spatial_scale=scale,
    )


def roi_pooling(g: OnnxWriter, input: Symbol, batches: Symbol, **named: Any) -> Symbol:
    boxes, scale = _regions(g, **named)
    rows = g.op("Concat", g.op("Unsqueeze", g.cast(batches, boxes.type), [1]), boxes, axis=1)
    bins = (named["output_height"], named["output_width"])
    return g.op("MaxRoiPool", input, rows, pooled_shape=bins, spatial_scale=scale)


def fully_connected(
    g: OnnxWriter, input: Symbol, weights: Symbol, bias: Symbol | None, **_: Any
) -> Symbol:
    return g.op("Gemm", input, weights, *filter(None, [bias]), transB=1)


def hybrid_fully_connected(
    g: OnnxWriter, input: Symbol, weights: Symbol, bias: Symbol, rounding: int, **_: Any
) -> Symbol:
    """As ONNX Runtime's quantizers write it. `weights` is [depth, unit]."""
    assert weights.scaling is not None
    if rounding == InputQuantization.NONE:
        product = g.op("MatMul", input, dequantize(g, weights, [input]))
    else:
        stored, scale, zero = g.ops("DynamicQuantizeLinear", [input], [Q8, F32, Q8])
        scales = weights.scaling.array(weights)
        zeros = constant(np.full(scales.shape, weights.zero_point), weights.type)
        sums = g.op("MatMulInteger", stored, weights, zero, zeros, type=I32)
        product = g.op("Mul", g.cast(sums, F32), g.op("Mul", scale, constant(scales, F32)))
    return g.op("Add", product, bias)


def attention(g: OnnxWriter, outputs: list[Symbol], query: Symbol, **named: Any) -> list[Symbol]:
    key, mask, past = named["key"], named["attn_mask"], named["past_key"]
    if mask and mask.size(-1) != key.size(-2) + (past.size(2) if past else 0):
        g.need_opset(24)  # It lets a mask be short.
    # Heads are counted by an attribute only where they have no axis.
    names = ["is_causal", "softcap", *["q_num_heads", "kv_num_heads"] * (query.rank == 3)]
    settings = {name: named[name] for name in names if named[name]}
    if named["scale"] is not None:
        settings["scale"] = named["scale"]
    inputs = [query, key, named["value"], mask, past, named["past_value"]]
    # Past keys and values go with present ones.
    return g.ops("Attention", inputs, [None] * (3 if past else len(outputs)), **settings)


def rope(g: OnnxWriter, input: Symbol, position_ids: Symbol | None, **named: Any) -> Symbol:
    names = "interleaved", "rotary_embedding_dim", "num_heads"
    settings = {name: named[name] for name in names if named[name]}
    ids = position_ids and g.as_type(position_ids, I64)
    return g.op("RotaryEmbedding", input, named["cos_cache"], named["sin_cache"], ids, **settings)


def l2_normalization(
    g: OnnxWriter, input: Symbol, axis: int, least_norm: float, **_: Any
) -> Symbol:
    """ONNX's LpNormalization has no least norm."""
    g.note(Rewrite.DECOMPOSE)
    return g.op("Div", input, g.op("Max", g.op("ReduceL2", input, [axis]), least_norm))


def normalize_locally(g: OnnxWriter, input: Symbol, radius: int, **named: Any) -> Symbol:
    """ONNX divides alpha by the window's size."""
    size = 2 * radius + 1
    alpha = named["alpha"] * size
    return g.op("LRN", input, size=size, alpha=alpha, beta=named["beta"], bias=named["bias"])


def normalize_instances(g: OnnxWriter, input: Symbol, epsilon: float, **named: Any) -> Symbol:
    scale, offset = (g.literal([named[n]] * input.size(1), input.type) for n in ("gamma", "beta"))
    return g.op("InstanceNormalization", input, scale, offset, epsilon=epsilon)


def reduce(
    kind: str, g: OnnxWriter, input: Symbol, axes: Symbol, keep_dims: bool, **_: Any
) -> Symbol:
    listed = distinct_axes(axes, input.rank)
    return g.op(kind, input, listed, keepdims=int(keep_dims), noop_with_empty_axes=int(not listed))


def search(kind: str, g: OnnxWriter, input: Symbol, axis: int, outputs: list[Symbol]) -> Symbol:
    return g.as_type(g.op(kind, input, type=I64, axis=axis, keepdims=0), outputs[0].type)


def top_k(g: OnnxWriter, input: Symbol, k: int, outputs: list[Symbol]) -> list[Symbol]:
    values, places = g.ops("TopK", [input, [k]], [None, I64])
    return [values, g.as_type(places, outputs[1].type)]


_REDUCTIONS = {
    "MEAN": "Mean", "REDUCE_ALL": "Min", "REDUCE_ANY": "Max", "REDUCE_MAX": "Max",
    "REDUCE_MIN": "Min", "REDUCE_PROD": "Prod", "REDUCE_SUM": "Sum",
}  # fmt: skip

ENTRIES: dict[str, NodeWriter] = {
    **{op: partial(reduce, f"Reduce{kind}") for op, kind in _REDUCTIONS.items()},
    **{f"AVERAGE_POOL_{count}D": partial(pool, "AveragePool") for count in (1, 2, 3)},
    **{f"CONV_{count}D": conv for count in (1, 2, 3)},
    **{f"MAX_POOL_{count}D": partial(pool, "MaxPool") for count in (1, 2, 3)},
    "ARGMAX": partial(search, "ArgMax"),
    "ARGMIN": partial(search, "ArgMin"),
    "ATTENTION": attention,
    "DEPTHWISE_CONV_2D": depthwise_conv,
    "DEQUANTIZE": dequantize,
    "FULLY_CONNECTED": fully_connected,
    "HYBRID_FULLY_CONNECTED": hybrid_fully_connected,
    "INSTANCE_NORMALIZATION": normalize_instances,
    "L2_NORMALIZATION": l2_normalization,
    "LOCAL_RESPONSE_NORMALIZATION": normalize_locally,
    "QUANTIZE": quantize,
    "RESIZE_BILINEAR": partial(resize, "linear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(resize, "nearest"),
    "ROI_ALIGN": roi_align,
    "ROI_POOLING": roi_pooling,
    "ROPE": rope,
    "TOPK_V2": top_k,
    "TRANSPOSE_CONV_2D": transpose_conv,
}
