"""Writes nodes and constants into an ONNX graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.convert.onnx.schema import ELEMENT_TYPES, proto
from nncts.convert.onnx.value import Sizes, Value
from nncts.errors import Unsupported
from nncts.graph.model import Array, Model

# Subgraphs are written out at each use, so a few of them can stand for very many nodes.
MAX_TENSORS = 100_000
IMAGE_RANK = 4

Input = Value | float | list[int] | None
"""A number has the type of the node's first input; a list is int64; None is left out."""


class Progress(Struct):
    """What all the graphs of one conversion share."""

    model: Model
    root: "proto.GraphProto"
    unwritten: dict[str, Value] = {}
    """The inputs and constants that no node reads yet. They enter the graph when one does."""
    rewrites: dict[str, None] = {}
    tensors: int = 0

    def new_name(self) -> str:
        self.tensors += 1
        if self.tensors > MAX_TENSORS:
            raise Unsupported(f"needs more than {MAX_TENSORS:,} tensors")
        return f"t{self.tensors}"


class Builder:
    def __init__(self, progress: Progress, graph: "proto.GraphProto") -> None:
        self.progress = progress
        self.graph = graph
        self._literals: dict[tuple[str, str], Value] = {}
        self._unexported: set[str] = set()

    def note(self, rewrite: str) -> None:
        self.progress.rewrites[rewrite] = None

    def constant(self, data: Array, dtype: str = "") -> Value:
        value = Value(self.progress.new_name(), dtype or data.dtype.name, data.shape, data=data)
        self.progress.unwritten[value.name] = value
        return value

    def literal(self, numbers: float | Sequence[float], dtype: str = "int64") -> Value:
        key = (dtype, repr(numbers))
        if key not in self._literals:
            data = np.array(numbers, dtype)
            value = self._literals[key] = Value(self.progress.new_name(), dtype, data.shape)
            _store(self.graph, value, data)
        return self._literals[key]

    def op(self, kind: str, *inputs: Input, dtype: str = "", **attributes: Any) -> Value:
        """The result of a node. Without `dtype`, it has the type of the first input."""
        return self.ops(kind, inputs, [dtype], **attributes)[0]

    def ops(
        self, kind: str, inputs: Sequence[Input], dtypes: Sequence[str], **attributes: Any
    ) -> list[Value]:
        names, lead, varies = [], "", False
        for input in inputs:
            if input is None:
                names.append("")
                continue
            if not isinstance(input, Value):
                input = self.literal(input, "int64" if isinstance(input, list) else lead)
            elif input.data is not None:
                self._write(input)
            names.append(input.name)
            lead = lead or input.dtype
            varies = varies or input.varies
        results = [Value(self.progress.new_name(), d or lead, varies=varies) for d in dtypes]
        outputs = [result.name for result in results]
        self._unexported.update(outputs)
        node = self.graph.node.add(op_type=kind, input=names, output=outputs)
        for name, setting in attributes.items():
            _set_attribute(node, name, setting)
        return results

    def _write(self, value: Value) -> None:
        original = self.progress.unwritten.pop(value.name, None)
        if original is None or original.data is None:
            return
        if original.varies:
            _describe(self.progress.root.input.add(), original, original.shape)
        else:
            _store(self.progress.root, original, original.data)

    def subgraph(self) -> "Builder":
        """For a graph that goes into an attribute. It may read this one's values."""
        return Builder(self.progress, proto.GraphProto(name=self.progress.new_name()))

    def add_input(self, dtype: str, shape: Sizes | None) -> Value:
        value = Value(self.progress.new_name(), dtype, shape, varies=True)
        _describe(self.graph.input.add(), value, shape)
        return value

    def add_output(self, value: Value, shape: Sizes | None = None) -> None:
        # An output must be a result of this very graph, and be listed once.
        if value.name not in self._unexported:
            value = self.op("Identity", value)
        self._unexported.remove(value.name)
        _describe(self.graph.output.add(), value, shape)

    def cast(self, value: Value, dtype: str) -> Value:
        return self.op("Cast", value, dtype=dtype, to=ELEMENT_TYPES[dtype])

    def where(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.op("Where", condition, if_true, if_false, dtype=if_true.dtype)

    def shape_of(self, value: Value, **span: int) -> Value:
        return replace(self.op("Shape", value, dtype="int64", **span), varies=False)

    def indices(self, value: Value) -> Value:
        """A tensor of parameters as ONNX takes them: int64, and constant where that can be."""
        return self.cast(value, "int64") if value.data is None else self.literal(value.parameters)

    def reshape(self, value: Value, sizes: Sequence[int]) -> Value:
        result = self.op("Reshape", value, list(sizes), allowzero=int(0 in sizes))
        result.shape = tuple([None if size < 0 else size for size in sizes])
        return result

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        result = self.op("Transpose", value, perm=order)
        if value.shape is not None and len(value.shape) == len(order):
            result.shape = tuple([value.shape[axis] for axis in order])
        return result

    def move_last_axis(self, value: Value, place: int) -> Value:
        """An argument in the layout that ONNX wants, still meaning the same numbers.

        This fits any rank, so that a wrong one is judged by the operator and not by a Transpose.
        """
        if value.shape == ():
            return value
        order = list(range(IMAGE_RANK if value.shape is None else value.rank))
        last = order.pop()
        order.insert(place, last)
        if value.data is not None and not value.varies:
            result = self.constant(value.data.transpose(order), value.dtype)
        else:
            result = self.transpose(value, order)
        result.operand = operand = value.operand
        if operand is not None and operand.channel_scales:
            result.operand = replace(operand, channel_axis=order.index(operand.channel_axis))
        return result


def _store(graph: "proto.GraphProto", value: Value, data: Array) -> None:
    graph.initializer.add(
        name=value.name,
        data_type=ELEMENT_TYPES[value.dtype],
        dims=data.shape,
        raw_data=data.tobytes(),
    )


def _describe(info: "proto.ValueInfoProto", value: Value, shape: Sizes | None) -> None:
    info.name = value.name
    tensor = info.type.tensor_type
    tensor.elem_type = ELEMENT_TYPES[value.dtype]
    if shape is not None:
        tensor.shape.SetInParent()
        for size in shape:
            tensor.shape.dim.add(dim_value=size)


_KINDS = proto.AttributeProto


def _set_attribute(node: "proto.NodeProto", name: str, setting: Any) -> None:
    if isinstance(setting, int):
        node.attribute.add(name=name, type=_KINDS.INT, i=int(setting))
    elif isinstance(setting, float):
        node.attribute.add(name=name, type=_KINDS.FLOAT, f=setting)
    elif isinstance(setting, str):
        node.attribute.add(name=name, type=_KINDS.STRING, s=setting.encode())
    elif isinstance(setting, Builder):
        node.attribute.add(name=name, type=_KINDS.GRAPH, g=setting.graph)
    else:
        node.attribute.add(name=name, type=_KINDS.INTS, ints=setting)
