"""A model on its way into a runtime."""

import numpy as np
from msgspec import Struct

from nncts.convert.converted import Converted, convert
from nncts.errors import Unsupported
from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import F32, OperandType, Role
from nncts.ops.interpreter import DEFAULT_LOOP_TIMEOUT


class RuntimeProgram(Struct, frozen=True):
    model: Model
    converted: Converted

    def decline_constants(self) -> None:
        """For a device other than the CPU, where a runtime folds constants."""
        if self.converted.folded_to_constants:
            raise Unsupported("an operation on constants would be computed on the CPU")

    def decline_scaled_casts(self) -> None:
        """For a delegate. TFLite leaves open whether CAST reads and writes stored or real values,
        and only a tensor that passes between it and another node needs to have a scale."""
        for graph in self.converted.outline:
            computed = {index for node in graph.nodes for index in node.outputs}
            read = {index for node in graph.nodes for index in node.inputs}
            casts = [node for node in graph.nodes if node.operator == "CAST"]
            ends = {index for node in casts for index in (node.inputs[0], *node.outputs)}
            if any(graph.types[index].is_quantized for index in ends & computed & read):
                raise Unsupported("TFLite does not define a CAST of a tensor that has a scale")

    def decline_timed_loop(self, loop_timeout: float, runtime: str) -> None:
        """For a runtime that cannot stop a loop."""
        if loop_timeout < DEFAULT_LOOP_TIMEOUT and self.model.has_loop:
            raise Unsupported(f"{runtime} has no loop timeout")


def probe(format: str) -> RuntimeProgram:
    model, inputs = probe_model()
    return RuntimeProgram(model, convert(format, model, inputs))


def probe_model() -> tuple[Model, list[Array]]:
    """One relaxed ADD and its inputs, to find out whether a device starts."""
    operands = (
        Operand("a", F32, (1, 2, 2, 4), Role.INPUT),
        Operand("b", F32, (1, 2, 2, 4), Role.INPUT),
        Operand("activation", OperandType.INT32, (), Role.CONSTANT, data=bytes(4)),
        Operand("sum", F32, (1, 2, 2, 4), Role.OUTPUT),
    )
    graph = Graph(operands, (Operation("ADD", (0, 1, 2), (3,)),), (0, 1), (3,))
    inputs = [np.zeros(operand.shape, np.float32) for operand in operands[:2]]
    return Model(graph, relaxed=True), inputs
