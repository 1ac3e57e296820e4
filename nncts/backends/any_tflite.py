"""Any TFLite runtime or compiler, behind a function of the user's."""

from collections.abc import Mapping
from typing import ClassVar

from nncts.backends import python_runtime
from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.python_runtime import PythonRuntime
from nncts.backends.runtime_program import RuntimeProgram
from nncts.convert.converted import convert
from nncts.convert.tflite_tables import signature_names
from nncts.graph.info import BackendInfo
from nncts.graph.model import Model


class AnyTFLite(Backend[RuntimeProgram]):
    known_options: ClassVar[Mapping[str, str]] = python_runtime.OPTIONS

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        self._runtime = PythonRuntime.of_function(options, "tflite")
        self._info = self._runtime.describe(device="")

    def describe(self) -> BackendInfo:
        return self._info

    def convert(self, model: Model, inputs: Inputs) -> RuntimeProgram:
        program = RuntimeProgram(model, convert("tflite", model, inputs))
        program.decline_scaled_casts()
        return program

    def prepare(self, program: RuntimeProgram) -> Prepared:
        names = signature_names("output", program.converted.output_count)
        return self._runtime.prepare(program, names)
