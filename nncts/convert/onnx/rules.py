"""Whether a file breaks ONNX's own rules. Asked only of a model that NNAPI forbids.

ONNX's checker and strict shape inference know most of them. The rest are in the definitions of
its operators. One that is missing here costs a test; one too many would blame a sound driver.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import onnx
from onnx import checker, helper, numpy_helper, shape_inference

from nncts.convert.lowering import Symbol
from nncts.errors import Unsupported
from nncts.graph.model import Array
from nncts.graph.types import F32


def breaks_rules(content: bytes, fed: dict[str, Array | None]) -> bool:
    try:
        model = shape_inference.infer_shapes(content, True, strict_mode=True, data_prop=True)
    except shape_inference.InferenceError:
        return True
    graphs = list(_graphs(model.graph))
    known = _known(graphs, fed)
    for node in (node for graph in graphs for node in graph.node):
        inputs = [known.setdefault(name, Symbol(F32, None)) for name in node.input]
        if node.op_type == "Cast":
            known.setdefault(node.output[0], inputs[0].like()).data = inputs[0].data
        if not node.domain and (holds := _DEFINITIONS.get(node.op_type)):
            settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            # What is known only at run time proves nothing.
            with suppress(Unsupported, ArithmeticError, LookupError, ValueError):
                if not holds(*inputs, **settings):
                    return True
    for output in model.graph.output:
        # The checker wants each output's rank, and leaving that open is not the model's fault.
        output.type.tensor_type.shape.SetInParent()
    try:
        checker.check_model(model)
    except checker.ValidationError:
        return True
    return False


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("g"):
            yield from _graphs(attribute.g)


def _known(graphs: list[onnx.GraphProto], fed: dict[str, Array | None]) -> dict[str, Symbol]:
    """Shapes and values by name. No rule here reads a type."""
    known = {}
    for graph in graphs:
        for info in (*graph.input, *graph.value_info, *graph.output):
            if (tensor := info.type.tensor_type).HasField("shape"):
                sizes = [d.dim_value if d.HasField("dim_value") else None for d in tensor.shape.dim]
                known[info.name] = Symbol(F32, tuple(sizes), data=fed.get(info.name))
        for each in graph.initializer:
            known[each.name] = Symbol(F32, tuple(each.dims), data=numpy_helper.to_array(each))
    return known


def _conv(x: Symbol, w: Symbol, *bias: Symbol, group: int, **_: Any) -> bool:
    fits = x.size(1) == w.size(1) * group and w.size(0) % group == 0
    return fits and all(each.sizes == [w.size(0)] for each in bias)


def _conv_transpose(x: Symbol, w: Symbol, *bias: Symbol, **_: Any) -> bool:
    return x.size(1) == w.size(0) and all(each.sizes == [w.size(1)] for each in bias)


def _gemm(a: Symbol, b: Symbol, *bias: Symbol, **_: Any) -> bool:
    return all(c.rank <= 2 and c.sizes[-1:] in ([], [1], [b.size(0)]) for c in bias)


def _reshape(x: Symbol, shape: Symbol, **_: Any) -> bool:
    return min(shape.parameters) < 0 or math.prod(shape.parameters) == math.prod(x.sizes)


def _gather(x: Symbol, indices: Symbol, axis: int = 0) -> bool:
    return all(-x.size(axis) <= index < x.size(axis) for index in indices.parameters)


def _roi_align(x: Symbol, boxes: Symbol, batches: Symbol, **_: Any) -> bool:
    return boxes.size(1) == 4 and all(0 <= batch < x.size(0) for batch in batches.parameters)


def _einsum(*inputs: Symbol, equation: bytes) -> bool:
    sizes: dict[str, set[int]] = {}
    terms = equation.decode().replace(" ", "").partition("->")[0].split(",")
    for term, input in zip(terms, inputs, strict=True):
        for label, size in zip("" if "." in term else term, input.sizes, strict=False):
            sizes.setdefault(label, {1}).add(size)
    return all(len(found) <= 2 for found in sizes.values())


def _index_tuples(x: Symbol, indices: Symbol, *_: Symbol, batch_dims: int = 0, **__: Any) -> bool:
    sizes = x.sizes[batch_dims:][: indices.size(-1)]
    return bool(((indices.values < sizes) & (-indices.values <= sizes)).all())


def _scatter_nd(x: Symbol, indices: Symbol, updates: Symbol, **_: Any) -> bool:
    needed = indices.sizes[:-1] + x.sizes[indices.size(-1) :]
    return updates.sizes == needed and _index_tuples(x, indices)


def _stretch_to_input(x: Symbol, *others: Symbol, axis: int, **_: Any) -> bool:
    return -x.rank <= axis < x.rank and all(
        each.rank <= x.rank
        and all(n in (1, m) for n, m in zip(each.sizes[::-1], x.sizes[::-1], strict=False))
        for each in others
    )


def _attention(q: Symbol, k: Symbol, v: Symbol, *_: Symbol, **named: Any) -> bool:
    if q.rank == 3:
        return bool(named["q_num_heads"] % named["kv_num_heads"] == 0) and k.size(1) == v.size(1)
    return q.size(1) % k.size(1) == 0 and q.size(3) == k.size(3) and k.sizes[:3] == v.sizes[:3]


_DEFINITIONS: dict[str, Callable[..., object]] = {
    "ArgMax": lambda x, axis, **_: x.size(axis),
    "ArgMin": lambda x, axis, **_: x.size(axis),
    "Attention": _attention,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "CumSum": lambda x, axis, **_: -x.rank <= axis.values < x.rank,
    "DepthToSpace": lambda x, blocksize: x.size(1) % blocksize**2 == 0,
    "Einsum": _einsum,
    "Gather": _gather,
    "GatherElements": lambda x, at, axis: x.rank == at.rank and _gather(x, at, axis),
    "GatherND": _index_tuples,
    "Gemm": _gemm,
    "GroupNormalization": lambda x, *_, num_groups, **__: x.size(1) % num_groups == 0,
    "If": lambda condition, **_: math.prod(condition.sizes) == 1,
    "InstanceNormalization": lambda x, *_, **__: x.rank >= 3,
    "LayerNormalization": _stretch_to_input,
    "MaxRoiPool": lambda x, rois, **_: rois.size(1) == 5,
    "Reshape": _reshape,
    "Resize": lambda x, roi, scales, sizes, **_: min(sizes.parameters) >= 0,
    "RMSNormalization": _stretch_to_input,
    "RoiAlign": _roi_align,
    "ScatterND": _scatter_nd,
    "SpaceToDepth": lambda x, blocksize: not any(size % blocksize for size in x.sizes[2:]),
}
