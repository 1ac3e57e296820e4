"""The backend: `ref`, with one fault."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from msgspec.structs import replace

from benchmarks.faulty_drivers.fault import Fault, KernelCall, Result
from benchmarks.faulty_drivers.faults import FAULTS
from nncts.api import BackendUnavailable, Graph, Inputs, Model, Operand, register
from nncts.backends.ref import Reference
from nncts.ops.registry import lookup


class Faulty(Reference):
    known_options: ClassVar[Mapping[str, str]] = {"fault": "The name of the bug that it has."}

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        name = options.get("fault", "")
        if name not in FAULTS:
            raise BackendUnavailable(f'no fault is named "{name}"', f"use {', '.join(FAULTS)}")
        self._stand_ins = {op: _stand_in(FAULTS[name], op) for op in FAULTS[name].operations}

    def convert(self, model: Model, inputs: Inputs) -> Model:
        main, *referenced = map(self._with_stand_ins, model.graphs)
        return replace(model, main=main, referenced=tuple(referenced))

    def _with_stand_ins(self, graph: Graph) -> Graph:
        operations = [
            replace(op, type=self._stand_ins.get(op.type, op.type)) for op in graph.operations
        ]
        return replace(graph, operations=tuple(operations))


@cache
def _stand_in(fault: Fault, operation: str) -> str:
    """Register a faulty copy of the operation, so that `ref` stays sound in the same process."""
    op = lookup(operation)

    def kernel(outputs: list[Operand], nchw: bool = False, **arguments: Any) -> Result:
        return fault.bug(KernelCall(op.kernel, {**arguments, "nchw": nchw}, outputs))

    name = f"{operation} with {fault.name}"
    register(replace(op, name=name, kernel=kernel, extension="faulty_drivers"))
    return name
