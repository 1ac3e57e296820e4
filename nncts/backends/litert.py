"""LiteRT: its own kernels, XNNPACK or a vendor's delegate, or an accelerator."""

from collections.abc import Mapping
from typing import ClassVar

import ai_edge_litert
from msgspec.structs import replace

from nncts.backends import litert_accelerator
from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.litert_accelerator import Accelerator
from nncts.backends.litert_interpreter import Interpreters
from nncts.backends.runtime_options import choice
from nncts.backends.runtime_program import RuntimeProgram
from nncts.convert.converted import convert
from nncts.errors import BackendUnavailable
from nncts.graph.info import BackendInfo
from nncts.graph.model import Model


class LiteRT(Backend[RuntimeProgram]):
    known_options: ClassVar[Mapping[str, str]] = {
        "kernels": "optimized (the default), reference or xnnpack",
        "delegate": "the path of a delegate library to test",
        "delegate.*": "an option for that delegate",
        **litert_accelerator.OPTIONS,
        "float16": "native (the default), or float32 to compute float16 operations in float32",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        self._widens_float16 = choice(options, "float16", ("native", "float32")) == "float32"
        accelerated = "accelerator" in options
        for key in options:
            group = key.partition(".")[0]
            if accelerated and group in ("kernels", "delegate"):
                raise BackendUnavailable(f'the option "{key}" cannot be combined with accelerator')
            if not accelerated and group not in ("kernels", "delegate", "float16"):
                hint = "name one with --backend-option accelerator=gpu, npu or cpu"
                raise BackendUnavailable(f'the option "{key}" needs an accelerator', hint)
        self._runtime = Accelerator(options) if accelerated else Interpreters(options)

    def describe(self) -> BackendInfo:
        return replace(self._runtime.describe(), runtime=f"LiteRT {ai_edge_litert.__version__}")

    def convert(self, model: Model, inputs: Inputs) -> RuntimeProgram:
        converted = convert("tflite", model, inputs, widen_float16=self._widens_float16)
        return RuntimeProgram(model, converted)

    def prepare(self, program: RuntimeProgram) -> Prepared:
        return self._runtime.prepare(program)

    def close(self) -> None:
        self._runtime.close()
