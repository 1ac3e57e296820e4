"""Operations that move, pick, reduce or make values."""

import math
from functools import partial

from ai_edge_litert.schema_py_generated import TensorType

from nncts.convert.tflite.graph import Tensor, integers, options
from nncts.convert.tflite.step import Rule, Step, builtin
from nncts.graph.types import Q8_SIGNED


def _keep_one_axis(step: Step, dropped: int) -> None:
    """Where TFLite's result has no axis left, NNAPI's has one of size 1."""
    if dropped and dropped == step["input"].known_rank():
        step.note("give a single result one axis")
        step.after("EXPAND_DIMS", step.output.like(shape=()), integers(0))


def _distinct(axes: Tensor, of: Tensor) -> int:
    rank = of.known_rank()
    return len({axis % rank for axis in axes.known_values().ravel().tolist()}) if rank else 0


def _reduce(name: str, step: Step) -> None:
    keeps = step["keep_dims"] > 0
    if not keeps:
        _keep_one_axis(step, _distinct(step["axes"], step["input"]))
    step.compute(name, [step["input"], step["axes"]], options("Reducer", keepDims=keeps))


def _search(name: str, table: str, step: Step) -> None:
    _keep_one_axis(step, 1)
    inputs = [step["input"], integers(step["axis"])]
    step.compute(name, inputs, options(table, outputType=TensorType.INT32))


def _squeeze(step: Step) -> None:
    input, axes = step["input"], step["axes"]
    step.require(not step.signature.type_faults)
    if axes is None:
        _keep_one_axis(step, input.known_shape().count(1))
        listed = ()
    else:
        _keep_one_axis(step, _distinct(axes, input))
        listed = tuple(axes.known_values().ravel().tolist())
    step.compute("SQUEEZE", [input], options("Squeeze", squeezeDims=listed))


def _strided_slice(step: Step) -> None:
    if mask := step["shrink_axis_mask"]:
        _keep_one_axis(step, (mask % 2 ** step["input"].known_rank()).bit_count())
    masks = options(
        "StridedSlice",
        beginMask=step["begin_mask"],
        endMask=step["end_mask"],
        shrinkAxisMask=mask,
    )
    step.compute("STRIDED_SLICE", [step[n] for n in ("input", "begin", "end", "strides")], masks)


def _transpose(step: Step) -> None:
    order = step["permutation"] or integers(range(step["input"].known_rank())[::-1])
    step.compute("TRANSPOSE", [step["input"], order])


def _pad_with_value(step: Step) -> None:
    input = step["input"]
    step.compute("PADV2", [input, step["paddings"], input.number(step["value"])])


def _concatenate(step: Step) -> None:
    def rescaled(tensor: Tensor) -> Tensor:
        wanted = {"scale": step.output.operand.scale, "zero_point": step.output.operand.zero_point}
        same = (tensor.operand.scale, tensor.operand.zero_point) == tuple(wanted.values())
        # TFLite's own CONCATENATION rescales uint8 only.
        if same or tensor.type is not Q8_SIGNED or step.signature.type_faults:
            return tensor
        step.note("decompose CONCATENATION")
        return step.compute_part("QUANTIZE", [tensor], tensor.like(**wanted))

    inputs = [rescaled(tensor) for tensor in step["inputs"]]
    step.compute("CONCATENATION", inputs, options("Concatenation", axis=step["axis"]))


def _pack(step: Step) -> None:
    count = step.arguments.get("count", len(step["inputs"]))
    step.compute("PACK", step["inputs"], options("Pack", valuesCount=count, axis=step["axis"]))


def _shuffle_channels(step: Step) -> None:
    step.require_valid()
    input, groups = step["input"], step["groups"]
    shape, axis = input.shape, step["axis"] % len(input.shape)
    step.require(shape[axis] % groups == 0)
    step.note("decompose CHANNEL_SHUFFLE")
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    split = (outer, groups, shape[axis] // groups, inner)
    grouped = step.before("RESHAPE", [input, integers(split)], input.like(shape=split))
    swapped = step.output.like(shape=(outer, split[2], groups, inner))
    step.after("RESHAPE", swapped, integers(shape))
    step.compute("TRANSPOSE", [grouped, integers((0, 2, 1, 3))])


def _batch_to_space(step: Step) -> None:
    no_crops = integers([[0, 0], [0, 0]])
    step.compute("BATCH_TO_SPACE_ND", [step["input"], step["block_shape"], no_crops])


def _one_hot(step: Step) -> None:
    values = [step.output.number(step[name]) for name in ("on_value", "off_value")]
    # TFLite counts no axis from the end but the last.
    axis = step["axis"] if step["axis"] >= -1 else step["axis"] + step["indices"].known_rank() + 1
    step.require(axis >= 0 or step["axis"] == -1)
    inputs = [step["indices"], integers(step["depth"]), *values]
    step.compute("ONE_HOT", inputs, options("OneHot", axis=axis))


def _shape(step: Step) -> None:
    step.compute("SHAPE", [step["input"]], options("Shape", outType=TensorType.INT32))


RULES: dict[str, Rule] = {
    "ARGMAX": partial(_search, "ARG_MAX", "ArgMax"),
    "ARGMIN": partial(_search, "ARG_MIN", "ArgMin"),
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_TO_EX": builtin("BROADCAST_TO", "input", "shape"),
    "CHANNEL_SHUFFLE": _shuffle_channels,
    "CONCATENATION": _concatenate,
    "DEPTH_TO_SPACE": builtin(
        "DEPTH_TO_SPACE", "input", table="DepthToSpace", blockSize="block_size"
    ),
    "EXPAND_DIMS": builtin("EXPAND_DIMS", "input", "axis"),
    "FILL": builtin("FILL", "shape", "value"),
    "GATHER": builtin("GATHER", "input", "indices", table="Gather", axis="axis"),
    "MEAN": partial(_reduce, "MEAN"),
    "MIRROR_PAD": builtin("MIRROR_PAD", "input", "paddings", table="MirrorPad", mode="mode"),
    "ONE_HOT_EX": _one_hot,
    "PACK": _pack,
    "PAD": builtin("PAD", "input", "paddings"),
    "PAD_V2": _pad_with_value,
    "RANGE_EX": builtin("RANGE", "start", "limit", "delta"),
    "RANK": builtin("RANK", "input"),
    "REDUCE_ALL": partial(_reduce, "REDUCE_ALL"),
    "REDUCE_ANY": partial(_reduce, "REDUCE_ANY"),
    "REDUCE_MAX": partial(_reduce, "REDUCE_MAX"),
    "REDUCE_MIN": partial(_reduce, "REDUCE_MIN"),
    "REDUCE_PROD": partial(_reduce, "REDUCE_PROD"),
    "REDUCE_SUM": partial(_reduce, "SUM"),
    "RESHAPE": builtin("RESHAPE", "input", "shape"),
    "REVERSE": builtin("REVERSE_V2", "input", "axis"),
    "SHAPE_EX": _shape,
    "SLICE": builtin("SLICE", "input", "begin", "size"),
    "SPACE_TO_BATCH_ND": builtin("SPACE_TO_BATCH_ND", "input", "block_shape", "paddings"),
    "SPACE_TO_DEPTH": builtin(
        "SPACE_TO_DEPTH", "input", table="SpaceToDepth", blockSize="block_size"
    ),
    "SPLIT": builtin("SPLIT", "axis", "input", table="Split", numSplits="count"),
    "SPLIT_V_EX": builtin("SPLIT_V", "input", "sizes", "axis", table="SplitV", numSplits="count"),
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TILE": builtin("TILE", "input", "multiples"),
    "TOPK_V2": builtin("TOPK_V2", "input", "k"),
    "TRANSPOSE": _transpose,
    "UNPACK_EX": builtin("UNPACK", "input", table="Unpack", num="count", axis="axis"),
    "ZEROS_LIKE_EX": builtin("ZEROS_LIKE", "input"),
}
