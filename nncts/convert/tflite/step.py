"""One operation on its way to TFLite nodes."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from nncts.convert.tflite.graph import Node, Options, Tensor, integers
from nncts.errors import InvalidModel, Unsupported
from nncts.graph.types import F16, F32, Q8, Q8_SIGNED
from nncts.ops import tensor as kernel
from nncts.ops.decode import Signature
from nncts.ops.validate import validate

# These pass float16 on, convert it or hash its bytes; they compute nothing in it.
_NEVER_WIDENED = ("CAST", "IF", "WHILE")
_HASHED = ("LSH_PROJECTION", "input")


class Context(Protocol):
    rewrites: dict[str, None]

    def subgraph(self, reference: Tensor, passes_on: bool = False) -> int:
        """Translate the graph that a SUBGRAPH operand names, and give its index in the file.

        With `passes_on`, the inputs beyond its outputs in number become outputs too.
        """


class Step(Struct):
    context: Context
    nodes: list[Node]
    name: str
    signature: Signature
    arguments: dict[str, Any]
    """As in `Call`, with a Tensor for each Source."""
    outputs: list[Tensor]
    tested: bool
    last_nodes: list[Node]
    """They follow the operation's own nodes, and carry its results to the original outputs."""

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def note(self, rewrite: str) -> None:
        self.context.rewrites[rewrite] = None

    def compute(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        options: Options | None = None,
        outputs: Sequence[Tensor] | None = None,
    ) -> Node:
        """Add a node that does the operation's work. By default it writes the step's outputs."""
        written = list(self.outputs if outputs is None else outputs)
        ill_typed = bool(self.signature.type_faults)
        node = Node(name, list(inputs), written, options, self.tested, ill_typed)
        self.nodes.append(node)
        return node

    def compute_part(
        self, name: str, inputs: Sequence[Tensor], result: Tensor, options: Options | None = None
    ) -> Tensor:
        self.compute(name, inputs, options, [result])
        return result

    def before(
        self, name: str, inputs: Sequence[Tensor], result: Tensor, options: Options | None = None
    ) -> Tensor:
        """Add a node that only brings an operand into the form that TFLite takes."""
        self.nodes.append(Node(name, list(inputs), [result], options))
        return result

    def after(
        self,
        name: str,
        inner: Tensor,
        *parameters: Tensor,
        options: Options | None = None,
        position: int = 0,
    ) -> None:
        """Have the operation write `inner`, which a node then turns into the present output."""
        self.last_nodes.insert(
            0, Node(name, [inner, *parameters], [self.outputs[position]], options)
        )
        self.outputs[position] = inner

    def cannot(self, what: str) -> Unsupported:
        return Unsupported(f"cannot express {self.name} {what}")

    def require(self, condition: object, what: str = "with invalid arguments") -> None:
        if not condition:
            raise self.cannot(what)

    def require_valid(self) -> None:
        """Call before a rewrite that works on shapes, where a fault would be lost or changed."""
        arguments = {name: _each(_as_checked, value) for name, value in self.arguments.items()}
        self.require(not self.signature.type_faults)
        try:
            validate(self.signature, arguments, [output.operand for output in self.outputs])
        except InvalidModel:
            raise self.cannot("with invalid arguments") from None

    def transpose_input(self, name: str, order: Sequence[int]) -> None:
        tensor = self[name]
        moved = tensor.like(shape=self._permuted(tensor, order))
        self.arguments[name] = self.before("TRANSPOSE", [tensor, integers(order)], moved)

    def transpose_output(self, order: Sequence[int]) -> None:
        """Have the operation write its output with the axes in this order."""
        back = sorted(range(len(order)), key=order.__getitem__)
        inner = self.output.like(shape=self._permuted(self.output, order))
        self.after("TRANSPOSE", inner, integers(back))

    def _permuted(self, tensor: Tensor, order: Sequence[int]) -> tuple[int, ...]:
        if not tensor.shape:
            return ()
        self.require(len(tensor.shape) == len(order), "with an operand of the wrong rank")
        return tuple([tensor.shape[axis] for axis in order])

    def shift_signedness(self, *names: str) -> None:
        """Compute in int8 what is uint8, or the reverse, with every value 128 apart."""
        self.require(not self.signature.type_faults)
        self.note("shift signedness")
        for name in names:
            tensor = self[name]
            other = _other_sign(tensor)
            if tensor.operand.data is None:
                shifted = self.before("QUANTIZE", [tensor], tensor.like(**other))
            else:
                flipped = np.asarray(tensor.values.view(np.uint8) ^ np.uint8(0x80))
                shifted = tensor.holding(flipped.view(other["type"].dtype), **other)
            self.arguments[name] = shifted
        self.after("QUANTIZE", self.output.like(**_other_sign(self.output)))

    def widen_float16(self) -> None:
        def widen(tensor: Tensor) -> Tensor:
            if tensor.type is not F16:
                return tensor
            self.note("compute float16 in float32")
            if tensor.operand.data is not None:
                return tensor.holding(tensor.known_values().astype(np.float32), type=F32)
            wide = self.before("CAST", [tensor], tensor.like(type=F32))
            wide.values = None if tensor.values is None else tensor.values.astype(np.float32)
            return wide

        if self.name in _NEVER_WIDENED or self.signature.type_faults:
            return
        for name, value in self.arguments.items():
            if (self.name, name) != _HASHED:
                self.arguments[name] = _each(widen, value)
        for position, output in enumerate(self.outputs):
            if output.type is F16:
                self.note("compute float16 in float32")
                self.after("CAST", output.like(type=F32), position=position)


Rule = Callable[[Step], object]
"""Adds the nodes for one operation."""


def builtin(name: str, *arguments: str, table: str = "", **fields: str) -> Rule:
    """The rule for an operation that is one TFLite operator.

    `arguments` are its inputs, of which a scalar becomes a constant of rank 0. `fields` gives
    the argument for each field of its table of options.
    """

    def rule(step: Step) -> None:
        values = tuple([(field, step[argument]) for field, argument in fields.items()])
        inputs = [_as_input(step, step[argument]) for argument in arguments]
        step.compute(name, inputs, (f"{table}Options", values) if table else None)

    return rule


def _as_input(step: Step, value: Tensor | float | None) -> Tensor | None:
    if isinstance(value, float):
        return step.output.number(value)
    return integers(value) if isinstance(value, int) else value


def _each(change: Callable[[Tensor], Any], argument: Any) -> Any:
    if isinstance(argument, list):
        return [_each(change, item) for item in argument]
    return change(argument) if isinstance(argument, Tensor) else argument


def _as_checked(tensor: Tensor) -> kernel.Tensor:
    if tensor.values is not None:
        return kernel.Tensor(tensor.operand, tensor.values)
    return kernel.Tensor(tensor.operand, np.broadcast_to(0, tensor.known_shape()))


def _other_sign(tensor: Tensor) -> dict[str, Any]:
    zero_point = tensor.operand.zero_point
    if tensor.type is Q8:
        return {"type": Q8_SIGNED, "zero_point": zero_point - 128}
    return {"type": Q8, "zero_point": zero_point + 128}
