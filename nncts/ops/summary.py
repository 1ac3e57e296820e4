"""What declarations tell of a case, for processes that select and report without loading them."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel, UnknownOperation
from nncts.graph import case as cases
from nncts.graph.case import Case
from nncts.graph.info import CaseInfo, Dialect, PackedCase
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import Role
from nncts.ops.declaration import Arg
from nncts.ops.decode import Signature, decode
from nncts.ops.registry import operations
from nncts.ops.tensor import Tensor

_ORDER = list(Dialect)
# Each spec has a new process, in which decoding every call would start from an empty cache.
_WITH_ALSO = {
    name
    for name, op in operations().items()
    if op.also or any(arg.also for form in op.forms for arg in form.args)
}


def pack(case: Case) -> PackedCase:
    info = replace(summary(case), fingerprint=cases.fingerprint(case))
    return PackedCase(info, cases.packed_body(case))


def summary(case: Case) -> CaseInfo:
    """All but the fingerprint."""
    info, known = cases.summary(case), operations()
    families = tuple(
        known[name].family or known[name].same_as if name in known else ""
        for name in info.operations
    )
    return replace(
        info,
        dialect=dialect_of(case.model),
        families=families if any(families) else (),
    )


def dialect_of(model: Model) -> Dialect:
    """The last dialect that the model uses."""
    used = {Dialect.NNAPI}
    for graph in model.graphs:
        for operation in graph.operations:
            if not operation.helper:
                op = operations().get(operation.type)
                used.add(op.dialect if op else Dialect.VENDOR)
                used.update(departures(model, graph, operation))
    return max(used, key=_ORDER.index)


def departures(model: Model, graph: Graph, operation: Operation) -> set[Dialect]:
    """The dialects whose types or forms a call uses, beyond those of its operation's own.

    A model that keeps to the standard uses nothing modern: it is merely invalid if it tries.
    """
    if not (model.beyond_standard or operation.type in _WITH_ALSO):
        return set()
    try:
        signature = decode(graph, operation)
    except (InvalidModel, UnknownOperation):
        return set()
    found = {use.dialect for use in signature.beyond_standard}
    if not model.beyond_standard:
        return found - {Dialect.MODERN}
    if not signature.type_faults and _has_wider_form(signature, graph, operation):
        found.add(Dialect.MODERN)
    return found


def _has_wider_form(signature: Signature, graph: Graph, operation: Operation) -> bool:
    """As far as declared shapes and scales tell."""

    def operands() -> Iterator[tuple[Arg, Operand]]:
        for slots, indices in (
            (signature.inputs, operation.inputs),
            (signature.outputs, operation.outputs),
        ):
            for arg, positions in slots:
                yield from ((arg, graph.operands[index]) for index in indices[positions])

    named = {arg.name: Tensor(operand, np.empty(0)) for arg, operand in operands()}
    for arg, operand in operands():
        rank, (least, most) = len(operand.shape), arg.rank
        known = rank or operand.role is not Role.INTERNAL
        has_no_axes = not rank and known and operand.type.is_tensor
        if has_no_axes and signature.op.standard and (arg.wider_rank or operand.role == "output"):
            return True
        if arg.wider_rank and known and not least <= rank <= (most or rank):
            return True
        if arg.batched_as and operand.shape[:-2] != named[arg.batched_as].operand.shape[:-2]:
            return True
        needed = arg.rescales and arg.quantization and arg.quantization.needed(operand.type, named)
        if needed and needed != (operand.scale, operand.zero_point):
            return True
    return False
