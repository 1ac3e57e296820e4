"""A file for a runtime that reads only older opsets."""

import onnx
from msgspec.structs import replace
from onnx import checker, shape_inference, version_converter

from nncts.convert.converted import Converted
from nncts.convert.onnx.opsets import ir_version
from nncts.errors import Unsupported

OLDEST_OPSET = 13
"""Before it, operators such as Softmax and Resize mean something else."""


def within_opset(converted: Converted, newest: int, is_native: bool) -> Converted:
    """Raises Unsupported unless ONNX's version converter gives a file that is valid there."""
    document = onnx.load_from_string(converted.content)
    own = [each.version for each in document.opset_import if each.domain in ("", "ai.onnx")]
    if max(own, default=0) <= newest:
        return converted
    if is_native:
        raise Unsupported(f"the model has opset {max(own)}, and its nodes are never translated")
    try:
        older = version_converter.convert_version(document, newest)
        shape_inference.infer_shapes(older, check_type=True, strict_mode=True)
    except (
        RuntimeError,
        version_converter.ConvertError,
        shape_inference.InferenceError,
        checker.ValidationError,
    ) as error:
        reason = str(error).rpartition("` failed: ")[2]  # Without the text of its assertion.
        raise Unsupported(f"the model cannot be lowered to opset {newest}: {reason}") from None
    older.ir_version = ir_version(newest)
    rewrites = (*converted.rewrites, f"opset {newest}")
    return replace(converted, content=older.SerializeToString(), rewrites=rewrites)
