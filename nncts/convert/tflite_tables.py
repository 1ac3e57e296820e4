"""Packs the tables of a TFLite file, for converted models and native ones alike."""

from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

IDENTIFIER = b"TFL3"


class AlignedBuffer:
    """The schema asks for data at a multiple of 16 bytes, which its Python code leaves out."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def Pack(self, builder: Any) -> Any:
        content = bytes(self._data)
        builder.Prep(16, len(content))
        data = builder.CreateByteVector(content)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def serialized(table: Any, size: int = 256) -> bytes:
    builder = flatbuffers.Builder(size)
    builder.Finish(table.Pack(builder), IDENTIFIER)
    return bytes(builder.Output())


def signature(inputs: tuple[int, ...], outputs: tuple[int, ...]) -> Any:
    def named(side: str, indices: tuple[int, ...]) -> list[Any]:
        return list(map(schema.TensorMapT, signature_names(side, len(indices)), indices))

    return schema.SignatureDefT(named("input", inputs), named("output", outputs), "serving_default")


def signature_names(side: str, count: int) -> list[str]:
    # With leading zeros, since some readers sort by name.
    digits = len(str(count - 1))
    return [f"{side}_{n:0{digits}}" for n in range(count)]
