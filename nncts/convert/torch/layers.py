"""Operators that compute: quantization, windows, normalizations and reductions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.convert.lowering import Node, Rewrite, Scaling, Symbol
from nncts.convert.lowering.attention import is_plain
from nncts.convert.lowering.graph import constant, require
from nncts.convert.lowering.resolving import distinct_axes
from nncts.convert.lowering.windows import Spans, moving
from nncts.convert.torch.indexing import last_axis_first, sliced
from nncts.convert.torch.tensors import DTYPES
from nncts.convert.torch.writer import NodeWriter, TorchWriter
from nncts.graph.types import F32, I64, Q8_PER_CHANNEL, Q8_SYMM


def _linear(g: TorchWriter, kind: str, input: Symbol, stored: Symbol, scaling: Any) -> Symbol:
    """With the arguments that `convert_pt2e` gives them."""
    name, scaling = f"quantized_decomposed::{kind}_per_", scaling or Scaling((1.0,))
    assert stored.type.limits is not None
    low, high = stored.type.limits
    if stored.type in (Q8_PER_CHANNEL, Q8_SYMM) and stored.constant and (stored.values > low).all():
        low = -high  # The range of symmetric weights.
    storage = low, high, DTYPES[stored.type]
    if scaling.axis is None:
        scale = float(np.float32(scaling.scales[0]))
        return g.op(f"{name}tensor", input, scale, scaling.zero_point, *storage)
    scales, zeros = constant(scaling.scales, F32), constant([0] * len(scaling.scales), I64)
    return g.op(f"{name}channel", input, scales, zeros, scaling.axis, *storage)


def quantize(g: TorchWriter, input: Symbol, outputs: list[Symbol]) -> Symbol:
    return _linear(g, "quantize", g.cast(input, F32), outputs[0], outputs[0].scaling)


def dequantize(g: TorchWriter, input: Symbol, scaling: Scaling | None = None, **_: Any) -> Symbol:
    return _linear(g, "dequantize", input, input, scaling or input.scaling)


def _has_no_operator(stored: Symbol) -> bool:
    blocks = stored.scaling and stored.scaling.block_size
    return bool(blocks) or stored.type.is_float or stored.type is I64


def _each(name: str, spans: Spans) -> list[int]:
    require(all(span.size and span.taps for span in spans), "needs a size that is known only later")
    return [getattr(span, name) for span in spans]


def _is_even(spans: Spans) -> bool:
    """Whether the windows lie as they would with the start's padding at both ends."""
    return all(span.positions == replace(span, after=span.before).positions for span in spans)


def _padded(g: TorchWriter, input: Symbol, spans: Spans, value: float) -> Symbol:
    g.note(Rewrite.PAD_INPUT)
    widths = last_axis_first([(span.before, span.after) for span in spans])
    return g.op("constant_pad_nd", input, widths, value)


def conv(
    g: TorchWriter, input: Symbol, filter: Symbol, spans: Spans, groups: int = 1, **named: Any
) -> Symbol:
    strides, pads, dilations = (_each(name, spans) for name in ("stride", "before", "dilation"))
    if not _is_even(spans):
        input, pads = _padded(g, input, spans, 0.0), [0] * len(spans)
    return g.op(
        f"conv{len(spans)}d", input, filter, named["bias"], strides, pads, dilations, groups
    )


def depthwise_conv(g: TorchWriter, filter: Symbol, depth_multiplier: int, **rest: Any) -> Symbol:
    return conv(g, filter=filter, groups=filter.size(0) // depth_multiplier, **rest)


def transpose_conv(
    g: TorchWriter,
    input: Symbol,
    filter: Symbol,
    spans: Spans,
    bias: Symbol | None = None,
    **_: Any,
) -> Symbol:
    """PyTorch takes its padding off both ends, and then adds less than a stride at the far one."""
    pads, added, kept = [], [], [range(input.size(0)), range(filter.size(1))]
    for size, span in zip(input.sizes[2:], spans, strict=True):
        excess = (size - 1) * span.stride + span.extent - span.inside.stop
        require(-excess < span.stride, "extends its output by a whole stride")
        pads.append(min(span.before, excess + span.stride - 1))
        added.append(max(pads[-1] - excess, 0))
        kept.append(range(span.before - pads[-1], span.inside.stop - pads[-1]))
    whole = g.op("conv_transpose2d.input", input, filter, bias, _each("stride", spans), pads, added)
    if whole.sizes == [len(places) for places in kept]:
        return whole
    g.note(Rewrite.CROP_OUTPUT)
    return sliced(g, whole, kept)


def _ceil_mode(spans: Spans, ceil_mode: bool = False, **flags: Any) -> bool | None:
    """The setting at which PyTorch's windows lie as these do. None if there is none, since its
    padding is the same at both ends, and at most half a window."""
    if any(span.before > span.taps // 2 for span in spans):
        return None
    even = tuple([replace(span, after=span.before) for span in spans])
    if flags.get("count_include_pad") and even != spans:
        return None
    wanted = _each("positions", moving(spans, ceil_mode))
    modes = ceil_mode, not ceil_mode
    return next((mode for mode in modes if _each("positions", moving(even, mode)) == wanted), None)


def max_pool(g: TorchWriter, input: Symbol, spans: Spans, **named: Any) -> Symbol:
    taps, strides, pads, dilations = (
        _each(n, spans) for n in ("taps", "stride", "before", "dilation")
    )
    if (mode := _ceil_mode(spans, **named)) is None:
        lowest = input.type.limits[0] if input.type.limits else -math.inf
        input = _padded(g, input, moving(spans, named.get("ceil_mode", False)), lowest)
        pads, mode = [0] * len(spans), False
    return g.op(f"max_pool{len(spans)}d", input, taps, strides, pads, dilations, mode)


def average_pool(g: TorchWriter, input: Symbol, spans: Spans, **named: Any) -> Symbol:
    require(all(span.extent == span.taps for span in spans), "is dilated")
    window = [_each(name, spans) for name in ("taps", "stride", "before")]
    flags = _ceil_mode(spans, **named), named.get("count_include_pad", False)
    return g.op(f"avg_pool{len(spans)}d", input, *window, *flags)


def resize_bilinear(g: TorchWriter, input: Symbol, size: tuple[int, ...], **flags: Any) -> Symbol:
    aligned = flags["align_corners"]
    require(aligned or flags["half_pixel_centers"], "aligns neither corners nor centres")
    return g.op("upsample_bilinear2d.vec", input, list(size), aligned, None)


def resize_nearest(g: TorchWriter, input: Symbol, size: tuple[int, ...], **flags: Any) -> Symbol:
    require(not flags["align_corners"], "aligns the corners")
    name = "_upsample_nearest_exact2d" if flags["half_pixel_centers"] else "upsample_nearest2d"
    return g.op(f"{name}.vec", input, list(size), None)


def attention(g: TorchWriter, query: Symbol, key: Symbol, value: Symbol, **named: Any) -> Symbol:
    if mask := named["attn_mask"]:
        mask = g.shaped(mask, [1] * (4 - mask.rank) + mask.sizes)
    return g.op(
        "scaled_dot_product_attention", query, key, value, mask, 0.0, bool(named["is_causal"]),
        scale=named["scale"], enable_gqa=query.size(1) != key.size(1),
    )  # fmt: skip


def _has_other_shapes(node: Node) -> bool:
    """PyTorch's scale and bias have just the shape of the axes that are normalized."""
    factors = filter(None, (node["scale"], node.inputs.get("bias")))
    return any(each.sizes != node["input"].sizes[node["axis"] :] for each in factors)


def normalize_instances(g: TorchWriter, input: Symbol, epsilon: float, **named: Any) -> Symbol:
    scale, offset = (constant([named[n]] * input.size(1), input.type) for n in ("gamma", "beta"))
    return g.op("instance_norm", input, scale, offset, None, None, True, 0.0, epsilon, False)


def l2_normalization(
    g: TorchWriter, input: Symbol, axis: int, least_norm: float, **_: Any
) -> Symbol:
    """As `torch.nn.functional.normalize` is exported."""
    g.note(Rewrite.DECOMPOSE)
    norms = g.op("linalg_vector_norm", input, 2, [axis], True)
    return g.op("div.Tensor", input, g.op("clamp_min", norms, least_norm))


def reduce(
    name: str, g: TorchWriter, input: Symbol, axes: Symbol, keep_dims: bool, **_: Any
) -> Symbol:
    # To PyTorch, no axes are all axes.
    if not (listed := distinct_axes(axes, input.rank)):
        return g.op("clone", input)
    # A sum or product of integers would be an int64.
    own_type = {"dtype": DTYPES[input.type]} if name.startswith(("sum", "prod")) else {}
    if name != "prod.dim_int":
        return g.op(name, input, listed, keep_dims, **own_type)
    others = [axis for axis in range(input.rank) if axis not in listed]
    if len(listed) == 1:
        return g.op(name, input, listed[0], keep_dims, **own_type)
    sizes = [input.size(axis) for axis in others]
    count = math.prod(input.size(axis) for axis in listed)
    rows = g.shaped(g.aside("permute", input, others + listed), [*sizes, count])
    kept = [1 if axis in listed else size for axis, size in enumerate(input.sizes)]
    return g.shaped(g.op(name, rows, -1, **own_type), kept if keep_dims else sizes)


def top_k(g: TorchWriter, input: Symbol, k: int, stable: bool, **_: Any) -> list[Symbol]:
    if not stable:
        return g.ops("topk", input, k)
    g.note(Rewrite.DECOMPOSE)
    ordered = g.ops("sort.stable", input, stable=True, descending=True)
    return [g.op("narrow", each, -1, 0, k) for each in ordered]


_REDUCTIONS = {
    "MEAN": "mean.dim", "REDUCE_ALL": "all.dims", "REDUCE_ANY": "any.dims", "REDUCE_MAX": "amax",
    "REDUCE_MIN": "amin", "REDUCE_PROD": "prod.dim_int", "REDUCE_SUM": "sum.dim_IntList",
}  # fmt: skip
_AVERAGE_POOLS = [f"AVERAGE_POOL_{count}D" for count in (1, 2, 3)]
WITH_BIAS = ("CONV_1D", "CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV_2D")

ENTRIES: dict[str, NodeWriter] = {
    **{op: partial(reduce, name) for op, name in _REDUCTIONS.items()},
    **dict.fromkeys(_AVERAGE_POOLS, average_pool),
    **{f"CONV_{count}D": conv for count in (1, 2, 3)},
    **{f"MAX_POOL_{count}D": max_pool for count in (1, 2, 3)},
    "ARGMAX": lambda g, input, axis, **_: g.op("argmax", input, axis),
    "ARGMIN": lambda g, input, axis, **_: g.op("argmin", input, axis),
    "ATTENTION": attention,
    "DEPTHWISE_CONV_2D": depthwise_conv,
    "DEQUANTIZE": dequantize,
    "INSTANCE_NORMALIZATION": normalize_instances,
    "L2_NORMALIZATION": l2_normalization,
    "LAYER_NORM": lambda g, input, scale, bias, epsilon, **_: g.op(
        "layer_norm", input, scale.sizes, scale, bias, epsilon
    ),
    "QUANTIZE": quantize,
    "RESIZE_BILINEAR": resize_bilinear,
    "RESIZE_NEAREST_NEIGHBOR": resize_nearest,
    "RMS_NORM": lambda g, input, scale, epsilon, **_: g.op(
        "rms_norm", input, scale.sizes, scale, epsilon
    ),
    "TOPK_V2": top_k,
    "TRANSPOSE_CONV_2D": transpose_conv,
}
DECLINES: dict[str, Callable[[Node], bool]] = {
    **dict.fromkeys(_AVERAGE_POOLS, lambda node: _ceil_mode(**node.attributes) is None),
    **dict.fromkeys(("LAYER_NORM", "RMS_NORM"), _has_other_shapes),
    "ATTENTION": lambda node: not is_plain(node),
    "DEQUANTIZE": lambda node: _has_no_operator(node["input"]),
    "QUANTIZE": lambda node: _has_no_operator(node.output),
}
