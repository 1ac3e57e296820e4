"""Times the reference kernel of each standard and modern operation on large tensors, worst first.

    python -m benchmarks.kernels [OPERATION...]

A ratio is the kernel's CPU time over that of a NumPy yardstick: the float64 matrix product of the
same size for a kernel that is one, or else one float32 `np.add` over its largest tensor.
IF and WHILE are left out, since they only run other operations.
"""

import math
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Read when NumPy is first imported.

import numpy as np
from msgspec.structs import replace

from benchmarks.building import omitted, one_op_model, output, tensor
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Model, Operand
from nncts.graph.quantization import quantize
from nncts.graph.types import B8, F32, Q8, OperandType
from nncts.ops.declaration import QUANT8, Arg, Op
from nncts.ops.interpreter import interpret
from nncts.ops.registry import lookup, operations
from nncts.ops.tensor import Tensor

REPEATS = 3
IMAGE = (1, 224, 224, 32)
PIXELS = 224 * 224
VOLUME = (1, 34, 34, 34, 32)
ROWS = np.arange(4096)[::-1, None]
CORNERS = np.random.default_rng(0).uniform(0, 160, (4096, 2))
BOXES = np.hstack([CORNERS, CORNERS + 56])

# A call is its declaration's last form, with these values by argument name. A tuple is the shape
# of a random tensor. Any other scalar is 1, and any other tensor follows its declared dimensions.
SIZES = dict(zip("NHWC", IMAGE, strict=True)) | dict.fromkeys("PQM", 64)
"""By the name of a dimension. Any other is 256."""
USUAL: dict[str, Any] = {
    **dict.fromkeys(("nchw", "transpose_a", "transpose_b", "cell_clip", "projection_clip"), 0),
    **dict.fromkeys(("begin_mask", "end_mask", "shrink_axis_mask", "nms_kernel"), 0),
    **dict.fromkeys(("filter_width", "filter_height"), 3),
    **dict.fromkeys(("output_width", "output_height"), 7),
    **dict.fromkeys(("width_scale", "height_scale", "block_size", "groups"), 2),
    **dict.fromkeys(("score_threshold", "nms_score_threshold", "iou_threshold"), 0.5),
    "axis": 3,
    "axes": [1, 2],
    "begin": [0, 1, 1, 0],
    "block_shape": [2, 2],
    "paddings": [[0, 0], [1, 1], [1, 1], [0, 0]],
    "boxes": BOXES[:256],
    "batches": [0] * 256,
    "image_sizes": [[224, 224]],
    "max_detections": 100,
}
CALLS: dict[str, dict[str, Any]] = {
    "AXIS_ALIGNED_BBOX_TRANSFORM": {"deltas": (256, 4096)},
    "BATCH_MATMUL": {"a": (8, 256, 256), "b": (8, 256, 256)},
    "BATCH_TO_SPACE_ND": {"input": (4, 112, 112, 32)},
    "BOX_WITH_NMS_LIMIT": {
        "scores": (4096, 16),
        "boxes": np.tile(BOXES, 16),
        "batches": [0] * 4096,
    },
    "CONV_2D": {"filter": (64, 3, 3, 32), "bias": (64,)},
    "ATTENTION": dict.fromkeys(("query", "key", "value"), (1, 8, 512, 64)),
    "CONV_1D": {"input": (1, PIXELS, 32), "filter": (64, 9, 32)},
    "CONV_3D": {"input": VOLUME, "filter": (64, 3, 3, 3, 32)},
    **{
        f"{kind}_POOL_{len(taps)}D": {"input": shape, "kernel_shape": taps}
        for kind in ("MAX", "AVERAGE")
        for shape, taps in (((1, PIXELS, 32), [3]), (VOLUME, [3, 3, 3]))
    },
    "GATHER_ELEMENTS": {"input": (1024, 1024), "indices": np.indices((1024, 1024))[1]},
    "GATHER_ND": {"input": (4096, 256), "indices": ROWS},
    "GROUP_NORM": {"input": (1, 32, 224, 32), "num_groups": 8},
    **{name: {"scale": (32,)} for name in ("LAYER_NORM", "RMS_NORM")},
    "ROPE": {"input": (1, 8, 2048, 64), "cos_cache": (1, 2048, 32), "sin_cache": (1, 2048, 32)},
    "SCATTER_ND": {"input": (4096, 256), "indices": ROWS, "updates": (4096, 256)},
    "DENSIFY": {
        "input": (2**20,),
        "traversal_order": [0, 1],
        "formats": [0, 0],
        "dimensions": [1024, 1024],
        "levels": [[0]] * 4,
    },
    "DEPTHWISE_CONV_2D": {"filter": (1, 3, 3, 32), "bias": (32,)},
    "DETECTION_POSTPROCESSING": {
        "scores": (1, 4096, 16),
        "deltas": (1, 4096, 4),
        "anchors": BOXES,
        "max_detections_per_class": 100,
    },
    "EMBEDDING_LOOKUP": {"lookups": np.arange(4096)[::-1], "values": (4096, 256)},
    "FILL": {"shape": list(IMAGE)},
    "FULLY_CONNECTED": {"input": (1024, 512), "weights": (256, 512)},
    "GATHER": {"axis": 1, "indices": np.arange(224)[::-1]},
    "GENERATE_PROPOSALS": {
        "scores": (1, 224, 224, 4),
        "deltas": (1, 224, 224, 16),
        "anchors": BOXES[:4] / 4,
        "max_before_nms": 6000,
        "max_after_nms": 300,
    },
    "GROUPED_CONV_2D": {"filter": (64, 3, 3, 16), "bias": (64,)},
    "HASHTABLE_LOOKUP": {
        "lookups": np.arange(4096),
        "keys": np.arange(4096),
        "values": (4096, 256),
    },
    "HEATMAP_MAX_KEYPOINT": {"heatmaps": (256, 16, 16, 17)},
    "LOCAL_RESPONSE_NORMALIZATION": {"radius": 5, "beta": 0.75},
    "LSH_PROJECTION": {"seeds": (4, 8), "input": (1024, 1024)},
    "QUANTIZED_LSTM": {"hidden_scale": 0.01},
    "RANDOM_MULTINOMIAL": {"logits": (256, 1024), "samples": 1024, "seeds": [1, 2]},
    "RESHAPE": {"shape": [-1]},
    "REVERSE": {"axis": [1]},
    "SLICE": {"size": [-1] * 4},
    "SPACE_TO_BATCH_ND": {"paddings": [[1, 1], [1, 1]]},
    "SPLIT": {"count": 2},
    "SQUEEZE": {"axes": [0]},
    "STRIDED_SLICE": {"end": list(IMAGE), "strides": [1, 2, 2, 1]},
    "SVDF": {"state": (256, 256 * 64)},
    "TILE": {"multiples": [1, 2, 1, 1]},
    "TOPK_V2": {"input": (64, 2**14), "k": 10},
    "TRANSPOSE": {"permutation": [0, 3, 1, 2]},
    "TRANSPOSE_CONV_2D": {"filter": (32, 3, 3, 32), "bias": (32,), "output_shape": list(IMAGE)},
}
PRODUCTS = {
    "ATTENTION": (8 * 512, 2 * 64, 512),
    "CONV_1D": (PIXELS, 9 * 32, 64),
    "CONV_3D": (32**3, 27 * 32, 64),
    "BATCH_MATMUL": (8 * 256, 256, 256),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (64 * 64, 512, 6 * 256),
    "BIDIRECTIONAL_SEQUENCE_RNN": (64 * 64, 512, 2 * 256),
    "CONV_2D": (PIXELS, 9 * 32, 64),
    "FULLY_CONNECTED": (1024, 512, 256),
    "GROUPED_CONV_2D": (PIXELS, 9 * 16, 64),
    "LSTM": (256, 512, 3 * 256),
    "QUANTIZED_16BIT_LSTM": (256, 512, 4 * 256),
    "QUANTIZED_LSTM": (256, 512, 3 * 256),
    "RNN": (256, 512, 256),
    "TRANSPOSE_CONV_2D": (PIXELS, 9 * 32, 32),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (64 * 64, 512, 3 * 256),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (64 * 64, 512, 256),
}
"""Rows, depth and columns."""


def _blank(arg: Arg, own_type: OperandType, earlier: dict[str, Any]) -> Operand:
    """An operand with the type and quantization that the argument needs."""
    allowed = arg.allowed(own_type)
    type = own_type if own_type in allowed else allowed[0]
    rule = None if arg.shaped_as == arg.name else arg.quantization
    needed = rule.needed(type, earlier) if rule else None
    if not needed and type.is_quantized:
        needed = (2**-9 if type.itemsize > 1 else 0.011, 128 * (type is Q8))
    return output(type, *(needed or ()))


def _filled(arg: Arg, blank: Operand, given: Any, sizes: dict[str, int]) -> Operand:
    if given is None and arg.omittable:
        return omitted(blank.type)
    if given is None and arg.scalar:
        given = 1
    elif given is None:
        given = tuple(sizes.get(name, 256) for name in arg.shape.split()) if arg.shape else IMAGE
    if isinstance(given, tuple):
        noise = np.random.default_rng(list(arg.name.encode())).random(given, np.float32)
        given = noise > 0.5 if blank.type is B8 else noise * 1.25 - 0.25
    stored = quantize(np.asarray(given), blank) if blank.type.is_quantized else given
    return tensor(stored, blank.type, blank.scale, blank.zero_point)


def large_model(op: Op, type: OperandType) -> Model:
    given = USUAL | CALLS.get(op.name, {})
    sizes = SIZES | {"B": 64, "W": 256} if "SEQUENCE" in op.name else SIZES
    arguments: list[Operand] = []
    earlier: dict[str, Any] = {}
    for arg in op.forms[-1].args:
        value = given.get(arg.name)
        for each in (value or [None, None]) if arg.repeated else [value]:
            operand = _filled(arg, _blank(arg, type, earlier), each, sizes)
            arguments.append(operand)
            if operand.value is not None:
                earlier[arg.name] = Tensor(operand, operand.value)
    outputs = [_blank(arg, type, earlier) for arg in op.outputs.args]
    model = one_op_model(op.name, arguments, outputs * (2 if op.name == "SPLIT" else 1))
    return replace(model, beyond_standard=not op.standard)


def _cpu_seconds(work: Callable[[], object]) -> float:
    least = math.inf
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        least = min(least, time.process_time() - start)
    return least


def _yardstick(name: str, elements: int) -> Callable[[], Array]:
    if name in PRODUCTS:
        rows, depth, columns = PRODUCTS[name]
        return partial(np.matmul, np.ones((rows, depth)), np.ones((depth, columns)))
    return partial(np.add, *np.ones((2, elements), np.float32))


def measure(op: Op, type: OperandType) -> tuple[float, float]:
    """The kernel's ratio to its yardstick, and its seconds."""
    model = large_model(op, type)
    run = partial(interpret, model, [])
    sizes = [operand.size for operand in model.main.operands] + [data.size for data in run()]
    seconds = _cpu_seconds(run)
    return seconds / _cpu_seconds(_yardstick(op.name, max(sizes))), seconds


def convolution_ratios() -> dict[str, float]:
    """A 1x224x224x32 CONV_2D, 3x3 to 64 channels, over the float64 matrix product of its size."""
    conv = lookup("CONV_2D")
    return {"float32": measure(conv, F32)[0], "quant8": measure(conv, Q8)[0]}


def _timed_types(op: Op) -> list[OperandType]:
    quantized = [type for type in QUANT8 if type in op.types][:1]
    return [type for type in (F32, *quantized) if type in op.types] or [op.types[0]]


def main(names: list[str]) -> None:
    known = [op for op in operations().values() if op.dialect is not Dialect.ONE]
    chosen = map(lookup, names) if names else (op for op in known if op.name not in ("IF", "WHILE"))
    rows = [(*measure(op, type), op.name, type.label) for op in chosen for type in _timed_types(op)]
    print(f"{'operation':30}{'type':20}{'ms':>8}{'ratio':>8}  yardstick")
    for ratio, seconds, name, label in sorted(rows, reverse=True):
        yardstick = "product" if name in PRODUCTS else "add"
        print(f"{name:30}{label:20}{seconds * 1000:8.1f}{ratio:8.1f}  {yardstick}")


if __name__ == "__main__":
    main(sys.argv[1:])
