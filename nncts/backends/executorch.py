"""ExecuTorch, on its own kernels or a delegate; or the same graph in eager PyTorch."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from msgspec import Struct

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.buffers import pass_on_changes
from nncts.backends.executorch_refusals import classify
from nncts.backends.runtime_options import choice, under
from nncts.backends.runtime_program import RuntimeProgram, probe_model
from nncts.convert.converted import lower_and_write, require_format
from nncts.convert.torch import TARGET
from nncts.convert.torch.program import TorchProgram, build
from nncts.convert.torch.tensors import array_of, to_tensor
from nncts.errors import BackendUnavailable
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model


class Program(Struct, frozen=True):
    model: Model
    torch: TorchProgram
    exported: object
    """None in eager mode."""


class ExecuTorch(Backend[Program]):
    known_options: ClassVar[Mapping[str, str]] = {
        "partitioner": "none (the default: portable kernels), xnnpack, or package.module:callable",
        "partitioner.*": "a keyword argument for it, such as partitioner.enable_bf16=true",
        "eager": "true runs the graph in PyTorch itself, without ExecuTorch (default: false)",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        torch.set_num_threads(1)
        self._runtime = None
        name, keywords = options.get("partitioner", "none"), under(options, "partitioner")
        if choice(options, "eager", ("false", "true")) == "false":
            from nncts.backends.executorch_runtime import Runtime

            self._runtime = Runtime(name, keywords)
        elif name.lower() != "none" or keywords:
            raise BackendUnavailable("eager PyTorch has no partitioner", "leave out one option")
        # The first model imports much more of PyTorch, which is no case's time.
        program = self.convert(*probe_model())
        if self._runtime:
            self._runtime.try_out(program.exported)

    def describe(self) -> BackendInfo:
        if self._runtime:
            return self._runtime.describe()
        return BackendInfo(f"PyTorch {torch.__version__}", "eager, on the CPU")

    def convert(self, model: Model, inputs: Inputs) -> Program:
        require_format("pt2", model)
        built = lower_and_write(TARGET, build, model, inputs)
        return Program(model, built, built.export() if self._runtime else None)

    def prepare(self, program: Program) -> Prepared:
        whole = RuntimeProgram(program.model, program.torch.converted)
        if self._runtime:
            return self._runtime.prepare(whole, program.exported, program.torch.tested)
        return _Eager(whole, program.torch)


class _Eager(Prepared):
    def __init__(self, whole: RuntimeProgram, program: TorchProgram) -> None:
        self._whole, self._module = whole, program.module
        self.rewrites = program.converted.rewrites

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        self._whole.decline_timed_loop(loop_timeout, "PyTorch")
        feed = self._whole.converted.feed(inputs)
        tensors = [to_tensor(values) for values in feed]
        try:
            with torch.no_grad():
                outputs = self._module.forward(*tensors)
        except Exception as error:
            raise classify(str(error), running=True) from None
        for values, tensor in zip(feed, tensors, strict=True):
            pass_on_changes(values, array_of(tensor))
        return [array_of(output).copy() for output in outputs]
