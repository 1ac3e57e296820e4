"""A model as a payload."""

import struct

from nncts.backends.nnapi_levels import level_needed
from nncts.backends.protocol.fields import Malformed, Reader, blob, numbers, several, text
from nncts.errors import Unsupported
from nncts.graph.case import check_structure
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import NNAPI_TYPES, Role
from nncts.ops.registry import lookup

NO_CODE = -1
_ROLES = (Role.INPUT, Role.OUTPUT, Role.CONSTANT, Role.INTERNAL, Role.OMITTED, Role.SUBGRAPH)
_TYPES = {type.code: type for type in NNAPI_TYPES}
_MODEL = struct.Struct("<II")
_OPERAND = struct.Struct("<IIfiiI")
_OPERATION = struct.Struct("<iI")


def encode_model(model: Model) -> bytes:
    try:
        graphs = [_encode_graph(graph) for graph in model.graphs]
    except (struct.error, OverflowError):
        raise Unsupported("the driver protocol cannot carry a number beyond 32 bits") from None
    return _MODEL.pack(model.relaxed, level_needed(model)) + several(graphs)


def decode_model(reader: Reader) -> Model:
    relaxed, _ = reader.fixed(_MODEL)
    graphs = [_decode_graph(reader) for _ in range(reader.word())]
    if not graphs:
        raise Malformed("its model has no graph")
    model = Model(graphs[0], tuple(graphs[1:]), bool(relaxed))
    try:
        check_structure(model)
    except ValueError as error:
        raise Malformed(str(error)) from None
    return model


def _encode_graph(graph: Graph) -> bytes:
    operands = several([_encode_operand(operand) for operand in graph.operands])
    operations = several([_encode_operation(operation) for operation in graph.operations])
    return b"".join([operands, operations, numbers(graph.inputs), numbers(graph.outputs)])


def _decode_graph(reader: Reader) -> Graph:
    operands = tuple([_decode_operand(reader) for _ in range(reader.word())])
    operations = tuple([_decode_operation(reader) for _ in range(reader.word())])
    return Graph(operands, operations, reader.numbers(), reader.numbers())


def _encode_operand(operand: Operand) -> bytes:
    fixed = _OPERAND.pack(
        operand.type.code,
        _ROLES.index(operand.role),
        operand.scale,
        operand.zero_point,
        operand.channel_axis,
        operand.subgraph,
    )
    lists = numbers(operand.shape) + numbers(operand.channel_scales, "f")
    return b"".join([fixed, lists, text(operand.name), blob(operand.data or b"")])


def _decode_operand(reader: Reader) -> Operand:
    code, role, scale, zero_point, axis, subgraph = reader.fixed(_OPERAND)
    shape, scales, name, data = reader.numbers(), reader.numbers("f"), reader.text(), reader.blob()
    if code not in _TYPES or role >= len(_ROLES):
        raise Malformed(f"an operand has the unknown type {code} or role {role}")
    value = data if _ROLES[role] is Role.CONSTANT else None
    return Operand(
        name, _TYPES[code], shape, _ROLES[role], scale, zero_point, scales, axis, value, subgraph
    )


def _encode_operation(operation: Operation) -> bytes:
    op = lookup(operation.type)
    fixed = _OPERATION.pack(NO_CODE if op.code is None else op.code, operation.helper)
    names = text(op.name) + text(op.extension)
    return b"".join([fixed, names, numbers(operation.inputs), numbers(operation.outputs)])


def _decode_operation(reader: Reader) -> Operation:
    _, helper = reader.fixed(_OPERATION)
    name, _ = reader.text(), reader.text()
    return Operation(name, reader.numbers(), reader.numbers(), helper=bool(helper))
