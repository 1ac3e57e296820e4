"""Frames: how messages are told apart from each other, from stray prints and from damage."""

import struct
from collections.abc import Callable
from enum import IntEnum
from zlib import crc32

from msgspec import Struct

# No UTF-8 text holds its first byte, and a terminal that translates line ends breaks it.
MARKER = b"\xf5NNCTS\r\n"
MAX_PAYLOAD = 2**30
READ_SIZE = 2**16
PARTING = 0
"""The sequence number of a frame that answers no request, since its sender is ending."""
_FIELDS = struct.Struct("<8sIIII")
_HEADER = struct.Struct("<8sIIIII")


class FrameKind(IntEnum):
    HELLO = 1
    CONVERT = 2
    PREPARE = 3
    EXECUTE = 4
    RELEASE = 5
    DONE = 129
    FAILED = 130
    DIED = 131


class Frame(Struct, frozen=True, gc=False):
    kind: int
    sequence: int
    payload: bytes = b""

    @property
    def is_request(self) -> bool:
        return self.kind < 128

    def encode(self) -> bytes:
        payload = self.payload
        fields = _FIELDS.pack(MARKER, self.kind, self.sequence, len(payload), crc32(payload))
        return b"".join([fields, crc32(fields).to_bytes(4, "little"), payload])


class FrameFinder:
    """Picks the intact frames out of a stream, and hands all other bytes to `on_stray`."""

    def __init__(self, on_stray: Callable[[bytes], object]) -> None:
        self._on_stray = on_stray
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> Frame | None:
        """The next frame, or None if that takes more bytes."""
        buffer = self._buffer
        while buffer:
            self._skip(self._next_marker())
            if len(buffer) < _HEADER.size:
                break
            if self._has_header_at(0):
                _, kind, sequence, length, checksum, _ = _HEADER.unpack_from(buffer)
                end = _HEADER.size + length
                if len(buffer) < end:
                    break
                payload = bytes(memoryview(buffer)[_HEADER.size : end])
                if crc32(payload) == checksum:
                    del buffer[:end]
                    return Frame(kind, sequence, payload)
            self._skip(1)
        return None

    def skip_truncated(self) -> None:
        """Once `take` gives nothing: give up on an unfinished frame if another began inside it."""
        start = 0
        while (start := self._buffer.find(MARKER, start + 1)) >= 0:
            if self._has_header_at(start):
                self._skip(start)
                return

    def _next_marker(self) -> int:
        """Where a marker starts, even one that has not arrived whole."""
        buffer = self._buffer
        start = buffer.find(MARKER)
        if start >= 0:
            return start
        start = buffer.rfind(MARKER[:1], -len(MARKER))
        return start if start >= 0 and MARKER.startswith(buffer[start:]) else len(buffer)

    def _has_header_at(self, start: int) -> bool:
        if len(self._buffer) < start + _HEADER.size:
            return False
        _, _, _, length, _, checksum = _HEADER.unpack_from(self._buffer, start)
        fields = self._buffer[start : start + _FIELDS.size]
        return bool(length <= MAX_PAYLOAD and crc32(fields) == checksum)

    def _skip(self, count: int) -> None:
        if count:
            self._on_stray(bytes(self._buffer[:count]))
            del self._buffer[:count]
