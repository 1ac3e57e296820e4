"""The fields that payloads are made of: little-endian, and each a multiple of four bytes."""

import struct
from collections.abc import Sequence
from typing import Any

_PADDING = (b"", b"\0\0\0", b"\0\0", b"\0")
_WORD = struct.Struct("<I")


class Malformed(Exception):
    """An intact frame whose payload does not follow the protocol."""


def word(value: int) -> bytes:
    return _WORD.pack(value)


def numbers(values: Sequence[float], code: str = "I") -> bytes:
    return struct.pack(f"<I{len(values)}{code}", len(values), *values)


def blob(data: bytes | memoryview) -> bytes:
    length = data.nbytes if isinstance(data, memoryview) else len(data)
    return b"".join([_WORD.pack(length), data, _PADDING[length % 4]])


def text(value: str) -> bytes:
    return blob(value.encode(errors="backslashreplace"))


def several(items: Sequence[bytes]) -> bytes:
    return b"".join([_WORD.pack(len(items)), *items])


class Reader:
    """Reads fields in order. Raises Malformed, rather than read past the end."""

    def __init__(self, payload: bytes) -> None:
        self._payload = payload
        self._at = 0

    def fixed(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack_from(self._payload, self._advance(layout.size))

    def word(self) -> int:
        value: int = _WORD.unpack_from(self._payload, self._advance(4))[0]
        return value

    def numbers(self, code: str = "I") -> tuple[Any, ...]:
        count = self.word()
        if not count:
            return ()
        return struct.unpack_from(f"<{count}{code}", self._payload, self._advance(4 * count))

    def blob(self) -> bytes:
        length = self.word()
        start = self._advance(length + -length % 4)
        return self._payload[start : start + length]

    def text(self) -> str:
        return self.blob().decode(errors="backslashreplace")

    def texts(self) -> tuple[str, ...]:
        return tuple([self.text() for _ in range(self.word())])

    def _advance(self, size: int) -> int:
        start = self._at
        self._at += size
        if self._at > len(self._payload):
            raise Malformed("it ends in the middle of a field")
        return start
