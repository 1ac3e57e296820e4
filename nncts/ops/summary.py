"""A case's summary, for processes that select and report without its tensors or declarations."""

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel, UnknownOperation
from nncts.graph.case import Case, fingerprint, packed_body
from nncts.graph.info import CaseInfo, Dialect, PackedCase
from nncts.graph.model import Graph, Model, Operation
from nncts.graph.types import B8, F8_E4M3, F8_E5M2, I32, I64, Kind, Role
from nncts.ops.decode import Signature, decode
from nncts.ops.registry import operations
from nncts.ops.tensor import Tensor

_ORDER = list(Dialect)
_RARE_KINDS = (Kind.PER_CHANNEL, Kind.PER_BLOCK)
# A spec may have a new process, in which decoding every call would start from an empty cache.
_WITH_ALSO = {
    name
    for name, op in operations().items()
    if op.also or any(arg.also for form in op.forms for arg in form.args)
}


def pack(case: Case) -> PackedCase:
    return PackedCase(replace(summary(case), fingerprint=fingerprint(case)), packed_body(case))


def summary(case: Case) -> CaseInfo:
    """All but the fingerprint."""
    graphs, known = case.model.graphs, operations()
    names = tuple({op.type: None for graph in graphs for op in graph.operations if not op.helper})
    types = _data_types(case.model.main)
    about = _subjects(case.model.main) if len(names) > 1 else ()
    families = tuple(known[n].family or known[n].same_as if n in known else "" for n in names)
    return CaseInfo(
        name=case.name,
        line=case.line,
        fingerprint="",
        operations=names,
        type=types[0] if types else "none",
        types=tuple(sorted(set(types))),
        variations=case.variations,
        expect_failure=case.expect_failure,
        dialect=dialect_of(case.model),
        about=() if about == names else about,
        families=families if any(families) else (),
    )


def _subjects(graph: Graph) -> tuple[str, ...]:
    """The operations that a model is about.

    Those are its IF and WHILE, if it has any. Otherwise they are all but those that only change a
    type, and those that only make an empty tensor for a later one.
    """
    tested = [operation for operation in graph.operations if not operation.helper]

    def has_subgraph(operation: Operation) -> bool:
        return any(graph.operands[index].role is Role.SUBGRAPH for index in operation.inputs)

    def is_empty(index: int) -> bool:
        return 0 in graph.operands[index].shape

    read = {index for operation in tested for index in operation.inputs}
    only_empty = all(map(is_empty, graph.outputs[-1:]))
    chosen = list(filter(has_subgraph, tested)) or [
        operation
        for operation in tested
        if not ((op := operations().get(operation.type)) and op.casts)
        if not (only_empty and any(i in read and is_empty(i) for i in operation.outputs))
    ]
    return tuple(dict.fromkeys(operation.type for operation in chosen or tested))


def _data_types(graph: Graph) -> list[str]:
    """Labels of the graph's data tensors, the most telling first.

    Int32, int64 and bool tensors are mostly shapes, indices, biases and conditions, so they count
    only in a graph that has nothing else, or as its outputs.
    """
    tensors = [o.type for o in graph.operands if o.type.is_tensor and o.role != "omitted"]
    data = [type for type in tensors if type not in (I32, I64, B8)]
    data.sort(key=lambda type: not (type.kind in _RARE_KINDS or type in (F8_E4M3, F8_E5M2)))
    integers = [type for type in tensors if type is I64] + [t for t in tensors if t is I32]
    data = data or integers or tensors
    return [type.label for type in data] + [graph.operands[i].type.label for i in graph.outputs]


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
    found = {use.dialect for use in signature.departures}
    if not model.beyond_standard:
        return found - {Dialect.MODERN}
    if not signature.type_faults and _has_wider_form(signature, graph, operation):
        found.add(Dialect.MODERN)
    return found


def _has_wider_form(signature: Signature, graph: Graph, operation: Operation) -> bool:
    """As far as declared shapes and scales tell."""
    pairs = signature.paired(operation.inputs, operation.outputs)
    named = {arg.name: Tensor(graph.operands[index], np.empty(0)) for arg, index in pairs}
    for arg, index in pairs:
        operand = graph.operands[index]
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
