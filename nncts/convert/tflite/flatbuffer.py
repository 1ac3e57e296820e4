"""FlatBuffers tables and vectors, as pieces that can be cached and nested.

The library's builder takes longer over a small model than LiteRT takes to load and run it. A piece
refers only to what lies within it, so it is valid at any aligned position.
"""

import struct
from collections.abc import Sequence
from functools import cache

Piece = tuple[bytes, int]
"""Bytes, a multiple of the alignment in number, and the offset of the object among them."""

_ALIGNMENT = 16
_SLOT = 4


def piece(content: bytes, start: int) -> Piece:
    return content + bytes(-len(content) % _ALIGNMENT), start


def vector(content: bytes, count: int) -> Piece:
    """Its elements are aligned; its length lies just before them."""
    return piece(struct.pack("<12xI", count) + content, _ALIGNMENT - _SLOT)


def numbers(code: str, values: Sequence[float]) -> Piece:
    """A vector of the type that `struct` knows by this code."""
    return vector(struct.pack(f"<{len(values)}{code}", *values), len(values))


def string(text: str) -> Piece:
    encoded = text.encode(errors="replace")
    return vector(encoded + b"\0", len(encoded))


def tables(items: Sequence[Piece]) -> Piece:
    return _link(len(items), items, struct.Struct(f"<{1 + len(items)}i"), b"")


def table(*fields: int | Piece | None) -> Piece:
    """The fields in the schema's order, with None for a default.

    Each gets four bytes, which serves narrower integers too, as they are little-endian.
    """
    layout, vtable = _layout(tuple([field is not None for field in fields]))
    # The first word locates the vtable, which follows the fields.
    return _link(-layout.size, [field for field in fields if field is not None], layout, vtable)


def file(root: Piece, identifier: bytes) -> bytes:
    content, start = root
    return struct.pack("<I4s8x", _ALIGNMENT + start, identifier) + content


@cache
def _layout(present: tuple[bool, ...]) -> tuple[struct.Struct, bytes]:
    places, size = [], _SLOT
    for is_present in present:
        places.append(size if is_present else 0)
        size += _SLOT * is_present
    vtable = struct.pack(f"<{2 + len(places)}H", 4 + 2 * len(places), size, *places)
    return struct.Struct(f"<{size // _SLOT}i"), vtable


def _link(first: int, fields: Sequence[int | Piece], layout: struct.Struct, tail: bytes) -> Piece:
    """A word, a slot for each field, the tail, and then the pieces that the slots point to."""
    end = layout.size + len(tail)
    parts = [tail, bytes(-end % _ALIGNMENT)]
    end += -end % _ALIGNMENT
    words = [first]
    for field in fields:
        if isinstance(field, tuple):
            content, start = field
            words.append(end + start - _SLOT * len(words))
            parts.append(content)
            end += len(content)
        else:
            words.append(field)
    return b"".join([layout.pack(*words), *parts]), 0
