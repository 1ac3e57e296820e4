"""A TFLite model as the bytes of a file."""

from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from nncts.convert.lowering import Scaling, Symbol
from nncts.convert.lowering.graph import Sizes
from nncts.convert.lowering.target import SPEC_TYPES
from nncts.convert.outline import OMITTED, GraphOutline, NodeOutline
from nncts.convert.tflite.versions import version
from nncts.convert.tflite.writer import Operator, OperatorGraph, TFLiteWriter
from nncts.convert.tflite_tables import AlignedBuffer, serialized, signature
from nncts.graph.bits import packed
from nncts.graph.types import OperandType

_SCHEMA_VERSION = 3
_TYPES = {type: getattr(schema.TensorType, type.dtype.upper()) for type in SPEC_TYPES}


class _Packed:
    """A table with all that it refers to. Its offsets are relative, so it fits into any file."""

    def __init__(self, table: Any) -> None:
        self._bytes = serialized(table)
        self._root = int.from_bytes(self._bytes[:4], "little")

    def Pack(self, builder: Any) -> Any:
        builder.Prep(8, len(self._bytes))
        return builder.CreateByteVector(self._bytes) - 4 - self._root


def _reused(make: Callable[..., Any]) -> Callable[..., _Packed]:
    """Cases repeat their tables. Reusing them takes about 30% off the time of a conversion."""
    return lru_cache(maxsize=4096)(wraps(make)(lambda *arguments: _Packed(make(*arguments))))


def encode(w: TFLiteWriter) -> tuple[bytes, tuple[GraphOutline, ...]]:
    codes: dict[tuple[str, bool, int], int] = {}
    buffers = [schema.BufferT()]  # The first is by convention the one without data.
    graphs: list[Any] = []
    outlines = []
    for graph in w.graphs:
        symbols, outline = _number(graph)
        blocks = {
            op.inputs[1]: symbols[op.block_scales] for op in graph.operators if op.block_scales
        }
        tensors = [
            _tensor(name, each, w, buffers, blocks.get(each)) for name, each in _names(symbols)
        ]
        operators = []
        for operator, node in zip(graph.operators, outline.nodes, strict=True):
            code = operator.name, operator.custom_options is not None, version(operator)
            operators.append(_operator(operator, node, symbols, codes.setdefault(code, len(codes))))
        name = f"graph_{len(graphs)}" if graphs else "main"
        graphs.append(schema.SubGraphT(tensors, outline.inputs, outline.outputs, operators, name))
        outlines.append(outline)
    model = schema.ModelT(
        version=_SCHEMA_VERSION,
        operatorCodes=[_operator_code(*code) for code in codes],
        subgraphs=graphs,
        buffers=buffers,
        signatureDefs=[_signature(outlines[0].inputs, outlines[0].outputs)],
    )
    return serialized(model, 2048), tuple(outlines)


def _number(graph: OperatorGraph) -> tuple[dict[Symbol, int], GraphOutline]:
    """The index in the file of each symbol that is used."""
    symbols: dict[Symbol, int] = {}

    def at(used: Sequence[Symbol | None]) -> tuple[int, ...]:
        return tuple([symbols.setdefault(s, len(symbols)) if s else OMITTED for s in used])

    inputs, outputs, nodes = at(graph.inputs), at(graph.outputs), []
    for op in graph.operators:
        flags = op.tested, op.ill_typed, op.limit
        nodes.append(NodeOutline(op.name, at(op.inputs), at(op.outputs), *flags))
        at([*op.intermediates, op.block_scales])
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


_signature = _reused(signature)


def _operator(operator: Operator, node: NodeOutline, symbols: dict[Symbol, int], code: int) -> Any:
    intermediates = tuple([symbols[symbol] for symbol in operator.intermediates])
    options = operator.table, tuple(operator.options.items()), operator.custom_options
    return _operator_table(code, node.inputs, node.outputs, intermediates, *options)


@_reused
def _operator_table(
    code: int,
    inputs: tuple[int, ...],
    outputs: tuple[int, ...],
    intermediates: tuple[int, ...],
    table: str,
    options: tuple[tuple[str, Any], ...],
    custom_options: bytes | None,
) -> Any:
    encoded = schema.OperatorT(
        code, inputs, outputs, intermediates=intermediates or None, customOptions=custom_options
    )
    if table:
        encoded.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
        encoded.builtinOptions = getattr(schema, f"{table}OptionsT")(**dict(options))
    return encoded


def _tensor(
    name: str, symbol: Symbol, w: TFLiteWriter, buffers: list[Any], block_scales: int | None
) -> Any:
    buffer = 0
    if symbol.constant and symbol.values.size:
        buffer = len(buffers)
        buffers.append(AlignedBuffer(packed(symbol.values)))
    use = buffer, symbol in w.variables, w.sparsity.get(symbol), block_scales
    return _tensor_table(name, symbol.type, symbol.shape or (), symbol.scaling, *use)


@_reused
def _tensor_table(
    name: str,
    type: OperandType,
    shape: Sizes,
    scaling: Scaling | None,
    buffer: int,
    variable: bool,
    sparsity: Any,
    block_scales: int | None,
) -> Any:
    encoded = schema.TensorT(
        shape, _TYPES[type], buffer, name, isVariable=variable, sparsity=sparsity
    )
    if scaling and block_scales is not None:
        encoded.quantization = schema.QuantizationParametersT(
            detailsType=schema.QuantizationDetails.BlockwiseQuantization,
            details=schema.BlockwiseQuantizationT(block_scales, OMITTED, scaling.block_size),
        )
    elif scaling and not scaling.block_size:
        encoded.quantization = schema.QuantizationParametersT(
            scale=scaling.scales,
            zeroPoint=[scaling.zero_point] * len(scaling.scales),
            quantizedDimension=scaling.axis or 0,
        )
    if None in shape:
        # TFLite's way to say that a size is known only at run time.
        encoded.shapeSignature = [-1 if size is None else size for size in shape]
        encoded.shape = [1 if size is None else size for size in shape]
    return encoded


@_reused
def _operator_code(name: str, is_custom: bool, version: int) -> Any:
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        customCode=name if is_custom else None,
        version=version,
        builtinCode=code,
    )
