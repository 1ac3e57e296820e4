"""Walks a model's graphs."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from nncts import __version__
from nncts.convert.calls import Call, Source, calls, sources
from nncts.convert.converted import Converted
from nncts.convert.onnx import control_flow
from nncts.convert.onnx.builder import Builder, Progress
from nncts.convert.onnx.faults import breaks_its_declaration
from nncts.convert.onnx.schema import IR_VERSION, OPSET, proto
from nncts.convert.onnx.table import ENTRIES, ON_CONSTANTS, write_call
from nncts.convert.onnx.value import Value, declared_shape
from nncts.errors import Unsupported
from nncts.graph.model import MAX_NESTING, Array, Graph, Model
from nncts.graph.quantization import quantization_fault
from nncts.graph.types import Role

_ENTRIES = ENTRIES | control_flow.ENTRIES


def convert(model: Model, inputs: Sequence[Array | None], widen_float16: bool = False) -> Converted:
    """Raises Unsupported if ONNX cannot express the model exactly.

    Inputs that are parameters, such as axes, become constants; of the rest only shapes are used.
    """
    document = proto.ModelProto(
        ir_version=IR_VERSION, producer_name="nncts", producer_version=__version__
    )
    document.opset_import.add(domain="", version=OPSET)
    document.graph.name = "main"
    progress = Progress(model, document.graph)
    g, main = Builder(progress, document.graph), model.main

    given: list[Value | None] = []
    for position, (index, data) in enumerate(zip(main.inputs, inputs, strict=True)):
        value = None
        if data is not None:
            dtype = main.operands[index].type.dtype
            value = Value(f"input{position}", dtype, data.shape, data=data, varies=True)
            progress.unwritten[value.name] = value
        given.append(value)
    for index, result in zip(main.outputs, _write_graph(g, main, given, 0), strict=True):
        g.add_output(result, declared_shape(main.operands[index]))

    if any(value.varies for value in progress.unwritten.values()):
        g.note("parameter inputs folded")
    positions = {value.name: position for position, value in enumerate(given) if value}
    document.graph.input.sort(key=lambda info: positions[info.name])
    return Converted(
        document.SerializeToString(),
        tuple(positions[info.name] for info in document.graph.input),
        len(main.outputs),
        tuple(progress.rewrites),
        ON_CONSTANTS in progress.rewrites,
    )


def _write_graph(
    g: Builder, graph: Graph, inputs: Sequence[Value | None], depth: int
) -> list[Value]:
    """Write the graph's operations, reading these inputs, and give its outputs."""
    if depth > MAX_NESTING:
        raise Unsupported(f"nests subgraphs more than {MAX_NESTING} deep")
    for operand in graph.operands:
        given = operand.role is not Role.OMITTED
        if operand.type.is_quantized and given and quantization_fault(operand):
            raise Unsupported("cannot express invalid quantization parameters")
    scope = _Scope(g, depth, {})
    operands = sources(graph, None)
    for index, value in zip(graph.inputs, inputs, strict=True):
        operands[index] = None
        if value is not None:
            scope.values[index] = replace(value, operand=graph.operands[index])
            operands[index] = Source(index, graph.operands[index], value.data)

    for operation, call in zip(graph.operations, calls(graph, operands), strict=True):
        results = _write(scope, call)
        if not (operation.helper or any(result.varies for result in results)):
            g.note(ON_CONSTANTS)
        scope.values.update(zip(operation.outputs, results, strict=True))
    if not all(index in scope.values for index in graph.outputs):
        raise Unsupported("cannot express an output that no operation writes")
    return [scope.values[index] for index in graph.outputs]


class _Scope(Struct, frozen=True):
    """One use of a graph."""

    builder: Builder
    depth: int
    values: dict[int, Value]

    def read(self, source: Source) -> Value | control_flow.Subgraph:
        operand = source.operand
        if operand.role is Role.SUBGRAPH:
            graph = self.builder.progress.model.referenced[operand.subgraph]
            return control_flow.Subgraph(graph, partial(_write_graph, depth=self.depth + 1))
        if source.index not in self.values:
            if source.data is None:
                raise Unsupported("cannot express an operand that has no value")
            self.values[source.index] = self.builder.constant(source.data, operand.type.dtype)
            self.values[source.index].operand = operand
        return self.values[source.index]


def _write(scope: _Scope, call: Call) -> list[Value]:
    entry = _ENTRIES.get(call.name)
    if entry is None:
        raise Unsupported(f"{call.name} has no conversion to ONNX")
    if call.signature.type_faults:
        raise Unsupported("cannot express operands of types that their operation does not take")
    arguments = dict(call.arguments)
    for name, given in call.arguments.items():
        if isinstance(given, Source):
            arguments[name] = scope.read(given)
        elif isinstance(given, list):
            arguments[name] = [each and scope.read(each) for each in given]
    try:
        return write_call(scope.builder, entry, call, arguments)
    except (ArithmeticError, LookupError, ValueError):
        if not breaks_its_declaration(call):
            raise
        raise Unsupported(f"ONNX cannot express this {call.name}: it is invalid") from None
    except Unsupported as refusal:
        if call.name in control_flow.ENTRIES:
            raise
        raise Unsupported(f"ONNX cannot express this {call.name}: it {refusal}") from None
