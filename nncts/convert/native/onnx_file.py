"""ONNX files. A node keeps its bytes, and finds its operands by their names.

`Operand.native` is a GraphProto with whatever stands for the operand in the file: its Constant
node, its declaration, or an initializer that is no tensor of numbers.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from msgspec.structs import replace
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.external_data_helper import load_external_data_for_tensor

from nncts.convert.native.files import (
    OPAQUE,
    TENSOR_TYPES,
    Dimensions,
    ModelSignature,
    require_one_piece,
)
from nncts.errors import UsageError
from nncts.graph.model import Array, Graph, Model, Native, Operand, Operation
from nncts.graph.types import Role

FORMAT = "onnx"
_OWN_DOMAINS = ("", "ai.onnx")
_PLAIN_CONSTANTS = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def read(path: Path) -> list[ModelSignature]:
    try:
        document = ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise UsageError(f"it is truncated, or no ONNX model: {error}") from None
    data_files = set()
    for tensor in _tensors_in(document):
        if tensor.data_location == TensorProto.EXTERNAL:
            data_files |= {each.value for each in tensor.external_data if each.key == "location"}
            try:  # It refuses links, and any path that leaves the folder.
                load_external_data_for_tensor(tensor, str(path.parent))
            except (onnx.checker.ValidationError, OSError, ValueError) as error:
                raise UsageError(f"its external data cannot be read: {error}") from None
    return [replace(from_proto(document), data_files=tuple(sorted(data_files)))]


def from_proto(document: ModelProto) -> ModelSignature:
    if not (document.graph.output and document.opset_import):
        raise UsageError("it is truncated, or no ONNX model: it lacks outputs or an opset")
    header = ModelProto(
        ir_version=document.ir_version,
        opset_import=document.opset_import,
        functions=document.functions,
    )
    return _signature(document.graph, Native(FORMAT, header.SerializeToString()), ())


def _tensors_in(message: Message) -> Iterator[TensorProto]:
    for field, value in message.ListFields():
        if field.message_type is None or field.name in ("value_info", "input", "output"):
            continue
        for member in [value] if isinstance(value, Message) else value:
            yield from [member] if isinstance(member, TensorProto) else _tensors_in(member)


def body(
    model: Model, operation: Operation, values: Sequence[Any]
) -> tuple[ModelSignature, list[Any], bool] | None:
    """The graph that an If runs on these values, or a Loop in its first round.

    It comes with its inputs' values, and with whether it computes the whole of the operation. Its
    last inputs are the operation's own.
    """
    assert model.native is not None
    node = NodeProto.FromString(operation.native)
    graphs = {attribute.name: attribute.g for attribute in node.attribute}
    outer = [model.main.operands[index] for index in operation.inputs]
    by_name = {operand.name: value for operand, value in zip(outer, values, strict=True)}
    if operation.type == "onnx.If":
        graph, first = graphs["then_branch" if values[0].item() else "else_branch"], []
    elif operation.type == "onnx.Loop":
        graph = graphs["body"]
        first = [np.array(0, np.int64), np.array(True), *map(by_name.get, node.input[2:])]
    else:
        return None
    return _signature(graph, model.native, outer), [*first, *values], operation.type == "onnx.If"


def _signature(graph: GraphProto, native: Native, outer: Sequence[Operand]) -> ModelSignature:
    """`outer` are the operands of an enclosing graph that this one may read."""
    operands: list[Operand] = []
    places: dict[str, int] = {}
    infos = {info.name: info for info in (*graph.value_info, *graph.output, *graph.input)}

    def add(operand: Operand) -> int:
        places[operand.name] = len(operands)
        operands.append(operand)
        return len(operands) - 1

    def find(name: str, reader: str) -> int:
        if name not in places:
            raise UsageError(f'{reader} reads "{name}", which nothing before it gives')
        return places[name]

    captured = [add(operand) for operand in outer]
    for tensor in graph.initializer:
        add(_constant(tensor.name, tensor) or _opaque(tensor.name, initializer=[tensor]))
    for sparse in graph.sparse_initializer:
        add(_opaque(sparse.values.name, sparse_initializer=[sparse]))
    constants = {operand.name for operand in operands[len(captured) :]}
    inputs = [
        add(_declared(i.name, infos, Role.INPUT)) for i in graph.input if i.name not in constants
    ]
    operations, names = [], []
    for node in graph.node:
        if constant := _from_constant_node(node):
            add(constant)
            continue
        names.append(node.name or next(filter(None, node.output), node.op_type))
        reads = [find(name, f'node "{names[-1]}"') for name in _reads(node)]
        writes = [add(_declared(name, infos, Role.INTERNAL)) for name in node.output if name]
        kind, stored = _kind(node.domain, node.op_type), node.SerializeToString()
        operations.append(Operation(kind, (*reads,), (*writes,), native=stored))
    outputs = [find(info.name, "an output") for info in graph.output]
    for index in outputs:
        if operands[index].role is Role.INTERNAL:
            operands[index] = replace(operands[index], role=Role.OUTPUT)
    declared = {
        places[name]: _dimensions(info)
        for name, info in infos.items()
        if name in places and info.type.tensor_type.HasField("shape")
    }
    main = Graph(tuple(operands), tuple(operations), (*inputs, *captured), tuple(outputs))
    return ModelSignature("", Model(main, native=native), tuple(names), declared)


def _kind(domain: str, name: str) -> str:
    return f"{FORMAT}.{name}" if domain in _OWN_DOMAINS else f"{FORMAT}.{domain}.{name}"


def _subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


@lru_cache(maxsize=2)
def _function_nodes(header: bytes) -> dict[str, list[NodeProto]]:
    nodes: dict[str, list[NodeProto]] = {}
    for function in ModelProto.FromString(header).functions:
        nodes.setdefault(_kind(function.domain, function.name), []).extend(function.node)
    return nodes


def called(model: Model, operation: Operation) -> set[str]:
    assert model.native is not None
    functions = _function_nodes(model.native.header)
    nodes, kinds = [NodeProto.FromString(operation.native)], set()
    for node in nodes:  # It grows by those that are called.
        nodes += [inner for graph in _subgraphs(node) for inner in graph.node]
        if (kind := _kind(node.domain, node.op_type)) not in kinds:
            kinds.add(kind)
            nodes += functions.get(kind, [])
    return kinds - {operation.type}


def _reads(node: NodeProto) -> list[str]:
    """Its inputs, and then what its subgraphs read from outside."""
    captured: dict[str, None] = {}
    for graph in _subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(sparse.values.name for sparse in graph.sparse_initializer)
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in _reads(inner)]
        read += [info.name for info in graph.output]
        captured.update((name, None) for name in read if name not in own)
    return [*filter(None, node.input), *captured]


def _dimensions(info: onnx.ValueInfoProto) -> Dimensions:
    return tuple(
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else size.dim_param
        for size in info.type.tensor_type.shape.dim
    )


def _declared(name: str, infos: Mapping[str, onnx.ValueInfoProto], role: Role) -> Operand:
    if name not in infos:
        return Operand(name, OPAQUE, (), role)
    element = infos[name].type.tensor_type.elem_type
    known = element in helper.get_all_tensor_dtypes()
    dtype = helper.tensor_dtype_to_np_dtype(element).name if known else ""
    declaration = GraphProto(value_info=[infos[name]]).SerializeToString()
    return Operand(name, TENSOR_TYPES.get(dtype, OPAQUE), (), role, native=declaration)


def _holding(name: str, values: Array, native: bytes = b"") -> Operand | None:
    if values.dtype.name not in TENSOR_TYPES:
        return None
    type = TENSOR_TYPES[values.dtype.name]
    return Operand(name, type, values.shape, Role.CONSTANT, data=values.tobytes(), native=native)


def _constant(name: str, tensor: TensorProto, native: bytes = b"") -> Operand | None:
    try:
        return _holding(name, numpy_helper.to_array(tensor), native)
    except (ValueError, TypeError, KeyError) as error:
        raise UsageError(f'the tensor "{name}" is damaged: {error}') from None


def _opaque(name: str, **definition: Any) -> Operand:
    native = GraphProto(**definition).SerializeToString()
    return Operand(name, OPAQUE, (0,), Role.CONSTANT, data=b"", native=native)


def _from_constant_node(node: NodeProto) -> Operand | None:
    """Some exporters keep every weight in such a node. It is an operand here, and no case."""
    if node.op_type != "Constant" or node.domain not in _OWN_DOMAINS or len(node.attribute) != 1:
        return None
    name, attribute = node.output[0], node.attribute[0]
    if attribute.name in _PLAIN_CONSTANTS:
        values = np.array(helper.get_attribute_value(attribute), _PLAIN_CONSTANTS[attribute.name])
        return _holding(name, values, GraphProto(node=[node]).SerializeToString())
    emptied = NodeProto(name=node.name, op_type=node.op_type, output=[name])
    native = GraphProto(node=[emptied]).SerializeToString()
    constant = _constant(name, attribute.t, native) if attribute.name == "value" else None
    return constant or _opaque(name, node=[node])


def write(model: Model) -> tuple[bytes, tuple[()]]:
    assert model.native is not None
    operands = model.main.operands
    require_one_piece(sum(len(operand.data or b"") for operand in operands))
    document = ModelProto.FromString(model.native.header)
    graph = document.graph
    graph.name = "main"
    graph.input.extend(_declarations(operands[index] for index in model.main.inputs))
    graph.output.extend(_declarations(operands[index] for index in model.main.outputs))
    for operand in operands:
        if operand.role is Role.INTERNAL and operand.native:
            graph.value_info.extend(_declarations([operand]))
        if (values := operand.value) is None:
            continue
        kept = GraphProto.FromString(operand.native)
        if not (kept.node or operand.type is OPAQUE):
            _fill(graph.initializer.add(name=operand.name), operand, values)
            if document.ir_version < 4:  # Until then, each initializer was an input too.
                graph.input.extend(_declarations([replace(operand, native=b"")]))
            continue
        if kept.node and not kept.node[0].attribute:
            attribute = kept.node[0].attribute.add(name="value", type=onnx.AttributeProto.TENSOR)
            _fill(attribute.t, operand, values)
        graph.MergeFrom(kept)
    graph.node.extend(NodeProto.FromString(each.native) for each in model.main.operations)
    return document.SerializeToString(), ()


def _fill(tensor: TensorProto, operand: Operand, values: Array) -> None:
    if operand.type.bits < 8:
        tensor.MergeFrom(numpy_helper.from_array(values))
    else:  # In place, since a model's weights are its bulk.
        tensor.data_type = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor.dims.extend(values.shape)
        tensor.raw_data = values.tobytes()


def _declarations(operands: Iterable[Operand]) -> Iterator[onnx.ValueInfoProto]:
    """The file's own, unless the model has run and the operand has its actual shape."""
    for operand in operands:
        if own := GraphProto.FromString(operand.native).value_info:
            yield own[0]
        elif operand.type is OPAQUE:
            yield onnx.ValueInfoProto(name=operand.name)
        else:
            element = helper.np_dtype_to_tensor_dtype(np.dtype(operand.type.dtype))
            is_output = operand.role is Role.OUTPUT
            shape = [None if is_output and not size else size for size in operand.shape]
            yield helper.make_tensor_value_info(operand.name, element, shape)


def fitted(operand: Operand, values: Array) -> Operand:
    """An input or a result, with the type and the shape that it turned out to have."""
    type = TENSOR_TYPES.get(values.dtype.name, OPAQUE)
    return replace(operand, type=type, shape=values.shape, native=b"")


def settings(operation: Operation) -> bytes:
    """The node without its names, which is equal for nodes that compute alike."""
    node = NodeProto.FromString(operation.native)
    return bytes(NodeProto(attribute=node.attribute).SerializeToString())


def broken_rule(model: Model) -> str:
    """Why the model is invalid, or an empty string. The reference lets much pass."""
    try:
        onnx.shape_inference.infer_shapes(write(model)[0], check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:
        return str(error)
    return ""


def read_tensor(path: Path) -> Array:
    """A `.pb` file of a test folder."""
    try:
        return numpy_helper.to_array(TensorProto.FromString(path.read_bytes()), str(path.parent))
    except (DecodeError, TypeError, ValueError, onnx.checker.ValidationError) as error:
        raise UsageError(f"{path.parent.name}/{path.name} is no tensor: {error}") from None


def without_activation(operation: Operation) -> Operation:
    """ONNX fuses none."""
    return operation
