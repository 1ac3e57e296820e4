"""The cases of a traced model: each node, each distinct neighbourhood, and the whole."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import msgspec
import numpy as np
from msgspec import Raw
from msgspec.structs import replace

from nncts.convert.native.files import OPAQUE
from nncts.convert.native.formats import format_of
from nncts.graph.cut import Wiring
from nncts.graph.info import CaseInfo, PackedCase, form_digests
from nncts.graph.model import Graph, Operand
from nncts.graph.parts import Scope
from nncts.models.neighbourhoods import neighbourhoods
from nncts.models.parts import Part, why_no_case
from nncts.models.trace import Trace

_encode = msgspec.msgpack.Encoder().encode
_LONGEST_NAME = 120


def digest(*content: object) -> bytes:
    return hashlib.blake2b(_encode(content), digest_size=16).digest()


def content_digest(operand: Operand, values: object) -> bytes:
    if not isinstance(values, np.ndarray) or operand.type is OPAQUE:
        return digest(operand.native)
    content = hashlib.sha256(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return digest(operand.type, values.shape, operand.scale, operand.zero_point, content.digest())


def packed_part(
    name: str,
    mark: bytes,
    graph: Graph,
    nodes: Sequence[int],
    scopes: Sequence[str],
    store: str,
    part: Part,
) -> PackedCase:
    operations = [graph.operations[at] for at in nodes]
    used = [graph.operands[i] for o in operations for i in o.outputs + o.inputs]
    types = [operand.type for operand in used if operand.type is not OPAQUE]
    # Wide integers and booleans are mostly shapes, indices and conditions.
    data = [t.label for t in types if t.is_float or (t.limits and t.bits < 32)]
    labels = data or [type.label for type in types] or ["none"]
    info = CaseInfo(
        name=name,
        line=0,
        fingerprint=mark[:5].hex(),
        operations=tuple(dict.fromkeys(operation.type for operation in operations)),
        type=labels[0],
        types=tuple(sorted(set(labels))),
        variations=tuple(scopes),
        nodes=part.nodes,
    )
    return PackedCase(info, Raw(_encode(part)), store=store)


def cases_of(trace: Trace, name: str, store: str, entry: int) -> Iterator[PackedCase]:
    graph, wiring = trace.model.main, Wiring(trace.model.main)
    settings = list(map(format_of(trace.model).settings, graph.operations))
    marks = _marks(trace, settings)
    uses: Counter[str] = Counter()

    def unique(wanted: str) -> str:
        uses[wanted] += 1
        return wanted if uses[wanted] == 1 else f"{wanted}#{uses[wanted]}"

    # Commas and wildcards mean something in a filter.
    labels = [
        unique(re.sub(r"[\s,*?\[\]]+", "_", node.name).strip("/")[-_LONGEST_NAME:])
        for node in trace.nodes
    ]

    def case(title: str, nodes: Sequence[int], *scopes: str) -> PackedCase:
        part = Part(entry, tuple(nodes), declined=why_no_case(trace, wiring, nodes))
        packed = packed_part(
            title, digest([marks[at] for at in nodes]), graph, nodes, scopes, store, part
        )
        types = [graph.operations[at].type for at in nodes]
        calls = [*zip(types, (settings[at] for at in nodes), strict=True), *pairwise(types)]
        forms = form_digests([*calls, *(patterns[at] for at in nodes)])
        return replace(packed, info=replace(packed.info, forms=forms))

    @cache
    def form(index: int) -> object:
        operand, values = graph.operands[index], trace.values[index]
        # A lone number or an axis decides whether a pattern matches; weights do not.
        is_parameter = index in trace.fixed and values is not None and values.size <= 8
        is_parameter = is_parameter and (values.size == 1 or not operand.type.is_float)
        is_parameter = is_parameter and (
            (operand.type.bits >= 32 and not operand.type.is_float) or _is_round(values)
        )
        return operand.type, operand.shape, index in trace.fixed, is_parameter and values.tobytes()

    def pattern(nodes: Sequence[int]) -> bytes:
        numbers: dict[int, int] = {}
        return digest(
            [
                (
                    operation.type,
                    settings[at],
                    [
                        (numbers.setdefault(i, len(numbers)), form(i))
                        for i in operation.inputs + operation.outputs
                    ],
                )
                for at in nodes
                for operation in [graph.operations[at]]
            ]
        )

    patterns = [pattern([at]) for at in range(len(labels))]
    for at, label in enumerate(labels):
        yield case(f"{name}/{label}", [at], Scope.NODE, *[Scope.FOLDED] * trace.is_folded(at))
    whole = [at for at, node in enumerate(trace.nodes) if not node.scope]
    seen = {pattern(whole)}
    for nodes in neighbourhoods(trace, wiring):
        if len(nodes) > 1 and (mark := pattern(nodes)) not in seen:
            seen.add(mark)
            if not why_no_case(trace, wiring, nodes):
                title = unique(f"{labels[nodes[0]]}..{labels[nodes[-1]]}")
                yield case(f"{name}/{title}", nodes, Scope.NEIGHBOURHOOD)
    if whole:
        yield case(name, whole, Scope.WHOLE)


@np.errstate(all="ignore")
def _is_round(values: np.ndarray) -> bool:
    """Such as 0.5, 3 or 6, as opposed to a learned number or a scale."""
    return bool(values.dtype.kind == "f" and not (values % 0.25).any())


def _marks(trace: Trace, settings: Sequence[bytes]) -> list[bytes]:
    """For each node, a digest of all that its results follow from.

    Computed values are left out, since their last bits differ from machine to machine.
    """
    graph = trace.model.main
    known: dict[int, bytes] = {}
    marks = []
    for operation, own in zip(graph.operations, settings, strict=True):
        for index in operation.inputs:
            if index not in known:
                known[index] = content_digest(graph.operands[index], trace.values[index])
        marks.append(digest(operation.type, own, [known[index] for index in operation.inputs]))
        known |= {index: digest(marks[-1], at) for at, index in enumerate(operation.outputs)}
    return marks
