"""Operations that run other graphs."""

import time
from collections.abc import Sequence
from operator import attrgetter

from nncts.errors import InvalidModel, LoopTimeout
from nncts.graph.model import Array, Operand
from nncts.graph.types import (
    B8,
    F8_E4M3,
    F8_E5M2,
    NNAPI_TYPES,
    Q4_PER_BLOCK,
    Q8_PER_BLOCK,
    OperandType,
    Role,
)
from nncts.ops.declaration import WIDER_NUMBERS, Arg, Op, gives, takes
from nncts.ops.tensor import Subgraph, Tensor, require

_SCALES = attrgetter("channel_scales", "channel_axis", "block_size")
_FLAG = Operand("the flag", B8, (1,), Role.OUTPUT)


def _inputs_of(subgraph: Subgraph) -> list[Operand]:
    return [subgraph.graph.operands[index] for index in subgraph.graph.inputs]


def _outputs_of(subgraph: Subgraph) -> list[Operand]:
    return [subgraph.graph.operands[index] for index in subgraph.graph.outputs]


def operands_agree(a: Operand, b: Operand) -> bool:
    if (a.type, a.scale, a.zero_point) != (b.type, b.scale, b.zero_point):
        return False
    if _SCALES(a) != _SCALES(b):
        return False
    if a.shape == b.shape or not a.shape or not b.shape:
        return True
    return len(a.shape) == len(b.shape) and all(
        one == other or 0 in (one, other) for one, other in zip(a.shape, b.shape, strict=True)
    )


def _describe(operand: Operand) -> str:
    text = f"{operand.type} {list(operand.shape)}"
    if operand.scale:
        text += f" with scale {operand.scale:g} and zero point {operand.zero_point}"
    return text


def _check_signature(
    argument: str, side: str, found: Sequence[Operand], needed: Sequence[Operand]
) -> None:
    if len(found) != len(needed):
        raise InvalidModel(f'"{argument}" has {len(found)} {side}s, but needs {len(needed)}')
    for position, (inner, outer) in enumerate(zip(found, needed, strict=True)):
        if not operands_agree(inner, outer):
            raise InvalidModel(
                f'"{argument}" has {_describe(inner)} as {side} {position}, '
                f"but needs {_describe(outer)}"
            )


def branch(
    condition: Tensor,
    then_graph: Subgraph,
    else_graph: Subgraph,
    inputs: list[Tensor],
    outputs: list[Operand],
) -> list[Array]:
    given = [tensor.operand for tensor in inputs]
    for argument, subgraph in ("then_graph", then_graph), ("else_graph", else_graph):
        _check_signature(argument, "input", _inputs_of(subgraph), given)
        _check_signature(argument, "output", _outputs_of(subgraph), outputs)
    chosen = then_graph if condition.data[0] else else_graph
    return chosen([tensor.data for tensor in inputs])


def loop(
    condition_graph: Subgraph, body_graph: Subgraph, inputs: list[Tensor], outputs: list[Operand]
) -> list[Array]:
    """The inputs are those that become outputs, then those that are only state, then fixed ones."""
    given = [tensor.operand for tensor in inputs]
    carried = _outputs_of(body_graph)
    _check_signature("condition_graph", "input", _inputs_of(condition_graph), given)
    _check_signature("condition_graph", "output", _outputs_of(condition_graph), [_FLAG])
    _check_signature("body_graph", "input", _inputs_of(body_graph), given)
    _check_signature("body_graph", "output", carried, _inputs_of(body_graph)[: len(carried)])
    _check_signature("body_graph", "output", carried[: len(outputs)], outputs)

    values = [tensor.data for tensor in inputs]
    deadline = time.monotonic() + body_graph.loop_timeout
    while _holds(condition_graph, values):
        if time.monotonic() > deadline:
            raise LoopTimeout(f"WHILE: the loop did not end within {body_graph.loop_timeout:g} s")
        values[: len(carried)] = body_graph(values)
    return values[: len(outputs)]


def _holds(condition_graph: Subgraph, values: Sequence[Array]) -> bool:
    (flag,) = condition_graph(values)
    require(flag.shape == (1,), "condition_graph", "must give a flag of shape [1]")
    return bool(flag[0])


_GRAPH = (OperandType.SUBGRAPH,)
_VALUES = tuple(type for type in NNAPI_TYPES if type not in _GRAPH)
_WIDER = (*WIDER_NUMBERS, F8_E4M3, F8_E5M2, Q4_PER_BLOCK, Q8_PER_BLOCK)
_RESULTS = gives(Arg("results", _VALUES, repeated=True, wider=_WIDER))

OPERATIONS = (
    Op(
        "IF",
        96,
        _VALUES,
        takes(
            Arg("condition", (B8,), shape="1"),
            Arg("then_graph", _GRAPH),
            Arg("else_graph", _GRAPH),
            Arg("inputs", _VALUES, wider=_WIDER, repeated=True, least=0),
        ),
        _RESULTS,
        branch,
        typed_by="results",
        copies=True,
        level=4,
        family="control flow operations",
        wider=_WIDER,
    ),
    Op(
        "WHILE",
        97,
        _VALUES,
        takes(
            Arg("condition_graph", _GRAPH),
            Arg("body_graph", _GRAPH),
            Arg("inputs", _VALUES, wider=_WIDER, repeated=True),
        ),
        _RESULTS,
        loop,
        typed_by="results",
        copies=True,
        level=4,
        family="control flow operations",
        wider=_WIDER,
    ),
)
