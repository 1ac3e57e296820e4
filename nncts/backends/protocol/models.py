"""A model as a payload."""

import struct

from msgspec.structs import replace

from nncts.backends.nnapi_levels import NO_LEVEL, level_needed
from nncts.backends.protocol.fields import Malformed, Reader, blob, numbers, several, text, word
from nncts.errors import Unsupported
from nncts.graph.case import check_structure
from nncts.graph.model import Graph, Model, Native, Operand, Operation
from nncts.graph.types import NNAPI_TYPES, OperandType, Role
from nncts.ops.registry import lookup

NO_CODE = -1
_ROLES = (Role.INPUT, Role.OUTPUT, Role.CONSTANT, Role.INTERNAL, Role.OMITTED, Role.SUBGRAPH)
_TYPES = {type.code: type for type in NNAPI_TYPES}
_MODEL = struct.Struct("<II")
_OPERAND = struct.Struct("<iIfiiI")
_OPERATION = struct.Struct("<iI")


def encode_model(model: Model, version: int) -> bytes:
    """For version 1, it must have passed `require_first_version`."""
    native = model.native
    level = NO_LEVEL if native else level_needed(model)
    try:
        graphs = [_encode_graph(graph, version, native is not None) for graph in model.graphs]
    except (struct.error, OverflowError):
        raise Unsupported("the driver protocol cannot carry a number beyond 32 bits") from None
    parts = [_MODEL.pack(model.relaxed, level), several(graphs)]
    if version > 1:
        native = native or Native("", b"")
        parts += word(model.beyond_standard), text(native.format), blob(native.header)
    return b"".join(parts)


def decode_model(reader: Reader, version: int) -> Model:
    relaxed, _ = reader.fixed(_MODEL)
    graphs = [_decode_graph(reader, version) for _ in range(reader.word())]
    if not graphs:
        raise Malformed("its model has no graph")
    model = Model(graphs[0], tuple(graphs[1:]), bool(relaxed))
    if version > 1:
        beyond, native = bool(reader.word()), Native(reader.text(), reader.blob())
        model = replace(model, beyond_standard=beyond, native=native if native.format else None)
    try:
        check_structure(model)
    except ValueError as error:
        raise Malformed(str(error)) from None
    return model


def _encode_graph(graph: Graph, version: int, is_native: bool) -> bytes:
    operands = several([_encode_operand(operand, version) for operand in graph.operands])
    operations = several([_encode_operation(each, version, is_native) for each in graph.operations])
    return b"".join([operands, operations, numbers(graph.inputs), numbers(graph.outputs)])


def _decode_graph(reader: Reader, version: int) -> Graph:
    operands = tuple([_decode_operand(reader, version) for _ in range(reader.word())])
    operations = tuple([_decode_operation(reader, version) for _ in range(reader.word())])
    return Graph(operands, operations, reader.numbers(), reader.numbers())


def _encode_operand(operand: Operand, version: int) -> bytes:
    fixed = _OPERAND.pack(
        NO_CODE if operand.type.code is None else operand.type.code,
        _ROLES.index(operand.role),
        operand.scale,
        operand.zero_point,
        operand.channel_axis,
        operand.subgraph,
    )
    lists = numbers(operand.shape) + numbers(operand.channel_scales, "f")
    parts = [fixed, lists, text(operand.name), blob(operand.data or b"")]
    if version > 1:
        parts += text(operand.type), word(operand.block_size), blob(operand.native)
    return b"".join(parts)


def _decode_operand(reader: Reader, version: int) -> Operand:
    code, role, scale, zero_point, axis, subgraph = reader.fixed(_OPERAND)
    shape, scales, name, data = reader.numbers(), reader.numbers("f"), reader.text(), reader.blob()
    type, block_size, native = _TYPES.get(code), 0, b""
    if version > 1:
        code, block_size, native = reader.text(), reader.word(), reader.blob()
        type = OperandType.__members__.get(code)
    if type is None or role >= len(_ROLES):
        raise Malformed(f"an operand has the unknown type {code} or role {role}")
    value = data if _ROLES[role] is Role.CONSTANT else None
    fields = name, type, shape, _ROLES[role], scale, zero_point, scales, axis, value, subgraph
    return Operand(*fields, block_size=block_size, native=native)


def _encode_operation(operation: Operation, version: int, is_native: bool) -> bytes:
    code, extension = None, ""
    if not is_native:
        op = lookup(operation.type)
        code, extension = op.code, op.extension
    fixed = _OPERATION.pack(NO_CODE if code is None else code, operation.helper)
    names = text(operation.type) + text(extension)
    native = blob(operation.native) if version > 1 else b""
    return b"".join([fixed, names, numbers(operation.inputs), numbers(operation.outputs), native])


def _decode_operation(reader: Reader, version: int) -> Operation:
    _, helper = reader.fixed(_OPERATION)
    name, _, inputs, outputs = reader.text(), reader.text(), reader.numbers(), reader.numbers()
    native = reader.blob() if version > 1 else b""
    return Operation(name, inputs, outputs, helper=bool(helper), native=native)
