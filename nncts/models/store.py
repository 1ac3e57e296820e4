"""Keeps a loaded model's values in a folder, which each worker maps: no case carries weights."""

import mmap
import struct
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct
from msgspec.structs import replace

from nncts.graph.cut import Wiring
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Graph
from nncts.graph.types import Role
from nncts.models.request import STORE_FILE
from nncts.models.trace import Trace

_INDEX_AT = struct.Struct("<Q")
"""The file holds the arrays, then an index of them, and last this offset."""
_ALIGNMENT = 64
_Place = tuple[int, str, tuple[int, ...]]
"""An array's offset, dtype and shape."""


class Recorded(Struct, frozen=True, array_like=True):
    """What a test folder says of its case, beside the values."""

    bounds: list[Any]
    """An array for each output, or none at all."""
    expect_failure: bool = False
    references: tuple[BackendInfo, ...] = ()
    """If nncts worked the values out."""


class _Entry(Struct, array_like=True):
    trace: Trace
    places: list[_Place | None]
    """Of the trace's values, and then of the recorded bounds."""
    recorded: Recorded | None


def write_store(folder: Path, entries: Sequence[tuple[Trace, Recorded | None]]) -> None:
    known: dict[int, _Place] = {}
    with (folder / STORE_FILE).open("wb") as stream:

        def place(values: Any) -> _Place | None:
            if (
                not isinstance(values, np.ndarray)
                or values.dtype.hasobject
                or values.dtype.kind == "U"
            ):
                return None
            if id(values) not in known:
                known[id(values)] = stream.tell(), values.dtype.name, values.shape
                stream.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
                stream.write(bytes(-stream.tell() % _ALIGNMENT))
            return known[id(values)]

        index = []
        for trace, recorded in entries:
            main = trace.model.main
            bare = replace(main, operands=tuple(replace(o, data=None) for o in main.operands))
            places = [*map(place, trace.values), *map(place, recorded.bounds if recorded else ())]
            emptied = replace(trace, model=replace(trace.model, main=bare), values=[])
            entry = _Entry(emptied, places, recorded and replace(recorded, bounds=[]))
            index.append(Raw(msgspec.msgpack.encode(entry)))
        stream.write(msgspec.msgpack.encode(index) + _INDEX_AT.pack(stream.tell()))


class Stored(Struct, frozen=True):
    trace: Trace
    wiring: Wiring
    recorded: Recorded | None


@lru_cache(maxsize=2)
def _open(folder: str) -> tuple[memoryview, list[Raw]]:
    with Path(folder, STORE_FILE).open("rb") as stream:
        values = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    (start,) = _INDEX_AT.unpack(values[-_INDEX_AT.size :])
    return values, msgspec.msgpack.decode(bytes(values[start : -_INDEX_AT.size]), type=list[Raw])


@lru_cache(maxsize=2)
def read_store(folder: str, number: int) -> Stored:
    content, index = _open(folder)
    entry = msgspec.msgpack.decode(index[number], type=_Entry)
    arrays: list[Array | None] = [
        place and np.ndarray(place[2], place[1], content, place[0]) for place in entry.places
    ]
    main = entry.trace.model.main
    operands = list(main.operands)
    for at, operand in enumerate(operands):
        if operand.role is Role.CONSTANT and (place := entry.places[at]):
            data: Any = content[place[0] : place[0] + operand.size * operand.type.itemsize]
            operands[at] = replace(operand, data=data)
    graph = Graph(tuple(operands), main.operations, main.inputs, main.outputs)
    trace = replace(
        entry.trace, model=replace(entry.trace.model, main=graph), values=arrays[: len(operands)]
    )
    recorded = entry.recorded and replace(entry.recorded, bounds=arrays[len(operands) :])
    return Stored(trace, Wiring(graph), recorded)
