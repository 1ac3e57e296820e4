"""The backend: `ref`, with one fault."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from benchmarks.faulty_drivers.fault import Fault, History, KernelCall, Result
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
        fault = FAULTS[name]
        self._history = _history(name)
        self._history.cache.clear()
        self._stand_ins = {op: _stand_in(fault, op) for op in (*fault.operations, *fault.after)}

    def convert(self, model: Model, inputs: Inputs) -> Model:
        self._history.calls.clear()
        main, *referenced = map(self._with_stand_ins, model.graphs)
        return replace(model, main=main, referenced=tuple(referenced))

    def _with_stand_ins(self, graph: Graph) -> Graph:
        operations = [
            replace(op, type=self._stand_ins.get(op.type, op.type)) for op in graph.operations
        ]
        return replace(graph, operations=tuple(operations))


@cache
def _history(fault: str) -> History:
    return History()


@cache
def _stand_in(fault: Fault, operation: str) -> str:
    """Register a faulty copy of the operation, so that `ref` stays sound in the same process."""
    op, history = lookup(operation), _history(fault.name)

    def kernel(
        outputs: list[Operand], beyond_standard: bool, nchw: bool = False, **arguments: Any
    ) -> Result:
        arguments["nchw"] = nchw
        call = KernelCall(operation, op.kernel, arguments, outputs, history, beyond_standard)
        result = fault.bug(call) if operation in fault.operations else call.sound()
        if operation in fault.after:
            # A buffer of its own, which a faulty memory plan may write over.
            result = list(map(np.array, result)) if len(outputs) > 1 else np.array(result)
            history.calls.append((call, result))
        return result

    name = f"{operation} with {fault.name}"
    register(replace(op, name=name, kernel=kernel, extension="faulty_drivers"))
    return name
