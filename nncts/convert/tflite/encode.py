"""A TFLite model as the bytes of a file."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nncts.convert.tflite.graph import Level, Node, Subgraph, Tensor
from nncts.graph.model import Operand
from nncts.graph.types import NNAPI_TYPES

_SCHEMA_VERSION = 3
_OMITTED = -1
_TYPES = {type: getattr(schema.TensorType, type.dtype.upper()) for type in NNAPI_TYPES}
# Every other operator is written as version 1.
_FIRST_VERSIONS = {"BROADCAST_TO": 2}

Codes = dict[tuple[str, bool], int]
"""The number of each operator, by its name and whether it is a custom one."""


class _AlignedBuffer:
    """The schema asks for data at a multiple of 16 bytes, which its Python code leaves out."""

    def __init__(self, data: bytes) -> None:
        self._data = np.frombuffer(data, np.uint8)

    def Pack(self, builder: Any) -> Any:
        builder.Prep(16, self._data.size)
        return schema.BufferT(data=self._data).Pack(builder)


def encode(subgraphs: Sequence[Subgraph]) -> bytes:
    codes: Codes = {}
    buffers = [schema.BufferT()]  # The first is by convention the one without data.
    encoded = [_subgraph(subgraph, codes, buffers) for subgraph in subgraphs]
    model = schema.ModelT(
        version=_SCHEMA_VERSION,
        operatorCodes=[_operator_code(*code) for code in codes],
        subgraphs=encoded,
        buffers=buffers,
    )
    builder = flatbuffers.Builder(2048)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _subgraph(subgraph: Subgraph, codes: Codes, buffers: list[Any]) -> Any:
    numbered = subgraph.number_tensors()

    def indices(tensors: Sequence[Tensor | None]) -> list[int]:
        return [_OMITTED if tensor is None else numbered[tensor] for tensor in tensors]

    def operator(node: Node) -> Any:
        encoded = schema.OperatorT(
            opcodeIndex=codes.setdefault((node.name, node.custom_options is not None), len(codes)),
            inputs=indices(node.inputs),
            outputs=indices(node.outputs),
            intermediates=indices(node.intermediates) or None,
            customOptions=node.custom_options,
        )
        if node.options:
            kind, fields = node.options
            encoded.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            encoded.builtinOptions = getattr(schema, f"{kind}T")(**dict(fields))
        return encoded

    return schema.SubGraphT(
        tensors=[_tensor(tensor, buffers) for tensor in numbered],
        inputs=indices(subgraph.inputs),
        outputs=indices(subgraph.outputs),
        operators=[operator(node) for node in subgraph.nodes],
    )


def _tensor(tensor: Tensor, buffers: list[Any]) -> Any:
    operand = tensor.operand
    encoded = schema.TensorT(
        shape=operand.shape,
        type=_TYPES[operand.type],
        name=operand.name,
        quantization=_quantization(operand),
        isVariable=tensor.variable,
    )
    if operand.data:
        encoded.buffer = len(buffers)
        buffers.append(_AlignedBuffer(operand.data))
    if 0 in operand.shape and tensor.values is None:
        # TFLite's way to say that a size is known only at run time.
        encoded.shapeSignature = [size or -1 for size in operand.shape]
        encoded.shape = [size or 1 for size in operand.shape]
    if sparsity := tensor.sparsity:
        encoded.sparsity = schema.SparsityParametersT(
            traversalOrder=sparsity.traversal_order,
            blockMap=sparsity.block_map,
            dimMetadata=[_level(level) for level in sparsity.levels],
        )
    return encoded


def _quantization(operand: Operand) -> Any:
    if not (operand.channel_scales or operand.scale or operand.zero_point):
        return None
    scales = operand.channel_scales or (operand.scale,)
    return schema.QuantizationParametersT(
        scale=scales,
        zeroPoint=[0 if operand.channel_scales else operand.zero_point] * len(scales),
        quantizedDimension=operand.channel_axis if operand.channel_scales else 0,
    )


def _level(level: Level) -> Any:
    encoded = schema.DimensionMetadataT(format=schema.DimensionType.DENSE, denseSize=level.size)
    if level.segments is not None:
        encoded.format = schema.DimensionType.SPARSE_CSR
        encoded.arraySegmentsType = encoded.arrayIndicesType = schema.SparseIndexVector.Int32Vector
        encoded.arraySegments = schema.Int32VectorT(values=level.segments)
        encoded.arrayIndices = schema.Int32VectorT(values=level.indices)
    return encoded


def _operator_code(name: str, is_custom: bool) -> Any:
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        customCode=name if is_custom else None,
        version=_FIRST_VERSIONS.get(name, 1),
        builtinCode=code,
    )
