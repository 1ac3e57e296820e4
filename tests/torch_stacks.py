"""Vendors' partitioners, and an ExecuTorch that misbehaves. Only a worker imports this."""

from executorch.backends.xnnpack.partition.config import generic_node_configs
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

from nncts.backends import executorch_runtime
from nncts.backends.executorch import ExecuTorch


def only(operators):
    """A partitioner that takes these operators and no others."""
    configs = [getattr(generic_node_configs, f"{name}Config") for name in operators]
    return XnnpackPartitioner(configs=configs)


class _Faulty:
    """For `three_cases`: it computes nothing for the second, and changes the third's input."""

    def __init__(self, method):
        self._method = method

    def __getattr__(self, name):
        return getattr(self._method, name)

    def set_inputs(self, inputs):
        (self._input,) = inputs
        self._method.set_inputs(inputs)

    def execute(self):
        if self._input[0] != 2:
            self._method.execute()
        if self._input[0] == 3:
            self._input[1] = 0


class Faulty(ExecuTorch):
    def __init__(self, options):
        super().__init__(options)
        load = executorch_runtime._Method._load
        executorch_runtime._Method._load = lambda method: _Faulty(load(method))
