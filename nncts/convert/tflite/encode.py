"""A TFLite model as the bytes of a file. Each table's fields are in the order of `schema.fbs`."""

from collections.abc import Sequence
from functools import cache, lru_cache

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from nncts.convert.tflite.flatbuffer import (
    Piece,
    file,
    numbers,
    piece,
    string,
    table,
    tables,
    vector,
)
from nncts.convert.tflite.graph import Level, Node, Options, Sparsity, Subgraph, Tensor
from nncts.graph.types import OperandType

_SCHEMA_VERSION = 3
_OMITTED = -1
_NO_DATA = table()
_TYPES = {type: getattr(schema.TensorType, type.dtype.upper()) for type in OperandType}
# Every other operator is written as version 1.
_FIRST_VERSIONS = {"BROADCAST_TO": 2}


def encode(subgraphs: Sequence[Subgraph]) -> bytes:
    codes: dict[tuple[str, bool], int] = {}
    buffers = [_NO_DATA]
    encoded = [_subgraph(subgraph, codes, buffers) for subgraph in subgraphs]
    operators = tables([_operator_code(*code) for code in codes])
    return file(table(_SCHEMA_VERSION, operators, tables(encoded), None, tables(buffers)), b"TFL3")


def _subgraph(
    subgraph: Subgraph, codes: dict[tuple[str, bool], int], buffers: list[Piece]
) -> Piece:
    numbered = subgraph.number_tensors()

    def indices(tensors: Sequence[Tensor | None]) -> Piece:
        return _ints(*[_OMITTED if tensor is None else numbered[tensor] for tensor in tensors])

    def operator(node: Node) -> Piece:
        custom = node.custom_options
        return table(
            codes.setdefault((node.name, custom is not None), len(codes)),
            indices(node.inputs),
            indices(node.outputs),
            *(_options(node.options) if node.options else (None, None)),
            None if custom is None else vector(custom, len(custom)),
            None,
            None,
            indices(node.intermediates) if node.intermediates else None,
        )

    return table(
        tables([_tensor(tensor, buffers) for tensor in numbered]),
        indices(subgraph.inputs),
        indices(subgraph.outputs),
        tables([operator(node) for node in subgraph.nodes]),
    )


def _tensor(tensor: Tensor, buffers: list[Piece]) -> Piece:
    operand = tensor.operand
    buffer = 0
    if operand.data:
        buffer = len(buffers)
        buffers.append(table(vector(operand.data, len(operand.data))))
    quantization = None
    if operand.channel_scales:
        quantization = _quantization(operand.channel_scales, 0, operand.channel_axis)
    elif operand.scale or operand.zero_point:
        quantization = _quantization((operand.scale,), operand.zero_point, 0)
    shape, signature = operand.shape, None
    if 0 in shape and tensor.values is None:
        # TFLite's way to say that a size is known only at run time.
        signature = _ints(*[size or -1 for size in shape])
        shape = tuple([size or 1 for size in shape])
    return table(
        _ints(*shape),
        _TYPES[operand.type],
        buffer,
        _name(operand.name),
        quantization,
        tensor.variable,
        None if tensor.sparsity is None else _sparsity(tensor.sparsity),
        signature,
    )


_name = lru_cache(maxsize=1024)(string)


@lru_cache(maxsize=4096)
def _ints(*values: int) -> Piece:
    return numbers("i", values)


@lru_cache(maxsize=256)
def _quantization(scales: tuple[float, ...], zero_point: int, axis: int) -> Piece:
    zero_points = numbers("q", [zero_point] * len(scales))
    return table(None, None, numbers("f", scales), zero_points, None, None, axis)


def _sparsity(sparsity: Sparsity) -> Piece:
    levels = tables([_level(level) for level in sparsity.levels])
    return table(numbers("i", sparsity.traversal_order), numbers("i", sparsity.block_map), levels)


def _level(level: Level) -> Piece:
    if level.segments is None:
        return table(schema.DimensionType.DENSE, level.size)
    kind = schema.SparseIndexVector.Int32Vector
    segments, indices = (table(numbers("i", values)) for values in (level.segments, level.indices))
    return table(schema.DimensionType.SPARSE_CSR, level.size, kind, segments, kind, indices)


@cache
def _operator_code(name: str, is_custom: bool) -> Piece:
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
    short_code = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return table(
        short_code, string(name) if is_custom else None, _FIRST_VERSIONS.get(name, 1), code
    )


@lru_cache(maxsize=1024)
def _options(options: Options) -> tuple[int, Piece]:
    """The kind of table, and the table."""
    name, fields = options
    builder = flatbuffers.Builder(64)
    builder.Finish(getattr(schema, f"{name}T")(**dict(fields)).Pack(builder))
    content = bytes(builder.Output())
    root = int.from_bytes(content[:4], "little")
    return getattr(schema.BuiltinOptions, name), piece(content, root)
