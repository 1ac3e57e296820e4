"""TFLite files. A node and its tensors keep their tables, with the indices that the file gave them.

An operation's inputs are its node's, followed by the further tensors that it needs: its
intermediates, and the scales of blockwise weights. The header is the file without its signatures'
own subgraphs, so it holds the operator codes and the subgraphs that nodes call.
"""

import copy
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace

from nncts.convert.native.files import (
    OPAQUE,
    QUANTIZED_TYPES,
    TENSOR_TYPES,
    Dimensions,
    ModelSignature,
    require_one_piece,
)
from nncts.convert.native.operators import EXPANDS_WEIGHTS
from nncts.convert.outline import GraphOutline, NodeOutline
from nncts.convert.tflite_tables import IDENTIFIER, AlignedBuffer, serialized, signature
from nncts.errors import UsageError
from nncts.graph.bits import packed, unpacked
from nncts.graph.model import Array, Graph, Model, Native, Operand, Operation
from nncts.graph.types import Role

FORMAT = "tflite"
_INDEX = struct.Struct("<i")
_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_DTYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


def read(path: Path) -> list[ModelSignature]:
    content = path.read_bytes()
    if content[4:8] != IDENTIFIER:
        raise UsageError(f'it is no TFLite model: it lacks the mark "{IDENTIFIER.decode()}"')
    try:
        return _signatures(content)
    except (struct.error, ValueError, TypeError, LookupError, AttributeError) as error:
        raise UsageError(f"it is truncated or damaged: {error}") from None


def _signatures(content: bytes) -> list[ModelSignature]:
    file = schema.ModelT.InitFromPackedBuf(content, 0)
    if file.externalBuffers:
        raise UsageError("its weights are in external buffers, which nncts does not read")
    for buffer in file.buffers:
        if buffer.offset > 1:  # A file past 2 GiB has its data behind the tables.
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
    defined = file.signatureDefs or [schema.SignatureDefT(signatureKey=b"")]
    header = schema.ModelT(version=file.version, operatorCodes=file.operatorCodes)
    header.buffers, header.subgraphs = [schema.BufferT()], [schema.SubGraphT()]
    needed = {index for graph in file.subgraphs for index in _called_by(graph.operators or [])}
    for index, graph in enumerate(file.subgraphs):
        header.subgraphs[index:] = [
            _with_buffers(graph, file, header) if index in needed else schema.SubGraphT()
        ]
    native = Native(FORMAT, serialized(header))
    return [_signature(file, each, native, len(defined) > 1) for each in defined]


def _listed(vector: Any) -> list[int]:
    return [] if vector is None else [int(item) for item in vector]


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="backslashreplace")


def _subgraph_fields(operator: Any) -> Iterator[tuple[Any, str]]:
    """Each table of options and its field that names subgraphs."""
    for options in filter(None, [operator.builtinOptions, operator.builtinOptions2]):
        for field in vars(options):
            if "subgraph" in field.lower() or field == "calledComputations":
                yield options, field


def _called_by(operators: Sequence[Any]) -> list[int]:
    return [
        index
        for operator in operators
        for options, field in _subgraph_fields(operator)
        if getattr(options, field) is not None
        for index in _listed(np.ravel(getattr(options, field)))
    ]


def _with_buffers(graph: Any, source: Any, target: Any) -> Any:
    """The subgraph for another file, to which its constants' buffers are added."""
    graph = copy.copy(graph)
    graph.tensors = list(map(copy.copy, graph.tensors or []))
    for tensor in graph.tensors:
        tensor.buffer = _added_buffer(target, source.buffers[tensor.buffer].data)
    return graph


def _added_buffer(file: Any, data: Any) -> int:
    if data is None or not len(data):
        return 0
    file.buffers.append(AlignedBuffer(data))
    return len(file.buffers) - 1


def _scale_fields(tensor: Any) -> list[str]:
    """The fields of its quantization's details that name other tensors."""
    details = tensor.quantization and tensor.quantization.details
    return [field for field in ("scales", "zeroPoints") if getattr(details, field, -1) >= 0]


def operator_name(code: Any) -> str:
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    return _text(code.customCode) or _OPERATORS.get(number, f"OPERATOR_{number}")


def _signature(file: Any, defined: Any, native: Native, named: bool) -> ModelSignature:
    graph = file.subgraphs[defined.subgraphIndex]
    inputs, outputs = _listed(graph.inputs), _listed(graph.outputs)
    roles = dict.fromkeys(outputs, Role.OUTPUT) | dict.fromkeys(inputs, Role.INPUT)
    operands = [
        _operand(index, tensor, file.buffers[tensor.buffer].data, roles.get(index, Role.INTERNAL))
        for index, tensor in enumerate(graph.tensors)
    ]
    operations, names = [], []
    for operator in graph.operators or []:
        reads = [index for index in _listed(operator.inputs) if index >= 0]
        reads += [
            getattr(graph.tensors[index].quantization.details, field)
            for index in reads
            for field in _scale_fields(graph.tensors[index])
        ]
        reads += _listed(operator.intermediates)
        kind = operator_name(file.operatorCodes[operator.opcodeIndex])
        writes = _listed(operator.outputs)
        # The converter names a fused node's result after all its parts.
        names.append(next((operands[i].name.partition(";")[0] for i in writes), "") or kind)
        operator.debugMetadataIndex = -1
        operations.append(
            Operation(f"{FORMAT}.{kind}", (*reads,), (*writes,), native=serialized(operator))
        )
    declared = {index: _dimensions(tensor) for index, tensor in enumerate(graph.tensors)}
    main = Graph(tuple(operands), tuple(operations), tuple(inputs), tuple(outputs))
    aliases = {_text(each.name): each.tensorIndex for each in defined.inputs or []}
    name = _text(defined.signatureKey) if named else ""
    return ModelSignature(name, Model(main, native=native), tuple(names), declared, aliases)


def _dimensions(tensor: Any) -> Dimensions:
    sizes = _listed(tensor.shapeSignature) or _listed(tensor.shape)
    return tuple("" if size < 0 else size for size in sizes)


def _operand(index: int, tensor: Any, buffer: Array | None, role: Role) -> Operand:
    dtype = "" if tensor.sparsity else _DTYPES.get(tensor.type, "")
    type, shape = TENSOR_TYPES.get(dtype, OPAQUE), tuple(_listed(tensor.shape))
    scale, zero_point, quantization = 0.0, 0, tensor.quantization
    scales = [] if quantization is None or quantization.scale is None else quantization.scale
    if len(scales) == 1 and dtype in QUANTIZED_TYPES:
        type, scale = QUANTIZED_TYPES[dtype], float(scales[0])
        zero_point = sum(_listed(quantization.zeroPoint))
    native = _INDEX.pack(index) + serialized(tensor)
    operand = Operand(_text(tensor.name), type, shape, role, scale, zero_point, native=native)
    if buffer is None or not buffer.size or role is Role.INPUT:
        return operand
    if type is OPAQUE:
        operand = replace(operand, shape=buffer.shape)
    needed = -(-operand.size * operand.type.bits // 8)
    if buffer.size < needed:
        raise ValueError(f'the data of "{operand.name}" does not fill its shape')
    values = unpacked(buffer[:needed], np.dtype(type.dtype), operand.shape)
    return replace(operand, role=Role.CONSTANT, data=values.tobytes())


@lru_cache(maxsize=4)
def _header(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content, 0)


def _tables(model: Model) -> Any:
    """The model as the schema's objects. Its main subgraph has the operands in their order."""
    assert model.native is not None
    header, operands = _header(model.native.header), model.main.operands
    file = schema.ModelT(version=header.version, buffers=[schema.BufferT()])
    places = {_INDEX.unpack_from(each.native)[0]: at for at, each in enumerate(operands)}
    main = schema.SubGraphT(
        name="main",
        tensors=[_tensor(operand, places, file) for operand in operands],
        inputs=model.main.inputs,
        outputs=model.main.outputs,
        operators=[schema.OperatorT.InitFromPackedBuf(o.native, 0) for o in model.main.operations],
    )
    for operator in main.operators:
        for field in "inputs", "outputs", "intermediates":
            indices = [places.get(index, -1) for index in _listed(getattr(operator, field))]
            setattr(operator, field, indices if indices or field != "intermediates" else None)
    file.subgraphs = [main]
    codes: dict[int, int] = {}
    subgraphs: dict[int, int] = {}

    def subgraph(index: int) -> int:
        if index not in subgraphs:
            subgraphs[index] = len(file.subgraphs)
            file.subgraphs.append(_with_buffers(header.subgraphs[index], header, file))
            file.subgraphs[-1].operators = copy.deepcopy(header.subgraphs[index].operators or [])
        return subgraphs[index]

    for graph in file.subgraphs:  # It grows by those that are called.
        for operator in graph.operators:
            operator.opcodeIndex = codes.setdefault(operator.opcodeIndex, len(codes))
            for options, field in _subgraph_fields(operator):
                old = getattr(options, field)
                new = subgraph(old) if isinstance(old, int) else list(map(subgraph, _listed(old)))
                setattr(options, field, new)
    file.operatorCodes = [header.operatorCodes[code] for code in codes]
    file.signatureDefs = [signature(main.inputs, main.outputs)]
    return file


def _tensor(operand: Operand, places: dict[int, int], file: Any) -> Any:
    tensor = schema.TensorT.InitFromPackedBuf(operand.native[_INDEX.size :], 0)
    values = operand.value
    tensor.buffer = _added_buffer(file, None if values is None else packed(values))
    if operand.type is not OPAQUE:
        tensor.shape = operand.shape
    if operand.role is Role.OUTPUT and 0 in operand.shape:
        tensor.shapeSignature = [size or -1 for size in operand.shape]
        tensor.shape = [size or 1 for size in operand.shape]
    for field in _scale_fields(tensor):
        details = tensor.quantization.details
        setattr(details, field, places[getattr(details, field)])
    return tensor


def write(model: Model) -> tuple[bytes, tuple[GraphOutline, ...]]:
    size = sum(len(operand.data or b"") + len(operand.native) for operand in model.main.operands)
    require_one_piece(size)
    file = _tables(model)
    outline = tuple(
        _outline(graph, file.operatorCodes, model, graph is file.subgraphs[0])
        for graph in file.subgraphs
    )
    return serialized(file, size + 4096), outline


def _outline(graph: Any, codes: Sequence[Any], model: Model, is_main: bool) -> GraphOutline:
    types = [TENSOR_TYPES.get(_DTYPES.get(tensor.type, ""), OPAQUE) for tensor in graph.tensors]
    constants = {at for at, tensor in enumerate(graph.tensors) if tensor.buffer}
    nodes = []
    for operator in graph.operators:
        name, reads = operator_name(codes[operator.opcodeIndex]), _listed(operator.inputs)
        # A delegate may leave the unpacking of weights to the CPU, which does it once.
        unpacks = f"{FORMAT}.{name}" in EXPANDS_WEIGHTS and constants.issuperset(reads)
        tested = not unpacks or len(graph.operators) == 1
        nodes.append(NodeOutline(name, (*reads,), (*_listed(operator.outputs),), tested))
    if is_main:
        types = [operand.type for operand in model.main.operands]
    return GraphOutline((*_listed(graph.inputs),), (*_listed(graph.outputs),), (*types,), (*nodes,))


def fitted(operand: Operand, values: Array) -> Operand:
    """An input or a result, with the shape that it turned out to have."""
    tensor = schema.TensorT.InitFromPackedBuf(operand.native[_INDEX.size :], 0)
    if tensor.shapeSignature is not None:
        tensor.shapeSignature = None
        operand = replace(operand, native=operand.native[: _INDEX.size] + serialized(tensor))
    return replace(operand, shape=values.shape)


def settings(operation: Operation) -> bytes:
    """The node without its tensors, which is equal for nodes that compute alike."""
    operator = schema.OperatorT.InitFromPackedBuf(operation.native, 0)
    operator.inputs = operator.outputs = operator.intermediates = None
    return serialized(operator)


def without_activation(operation: Operation) -> Operation:
    operator = schema.OperatorT.InitFromPackedBuf(operation.native, 0)
    if getattr(operator.builtinOptions, "fusedActivationFunction", 0):
        operator.builtinOptions.fusedActivationFunction = 0
    return replace(operation, native=serialized(operator))


def body(*_: object) -> None:
    """A node that calls subgraphs is tested as a whole."""


def called(model: Model, operation: Operation) -> set[str]:
    assert model.native is not None
    header, kinds = _header(model.native.header), set()
    indices = _called_by([schema.OperatorT.InitFromPackedBuf(operation.native, 0)])
    for index in indices:  # It grows by those that are called.
        operators = header.subgraphs[index].operators or []
        indices += set(_called_by(operators)) - set(indices)
        kinds |= {operator_name(header.operatorCodes[each.opcodeIndex]) for each in operators}
    return {f"{FORMAT}.{kind}" for kind in kinds}


def broken_rule(model: Model) -> str:
    """The reference kernels refuse an invalid model themselves."""
    return ""
