"""Positional operands as named arguments.

Decoding is apart from validating: adapters only decode, so that an invalid model reaches the
driver.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct

from nncts.errors import InvalidModel
from nncts.graph.model import Graph, Operation
from nncts.graph.types import OperandType
from nncts.ops.declaration import Arg, Form, Op, Types
from nncts.ops.registry import lookup

Value = TypeVar("Value")
Slots = tuple[tuple[Arg, slice], ...]
"""Each argument, with the positions of its operands."""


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
    type_faults: tuple[str, ...]
    beyond_standard: tuple[str, ...]

    def arguments(
        self, values: Sequence[Value | None], number: Callable[[Value], Any]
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
    )


@lru_cache(maxsize=4096)
def _signature(op: Op, input_types: Types, output_types: Types) -> Signature:
    outputs = next(_fitting(op.outputs, len(output_types)), None)
    if outputs is None:
        raise InvalidModel(f"has {len(output_types)} outputs, but needs {_counts([op.outputs])}")
    candidates = [
        _judge(op, form, inputs, outputs, input_types, output_types)
        for form in op.forms
        for inputs in _fitting(form, len(input_types))
    ]
    if not candidates:
        raise InvalidModel(f"has {len(input_types)} arguments, but needs {_counts(op.forms)}")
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


def _counts(forms: Sequence[Form]) -> str:
    variants = [args for form in forms for args in form.variants()]
    counts = sorted({sum(arg.least if arg.repeated else 1 for arg in args) for args in variants})
    if any(arg.repeated for args in variants for arg in args):
        return f"at least {counts[0]}"
    return " or ".join(map(str, counts))


def _judge(
    op: Op, form: Form, inputs: Slots, outputs: Slots, input_types: Types, output_types: Types
) -> Signature:
    typed = [(arg, type) for arg, positions in inputs for type in input_types[positions]]
    typed += [(arg, type) for arg, positions in outputs for type in output_types[positions]]
    lead, own_type = next(pair for pair in typed if op.typed_by in ("", pair[0].name))
    faults, beyond = [], []
    if own_type in op.also:
        beyond.append(f'"{lead.name}" as {own_type}')
    elif own_type not in op.types:
        faults.append(_type_fault(lead, own_type, op.types))
    for arg, type in typed:
        if type in arg.allowed(own_type):
            continue
        if type in arg.also:
            beyond.append(f'"{arg.name}" as {type}')
        else:
            faults.append(_type_fault(arg, type, arg.allowed(own_type)))
    given = {arg.name for arg, _ in inputs}
    defaults = {a.name: a.default for group in form.optional for a in group if a.name not in given}
    return Signature(op, form, own_type, inputs, outputs, defaults, tuple(faults), tuple(beyond))


def _type_fault(arg: Arg, type: OperandType, allowed: Types) -> str:
    return f'"{arg.name}" is {type}, but must be {" or ".join(allowed)}'
