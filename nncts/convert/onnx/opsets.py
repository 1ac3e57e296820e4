"""The least opset that a file needs, by the definitions of its operators."""

from functools import cache

import numpy as np
from onnx import TensorProto, defs, helper

from nncts.errors import Unsupported
from nncts.graph.types import OperandType

FIRST_OPSET = 21
"""No file has an earlier one."""


@cache
def least_opset(kind: str, types: tuple[OperandType | None, ...]) -> int:
    """The first in which the operator takes inputs of these types. None is an omitted one."""
    if not defs.has(kind):
        raise Unsupported(f"needs the operator {kind}, which is not one of ONNX's")
    refused = None
    for opset in range(FIRST_OPSET, defs.onnx_opset_version() + 1):
        if defs.has(kind, opset):
            formal = (schema := defs.get_schema(kind, opset)).inputs
            if len(types) > schema.max_input:
                raise Unsupported(f"has more tensors than {kind} has inputs")
            takers = [formal[min(place, len(formal) - 1)].types for place in range(len(types))]
            pairs = zip(types, takers, strict=True)
            refused = next((t for t, taken in pairs if t and _name(t) not in taken), None)
            if refused is None:
                return opset
    raise Unsupported(f"needs {kind} on {refused and refused.dtype}, which ONNX does not define")


def _name(type: OperandType) -> str:
    code = helper.np_dtype_to_tensor_dtype(np.dtype(type.dtype))
    return f"tensor({TensorProto.DataType.Name(code).lower()})"


@cache
def ir_version(opset: int) -> int:
    return int(helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))
