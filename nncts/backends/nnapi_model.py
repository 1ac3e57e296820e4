"""Builds a model with the NNAPI C functions."""

from contextlib import ExitStack
from ctypes import byref, c_float, c_int32, c_void_p

from nncts.backends.nnapi_levels import has_ones_operation, is_ones
from nncts.backends.nnapi_library import (
    BAD_DATA,
    CallFailed,
    CChannelScales,
    COperandType,
    Library,
    words,
)
from nncts.errors import Unsupported
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import Q8_PER_CHANNEL, Role
from nncts.ops.registry import lookup

RELAX = "Model_relaxComputationFloat32toFloat16"
_ADD_EX = "Model_addOperationEx"


class ModelWriter:
    """What it creates is freed with `cleanup`. The model's constants must outlive that."""

    def __init__(self, library: Library, model: Model, cleanup: ExitStack) -> None:
        self._library, self._model, self._cleanup = library, model, cleanup
        self._subgraphs: dict[int, int | None] = {}
        # Asked first, or a library that is not ONE's might refuse an operand of ONE's instead.
        if has_ones_operation(model):
            self._require(_ADD_EX)

    def write(self, graph: Graph) -> int:
        library = self._library
        # Written first and so freed last, since a model must not outlive those that it refers to.
        for operand in graph.operands:
            if operand.role is Role.SUBGRAPH:
                self._write_subgraph(operand.subgraph)
        handle: int = library.get(c_void_p, "Model_create")
        self._cleanup.callback(library.result, "Model_free", handle)
        for index, operand in enumerate(graph.operands):
            self._add_operand(handle, index, operand)
        for operation in graph.operations:
            self._add_operation(handle, operation)
        library.call("Model_identifyInputsAndOutputs", handle, *_ends(graph))
        if self._model.relaxed and library.has(RELAX):
            library.call(RELAX, handle, True)
        library.call("Model_finish", handle)
        return handle

    def _write_subgraph(self, place: int) -> None:
        self._require("Model_setOperandValueFromModel")
        if place not in self._subgraphs:
            self._subgraphs[place] = None
            self._subgraphs[place] = self.write(self._model.referenced[place])
        if self._subgraphs[place] is None:
            raise Unsupported("NNAPI cannot express a subgraph that refers to itself")

    def _add_operand(self, handle: int, index: int, operand: Operand) -> None:
        call = self._library.call
        call("Model_addOperand", handle, byref(c_type(operand, operand.shape)))
        if operand.type is Q8_PER_CHANNEL:
            scales = operand.channel_scales
            values = (c_float * len(scales))(*scales)
            channels = CChannelScales(operand.channel_axis, len(scales), values)
            function = self._require("Model_setOperandSymmPerChannelQuantParams")
            call(function, handle, index, byref(channels))
        if operand.role is Role.CONSTANT or operand.role is Role.OMITTED:
            data = operand.data or b""
            call("Model_setOperandValue", handle, index, data or None, len(data))
        elif operand.role is Role.SUBGRAPH:
            call("Model_setOperandValueFromModel", handle, index, self._subgraphs[operand.subgraph])

    def _add_operation(self, handle: int, operation: Operation) -> None:
        library = self._library
        op = lookup(operation.type)
        assert op.code is not None  # Such a model is beyond the standard.
        code = self._extension_code(handle, op.extension, op.code) if op.extension else op.code
        function = _ADD_EX if is_ones(op) else "Model_addOperation"
        try:
            library.call(function, handle, code, *_ends(operation))
        except CallFailed as error:
            # Android checks nothing else about an extension's operation here.
            if error.code == BAD_DATA and op.extension:
                raise Unsupported(f"this program may not use extensions: {error}") from None
            # Without devices, a library has no other way to say that it lacks an operation.
            if error.code == BAD_DATA and not library.has_devices:
                raise Unsupported(f"the library does not take this {op.name}: {error}") from None
            raise

    def _extension_code(self, handle: int, extension: str, code: int) -> int:
        function = self._require("Model_getExtensionOperationType")
        try:
            return int(self._library.get(c_int32, function, handle, extension.encode(), code))
        except CallFailed as error:
            if error.code == BAD_DATA:
                raise Unsupported(f"the library lacks the extension {extension}") from None
            raise

    def _require(self, function: str) -> str:
        if not self._library.has(function):
            raise Unsupported(f"the library has no ANeuralNetworks{function}")
        return function


def c_type(operand: Operand, shape: tuple[int, ...]) -> COperandType:
    if not -(2**31) <= operand.zero_point < 2**31:  # ctypes would silently wrap it.
        raise Unsupported("NNAPI cannot express a zero point beyond 32 bits")
    dimensions = words(shape) if shape else None
    return COperandType(
        operand.type.code, len(shape), dimensions, operand.scale, operand.zero_point
    )


def _ends(part: Graph | Operation) -> tuple[object, ...]:
    return len(part.inputs), words(part.inputs), len(part.outputs), words(part.outputs)
