"""Gives each native node to the first reference that can compute it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any, Protocol

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.backends.base import Backend, Prepared
from nncts.backends.listed_messages import start_setup
from nncts.backends.refusals import names_failure
from nncts.backends.setup import Setup
from nncts.errors import BackendUnavailable, DriverError, Rejected, Unsupported
from nncts.graph.cut import cut_out
from nncts.graph.info import BackendInfo
from nncts.graph.model import Model, Operation
from nncts.graph.types import Role
from nncts.ops.interpreter import DEFAULT_LOOP_TIMEOUT

_KEPT_MODELS = 16
_LACKING = "no reference has this operator; --reference names a backend for it"
_WRONG_IN_OWN = ("tflite.LOCAL_RESPONSE_NORMALIZATION",)


class Origin(StrEnum):
    """Where a node's expected values come from, in the order of asking."""

    OWN = "own"
    """The format's own reference."""
    NAMED = "named"
    """The backend that the user named."""
    RUNTIME = "runtime"
    """The runtime that defines the further operators of the format."""


_SETUPS = {
    ("tflite", Origin.OWN): Setup("litert", {"kernels": "reference"}),
    ("tflite", Origin.RUNTIME): Setup("litert", {"kernels": "optimized"}),
    ("onnx", Origin.RUNTIME): Setup("onnxruntime", {"optimization": "none"}),
}


class Computed(Struct, frozen=True):
    results: list[Any]
    origin: Origin
    disputed: bool
    """An earlier reference failed on these values, so they may be invalid."""


class NodeReference(Protocol):
    info: BackendInfo

    def compute(self, model: Model, operation: Operation, inputs: Sequence[Any]) -> list[Any]:
        """Raises Unsupported if it lacks the node, and Rejected if it fails on these values."""


class References:
    """Starts each reference when it is first needed."""

    def __init__(self, named: Setup | None = None) -> None:
        self.has_failed = False
        """One failed in a way that may not recur, such as by running out of memory."""
        self._named = named
        self._started: dict[tuple[str, Origin], NodeReference] = {}

    def get(self, model: Model, origin: Origin) -> NodeReference:
        assert model.native is not None
        key = model.native.format, origin
        if key not in self._started:
            if setup := self._named if origin is Origin.NAMED else _SETUPS.get(key):
                self._started[key] = _OnBackend(start_setup(setup))
            else:
                from nncts.backends.references.onnx_reference import OnnxReference

                self._started[key] = OnnxReference()
        return self._started[key]

    def first(
        self, model: Model, operation: Operation, inputs: Sequence[Any], deaths: Sequence[str] = ()
    ) -> Computed:
        """Raises Unsupported if all lack the node, and else the first one's Rejected.

        For each of `deaths`, one more reference is passed over.
        """
        refusals: list[Exception] = []
        absent = {Origin.NAMED: self._named is None, Origin.OWN: operation.type in _WRONG_IN_OWN}
        for origin in [each for each in Origin if not absent.get(each)][len(deaths) :]:
            try:
                results = self.get(model, origin).compute(model, operation, inputs)
                return Computed(results, origin, any(isinstance(r, Rejected) for r in refusals))
            except (Unsupported, Rejected) as refusal:
                refusals.append(refusal)
                self.has_failed |= _may_not_recur(refusal)
            except BackendUnavailable:
                if origin is not Origin.RUNTIME:
                    raise
        lacking = Unsupported(f"its reference died: {deaths[0]}" if deaths else _LACKING)
        raise next((refusal for refusal in refusals if isinstance(refusal, Rejected)), lacking)


def _may_not_recur(refusal: Exception) -> bool:
    return isinstance(refusal.__cause__, MemoryError) or names_failure(str(refusal))


class _OnBackend:
    def __init__(self, backend: Backend[Any]) -> None:
        self.info = backend.describe()
        self._backend = backend
        # Bounds compute a node many times over, with the same weights.
        self._kept: dict[tuple[int, object], tuple[Operation, Prepared]] = {}

    def compute(self, model: Model, operation: Operation, inputs: Sequence[Any]) -> list[Any]:
        values = dict(zip(operation.inputs, inputs, strict=True))
        operands = model.main.operands
        constants = {index for index in values if operands[index].role is Role.CONSTANT}
        feed = [v for index, v in values.items() if index not in constants and v is not None]
        # Stored weights are read-only. A node with state has an operand without a value.
        reusable = not any(values[i].flags.writeable for i in constants)
        reusable = reusable and all(value is not None for value in inputs)
        key = id(operation), tuple(each.shape for each in feed)
        try:
            kept = self._kept.pop(key, None) if reusable else None
            prepared = kept[1] if kept else self._prepare(model, operation, values, constants)
            results = prepared.execute([each.copy() for each in feed], DEFAULT_LOOP_TIMEOUT)
            copies = [np.array(result) for result in results]
        except DriverError as error:
            raise Rejected(str(error)) from None
        if not reusable:
            prepared.close()
            return copies
        self._kept[key] = operation, prepared
        if len(self._kept) > _KEPT_MODELS:
            with suppress(DriverError):
                self._kept.pop(next(iter(self._kept)))[1].close()
        return copies

    def _prepare(
        self, model: Model, operation: Operation, values: Mapping[int, Any], constants: set[int]
    ) -> Prepared:
        unknown = dict.fromkeys(operation.outputs)
        case = cut_out(model, {**values, **unknown}, [operation], operation.outputs)
        main = case.model.main
        operands = list(main.operands)
        for index, place in zip(operation.inputs, main.operations[0].inputs, strict=True):
            if index in constants and values[index].flags.writeable:
                operands[place] = replace(operands[place], data=values[index].tobytes())
        alone = replace(case.model, main=replace(main, operands=tuple(operands)))
        feed = [operand.value for operand in case.inputs]
        return self._backend.prepare(self._backend.convert(alone, feed))
