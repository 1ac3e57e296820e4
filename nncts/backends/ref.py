"""The reference backend: NumPy kernels."""

import numpy as np

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.errors import InvalidModel, Rejected
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model
from nncts.ops.interpreter import interpret


class Reference(Backend[Model]):
    def describe(self) -> BackendInfo:
        return BackendInfo(runtime=f"NumPy {np.__version__}", device="CPU", devices=("CPU",))

    def prepare(self, program: Model) -> Prepared:
        return _Interpreted(program)


class _Interpreted(Prepared):
    def __init__(self, model: Model) -> None:
        self._model = model

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        try:
            return interpret(self._model, inputs, loop_timeout)
        except InvalidModel as error:
            raise Rejected(str(error)) from None
