"""IF and WHILE. Their graphs read the values around them by name, as ONNX's do."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.value import Value, declared_shape
from nncts.errors import Unsupported
from nncts.graph.model import Graph, Operand
from nncts.ops.kernels.control_flow import operands_agree


class Subgraph(Struct, frozen=True):
    graph: Graph
    write_graph: Callable[[Builder, Graph, Sequence[Value]], list[Value]]

    @property
    def inputs(self) -> list[Operand]:
        return [self.graph.operands[index] for index in self.graph.inputs]

    def write(self, g: Builder, inputs: Sequence[Value]) -> list[Value]:
        _check_fit(inputs, self.inputs)
        return self.write_graph(g, self.graph, inputs)


def _check_fit(values: Sequence[Value], operands: Sequence[Operand]) -> None:
    """ONNX's graphs read values and declare none, so a misfit would be lost."""
    fitting = (
        value.operand is not None and operands_agree(value.operand, operand)
        for value, operand in zip(values, operands, strict=True)
    )
    if len(values) != len(operands) or not all(fitting):
        raise Unsupported("ONNX cannot express a subgraph that does not fit its operation")


def branch(
    g: Builder,
    condition: Value,
    then_graph: Subgraph,
    else_graph: Subgraph,
    inputs: list[Value],
    outputs: list[Operand],
) -> list[Value]:
    branches, varies = {}, condition.varies
    for name, subgraph in ("then_branch", then_graph), ("else_branch", else_graph):
        branches[name] = inner = g.subgraph()
        results = subgraph.write(inner, inputs)
        _check_fit(results, outputs)
        for result in results:
            inner.add_output(result)
            varies = varies or result.varies
    chosen = g.ops("If", [condition], [out.type.dtype for out in outputs], **branches)
    return [replace(result, varies=varies) for result in chosen]


def _holds(g: Builder, condition_graph: Subgraph, values: Sequence[Value]) -> Value:
    flags = condition_graph.write(g, values)
    if [flag.dtype for flag in flags] != ["bool"]:
        raise Unsupported("ONNX cannot express a loop whose condition is not one flag")
    return flags[0]


def loop(
    g: Builder,
    condition_graph: Subgraph,
    body_graph: Subgraph,
    inputs: list[Value],
    outputs: list[Operand],
    **_: Any,
) -> list[Value]:
    """ONNX's loop has no condition graph: it is written before the loop, and after each turn."""
    g.note("WHILE condition inlined")
    _check_fit(inputs, body_graph.inputs)
    carried = body_graph.inputs[: len(body_graph.graph.outputs)]
    initial, fixed = inputs[: len(carried)], inputs[len(carried) :]

    body = g.subgraph()
    body.add_input("int64", ())
    body.add_input("bool", (1,))
    state = [replace(body.add_input(o.type.dtype, declared_shape(o)), operand=o) for o in carried]
    updated = body_graph.write(body, state + fixed)
    _check_fit(updated, carried)
    _check_fit(updated[: len(outputs)], outputs)
    body.add_output(_holds(body, condition_graph, updated + fixed))
    for value in updated:
        body.add_output(value)

    enters = _holds(g, condition_graph, inputs)
    results = g.ops("Loop", [None, enters, *initial], [v.dtype for v in initial], body=body)
    # Runtimes do not work a loop out beforehand.
    return [replace(result, varies=True) for result in results]


ENTRIES = {"IF": Entry(branch), "WHILE": Entry(loop)}
