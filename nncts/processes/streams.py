"""Messages between two of our processes: each is its length, and then MessagePack."""

import math
import struct
from typing import IO, Any, TypeVar

import msgspec

from nncts.processes.fork_server import NUMBER

Message = TypeVar("Message")
_encode = msgspec.msgpack.Encoder().encode


def send(stream: IO[bytes], *messages: Any) -> None:
    for content in map(_encode, messages):
        stream.write(NUMBER.pack(len(content)))
        stream.write(content)
    stream.flush()


def receive(
    stream: IO[bytes], decoder: "msgspec.msgpack.Decoder[Message]", most_bytes: float = math.inf
) -> Message:
    """Raises EOFError if the other side has gone, or has stopped making sense."""
    try:
        (length,) = NUMBER.unpack(stream.read(NUMBER.size))
        return decoder.decode(stream.read(length if 0 <= length <= most_bytes else 0))
    except (struct.error, ValueError, OverflowError, MemoryError, RecursionError) as error:
        raise EOFError from error
