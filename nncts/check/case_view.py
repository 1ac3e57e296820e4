"""A case as text: its graph with named arguments, types and values."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from nncts.errors import InvalidModel, UnknownOperation
from nncts.graph.case import Case
from nncts.graph.model import Graph, Operand, Operation
from nncts.graph.types import Role
from nncts.ops.declaration import Arg
from nncts.ops.decode import decode
from nncts.ops.rules import OneOf
from nncts.spec.writer import literals, wrapped

VALUES_SHOWN = 64


def case_lines(case: Case, all_values: bool) -> Iterator[str]:
    notes = [*case.variations, *["relaxed"] * case.model.relaxed]
    if case.model.beyond_standard:
        yield "beyond the standard"
    if notes:
        yield f"variations: {', '.join(dict.fromkeys(notes))}"
    if case.expect_failure:
        yield "expected to fail"
    main = case.model.main
    given = dict(zip(main.inputs + main.outputs, case.inputs + case.expected, strict=True))
    yield from _graph_lines(main, given, all_values)
    for number, graph in enumerate(case.model.referenced):
        yield f"subgraph {number}"
        yield from (f"  {line}" for line in _graph_lines(graph, {}, all_values))


def type_text(operand: Operand) -> str:
    text = f"{operand.type} {list(operand.shape)}" if operand.type.is_tensor else f"{operand.type}"
    if operand.channel_scales:
        scales = ", ".join(f"{scale:.7g}" for scale in operand.channel_scales)
        blocks = f" for blocks of {operand.block_size}" * bool(operand.block_size)
        return f"{text}, scales [{scales}]{blocks} along dimension {operand.channel_axis}"
    if operand.scale or operand.zero_point:
        return f"{text}, scale {operand.scale:.7g}, zero point {operand.zero_point}"
    return text


def variable_of(operand: Operand, spec: Path) -> str:
    """What the spec's code calls the operand, which is often not its name."""
    lines = spec.read_text("utf-8-sig", errors="replace").split("\n")
    assigned = re.match(
        r"\s*(\w+)\s*=\s*\w*Output\(", "".join(lines[operand.line - 1 : operand.line])
    )
    return assigned[1] if assigned else operand.name


def _graph_lines(graph: Graph, given: Mapping[int, Operand], all_values: bool) -> Iterator[str]:
    for operation in graph.operations:
        yield operation.type + ("  (inserted by a variation)" if operation.helper else "")
        for position, (arg, index) in enumerate(_declared(graph, operation)):
            arrow = "-> " * (position >= len(operation.inputs))
            operand = given.get(index, graph.operands[index])
            yield f"  {arrow}{arg.name}: {_operand_text(operand, index, arg, index in given)}"
            if operand.value is not None and operand.type.is_tensor:
                flat = operand.value.ravel()
                shown = flat if all_values else flat[:VALUES_SHOWN]
                rest = flat.size - shown.size
                more = f" and {rest:,} more (--all-values)" if rest else ""
                yield from wrapped("      ", shown, more).splitlines()


def _declared(graph: Graph, operation: Operation) -> list[tuple[Arg, int]]:
    """Each input and each output with its argument, or its position if the call fits no form."""
    sides = operation.inputs, operation.outputs
    try:
        return decode(graph, operation).paired(*sides)
    except (InvalidModel, UnknownOperation):
        return [(Arg(str(at)), index) for side in sides for at, index in enumerate(side)]


def _operand_text(operand: Operand, index: int, arg: Arg, of_the_case: bool) -> str:
    value = operand.value
    if operand.role is Role.SUBGRAPH:
        return f"subgraph {operand.subgraph}"
    if value is not None and value.size == 1 and not operand.type.is_tensor:
        meaning = arg.values.names.get(value.item()) if isinstance(arg.values, OneOf) else None
        return f"{literals(value)[0]}{f' ({meaning})' if meaning else ''}  {operand.type}"
    role = operand.role.value
    if of_the_case and value is None:
        role += ", omitted" if operand.role is Role.INPUT else ", no expected values"
    return f'#{index} "{operand.name}"  {type_text(operand)}  ({role})'
