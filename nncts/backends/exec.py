"""The `exec` backend: any program that speaks the driver protocol on its stdin and stdout."""

import math
import struct
from collections.abc import Callable, Mapping
from typing import ClassVar, TypeVar

from msgspec import Struct

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.programs import command_words
from nncts.backends.protocol.connection import Connection
from nncts.backends.protocol.fields import Malformed, Reader, word
from nncts.backends.protocol.first_version import require_first_version
from nncts.backends.protocol.frames import FrameKind
from nncts.backends.protocol.messages import NEWEST_VERSION, Hello, decode_tensors, encode_tensors
from nncts.backends.protocol.models import encode_model
from nncts.errors import BackendUnavailable, ConfirmedFailure
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Graph, Model

_HELLO_SECONDS = "20"
Decoded = TypeVar("Decoded")


class Sent(Struct, frozen=True):
    """A model that the far side holds."""

    handle: bytes
    graph: Graph


class Exec(Backend[Sent]):
    known_options: ClassVar[Mapping[str, str]] = {
        "command": "the program and its arguments, such as `ssh board nncts serve -b litert`",
        "hello_timeout": f"seconds that it may take to start (default: {_HELLO_SECONDS})",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        seconds = _positive(options.get("hello_timeout", _HELLO_SECONDS))
        self._connection = Connection(command_words(options, "nncts serve --backend ref"))
        self._models_sent = 0
        try:
            # Every driver takes the first version, and then says whether it has a newer one.
            self._hello = self._greet(seconds)
            if self._hello.newest > self._connection.version:
                self._connection.version = min(self._hello.newest, NEWEST_VERSION)
                self._hello = self._greet(seconds)
        except BaseException:
            self._connection.close()
            raise
        self._connection.supervised = self._hello.supervised
        if self._hello.one_device:
            self.default_jobs = 1

    def describe(self) -> BackendInfo:
        return self._hello.info

    def convert(self, model: Model, inputs: Inputs) -> Sent:
        if self._connection.version == 1:
            require_first_version(model, inputs)
        self._models_sent += 1
        sent = Sent(word(self._models_sent), model.main)
        encoded = encode_model(model, self._connection.version)
        payload = b"".join([sent.handle, encoded, encode_tensors(inputs)])
        _request(self._connection, FrameKind.CONVERT, payload, _ignore)
        return sent

    def prepare(self, program: Sent) -> Prepared:
        return _Remote(self._connection, program)

    def close(self) -> None:
        self._connection.shut_down()

    def _greet(self, seconds: float) -> Hello:
        version = self._connection.version
        try:
            hello = Hello.decode(self._connection.ask(FrameKind.HELLO, word(version), seconds))
            if hello.version == version:
                return hello
            problem = f"it answered version {version} with version {hello.version}"
        except BackendUnavailable:
            raise
        except TimeoutError:
            problem = f"nothing within {seconds:g} s (the option hello_timeout)"
        except Exception as error:
            problem = str(error)
        raise BackendUnavailable(
            f'"{self.options["command"]}" gave no hello: {problem}',
            "it must speak the driver protocol on its stdin and stdout, with no terminal between",
        )


class _Remote(Prepared):
    def __init__(self, connection: Connection, sent: Sent) -> None:
        self._connection, self._sent = connection, sent
        _request(connection, FrameKind.PREPARE, sent.handle, self._read_preparation)

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        nanoseconds = struct.pack("<Q", round(loop_timeout * 1e9))
        payload = b"".join([self._sent.handle, nanoseconds, encode_tensors(inputs)])
        return _request(
            self._connection, FrameKind.EXECUTE, payload, lambda reply: self._outputs(reply, inputs)
        )

    def close(self) -> None:
        if not self._connection.closed:
            _request(self._connection, FrameKind.RELEASE, self._sent.handle, _ignore)

    def _read_preparation(self, reply: Reader) -> None:
        self.rewrites = reply.texts()
        if self._connection.version > 1:
            self.precision = reply.text()

    def _outputs(self, reply: Reader, inputs: Inputs) -> list[Array]:
        graph = self._sent.graph
        outputs = decode_tensors(reply, graph, graph.outputs)
        present = [values for values in outputs if values is not None]
        if len(present) < len(outputs):
            raise Malformed("an output is absent")
        for given, changed in zip(inputs, decode_tensors(reply, graph, graph.inputs), strict=True):
            if changed is not None and given is not None and given.flags.writeable:
                if changed.shape != given.shape:
                    raise Malformed("a changed input has another shape")
                given[...] = changed
        return present


def _request(
    connection: Connection, kind: FrameKind, payload: bytes, read: Callable[[Reader], Decoded]
) -> Decoded:
    try:
        return read(connection.ask(kind, payload))
    except Malformed as error:
        raise ConfirmedFailure(f"the reply to {kind.name} is malformed: {error}") from None
    except BackendUnavailable as error:
        raise ConfirmedFailure(str(error)) from None


def _ignore(reply: Reader) -> None:
    """For a reply that says no more than that the request was done."""


def _positive(given: str) -> float:
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise BackendUnavailable(f'hello_timeout is "{given}", but must be a positive number')
    return seconds
