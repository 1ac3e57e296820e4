"""A TFLite model as the bytes of a file."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nncts.convert.lowering import Symbol
from nncts.convert.outline import OMITTED, GraphOutline, NodeOutline
from nncts.convert.tflite.versions import version
from nncts.convert.tflite.writer import Operator, OperatorGraph, TFLiteWriter
from nncts.graph.types import NNAPI_TYPES

_SCHEMA_VERSION = 3
_TYPES = {type: getattr(schema.TensorType, type.dtype.upper()) for type in NNAPI_TYPES}


class _AlignedBuffer:
    """The schema asks for data at a multiple of 16 bytes, which its Python code leaves out."""

    def __init__(self, data: bytes) -> None:
        self._data = np.frombuffer(data, np.uint8)

    def Pack(self, builder: Any) -> Any:
        builder.Prep(16, self._data.size)
        return schema.BufferT(data=self._data).Pack(builder)


def encode(w: TFLiteWriter) -> tuple[bytes, tuple[GraphOutline, ...]]:
    codes: dict[tuple[str, bool, int], int] = {}
    buffers = [schema.BufferT()]  # The first is by convention the one without data.
    graphs: list[Any] = []
    outlines = []
    for graph in w.graphs:
        symbols, outline = _number(graph)
        tensors = [_tensor(*named, w, buffers) for named in _names(symbols)]
        operators = []
        for operator, node in zip(graph.operators, outline.nodes, strict=True):
            code = operator.name, operator.custom_options is not None, version(operator)
            operators.append(_operator(operator, node, symbols, codes.setdefault(code, len(codes))))
        name = f"graph_{len(graphs)}" if graphs else "main"
        graphs.append(schema.SubGraphT(tensors, outline.inputs, outline.outputs, operators, name))
        outlines.append(outline)
    signature = schema.SignatureDefT(signatureKey="serving_default")
    signature.inputs, signature.outputs = (
        [schema.TensorMapT(f"{side}_{place}", index) for place, index in enumerate(indices)]
        for side, indices in (("input", outlines[0].inputs), ("output", outlines[0].outputs))
    )
    model = schema.ModelT(
        version=_SCHEMA_VERSION,
        operatorCodes=[_operator_code(*code) for code in codes],
        subgraphs=graphs,
        buffers=buffers,
        signatureDefs=[signature],
    )
    builder = flatbuffers.Builder(2048)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), tuple(outlines)


def _number(graph: OperatorGraph) -> tuple[dict[Symbol, int], GraphOutline]:
    """The index in the file of each symbol that is used."""
    symbols: dict[Symbol, int] = {}

    def at(used: Sequence[Symbol | None]) -> tuple[int, ...]:
        return tuple([symbols.setdefault(s, len(symbols)) if s else OMITTED for s in used])

    inputs, outputs, nodes = at(graph.inputs), at(graph.outputs), []
    for op in graph.operators:
        flags = op.tested, op.ill_typed, op.limit
        nodes.append(NodeOutline(op.name, at(op.inputs), at(op.outputs), *flags))
        at(op.intermediates)
    return symbols, GraphOutline(inputs, outputs, tuple([s.type for s in symbols]), tuple(nodes))


def _names(symbols: dict[Symbol, int]) -> list[tuple[str, Symbol]]:
    """Tools find tensors by name, so no two share one."""
    named: dict[str, Symbol] = {}
    for symbol, index in symbols.items():
        name = symbol.name
        while not name or name in named:
            name = f"{name or 'tensor'}_{index}"
        named[name] = symbol
    return list(named.items())


def _operator(operator: Operator, node: NodeOutline, symbols: dict[Symbol, int], code: int) -> Any:
    encoded = schema.OperatorT(
        opcodeIndex=code,
        inputs=node.inputs,
        outputs=node.outputs,
        intermediates=[symbols[symbol] for symbol in operator.intermediates] or None,
        customOptions=operator.custom_options,
    )
    if operator.table:
        encoded.builtinOptionsType = getattr(schema.BuiltinOptions, f"{operator.table}Options")
        encoded.builtinOptions = getattr(schema, f"{operator.table}OptionsT")(**operator.options)
    return encoded


def _tensor(name: str, symbol: Symbol, w: TFLiteWriter, buffers: list[Any]) -> Any:
    shape = symbol.shape or ()
    encoded = schema.TensorT(
        shape=shape,
        type=_TYPES[symbol.type],
        name=name,
        isVariable=symbol in w.variables,
        sparsity=w.sparsity.get(symbol),
    )
    if scaling := symbol.scaling:
        encoded.quantization = schema.QuantizationParametersT(
            scale=scaling.scales,
            zeroPoint=[scaling.zero_point] * len(scaling.scales),
            quantizedDimension=scaling.axis or 0,
        )
    if symbol.constant and symbol.values.size:
        encoded.buffer = len(buffers)
        buffers.append(_AlignedBuffer(symbol.values.tobytes()))
    if None in shape:
        # TFLite's way to say that a size is known only at run time.
        encoded.shapeSignature = [-1 if size is None else size for size in shape]
        encoded.shape = [1 if size is None else size for size in shape]
    return encoded


def _operator_code(name: str, is_custom: bool, version: int) -> Any:
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        customCode=name if is_custom else None,
        version=version,
        builtinCode=code,
    )
