"""The reference backend: NumPy kernels, and for a model file its format's own reference."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.errors import InvalidModel, Rejected
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model
from nncts.ops.interpreter import interpret

if TYPE_CHECKING:
    from nncts.backends.references.chain import References


class Reference(Backend[Model]):
    _references: "References | None" = None

    def describe(self) -> BackendInfo:
        return BackendInfo(runtime=f"NumPy {np.__version__}", device="CPU", devices=("CPU",))

    def prepare(self, program: Model) -> Prepared:
        if program.native is None:
            return _Interpreted(program)
        from nncts.backends.references.chain import References

        self._references = self._references or References()
        return _NodeByNode(program, self._references)


class _Interpreted(Prepared):
    def __init__(self, model: Model) -> None:
        self._model = model

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        try:
            return interpret(self._model, inputs, loop_timeout)
        except InvalidModel as error:
            raise Rejected(str(error)) from None


class _NodeByNode(Prepared):
    def __init__(self, model: Model, references: "References") -> None:
        self._model, self._references = model, references

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        graph = self._model.main
        values: list[Any] = [operand.value for operand in graph.operands]
        for index, given in zip(graph.inputs, inputs, strict=True):
            values[index] = given
        for operation in graph.operations:
            arguments = [values[index] for index in operation.inputs]
            results = self._references.first(self._model, operation, arguments).results
            for index, result in zip(operation.outputs, results, strict=True):
                values[index] = result
        return [values[index] for index in graph.outputs]
