"""Executes a compiled model with the NNAPI C functions, in buffers that show what it wrote."""

import math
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
from nncts.backends.nnapi_model import c_type
from nncts.errors import DriverError, Unsupported
from nncts.graph.model import MAX_RANK, Array, Graph, Operand

GUARD_BYTES = 64
FIRST_CAPACITY = 2**12
MAX_CAPACITY = 2**29
_RANK = "Execution_getOutputOperandRank"
_DIMENSIONS = "Execution_getOutputOperandDimensions"


class _Output:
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

    def allocate(self, second: bool) -> int:
        """The address of a new, prefilled buffer."""
        inverted = second and not self.type.is_float
        self._fill = self.type.unwritten_byte ^ (0xFF if inverted else 0)
        self._buffer = np.full(self.capacity + GUARD_BYTES, self._fill, np.uint8)
        return self._buffer.ctypes.data

    def check_guard(self) -> None:
        if self._buffer[self.capacity :].tobytes() != bytes([self._fill]) * GUARD_BYTES:
            raise DriverError(f"the driver wrote past the end of output {self.position}")

    def values(self) -> Array:
        if self.size > self.capacity:
            raise DriverError(
                f"output {self.position} is said to have shape {list(self.shape)}, "
                f"which does not fit its {self.capacity} bytes"
            )
        return np.ndarray(self.shape, self.type.dtype, self._buffer)

    def still_filled(self) -> Array:
        """Which elements hold the fill. A float's is NaN, which fails without our help."""
        if self.type.is_float:
            return np.zeros(0, bool)
        elements = self._buffer[: self.size].reshape(-1, self.type.itemsize)
        return np.asarray((elements == self._fill).all(axis=1))


class Execution:
    def __init__(
        self, library: Library, compilation: int, graph: Graph, inputs: Inputs, loop_timeout: float
    ) -> None:
        self._library, self._compilation, self._graph = library, compilation, graph
        self._inputs = [None if given is None else np.asarray(given, order="C") for given in inputs]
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
                raise DriverError(f"on a second run, {error}") from None
            for output, suspect in zip(self._outputs, suspects, strict=True):
                again = output.still_filled()
                if again.shape != suspect.shape or (again & suspect).any():
                    raise DriverError(f"the driver left part of output {output.position} unwritten")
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
        library = self._library
        execution = library.get(c_void_p, "Execution_create", self._compilation)
        try:
            self._set_inputs(execution)
            for output in self._outputs:
                buffer = output.allocate(second), output.capacity
                library.call("Execution_setOutput", execution, output.position, None, *buffer)
            if library.has("Execution_setLoopTimeout"):
                library.call("Execution_setLoopTimeout", execution, round(self._loop_timeout * 1e9))
            code = self._start_and_wait(execution)
            for output in self._outputs:
                output.check_guard()
            if code not in (0, OUTPUT_INSUFFICIENT_SIZE):
                raise failure("Execution_compute", code)
            for output in self._outputs:
                if output.has_reported_shape:
                    output.shape = self._shape(execution, output.position)
            return code == 0
        finally:
            library.result("Execution_free", execution)

    def _set_inputs(self, execution: int) -> None:
        for position, values in enumerate(self._inputs):
            operand = self._graph.operands[self._graph.inputs[position]]
            arguments: tuple[object, ...] = (None, None, 0)
            if values is not None and values.size:
                as_declared = values.shape == operand.shape
                type = None if as_declared else byref(c_type(operand, values.shape))
                arguments = (type, values.ctypes.data, values.nbytes)
            self._library.call("Execution_setInput", execution, position, *arguments)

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
            raise DriverError(f"output {position} is said to have rank {rank.value}")
        dimensions = words((0,) * rank.value)
        if rank.value:
            self._query(_DIMENSIONS, execution, position, dimensions)
        return tuple(dimensions)

    def _query(self, function: str, *arguments: object) -> None:
        code = self._library.result(function, *arguments)
        if code not in (0, OUTPUT_INSUFFICIENT_SIZE):
            raise failure(function, code)
