"""A graph as converters read it: calls with named arguments, decoded but not validated."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from nncts.errors import InvalidModel, Unsupported
from nncts.graph.model import Array, Graph, Operand
from nncts.graph.types import Role
from nncts.ops.decode import Signature, decode


class Source(Struct, frozen=True):
    """An operand, with its values if they are known before the model runs."""

    index: int
    operand: Operand
    data: Array | None


class Call(Struct, frozen=True):
    name: str
    """The operation's; for a standard operation in other clothes, the standard one's."""
    signature: Signature
    arguments: dict[str, Any]
    """A number for each scalar, None for what is omitted, and otherwise a Source or a list."""
    outputs: list[Source]


def sources(graph: Graph, inputs: Sequence[Array | None] | None) -> list[Source | None]:
    """Each operand, or None if it is omitted. A subgraph has no `inputs` to give."""
    given = {} if inputs is None else dict(zip(graph.inputs, inputs, strict=True))
    return [
        None
        if operand.role is Role.OMITTED or (index in given and given[index] is None)
        else Source(index, operand, given.get(index, operand.value))
        for index, operand in enumerate(graph.operands)
    ]


def calls(graph: Graph, operands: Sequence[Source | None]) -> Iterator[Call]:
    for operation in graph.operations:
        try:
            signature = decode(graph, operation)
        except InvalidModel as error:
            raise Unsupported(f"cannot express a {operation.type} that {error}") from None
        arguments = signature.arguments([operands[index] for index in operation.inputs], _number)
        for arg, _ in signature.inputs:
            given = arguments[arg.name]
            if arg.omittable and isinstance(given, Source) and _has_no_bytes(given):
                arguments[arg.name] = arg.default
            elif not arg.omittable and (given is None or (arg.repeated and None in given)):
                raise Unsupported(f'cannot express a {operation.type} without its "{arg.name}"')
        outputs = [Source(index, graph.operands[index], None) for index in operation.outputs]
        yield Call(signature.op.same_as or operation.type, signature, arguments, outputs)


def _has_no_bytes(source: Source) -> bool:
    return source.data is not None and source.data.size == 0


def _number(source: Source) -> Any:
    if source.data is None or source.data.size != 1:
        raise Unsupported("cannot express a scalar argument that is computed at run time")
    return source.data.item()
