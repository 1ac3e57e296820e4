"""IF and WHILE. Their graphs read the values around them by name."""

from typing import Any

from nncts.convert.lowering import LoweredGraph, Rewrite, Symbol
from nncts.convert.onnx.writer import NodeWriter, OnnxWriter
from nncts.graph.types import B8, I64


def branch(
    g: OnnxWriter, condition: Symbol, inputs: list[Symbol], outputs: list[Symbol], **graphs: Any
) -> list[Symbol]:
    branches, varies = {}, False
    for side in "then", "else":
        branches[f"{side}_branch"] = inner = g.subgraph()
        for result in inner.write(graphs[f"{side}_graph"], inputs):
            inner.add_output(result)
            varies = varies or result in g.file
    results = g.ops("If", [condition], [output.type for output in outputs], **branches)
    if varies:
        g.file.varying.update(map(g.file.name, results))
    return results


def loop(
    g: OnnxWriter,
    condition_graph: LoweredGraph,
    body_graph: LoweredGraph,
    inputs: list[Symbol],
    **_: Any,
) -> list[Symbol]:
    """ONNX's loop has no condition graph: it is written before the loop, and after each turn."""
    g.note(Rewrite.INLINE_CONDITION)
    carried = len(body_graph.outputs)
    initial, fixed = inputs[:carried], inputs[carried:]

    body = g.subgraph()
    body.add_input(Symbol(I64, ()))
    body.add_input(Symbol(B8, (1,)))
    state = [body.add_input(each.like()) for each in body_graph.inputs[:carried]]
    updated = body.write(body_graph, state + fixed)
    for result in body.write(condition_graph, updated + fixed) + updated:
        body.add_output(result)

    (enters,) = g.write(condition_graph, inputs)
    results = g.ops("Loop", [None, enters, *initial], [each.type for each in initial], body=body)
    # Runtimes do not work a loop out beforehand.
    g.file.varying.update(map(g.file.name, results))
    return results


ENTRIES: dict[str, NodeWriter] = {"IF": branch, "WHILE": loop}
