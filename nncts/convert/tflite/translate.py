"""Walks a model's graphs, and gives each operation to its rule."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from nncts.convert.calls import Call, Source, calls, sources
from nncts.convert.converted import Converted
from nncts.convert.tflite import (
    arithmetic,
    control_flow,
    layers,
    lookup,
    recurrent,
    shaping,
    windows,
)
from nncts.convert.tflite.custom import custom
from nncts.convert.tflite.encode import encode
from nncts.convert.tflite.graph import Node, Subgraph, Tensor
from nncts.convert.tflite.step import Rule, Step
from nncts.errors import Unsupported
from nncts.graph.model import Array, Graph, Model
from nncts.graph.types import Role
from nncts.ops.interpreter import TO_NHWC
from nncts.ops.rules import OneOf

RULES: dict[str, Rule] = {
    **arithmetic.RULES,
    **shaping.RULES,
    **windows.RULES,
    **layers.RULES,
    **lookup.RULES,
    **recurrent.RULES,
    **control_flow.RULES,
}
MAX_SUBGRAPHS = 128


class Translation(Struct, frozen=True):
    converted: Converted
    subgraphs: list[Subgraph]
    """What the file holds, the main graph first."""


def translate(
    model: Model, inputs: Sequence[Array | None], widen_float16: bool = False
) -> Translation:
    translator = _Translator(model, widen_float16)
    main, given = translator.add(model.main, inputs)
    used = {tensor for node in main.nodes for tensor in node.inputs}.union(main.outputs)
    kept = {place: tensor for place, tensor in enumerate(given) if tensor and tensor in used}
    if len(kept) < len(main.inputs):
        translator.rewrites["fold inputs into constants"] = None
    main.inputs = list(kept.values())
    converted = Converted(
        encode(translator.subgraphs),
        tuple(kept),
        len(main.outputs),
        tuple(translator.rewrites),
        outline=tuple([subgraph.outline() for subgraph in translator.subgraphs]),
    )
    return Translation(converted, translator.subgraphs)


class _Translator:
    def __init__(self, model: Model, widen_float16: bool) -> None:
        self._model = model
        self._widen_float16 = widen_float16
        self.subgraphs: list[Subgraph] = []
        self.rewrites: dict[str, None] = {}

    def subgraph(self, reference: Tensor, passes_on: bool = False) -> int:
        # Each use gets its own copy, since LiteRT keeps one set of shapes for a subgraph.
        index = len(self.subgraphs)
        if index > MAX_SUBGRAPHS:
            raise Unsupported(f"cannot express more than {MAX_SUBGRAPHS} uses of subgraphs")
        if reference.operand.role is not Role.SUBGRAPH:
            raise Unsupported("cannot express a tensor in the place of a subgraph")
        subgraph, _ = self.add(self._model.referenced[reference.operand.subgraph], None)
        if passes_on and (fixed := subgraph.inputs[len(subgraph.outputs) :]):
            self.rewrites["carry all inputs through the loop"] = None
            subgraph.outputs += fixed
        return index

    def add(
        self, graph: Graph, inputs: Sequence[Array | None] | None
    ) -> tuple[Subgraph, list[Tensor | None]]:
        """The new subgraph, and its inputs with None for each omitted one."""
        operands = sources(graph, inputs)
        tensors = [Tensor(source.operand, source.data) if source else None for source in operands]
        written = {index for operation in graph.operations for index in operation.outputs}
        if not written.union(graph.inputs).issuperset(graph.outputs):
            raise Unsupported("cannot express an output that no operation writes")
        given = [tensors[index] for index in graph.inputs]
        subgraph = Subgraph(list(filter(None, given)), _required(tensors, graph.outputs), [])
        self.subgraphs.append(subgraph)
        for operation, call in zip(graph.operations, calls(graph, operands), strict=True):
            self._add_call(call, not operation.helper, tensors, subgraph.nodes)
        return subgraph, given

    def _add_call(
        self, call: Call, tested: bool, tensors: list[Tensor | None], nodes: list[Node]
    ) -> None:
        signature = call.signature
        rule = custom if signature.op.tflite_custom else RULES.get(call.name)
        if rule is None:
            raise Unsupported(f"TFLite has no operator for {call.name}")
        arguments = {name: _argument(value, tensors) for name, value in call.arguments.items()}
        outputs = _required(tensors, [output.index for output in call.outputs])
        step = Step(self, nodes, call.name, signature, arguments, outputs, tested, [])
        _check_scalars(step)
        if rule is not custom:
            if self._widen_float16:
                step.widen_float16()
            if arguments.get("nchw"):
                _use_nhwc(step)
        rule(step)
        nodes += step.last_nodes


def _required(tensors: list[Tensor | None], indices: Sequence[int]) -> list[Tensor]:
    found = [tensor for index in indices if (tensor := tensors[index])]
    if len(found) < len(indices):
        raise Unsupported("cannot express an omitted output")
    return found


def _argument(value: Any, tensors: list[Tensor | None]) -> Any:
    if isinstance(value, list):
        return [_argument(item, tensors) for item in value]
    return tensors[value.index] if isinstance(value, Source) else value


def _check_scalars(step: Step) -> None:
    """TFLite's options have fixed types and codes of their own, so these faults would be lost."""
    for arg, _ in step.signature.inputs + step.signature.outputs:
        if not arg.scalar:
            continue
        if any(fault.startswith(f'"{arg.name}"') for fault in step.signature.type_faults):
            raise step.cannot(f'with "{arg.name}" of the wrong type')
        if isinstance(arg.values, OneOf) and step[arg.name] not in arg.values.names:
            raise step.cannot(f'with an unknown "{arg.name}"')


def _use_nhwc(step: Step) -> None:
    step.note("transpose NCHW to NHWC")
    for arg, _ in step.signature.inputs:
        if arg.layout:
            step.transpose_input(arg.name, TO_NHWC)
    step.transpose_output(TO_NHWC)
