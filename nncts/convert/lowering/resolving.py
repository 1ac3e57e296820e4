"""NNAPI's calling convention, resolved once for every target."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.convert.lowering.graph import Node, Scaling, Symbol, integers, require
from nncts.convert.lowering.rewriter import Rewriter
from nncts.convert.lowering.target import Rewrite
from nncts.graph.types import B8, I32, Q8, Q8_SYMM, Kind
from nncts.ops.decode import Signature
from nncts.ops.kernels.matrix import InputQuantization
from nncts.ops.kernels.modern import AutoPad
from nncts.ops.kernels.normalization import LEAST_NORM
from nncts.ops.kernels.resize import resized
from nncts.ops.kernels.windows_nd import window_over
from nncts.ops.rules import BiasOf
from nncts.ops.window import SAME, VALID, Span, Window

REDUCTIONS = (
    "MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_SUM",
)  # fmt: skip
POOLS = ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")
RENAMED = {"GROUPED_CONV_2D": "CONV_2D"}
_TRUE_BYTE = 255
_LARGEST_SIZE = 2**31 - 1


def resolve(r: Rewriter, node: Node, signature: Signature, beyond_standard: bool) -> None:
    for arg, _ in signature.inputs:
        if arg.name == "bias" and node["bias"] and isinstance(rule := arg.quantization, BiasOf):
            _scale_bias(node, node[rule.input], node[rule.weights])
        if arg.layout:
            _lay_out(r, node, signature)
    if node.op == "SELECT":
        node.attributes["broadcasts"] = any(arg.broadcasts for arg, _ in signature.inputs)
    if step := _STEPS.get(node.op):
        step(r, node)
    # Where no axis is left, NNAPI's result has one of size 1. Beyond NNAPI it may have none.
    if (dropped := _dropped_axes(node)) and dropped == node["input"].rank:
        if beyond_standard and node.output.shape is None:
            node.output.shape = ()
        else:
            r.note(Rewrite.ONE_AXIS)
            r.after("EXPAND_DIMS", node.output.shaped(()), axis=0)


def _scale_bias(node: Node, input: Symbol, weights: Symbol) -> None:
    """A quantized bias counts in the products' scales, which NNAPI leaves unsaid per channel."""
    if input.type.is_quantized and weights.scaling:
        scaling = node["bias"].scaling or Scaling((0.0,))
        if weights.scaling.axis is not None:
            scaling = products_of(input, weights)
        node.attributes["bias_scaling"] = scaling


def products_of(input: Symbol, weights: Symbol) -> Scaling:
    """The scaling of the sums of products of their stored values."""
    assert weights.scaling is not None
    products = weights.scaling.array(weights) * np.float32(input.scale)
    return Scaling(tuple(products.ravel().tolist()), axis=0 if products.ndim else None)


def _channels_moved(rank: int, to_front: bool) -> list[int]:
    return [0, rank - 1, *range(1, rank - 1)] if to_front else [0, *range(2, rank), 1]


def _lay_out(r: Rewriter, node: Node, signature: Signature) -> None:
    if node.attributes.get("nchw", False) == r.target.channels_first:
        return
    (name,) = [arg.name for arg, _ in signature.inputs if arg.layout]
    # Any rank fits, so that a wrong one is judged by the operator and not by a transposition.
    rank = 4 if node[name].shape is None else node[name].rank
    if rank > 2:
        r.note(Rewrite.LAYOUT)
        order = _channels_moved(rank, r.target.channels_first)
        r.transpose_input(name, order)
        for arg, positions in signature.outputs:
            if arg.layout:
                r.transpose_output(order, positions.start)


def image_sizes(r: Rewriter, image: Symbol, count: int = 2) -> list[int]:
    """Its height and width, or the like, with 0 for what is unknown."""
    first = 2 if r.target.channels_first else 1
    sizes = (image.shape or ())[first : first + count]
    return [size or 0 for size in sizes] + [0] * (count - len(sizes))


def _set_window(node: Node, image: Sequence[int], taps: Sequence[int]) -> None:
    """`padding` becomes SAME or VALID if either puts the window in the same places, else None."""
    named = node.attributes
    padding = named.get("padding")
    spans = Window.over(image, taps, named | {"padding": None}).spans
    if padding is None and not any(span.before or span.after for span in spans):
        padding = VALID
    elif padding != VALID and all(s.size and s.taps and s.stride > 0 for s in spans):
        if padding == SAME:
            spans = tuple(map(_padded_to_same, spans))
        else:
            padding = padding_of(spans)
    require(all(span.padded <= _LARGEST_SIZE for span in spans), "pads past the range of int32")
    _keep(node, spans=tuple(spans), padding=padding)


def _padded_to_same(span: Span) -> Span:
    overhang = max(span.extent - 1 - (span.size - 1) % span.stride, 0)
    return replace(span, before=overhang // 2, after=overhang - overhang // 2)


def padding_of(spans: Sequence[Span]) -> int | None:
    if not any(span.before or span.after for span in spans):
        return VALID
    if _places(spans) == _places([_padded_to_same(span) for span in spans]):
        return SAME
    bare = [replace(span, before=0, after=0) for span in spans]
    return VALID if _places(spans) == _places(bare) else None


def _places(spans: Sequence[Span]) -> list[tuple[int, int]]:
    return [(span.before, span.positions) for span in spans]


def _keep(node: Node, **attributes: Any) -> None:
    """Replace the attributes, but for those that are no part of the geometry."""
    kept = ("bias_scaling", "groups", "depth_multiplier", "count_include_pad")
    node.attributes = {k: node.attributes[k] for k in kept if k in node.attributes} | attributes


def _taps(filter: Symbol) -> list[int]:
    return [size or 0 for size in (*(filter.shape or ()), 0, 0, 0)[1:3]]


def _lay_out_filter(r: Rewriter, node: Node, depth_axis: int) -> None:
    if r.target.channels_first:
        r.note(Rewrite.WEIGHTS)
        *order, last = range(node["filter"].rank)
        order.insert(depth_axis, last)
        r.transpose_input("filter", order)


def _convolution(r: Rewriter, node: Node) -> None:
    _set_window(node, image_sizes(r, node["input"]), _taps(node["filter"]))
    _lay_out_filter(r, node, 0 if node.op == "DEPTHWISE_CONV_2D" else 1)
    node.op = RENAMED.get(node.op, node.op)


def _transposed_convolution(r: Rewriter, node: Node) -> None:
    """Its window lies over the output. `output_shape`, if it has one, is channels last."""
    named, taps = node.attributes, _taps(node["filter"])
    if shape := node.inputs.get("output_shape"):
        if named.get("nchw"):
            shape = shape.holding(shape.values[_channels_moved(shape.size(0), False)])
            node.inputs["output_shape"] = shape
        known = shape.data is not None and shape.shape == (4,)
        _set_window(node, shape.parameters[1:3] if known else (0, 0), taps)
    else:
        image = image_sizes(r, node["input"])
        require(all(image + taps), "needs a size that is known only at run time")
        _keep(node, spans=tuple(Window.transposed(image, taps, named).spans), padding=None)
    _lay_out_filter(r, node, 0)


def _pool(r: Rewriter, node: Node) -> None:
    _set_window(node, image_sizes(r, node["input"]), (node["filter_height"], node["filter_width"]))


def _window_of_any_rank(r: Rewriter, node: Node) -> None:
    """For the 1D and 3D operations, which have channels last. `ceil_mode` is left to the target."""
    named, count = node.attributes, int(node.op[-2])
    require(node["input"].rank == count + 2, "has an input of the wrong rank")
    for name in "strides", "pads", "dilations", "kernel_shape":
        given = node.inputs.pop(name, None)
        named[name] = given and given.holding(given.values)
    filter = node.inputs.get("filter")
    require(not filter or filter.rank == count + 2, "has a filter of the wrong rank")
    taps = filter.sizes[1:-1] if filter else named["kernel_shape"].parameters
    spans = window_over(node["input"].sizes[1:-1], taps, named).spans
    require(all(span.padded <= _LARGEST_SIZE for span in spans), "pads past the range of int32")
    require(all(min(span.before, span.after) >= 0 for span in spans), "has negative padding")
    if filter:
        node.inputs.setdefault("bias", None)
        _keep(node, spans=spans, groups=named["group"])
        _lay_out_filter(r, node, 1)
    else:
        ceil_mode = named["ceil_mode"] and named["auto_pad"] == AutoPad.NOTSET
        _keep(node, spans=spans, ceil_mode=ceil_mode)
    if r.target.channels_first:
        r.note(Rewrite.LAYOUT)
        r.transpose_input("input", order := _channels_moved(count + 2, True))
        r.transpose_output(order)


def _resize(r: Rewriter, node: Node) -> None:
    image = image_sizes(r, node["input"])
    if "height_scale" in node.attributes:
        r.note(Rewrite.SCALES_TO_SIZES)
        require(all(image), "needs a size that is known only at run time")
    size = resized(image, node.attributes)
    require(max(size) <= _LARGEST_SIZE, "resizes past the range of int32")
    flags = {name: node[name] for name in ("align_corners", "half_pixel_centers")}
    _keep(node, size=tuple(size), **flags)


def distinct_axes(axes: Symbol, rank: int) -> list[int]:
    """NNAPI lets an axis be named twice. One out of range stays so, for the runtime to refuse."""
    return sorted({axis + rank if -rank <= axis < 0 else axis for axis in axes.parameters})


def _dropped_axes(node: Node) -> int:
    if node.op in REDUCTIONS and not node["keep_dims"]:
        return len(distinct_axes(node["axes"], node["input"].rank))
    if node.op == "STRIDED_SLICE" and (mask := node["shrink_axis_mask"]):
        return int(mask % 2 ** node["input"].rank).bit_count()
    return len(node["axes"]) if node.op == "SQUEEZE" else node.op in ("ARGMAX", "ARGMIN")


def _reduction(r: Rewriter, node: Node) -> None:
    node.attributes["keep_dims"] = node["keep_dims"] > 0


def _squeeze(r: Rewriter, node: Node) -> None:
    input, given = node["input"], node.inputs.pop("axes")
    if given is None:
        axes = [axis for axis, size in enumerate(input.sizes) if size == 1]
    else:
        axes = distinct_axes(given, input.rank)
    node.attributes["axes"] = tuple(axes)


def _transpose(r: Rewriter, node: Node) -> None:
    if node["permutation"] is None:
        node.inputs["permutation"] = integers(range(node["input"].rank)[::-1])


def _divide(r: Rewriter, node: Node) -> None:
    if node["a"].type.kind is Kind.INTEGER:
        node.op, divisor = "FLOOR_DIV", node["b"].data
        # NNAPI asks only that the run succeed. The formats leave it open, or forbid it.
        require(divisor is None or divisor.all(), "divides an integer by 0")


def _fully_connected(r: Rewriter, node: Node) -> None:
    rounding, weights = node.attributes.pop("input_quantization", None), node["weights"]
    if node["input"].type.is_float and weights.type.is_quantized and not node.ill_typed:
        if rounding is None:
            hybrid = weights.type is Q8_SYMM
            rounding = InputQuantization.SYMMETRIC if hybrid else InputQuantization.NONE
        node.op, node.attributes["rounding"] = "HYBRID_FULLY_CONNECTED", rounding


def _clamp(r: Rewriter, node: Node) -> None:
    """The bounds of plain integers become numbers of their type."""
    if (type := node["input"].type).kind is Kind.INTEGER:
        for name in "min", "max":
            node.attributes[name] = int(min(max(node[name], type.limits[0]), type.limits[1]))


def _equal(r: Rewriter, node: Node) -> None:
    if node.output.type is Q8 and not node.ill_typed:
        r.note(Rewrite.TRUTH_AS_BYTES)
        r.after("CAST", node.output.typed(I32))
        r.after("MUL", node.output.like(), a=integers(_TRUE_BYTE))
        r.after("CAST", node.output.typed(B8))


def _l2_normalization(r: Rewriter, node: Node) -> None:
    input = node["input"]
    node.attributes["least_norm"] = input.scale if input.type.is_quantized else LEAST_NORM


def _text(name: str) -> Callable[[Rewriter, Node], None]:
    def fold(r: Rewriter, node: Node) -> None:
        given = node.inputs.pop(name)
        node.attributes[name] = bytes(given.values.astype(np.uint8)).decode("latin-1")
        if name == "data_format" and given.type is I32:
            node.attributes[name] = "NHWC"  # ONE's specs give a number that says nothing.

    return fold


_STEPS: dict[str, Callable[[Rewriter, Node], None]] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D"), _convolution),
    **dict.fromkeys(POOLS, _pool),
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), _resize),
    **{
        f"{kind}_{count}D": _window_of_any_rank
        for kind in ("AVERAGE_POOL", "CONV", "MAX_POOL")
        for count in (1, 3)
    },
    "CLAMP": _clamp,
    "DIV": _divide,
    "EINSUM_EX": _text("equation"),
    "EQUAL": _equal,
    "FULLY_CONNECTED": _fully_connected,
    "FUSED_BATCH_NORM_V3_EX": _text("data_format"),
    # What a missing key gives, as a stored value.
    "HASHTABLE_LOOKUP": lambda r, node: node.attributes.update(value=0),
    "L2_NORMALIZATION": _l2_normalization,
    "SQUEEZE": _squeeze,
    "TRANSPOSE": _transpose,
    "TRANSPOSE_CONV_2D": _transposed_convolution,
}
