"""Reduces one failing case: first to the fewest nodes, then to the smallest tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from nncts.compare.declared import with_bounds
from nncts.errors import InvalidModel, LoopTimeout, TooLarge, UnknownOperation
from nncts.graph.case import Case, unpack
from nncts.graph.cut import Crop, Wiring, cropped, cut_out
from nncts.graph.info import PackedCase
from nncts.graph.model import Model
from nncts.ops.interpreter import trace
from nncts.ops.summary import pack
from nncts.reduce.search import Nodes, fewest_nodes, tightest_crops
from nncts.results.records import Result
from nncts.results.traits import symptom

Attempt = Callable[[PackedCase], Result | None]
"""Runs a case. None if the failure's mode does not apply to it."""
_NOT_COMPUTABLE = (InvalidModel, LoopTimeout, TooLarge, UnknownOperation)


class Subject(ABC):
    """A graph whose parts can be made cases."""

    wiring: Wiring
    nodes: Nodes

    @abstractmethod
    def case(self, nodes: Nodes, crops: Sequence[Crop] = ()) -> PackedCase | None:
        """None if these make no case."""

    def plainer(self, packed: PackedCase) -> PackedCase | None:
        """A version with less in its file, if there is one."""
        return None

    def sizes(self, nodes: Nodes) -> set[int]:
        graph = self.wiring.graph
        read = {index for at in nodes for index in graph.operations[at].inputs}
        return {size for index in read for size in graph.operands[index].shape}


class SpecSubject(Subject):
    """The reference kernels give the values between its operations."""

    def __init__(self, packed: PackedCase) -> None:
        self._case = case = unpack(packed)
        self.wiring, self.nodes = Wiring(case.model.main), range(len(case.model.main.operations))
        # An invalid model has no values, and a random one none that can be compared.
        has_values = not (case.expect_failure or case.distribution_tolerance)
        inputs = [operand.value for operand in case.inputs]
        self._values = _values(case.model, inputs) if has_values else None
        outputs = zip(case.model.main.outputs, case.expected, strict=True)
        compared = {index for index, operand in outputs if operand.data is not None}
        # What the case neither compares nor reads may be undefined, as an LSTM's scratch buffer is.
        unread = {index for index in self.wiring.writers if not self.wiring.readers[index]}
        self._ignored = {*case.model.main.outputs, *unread} - compared

    def case(self, nodes: Nodes, crops: Sequence[Crop] = ()) -> PackedCase | None:
        if self._values is None:
            return None
        model, outputs = self._case.model, self.wiring.outputs(nodes)
        operations = [replace(model.main.operations[at], helper=False) for at in nodes]
        case = cut_out(model, self._values, operations, outputs)
        if crops:
            model, inputs = cropped(case, crops)
            if (values := _values(model, inputs)) is None:
                return None
            main = model.main
            # Internal operands have their actual shapes too, as in a real model.
            operands = [
                replace(operand, shape=operand.shape if value is None else value.shape)
                for operand, value in zip(main.operands, values, strict=True)
            ]
            model = replace(model, main=replace(main, operands=tuple(operands)))
            case = cut_out(model, values, main.operations, main.outputs)
        expected = [
            replace(operand, data=None) if index in self._ignored else operand
            for index, operand in zip(outputs, case.expected, strict=True)
        ]
        case = _with_used_subgraphs(replace(case, name=self._case.name, expected=tuple(expected)))
        is_bounded = self._case.bounds and not case.model.referenced
        return pack(with_bounds(case, {}) if is_bounded else case)


def _values(model: Model, inputs: Sequence[Any]) -> list[Any] | None:
    try:
        return [getattr(tensor, "data", None) for tensor in trace(model, inputs)]
    except _NOT_COMPUTABLE:
        return None


def _with_used_subgraphs(case: Case) -> Case:
    calls = any(operand.role == "subgraph" for operand in case.model.main.operands)
    return case if calls else replace(case, model=replace(case.model, referenced=()))


class ModelSubject(Subject):
    """A worker builds each case from the store, so here a case is only the name of a part."""

    def __init__(self, packed: PackedCase) -> None:
        from nncts.models.parts import part_of
        from nncts.models.store import read_store

        self._packed, self._part = packed, part_of(packed)
        stored = read_store(packed.store, self._part.entry)
        self.wiring, self.nodes = stored.wiring, self._part.nodes

    def case(self, nodes: Nodes, crops: Sequence[Crop] = ()) -> PackedCase:
        part = replace(self._part, nodes=tuple(nodes), crops=tuple(crops))
        kinds = dict.fromkeys(self.wiring.graph.operations[at].type for at in nodes)
        info = replace(self._packed.info, operations=tuple(kinds))
        return replace(self._packed, info=info, body=Raw(msgspec.msgpack.encode(part)))

    def plainer(self, packed: PackedCase) -> PackedCase:
        from nncts.models.parts import part_of

        part = replace(part_of(packed), plain_constants=True)
        return replace(packed, body=Raw(msgspec.msgpack.encode(part)))


def reduced(
    packed: PackedCase, failure: Result, attempt: Attempt
) -> list[tuple[PackedCase, Result]]:
    """The versions of the case that failed in the same way, from itself to the smallest."""
    subject = ModelSubject(packed) if packed.store else SpecSubject(packed)
    versions = [(packed, failure)]

    def fails(candidate: PackedCase | None) -> bool:
        result = candidate and attempt(candidate)
        if not (candidate and result and result.observed.outcome.failed):
            return False
        if symptom(result) != symptom(failure):
            return False
        versions.append((candidate, result))
        return True

    def worst() -> Sequence[int]:
        mismatches = versions[-1][1].observed.mismatches
        return next((element.index for each in mismatches for element in each.worst), ())

    nodes = fewest_nodes(subject.nodes, subject.wiring.components, lambda n: fails(subject.case(n)))
    tightest_crops(subject.sizes(nodes), worst, lambda crops: fails(subject.case(nodes, crops)))
    fails(subject.plainer(versions[-1][0]))
    return versions
