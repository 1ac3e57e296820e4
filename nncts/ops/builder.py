"""Builds a model from operations, or changes a copy of one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from nncts.errors import InvalidModel, did_you_mean
from nncts.graph.model import MAX_NESTING, Graph, Model, Operand, Operation
from nncts.graph.types import F32, OperandType, Role
from nncts.ops.declaration import Arg, Op
from nncts.ops.decode import decode
from nncts.ops.registry import lookup
from nncts.ops.rules import OneOf


class OperandIndex(int):
    """An operand's place in a builder. As an argument, any other integer is a number."""


class ModelBuilder:
    """`operands`, `operations`, `inputs` and `outputs` are the main graph's, as lists to edit."""

    def __init__(self, model: Model | None = None, beyond_standard: bool = False) -> None:
        model = model or Model(Graph((), (), (), ()))
        self._model = replace(model, beyond_standard=model.beyond_standard or beyond_standard)
        self.operands = list(model.main.operands)
        self.operations = list(model.main.operations)
        self.inputs = list(map(OperandIndex, model.main.inputs))
        self.outputs = list(map(OperandIndex, model.main.outputs))

    def input(self, type: OperandType, shape: Sequence[int], **fields: Any) -> OperandIndex:
        """A new input of the model. `fields` are an `Operand`'s, such as `scale`."""
        self.inputs.append(self._operand(Role.INPUT, type=type, shape=shape, **fields))
        return self.inputs[-1]

    def constant(self, values: ArrayLike, type: OperandType = F32, **fields: Any) -> OperandIndex:
        """A constant with these stored values, and their shape."""
        array = np.asarray(values, type.dtype)
        return self._operand(
            Role.CONSTANT, type=type, shape=array.shape, data=array.tobytes(), **fields
        )

    def internal(self, type: OperandType, shape: Sequence[int] = (), **fields: Any) -> OperandIndex:
        """An operand for an operation to write. Its shape may stay unknown."""
        return self._operand(Role.INTERNAL, type=type, shape=shape, **fields)

    def add(
        self, name: str, /, *given: Any, to: int | Sequence[int] | None = None, **named: Any
    ) -> OperandIndex:
        """Append an operation, and give its first output.

        An argument is an operand of this builder, or else None to omit it, or the values of a
        constant. `to` has the outputs; by default there is one, typed like the first operand given.
        """
        op = lookup(name)
        values = _in_order(op, given, named)
        operands = [self.operands[v] for _, v in values if isinstance(v, OperandIndex)]
        lead = next((v for arg, v in values if arg.name == op.typed_by), None)
        if isinstance(lead, OperandIndex):
            operands.insert(0, self.operands[lead])
        if to is None:
            if not operands:
                raise InvalidModel(f"{name} has no operand to type its output by, so it needs `to`")
            like, rule = operands[0], op.outputs.args[0]
            type = next(iter(rule.allowed(like.type)), like.type)
            scaled = {"scale": like.scale, "zero_point": like.zero_point}
            to = self.internal(type, (), **scaled if type is like.type else {})
        outputs = (to,) if isinstance(to, int) else tuple(to)
        typed_by_output = not operands or op.typed_by == op.outputs.args[0].name
        own_type = (self.operands[outputs[0]] if typed_by_output else operands[0]).type
        inputs = [int(self._argument(arg, value, own_type)) for arg, value in values]
        self.operations.append(Operation(name, tuple(inputs), tuple(map(int, outputs))))
        return OperandIndex(outputs[0])

    def output(self, index: int, **fields: Any) -> None:
        """Make an operation's result the model's next output, with any of its fields changed."""
        self.change(index, role=Role.OUTPUT, **fields)
        self.outputs.append(OperandIndex(index))

    def change(self, index: int, **fields: Any) -> None:
        """Give an operand other values for some fields."""
        operand = replace(self.operands[index], **fields)
        scales = np.array([operand.scale, *operand.channel_scales], np.float32).tolist()
        self.operands[index] = replace(
            operand, shape=tuple(operand.shape), scale=scales[0], channel_scales=tuple(scales[1:])
        )

    def build(self) -> Model:
        inputs, outputs = (tuple(map(int, ends)) for ends in (self.inputs, self.outputs))
        graph = Graph(tuple(self.operands), tuple(self.operations), inputs, outputs)
        return replace(self._model, main=graph)

    def _operand(self, role: Role, type: OperandType, **fields: Any) -> OperandIndex:
        index = OperandIndex(len(self.operands))
        self.operands.append(Operand(f"{role}{index}", type, (), role))
        self.change(index, **fields)
        return index

    def _argument(self, arg: Arg, value: Any, own_type: OperandType) -> int:
        if isinstance(value, OperandIndex):
            return value
        type = next(iter(arg.allowed(own_type) or arg.wider_types(own_type)), own_type)
        if value is None:
            return self._operand(Role.OMITTED, type, name=arg.name)
        if isinstance(value, str) and isinstance(arg.values, OneOf):
            if (code := arg.values.code_of(value)) is None:
                raise InvalidModel(f'"{arg.name}" is "{value}", but must be {arg.values}')
            value = code
        return self.constant(value, type, name=arg.name)


def _in_order(op: Op, given: Sequence[Any], named: dict[str, Any]) -> list[tuple[Arg, Any]]:
    """Each operand's argument and value, in the shortest form that takes these."""
    variants = op.argument_lists
    fitting = []
    for args in sorted(variants, key=len):
        rest = {arg.name: arg for arg in args[len(given) :]}
        values = dict(zip((arg.name for arg in args), given, strict=False)) | named
        missing = [arg for name, arg in rest.items() if name not in named]
        complete = all(arg.omittable or arg.default is not None for arg in missing)
        if len(given) > len(args) or named.keys() - rest.keys() or not complete:
            continue
        pairs = []
        for arg in args:
            value: Any = values.get(arg.name, None if arg.omittable else arg.default)
            pairs += [(arg, each) for each in (value if arg.repeated else [value])]
        fitting.append(pairs)
    if fitting:
        # Forms of one length may differ only in whether a number is an integer.
        return min(fitting, key=lambda pairs: sum(map(_is_misplaced_float, pairs)))
    known = {arg.name for args in variants for arg in args}
    for name in named.keys() - known:
        raise InvalidModel(f'{op.name} has no argument "{name}"; {did_you_mean(name, known)}')
    raise InvalidModel(f"{op.name} has no form with these arguments; see `nncts ops {op.name}`")


def _is_misplaced_float(pair: tuple[Arg, Any]) -> bool:
    arg, value = pair
    return isinstance(value, float) and arg.types == (OperandType.INT32,)


def arguments(graph: Graph, operation: Operation) -> dict[str, Any]:
    """An operation's arguments by name, with the defaults of those that it leaves off or omits.

    A constant scalar is a Python number, and anything else the `OperandIndex` of its operand.
    Raises InvalidModel if no form of the operation has so many operands.
    """

    def number(index: OperandIndex) -> Any:
        value = graph.operands[index].value
        return index if value is None or value.size != 1 else value.item()

    given = [
        None if graph.operands[index].role is Role.OMITTED else OperandIndex(index)
        for index in operation.inputs
    ]
    return decode(graph, operation).arguments(given, number)


def decompose(model: Model, keep: Callable[[Op], object] = lambda op: False) -> Model:
    """The model with operations replaced by their decompositions, except those to `keep`."""
    for _ in range(MAX_NESTING):
        ops = [lookup(operation.type) for graph in model.graphs for operation in graph.operations]
        names = {op.name for op in ops if op.decomposition and not keep(op)}
        if not names:
            return model
        main, *referenced = (_decomposed(graph, names) for graph in model.graphs)
        model = replace(model, main=main, referenced=tuple(referenced), beyond_standard=True)
    raise InvalidModel(f"the decomposition of {min(names)} nests more than {MAX_NESTING} deep")


def _decomposed(graph: Graph, names: set[str]) -> Graph:
    builder = ModelBuilder(Model(graph))
    builder.operations.clear()
    for operation in graph.operations:
        decomposition = lookup(operation.type).decomposition
        if decomposition and operation.type in names:
            outputs = list(map(OperandIndex, operation.outputs))
            decomposition(builder, outputs, **arguments(graph, operation))
        else:
            builder.operations.append(operation)
    return builder.build().main
