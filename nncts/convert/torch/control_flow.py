"""IF and WHILE, as `torch.cond` and `torch.while_loop` are exported."""

from collections.abc import Sequence
from typing import Any

import torch

from nncts.convert.lowering import LoweredGraph, Symbol
from nncts.convert.lowering.graph import require
from nncts.convert.torch.writer import NodeWriter, TorchWriter


def _written(g: TorchWriter, graph: LoweredGraph, inputs: Sequence[Symbol]) -> TorchWriter:
    inner = TorchWriter(g.lowered, g.entries)
    for symbol, given in zip(graph.inputs, inputs, strict=True):
        symbol.shape = given.shape
        inner.add_input(symbol)
    inner.write(graph)
    g.tested |= inner.tested
    g.ill_typed |= inner.ill_typed
    return inner


def _give(inner: TorchWriter, results: Sequence[Symbol]) -> list[Any]:
    """No result may be an input, or a view of one. Gives their meta tensors."""
    copies = [inner.aside("clone", each, memory_format=torch.contiguous_format) for each in results]
    inner.graph.output(tuple([inner.node(each) for each in copies]))
    return [inner.node(each).meta["val"] for each in copies]


def _linked(g: TorchWriter, *inners: TorchWriter) -> tuple[list[Any], list[Any]]:
    """Each graph as a submodule, and the constants of all, which each takes after its inputs."""
    constants = [symbol for inner in inners for symbol in inner.constants]
    modules = []
    for inner in inners:
        for symbol in constants:
            inner.pass_in(symbol)
        name = f"graph_{len(list(g.root.children()))}"
        g.root.add_module(name, inner.module())
        modules.append(g.graph.get_attr(name))
    return modules, [g.node(symbol) for symbol in constants]


def branch(
    g: TorchWriter, condition: Symbol, inputs: list[Symbol], outputs: list[Symbol], **graphs: Any
) -> list[Symbol]:
    sides = graphs["then_graph"], graphs["else_graph"]
    inners = [_written(g, side, inputs) for side in sides]
    first, second = (_give(inner, side.outputs) for inner, side in zip(inners, sides, strict=True))
    alike = [each.shape for each in first] == [each.shape for each in second]
    require(alike, "has branches whose results differ in shape")
    modules, constants = _linked(g, *inners)
    operands = (*map(g.node, inputs), *constants)
    return g.call(torch.ops.higher_order.cond, (g.node(condition), *modules, operands), {}, first)


def loop(
    g: TorchWriter,
    condition_graph: LoweredGraph,
    body_graph: LoweredGraph,
    inputs: list[Symbol],
    **_: Any,
) -> list[Symbol]:
    condition, body = (_written(g, graph, inputs) for graph in (condition_graph, body_graph))
    flag = condition.aside("clone", condition.shaped(condition_graph.outputs[0], []))
    condition.graph.output(condition.node(flag))
    results = _give(body, body_graph.outputs)
    carried, fixed = inputs[: len(results)], inputs[len(results) :]
    keeps = [list(each.shape) for each in results] == [each.sizes for each in carried]
    require(keeps, "changes the shape of a value as it goes")
    modules, constants = _linked(g, condition, body)
    operands = tuple(map(g.node, carried)), (*map(g.node, fixed), *constants)
    return g.call(torch.ops.higher_order.while_loop, (*modules, *operands), {}, results)


ENTRIES: dict[str, NodeWriter] = {"IF": branch, "WHILE": loop}
