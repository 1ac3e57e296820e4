"""Positional operands as named arguments.

Decoding is apart from validating: adapters only decode, so that an invalid model reaches the
driver.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct

from nncts.errors import InvalidModel
from nncts.graph.info import BEYOND_STANDARD, Dialect
from nncts.graph.model import Graph, Operation
from nncts.graph.types import OperandType
from nncts.ops.declaration import Arg, Form, Op, Types
from nncts.ops.registry import lookup

Given = TypeVar("Given")
Slots = tuple[tuple[Arg, slice], ...]
"""Each argument, with the positions of its operands."""


NEEDS_LINE = f'needs the line "{BEYOND_STANDARD}" in its spec'


class TypeFault(Struct, frozen=True):
    """An operand of a type that its argument takes in no dialect."""

    arg: Arg
    type: OperandType
    allowed: Types

    def __str__(self) -> str:
        return f'"{self.arg.name}" is {self.type}, but must be {" or ".join(self.allowed)}'


class Departure(Struct, frozen=True):
    """An operand that its argument takes only beyond the NNAPI standard."""

    arg: Arg
    type: OperandType
    dialect: Dialect
    """ONE's departures are valid in any model, and modern ones in a model beyond the standard."""
    allowed: Types
    """What the standard has there."""

    def __str__(self) -> str:
        return f'"{self.arg.name}"' + ("" if self.arg.keyword else f" as {self.type}")


class Signature(Struct, frozen=True, eq=False):
    """How operands of certain types fit an operation's declaration."""

    op: Op
    form: Form
    type: OperandType
    """The operation's own type in this call."""
    inputs: Slots
    outputs: Slots
    defaults: dict[str, Any]
    """The arguments that the call leaves off."""
    type_faults: tuple[TypeFault, ...]
    departures: tuple[Departure, ...]

    def fault(self, beyond_standard: bool) -> str:
        """Why the call's operation or types are invalid in such a model; empty if they are not."""
        if self.type_faults:
            return str(self.type_faults[0])
        return "" if beyond_standard else self.missing_line

    @property
    def missing_line(self) -> str:
        """What to tell a spec that has this call and keeps to the standard, if the two conflict."""
        if self.op.dialect is Dialect.MODERN:
            return f"NNAPI has no such operation, so it {NEEDS_LINE}"
        for use in self.departures:
            if use.dialect is not Dialect.MODERN:
                continue
            if use.arg.keyword:
                return f"the option {use} {NEEDS_LINE}"
            return f"{TypeFault(use.arg, use.type, use.allowed)}; {use.type} {NEEDS_LINE}"
        return ""

    def paired(
        self, inputs: Sequence[Given], outputs: Sequence[Given] = ()
    ) -> list[tuple[Arg, Given]]:
        """Each of a call's inputs, and then each output, with the argument that declares it."""
        sides = (self.inputs, inputs), (self.outputs, outputs)
        return [(arg, each) for slots, given in sides for arg, at in slots for each in given[at]]

    def arguments(
        self, values: Sequence[Given | None], number: Callable[[Given], Any]
    ) -> dict[str, Any]:
        """Name the values of the call's inputs. `number` reads a scalar; None is an omitted one."""
        named = dict(self.defaults)
        for arg, positions in self.inputs:
            if arg.repeated:
                named[arg.name] = list(values[positions])
                continue
            value = values[positions.start]
            if value is None:
                named[arg.name] = arg.default
            else:
                named[arg.name] = number(value) if arg.scalar else value
        return named


def decode(graph: Graph, operation: Operation) -> Signature:
    """Raises UnknownOperation, or InvalidModel if no form has this number of operands."""
    operands = graph.operands
    return _signature(
        lookup(operation.type),
        tuple([operands[index].type for index in operation.inputs]),
        tuple([operands[index].type for index in operation.outputs]),
        tuple([operands[index].role == "omitted" for index in operation.inputs]),
    )


@lru_cache(maxsize=4096)
def _signature(
    op: Op, input_types: Types, output_types: Types, omitted: tuple[bool, ...]
) -> Signature:
    outputs = next(_fitting(op.outputs, len(output_types)), None)
    if outputs is None:
        raise InvalidModel(
            f"has {len(output_types)} outputs, but needs {_counts([*op.outputs.variants()])}"
        )
    candidates = [
        _judge(op, form, inputs, outputs, input_types, output_types, omitted)
        for form in op.forms
        for inputs in _fitting(form, len(input_types))
    ]
    if not candidates:
        raise InvalidModel(
            f"has {len(input_types)} arguments, but needs {_counts(op.argument_lists)}"
        )
    # Forms of one length differ in their types.
    return min(candidates, key=lambda signature: len(signature.type_faults))


def _fitting(form: Form, count: int) -> Iterator[Slots]:
    for args in form.variants():
        spare = count - sum(not arg.repeated for arg in args)
        repeated = next((arg for arg in args if arg.repeated), None)
        if spare < repeated.least if repeated else spare:
            continue
        slots, start = [], 0
        for arg in args:
            stop = start + (spare if arg.repeated else 1)
            slots.append((arg, slice(start, stop)))
            start = stop
        yield tuple(slots)


def _counts(variants: Sequence[Sequence[Arg]]) -> str:
    counts = sorted({sum(arg.least if arg.repeated else 1 for arg in args) for args in variants})
    if any(arg.repeated for args in variants for arg in args):
        return f"at least {counts[0]}"
    return " or ".join(map(str, counts))


def _judge(
    op: Op,
    form: Form,
    inputs: Slots,
    outputs: Slots,
    input_types: Types,
    output_types: Types,
    omitted: tuple[bool, ...],
) -> Signature:
    # An option that is left out only holds the place of a later one, so its type means nothing.
    present = [(arg, at) for arg, at in inputs if not (arg.keyword and omitted[at.start])]
    typed = [(arg, type) for arg, positions in present for type in input_types[positions]]
    typed += [(arg, type) for arg, positions in outputs for type in output_types[positions]]
    lead, own_type = next(pair for pair in typed if op.typed_by in ("", pair[0].name))
    uses = [(lead, own_type, op.dialect_of(own_type), op.types)]
    for arg, type in typed:
        dialect = arg.dialect_of(type, own_type)
        if dialect and arg.keyword and op.dialect is not Dialect.VENDOR:
            dialect = Dialect.MODERN
        uses.append((arg, type, dialect, arg.allowed(own_type) or arg.wider_types(own_type)))
    faults = [TypeFault(arg, type, allowed) for arg, type, dialect, allowed in uses if not dialect]
    departures = [
        Departure(arg, type, dialect, allowed)
        for arg, type, dialect, allowed in uses
        if dialect and dialect is not Dialect.NNAPI
    ]
    given = {arg.name for arg, _ in inputs}
    defaults = {a.name: a.default for group in form.optional for a in group if a.name not in given}
    return Signature(
        op, form, own_type, inputs, outputs, defaults, tuple(faults), tuple(departures)
    )
