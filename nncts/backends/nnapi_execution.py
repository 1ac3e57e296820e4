"""Executes a compiled model with the NNAPI C functions, in buffers that show what it wrote."""

import math
from contextlib import ExitStack
from ctypes import byref, c_uint32, c_void_p

import numpy as np

from nncts.backends.base import Inputs
from nncts.backends.nnapi_library import (
    OUTPUT_INSUFFICIENT_SIZE,
    CallFailed,
    Library,
    failure,
    words,
)
from nncts.backends.nnapi_memory import Buffer, MemoryPool
from nncts.backends.nnapi_model import c_type
from nncts.errors import ConfirmedFailure, Unsupported
from nncts.graph.model import MAX_RANK, Array, Graph, Operand

FIRST_CAPACITY = 2**12
MAX_CAPACITY = 2**29
_INPUT_GUARD = 0xA5
_RANK = "Execution_getOutputOperandRank"
_DIMENSIONS = "Execution_getOutputOperandDimensions"


class _Output:
    buffer: Buffer
    """That of the latest attempt."""

    def __init__(self, position: int, operand: Operand, reports_shapes: bool) -> None:
        self.position, self.type, self.shape = position, operand.type, operand.shape
        self.has_reported_shape = reports_shapes and self.type.is_tensor
        if 0 in self.shape and not self.has_reported_shape:
            raise Unsupported("the library cannot report the shape of an output")
        self.may_grow = self.has_reported_shape and (0 in self.shape or not self.shape)
        self.capacity = FIRST_CAPACITY if self.may_grow else self.size

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.type.itemsize

    def fill(self, second: bool) -> int:
        inverted = second and not self.type.is_float
        return self.type.unwritten_byte ^ (0xFF if inverted else 0)

    def values(self) -> Array:
        if self.size > self.capacity:
            raise ConfirmedFailure(
                f"output {self.position} is said to have shape {list(self.shape)}, "
                f"which does not fit its {self.capacity} bytes"
            )
        return np.ndarray(self.shape, self.type.dtype, self.buffer.bytes)

    def still_filled(self) -> Array:
        """Which elements hold the fill. A float's is NaN, which fails without our help."""
        if self.type.is_float:
            return np.zeros(0, bool)
        elements = self.buffer.bytes[: self.size].reshape(-1, self.type.itemsize)
        return np.asarray((elements == self.buffer.fill).all(axis=1))


class NnapiExecution:
    def __init__(
        self, library: Library, compilation: int, graph: Graph, inputs: Inputs, loop_timeout: float
    ) -> None:
        self._library, self._compilation, self._graph = library, compilation, graph
        self._inputs = inputs
        self._input_bytes = [b"" if values is None else values.tobytes() for values in inputs]
        self._loop_timeout = loop_timeout
        reports_shapes = library.has(_RANK) and library.has(_DIMENSIONS)
        self._outputs = [
            _Output(position, graph.operands[index], reports_shapes)
            for position, index in enumerate(graph.outputs)
        ]

    def run(self) -> list[Array]:
        results = self._compute(second=False)
        suspects = [output.still_filled() for output in self._outputs]
        # The fill is also a valid integer, so only a run with another one can tell.
        if any(suspect.any() for suspect in suspects):
            try:
                self._compute(second=True)
            except CallFailed as error:  # It has run the model, so this is no verdict on it.
                raise ConfirmedFailure(f"on a second run, {error}") from None
            for output, suspect in zip(self._outputs, suspects, strict=True):
                again = output.still_filled()
                if again.shape != suspect.shape or (again & suspect).any():
                    raise ConfirmedFailure(
                        f"the driver left part of output {output.position} unwritten"
                    )
        return results

    def _compute(self, second: bool) -> list[Array]:
        while not self._attempt(second):
            growing = [output for output in self._outputs if output.may_grow]
            too_small = [output for output in growing if output.size > output.capacity]
            # A driver may stop at the first buffer that is too small, or not know the size.
            for output in too_small or growing:
                output.capacity = output.size if too_small else 4 * output.capacity
            if not growing or max(output.capacity for output in growing) > MAX_CAPACITY:
                raise failure("Execution_compute", OUTPUT_INSUFFICIENT_SIZE)
        return [output.values() for output in self._outputs]

    def _attempt(self, second: bool) -> bool:
        """False if an output's buffer was too small."""
        library, outputs = self._library, self._outputs
        with ExitStack() as cleanup:
            sizes = [len(given) for given in self._input_bytes]
            input_pool = MemoryPool(library, sizes, [_INPUT_GUARD] * len(sizes), cleanup)
            sizes = [output.capacity for output in outputs]
            fills = [output.fill(second) for output in outputs]
            output_pool = MemoryPool(library, sizes, fills, cleanup)
            execution = library.get(c_void_p, "Execution_create", self._compilation)
            cleanup.callback(library.result, "Execution_free", execution)
            self._set_inputs(execution, input_pool)
            for output in outputs:
                output.buffer = output_pool.buffers[output.position]
                output_pool.bind("Execution_setOutput", execution, output.position, None)
            if library.has("Execution_setLoopTimeout"):
                library.call("Execution_setLoopTimeout", execution, round(self._loop_timeout * 1e9))
            code = self._start_and_wait(execution)
            for output in outputs:
                output.buffer.check_guards(f"output {output.position}")
            self._pass_on_changed_inputs(input_pool)
            if code not in (0, OUTPUT_INSUFFICIENT_SIZE):
                raise failure("Execution_compute", code)
            for output in outputs:
                if output.has_reported_shape:
                    output.shape = self._shape(execution, output.position)
            return code == 0

    def _set_inputs(self, execution: int, pool: MemoryPool) -> None:
        for position, values in enumerate(self._inputs):
            if values is None or not values.size:
                self._library.call("Execution_setInput", execution, position, None, None, 0)
                continue
            operand = self._graph.operands[self._graph.inputs[position]]
            type = None if values.shape == operand.shape else byref(c_type(operand, values.shape))
            pool.buffers[position].bytes[:] = np.frombuffer(self._input_bytes[position], np.uint8)
            pool.bind("Execution_setInput", execution, position, type)

    def _pass_on_changed_inputs(self, pool: MemoryPool) -> None:
        """The caller looks for changes in the arrays that it gave."""
        for position, (values, buffer) in enumerate(zip(self._inputs, pool.buffers, strict=True)):
            buffer.check_guards(f"input {position}")
            changed = buffer.bytes.tobytes() != self._input_bytes[position]
            if changed and values is not None and values.flags.writeable:
                values[...] = np.ndarray(values.shape, values.dtype, buffer.bytes)

    def _start_and_wait(self, execution: int) -> int:
        library = self._library
        if library.has("Execution_compute"):
            return library.result("Execution_compute", execution)
        event = c_void_p()
        code = library.result("Execution_startCompute", execution, byref(event))
        if code == 0:
            code = library.result("Event_wait", event)
            library.result("Event_free", event)
        return code

    def _shape(self, execution: int, position: int) -> tuple[int, ...]:
        rank = c_uint32()
        self._query(_RANK, execution, position, byref(rank))
        if rank.value > MAX_RANK:
            raise ConfirmedFailure(f"output {position} is said to have rank {rank.value}")
        dimensions = words((0,) * rank.value)
        if rank.value:
            self._query(_DIMENSIONS, execution, position, dimensions)
        return tuple(dimensions)

    def _query(self, function: str, *arguments: object) -> None:
        code = self._library.result(function, *arguments)
        if code not in (0, OUTPUT_INSUFFICIENT_SIZE):
            raise failure(function, code)
