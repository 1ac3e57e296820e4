"""The driver's end: answers requests with a backend."""

import ctypes
import os
import struct
import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.backends.base import Backend, Prepared
from nncts.backends.protocol.fields import Malformed, Reader, text
from nncts.backends.protocol.frames import (
    MAX_PAYLOAD,
    PARTING,
    READ_SIZE,
    Frame,
    FrameFinder,
    FrameKind,
)
from nncts.backends.protocol.messages import (
    FIRST_VERSION,
    NEWEST_VERSION,
    REASONS,
    Hello,
    decode_tensors,
    decode_version,
    encode_failure,
    encode_tensors,
    encode_texts,
)
from nncts.backends.protocol.models import decode_model
from nncts.backends.protocol.supervisor import Streams
from nncts.errors import (
    BackendUnavailable,
    ConfirmedFailure,
    DriverError,
    Rejected,
    TooLarge,
    UnknownOperation,
    Unsupported,
)
from nncts.graph.model import Array, Graph

_NANOSECONDS = struct.Struct("<Q")
_libc = ctypes.CDLL(None)


def serve(start: Callable[[], Backend[Any]], streams: Streams) -> None:
    """Answer until the requests end. The first HELLO starts the backend."""

    def send(frame: Frame) -> None:
        # What the driver printed must be out before the case ends, to be in its log.
        sys.stdout.flush()
        _libc.fflush(None)
        streams.replies.write(frame.encode())
        streams.replies.flush()

    server = Server(start)
    frames = FrameFinder(on_stray=len)
    while data := os.read(streams.requests, READ_SIZE):
        frames.feed(data)
        while (request := frames.take()) is not None:
            if request.is_request:
                send(server.answer(request))
    streams.announce_shutdown()
    if (failure := server.close()) is not None:
        send(failure)


class Server:
    """Holds one model at a time."""

    def __init__(self, start: Callable[[], Backend[Any]]) -> None:
        self._start = start
        self._backend: Backend[Any] | None = None
        self._hello: Hello | None = None
        self._version = FIRST_VERSION
        self._handle = 0
        self._graph: Graph | None = None
        self._program: Any = None
        self._prepared: Prepared | None = None

    def answer(self, request: Frame) -> Frame:
        try:
            payload = self._dispatch(request.kind, Reader(request.payload))
            if len(payload) > MAX_PAYLOAD:
                raise ConfirmedFailure("the outputs are past the driver protocol's limit of 1 GiB")
            return Frame(FrameKind.DONE, request.sequence, payload)
        except Exception as error:
            return self._failure(request.sequence, error)

    def close(self) -> Frame | None:
        """Says how that failed, if it did."""
        try:
            self._release()
            if self._backend is not None:
                self._backend.close()
        except Exception as error:
            return self._failure(PARTING, error)
        return None

    def _failure(self, sequence: int, error: Exception) -> Frame:
        if isinstance(error, Malformed):
            error = DriverError(f"the request is malformed: {error}")
        elif isinstance(error, UnknownOperation):
            error = DriverError(f"`nncts serve` may need a --plugin: {error}")
        elif isinstance(error, TooLarge):
            error = DriverError(str(error))
        elif not isinstance(error, tuple(REASONS.values())):
            traceback.print_exception(error)
        return Frame(FrameKind.FAILED, sequence, encode_failure(error, self._version))

    def _dispatch(self, kind: int, reader: Reader) -> bytes:
        if kind == FrameKind.HELLO:
            return self._greet(reader)
        if self._backend is None:
            raise Malformed("HELLO must come first")
        handle = reader.word()
        if kind == FrameKind.CONVERT:
            return self._convert(self._backend, handle, reader)
        if self._graph is None or handle != self._handle:
            raise Malformed(f"there is no model {handle}")
        if kind == FrameKind.PREPARE and self._prepared is None:
            self._prepared = self._backend.prepare(self._program)
            precision = text(self._prepared.precision) if self._version > 1 else b""
            return encode_texts(self._prepared.rewrites) + precision
        if kind == FrameKind.EXECUTE and self._prepared is not None:
            return _execute(self._prepared, self._graph, reader)
        if kind == FrameKind.RELEASE:
            self._release()
            return b""
        raise Malformed(f"a request of kind {kind} is out of place")

    def _greet(self, reader: Reader) -> bytes:
        self._version = decode_version(reader)
        if self._hello is None:
            try:
                self._backend = self._start()
            except Exception as error:
                raise BackendUnavailable(str(error), getattr(error, "hint", "")) from None
            one_device = self._backend.default_jobs == 1
            self._hello = Hello(self._backend.describe(), one_device, supervised=True)
        return replace(self._hello, version=self._version, newest=NEWEST_VERSION).encode()

    def _convert(self, backend: Backend[Any], handle: int, reader: Reader) -> bytes:
        self._release()
        model = decode_model(reader, self._version)
        inputs = decode_tensors(reader, model.main, model.main.inputs)
        try:
            self._program = backend.convert(model, inputs)
        except Rejected as error:
            raise Unsupported(str(error)) from None
        self._handle, self._graph = handle, model.main
        return b""

    def _release(self) -> None:
        prepared = self._prepared
        self._graph = self._program = self._prepared = None
        if prepared is not None:
            prepared.close()


def _execute(prepared: Prepared, graph: Graph, reader: Reader) -> bytes:
    (nanoseconds,) = reader.fixed(_NANOSECONDS)
    inputs = decode_tensors(reader, graph, graph.inputs)
    before = [None if values is None else values.tobytes() for values in inputs]
    outputs = [
        np.asarray(values) if isinstance(values, np.generic) else values
        for values in prepared.execute(list(inputs), nanoseconds / 1e9)
    ]
    _require_declared_types(outputs, graph)
    changed = [
        None if values is None or values.tobytes() == original else values
        for values, original in zip(inputs, before, strict=True)
    ]
    return encode_tensors(outputs) + encode_tensors(changed)


def _require_declared_types(outputs: list[Array], graph: Graph) -> None:
    """Tensors travel without their types, so the host could not tell."""
    if len(outputs) != len(graph.outputs):
        raise ConfirmedFailure(
            f"got {len(outputs)} outputs, but the model has {len(graph.outputs)}"
        )
    for position, (values, index) in enumerate(zip(outputs, graph.outputs, strict=True)):
        needed = graph.operands[index].type.dtype
        found = values.dtype if type(values) is np.ndarray else type(values).__name__
        if type(values) is not np.ndarray or found != needed:
            raise ConfirmedFailure(f"output {position} is {found}, but needs an array of {needed}")
