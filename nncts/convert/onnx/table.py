"""Every operation that converts, and what is done around each one."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from nncts.convert.calls import Call
from nncts.convert.onnx import (
    convolution,
    elementwise,
    image,
    indexing,
    matrix,
    normalization,
    recurrent,
    reduction,
    shaping,
    sparse,
)
from nncts.convert.onnx.builder import IMAGE_RANK, Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.numbers import activate, quantize
from nncts.convert.onnx.value import Value, declared_shape
from nncts.errors import Unsupported
from nncts.graph.model import Operand
from nncts.ops.declaration import ACTIVATION
from nncts.ops.rules import SameAs

ON_CONSTANTS = "computed from constants alone"
"""Among the rewrites, says that a runtime may work an operation out while it loads the model."""

ENTRIES: dict[str, Entry] = {
    **convolution.ENTRIES,
    **elementwise.ENTRIES,
    **image.ENTRIES,
    **indexing.ENTRIES,
    **matrix.ENTRIES,
    **normalization.ENTRIES,
    **recurrent.ENTRIES,
    **reduction.ENTRIES,
    **shaping.ENTRIES,
    **sparse.ENTRIES,
}


def write_call(g: Builder, entry: Entry, call: Call, given: Mapping[str, Any]) -> list[Value]:
    """The values of the call's outputs."""
    signature = call.signature
    arguments = dict(given)
    channels_last = not arguments.get("nchw")
    rank = IMAGE_RANK
    activation = 0
    for arg, _ in signature.inputs:
        if arg.layout and channels_last:
            g.note("NHWC transposed to NCHW")
            moved = arguments[arg.name] = g.move_last_axis(arguments[arg.name], 1)
            rank = IMAGE_RANK if moved.shape is None else moved.rank
        elif arg is ACTIVATION:
            activation = arguments[arg.name]
    if entry.decomposed:
        g.note(f"{call.name} decomposed")
    outputs = [output.operand for output in call.outputs]
    written = entry.write(g, outputs=outputs, **arguments)
    results = [written] if isinstance(written, Value) else written
    if len(results) < len(outputs):
        raise Unsupported("has more outputs than its arguments give")

    values = []
    for arg, positions in signature.outputs:
        for result, out in zip(results[positions], outputs[positions], strict=True):
            result = activate(g, result, activation)
            if out.type.is_quantized and result.dtype.startswith("float"):
                result = quantize(g, result, out)
            elif out.type.is_quantized and isinstance(arg.quantization, SameAs):
                _check_moved(arguments[arg.quantization.of], out)
            if arg.layout and channels_last and rank > 1:
                result = g.transpose(result, [0, *range(2, rank), 1])
            values.append(replace(result, operand=out, shape=_best_shape(result, out)))
    return values


def _check_moved(source: Value | list[Value], out: Operand) -> None:
    for value in source if isinstance(source, list) else [source]:
        if value.quantization != (out.scale, out.zero_point):
            raise Unsupported("moves values to another quantization")


def _best_shape(result: Value, out: Operand) -> tuple[int | None, ...] | None:
    """What the arguments give overrides what the operand declares."""
    declared = declared_shape(out)
    if result.shape is None or declared is None or len(declared) != len(result.shape):
        return declared if result.shape is None else result.shape
    pairs = zip(result.shape, declared, strict=True)
    return tuple([fallback if size is None else size for size, fallback in pairs])
