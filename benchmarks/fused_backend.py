"""The fault of `fused_fault`, as a backend. It stands apart so that the script loads no nncts."""

from msgspec.structs import replace

from benchmarks.fused_fault import planted
from nncts import api
from nncts.backends.onnxruntime import OnnxRuntime
from nncts.backends.runtime_program import RuntimeProgram


class Faulty(OnnxRuntime):
    def prepare(self, program: RuntimeProgram) -> api.Prepared:
        converted = replace(program.converted, content=planted(program.converted.content))
        return super().prepare(replace(program, converted=converted))
