"""Writes operators and constants into an ONNX graph."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper

from nncts.convert.lowering import Lowered, LoweredGraph, Rewrite, Symbol
from nncts.convert.lowering.graph import Inexpressible, Sizes, constant
from nncts.convert.lowering.target import SPEC_TYPES
from nncts.convert.onnx.opsets import FIRST_OPSET, least_opset
from nncts.errors import Unsupported
from nncts.graph.bits import packed
from nncts.graph.types import I64, OperandType

ELEMENT_TYPES = {type: helper.np_dtype_to_tensor_dtype(np.dtype(type.dtype)) for type in SPEC_TYPES}
# A loop's condition is written twice, so nested loops multiply their nodes.
MAX_TENSORS = 200_000

NodeInput = Symbol | float | list[int] | None
"""A number has the type of the operator's first input; a list is int64; None is left out."""
NodeWriter = Callable[..., Symbol | Sequence[Symbol]]
"""Takes the writer and, by name, a node's arguments and `outputs`. Gives the results."""


class OnnxFile:
    """What all the graphs of one file share."""

    def __init__(self, lowered: Lowered, entries: Mapping[str, NodeWriter], root: Any) -> None:
        self.lowered, self.entries, self.root = lowered, entries, root
        self.names = {symbol: f"input{place}" for symbol, place in lowered.positions.items()}
        self.read: set[str] = set()
        self.varying = set(self.names.values())
        """The names whose values depend on what the model is fed."""
        self.on_constants = self.ill_typed = False
        self.opsets = {"": FIRST_OPSET}
        self._numbers = count(1)

    def new_name(self) -> str:
        if (number := next(self._numbers)) > MAX_TENSORS:
            raise Unsupported(f"needs more than {MAX_TENSORS:,} tensors")
        return f"t{number}"

    def name(self, symbol: Symbol) -> str:
        """A constant enters the file when it is first read."""
        if (name := self.names.get(symbol)) is None:
            name = self.names[symbol] = self.new_name()
            data = symbol.values
            self.root.initializer.add(
                name=name,
                data_type=ELEMENT_TYPES[symbol.type],
                dims=data.shape,
                raw_data=packed(data).tobytes(),
            )
        return name

    def __contains__(self, symbol: object) -> bool:
        """Whether its values vary."""
        return isinstance(symbol, Symbol) and self.names.get(symbol) in self.varying


class OnnxWriter:
    def __init__(self, file: OnnxFile, graph: Any) -> None:
        self.file, self.graph = file, graph
        self._literals: dict[tuple[OperandType, str], Symbol] = {}
        self._unexported: set[str] = set()
        self._origin = ""

    def write(self, graph: LoweredGraph, inputs: Sequence[Symbol]) -> list[Symbol]:
        """Write the graph's nodes, reading these inputs, and give its outputs."""
        file = self.file
        for inner, outer in zip(graph.inputs, inputs, strict=True):
            file.names[inner] = file.name(outer)
        for node in graph.nodes:
            self._origin, entry = node.origin, file.entries[node.op]
            file.ill_typed |= node.ill_typed
            try:
                written = entry(self, outputs=node.outputs, **node.inputs, **node.attributes)
            except Unsupported as refusal:
                raise Inexpressible.of(refusal, "ONNX", node.origin) from None
            results = [written] if isinstance(written, Symbol) else written
            for place, output in enumerate(node.outputs):
                file.names[output] = file.name(results[place])
        file.on_constants |= graph.on_constants(file)
        return graph.outputs

    def note(self, rewrite: Rewrite) -> None:
        self.file.lowered.rewrites[rewrite.of(self._origin)] = None

    def literal(self, numbers: float | Sequence[float], type: OperandType = I64) -> Symbol:
        key = (type, repr(numbers))
        if key not in self._literals:
            self._literals[key] = constant(numbers, type)
        return self._literals[key]

    def op(
        self, kind: str, *inputs: NodeInput, type: OperandType | None = None, **attributes: Any
    ) -> Symbol:
        """The result of an operator. Without `type`, it has that of the first input."""
        return self.ops(kind, inputs, [type], **attributes)[0]

    def ops(
        self,
        kind: str,
        inputs: Sequence[NodeInput],
        types: Sequence[OperandType | None],
        domain: str = "",
        /,
        **attributes: Any,
    ) -> list[Symbol]:
        file, names = self.file, []
        lead = inputs[0].type if isinstance(inputs[0], Symbol) else I64
        given: list[OperandType | None] = []
        for input in inputs:
            if input is not None and not isinstance(input, Symbol):
                input = self.literal(input, I64 if type(input) is list else lead)
            names.append("" if input is None else file.names.get(input) or file.name(input))
            given.append(None if input is None else input.type)
        while names and not names[-1]:
            names.pop()
        if domain:
            file.opsets[domain] = 1
        else:
            self.need_opset(least_opset(kind, tuple(given)))
        results, outputs = [], []
        for each in types:
            results.append(result := Symbol(each or lead, None))
            outputs.append(file.names.setdefault(result, file.new_name()))
        file.read.update(names)
        if kind != "Shape" and not file.varying.isdisjoint(names):
            file.varying.update(outputs)
        self._unexported.update(outputs)
        # Without names, so that a node with one is known to come from a runtime's optimizer.
        node = self.graph.node.add(op_type=kind, input=names, output=outputs)
        if domain:
            node.domain = domain
        for name, setting in attributes.items():
            if isinstance(setting, OnnxWriter):
                node.attribute.append(helper.make_attribute(name, setting.graph))
            else:
                node.attribute.append(_attribute(name, setting))
        return results

    def need_opset(self, opset: int) -> None:
        if opset > self.file.opsets[""]:
            self.file.opsets[""] = opset

    def subgraph(self) -> "OnnxWriter":
        """For a graph that goes into an attribute. It may read this one's values."""
        return OnnxWriter(self.file, onnx.GraphProto(name=self.file.new_name()))

    def add_input(self, symbol: Symbol) -> Symbol:
        name = self.file.names[symbol] = self.file.new_name()
        self.file.varying.add(name)
        describe(self.graph.input.add(name=name), symbol.type, symbol.shape)
        return symbol

    def add_output(self, symbol: Symbol, shape: Sizes | None = None) -> None:
        # An output must be a result of this very graph, and be listed once.
        name = self.file.name(symbol)
        if name not in self._unexported:
            name = self.file.name(self.op("Identity", symbol))
        self._unexported.remove(name)
        describe(self.graph.output.add(name=name), symbol.type, shape)

    def cast(self, symbol: Symbol, type: OperandType) -> Symbol:
        return self.op("Cast", symbol, type=type, to=ELEMENT_TYPES[type])

    def as_type(self, symbol: Symbol, type: OperandType) -> Symbol:
        if symbol.type is type:
            return symbol
        return constant(symbol.values, type) if symbol.constant else self.cast(symbol, type)

    def where(self, condition: Symbol, if_true: Symbol, if_false: Symbol) -> Symbol:
        return self.op("Where", condition, if_true, if_false, type=if_true.type)

    def shape_of(self, symbol: Symbol, **span: int) -> Symbol:
        return self.op("Shape", symbol, type=I64, **span)

    def indices(self, symbol: Symbol) -> Symbol:
        """A tensor of parameters as ONNX takes them: int64, and constant where that can be."""
        return self.cast(symbol, I64) if symbol.data is None else self.literal(symbol.parameters)


@lru_cache(maxsize=1024, typed=True)
def _attribute(name: str, setting: Any) -> onnx.AttributeProto:
    kind = onnx.AttributeProto.INTS if isinstance(setting, tuple) else None
    return helper.make_attribute(name, setting, attr_type=kind)


def describe(info: onnx.ValueInfoProto, type: OperandType, shape: Sizes | None) -> None:
    tensor = info.type.tensor_type
    tensor.elem_type = ELEMENT_TYPES[type]
    if shape is not None:
        tensor.shape.SetInParent()
        for size in shape:
            tensor.shape.dim.add(dim_value=size)
