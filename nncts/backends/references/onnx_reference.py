"""`onnx.reference`, one node at a time and in float64."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import RuntimeImplementationError

from nncts.backends.references.onnx_mends import MENDS
from nncts.convert.native.files import OPAQUE, TENSOR_TYPES
from nncts.convert.native.operators import rounding
from nncts.errors import Rejected, Unsupported
from nncts.graph.info import BackendInfo
from nncts.graph.model import Model, Operand, Operation
from nncts.ops.declaration import Rounding

_ROUNDS_OFTEN = (Rounding.SUM, Rounding.PRODUCTS, Rounding.APPROXIMATE)
_FIRST_OPSETS = {"RoiAlign": 16, "Resize": 11, "GridSample": 20, "GroupNormalization": 21}
"""The reference would compute an older one of these by the latest definition."""


_USUAL_ACTIVATIONS = {
    "LSTM": [b"Sigmoid", b"Tanh", b"Tanh"],
    "GRU": [b"Sigmoid", b"Tanh"],
    "RNN": [b"Tanh"],
}
_MAY_BE_IGNORED = {f"onnx.{name}" for name in (*_USUAL_ACTIVATIONS, "Resize")}


class OnnxReference:
    info = BackendInfo(f"onnx.reference {onnx.__version__}")

    def compute(self, model: Model, operation: Operation, inputs: Sequence[Any]) -> list[Any]:
        assert model.native is not None
        graph = model.main
        operands = [graph.operands[index] for index in operation.inputs]
        feed = {o.name: _value(o, values) for o, values in zip(operands, inputs, strict=True)}
        if operation.type in _MAY_BE_IGNORED and _would_ignore_a_part(operation, feed):
            raise Unsupported("onnx.reference would ignore a part of it")
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                evaluator, has_own_types = _evaluator(model.native.header, operation.native)
                widens = not has_own_types and rounding(graph, operation) in _ROUNDS_OFTEN
                wide = {name: _widened(values) for name, values in feed.items()} if widens else feed
                results = evaluator.run(None, wide)
                types = [graph.operands[index].type for index in operation.outputs]
                dtypes = [None if type is OPAQUE else np.dtype(type.dtype) for type in types]
                if any(dtype is None for dtype in dtypes):
                    inferred = _result_types(model.native.header, operation.native, feed)
                    dtypes = [b if a is None else a for a, b in zip(dtypes, inferred, strict=True)]
                return [_stored(*pair) for pair in zip(results, dtypes, strict=True)]
        except (NotImplementedError, RuntimeImplementationError, ImportError):
            raise Unsupported("onnx.reference lacks it") from None
        except Exception as error:
            raise Rejected(f"{type(error).__name__}: {error.__cause__ or error}") from error


def _would_ignore_a_part(operation: Operation, feed: dict[str, Any]) -> bool:
    node = NodeProto.FromString(operation.native)
    inputs = {at: feed.get(name) for at, name in enumerate(node.input)}
    x, scales, lengths = feed[node.input[0]], inputs.get(2), inputs.get(4)
    if node.op_type == "Resize":  # Runtimes multiply in float32, where 10 times 0.7 is 7.
        if scales is None or scales.size != x.ndim:
            return False
        sizes = np.array(x.shape, np.float32)
        return bool((np.floor(sizes * scales) != np.floor(sizes.astype(float) * scales)).any())
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    usual = _USUAL_ACTIVATIONS[node.op_type]
    return (
        given.get("activations", usual) not in (usual, usual * 2)
        or bool(given.get("clip") or given.get("input_forget"))
        or (lengths is not None and bool((lengths != x.shape[given.get("layout", 0)]).any()))
    )


def _value(operand: Operand, values: Any) -> Any:
    if operand.type is not OPAQUE or operand.data is None:
        return values
    definition = GraphProto.FromString(operand.native)
    if definition.node:
        return ReferenceEvaluator(definition.node[0]).run(None, {})[0]  # type: ignore[index]
    if not definition.initializer:
        raise Unsupported("onnx.reference lacks sparse initializers")
    return numpy_helper.to_array(definition.initializer[0])


def _widened(values: Any) -> Any:
    type = TENSOR_TYPES.get(values.dtype.name) if isinstance(values, np.ndarray) else None
    return values.astype(np.float64) if type and type.is_float and type.bits > 8 else values


def _stored(result: Any, dtype: np.dtype[Any] | None) -> Any:
    if result is None or isinstance(result, list | dict):
        return result
    return np.asarray(result).astype(result.dtype if dtype is None else dtype, copy=False)


@lru_cache(maxsize=8)
def _opsets(header: bytes) -> tuple[ModelProto, dict[str, int]]:
    document = ModelProto.FromString(header)
    opsets = {"" if o.domain == "ai.onnx" else o.domain: o.version for o in document.opset_import}
    return document, opsets


@lru_cache(maxsize=4096)
def _evaluator(header: bytes, content: bytes) -> tuple[Any, bool]:
    """Also whether it runs a subgraph or a function, whose constants keep their own types."""
    (document, opsets), node = _opsets(header), NodeProto.FromString(content)
    if node.domain == "ai.onnx":
        node.domain = ""
    if not node.domain and opsets[""] < _FIRST_OPSETS.get(node.op_type, 0):
        raise NotImplementedError
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    functions: list[Any] = []
    for function in document.functions:
        functions.append(ReferenceEvaluator(function, functions=functions, new_ops=MENDS))
    evaluator = ReferenceEvaluator(
        GraphProto(node=[node], output=outputs), opsets, functions, 0, MENDS
    )
    is_call = any((f.domain, f.name) == (node.domain, node.op_type) for f in document.functions)
    return evaluator, is_call or any(attribute.HasField("g") for attribute in node.attribute)


def _result_types(header: bytes, content: bytes, feed: dict[str, Any]) -> list[Any]:
    """By the operator's definition. None where that does not say, or it is no tensor."""
    (document, opsets), node = _opsets(header), NodeProto.FromString(content)
    try:
        given = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(values.dtype), None)
            for name, values in feed.items()
        }
        schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
        found = onnx.shape_inference.infer_node_outputs(
            schema, node, given, opset_imports=list(document.opset_import)
        )
    except Exception:  # It has many ways to say that it cannot tell.
        found = {}
    elements = [found[n].tensor_type.elem_type if n in found else 0 for n in node.output if n]
    return [helper.tensor_dtype_to_np_dtype(element) if element else None for element in elements]
