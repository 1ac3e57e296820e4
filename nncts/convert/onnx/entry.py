"""What the table holds for an operation."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.numbers import real
from nncts.convert.onnx.value import Value

Writer = Callable[..., Value | Sequence[Value]]
"""Takes the builder and, by name, the operation's arguments and `outputs`; `**_` takes the rest.

A tensor comes as a Value of stored numbers, and an image as NCHW. A float result for a quantized
output is then quantized, and a fused activation is applied.
"""


class Entry(Struct, frozen=True):
    write: Writer
    decomposed: bool = False
    """ONNX has no one operator for it."""


def direct(kind: str, *names: str, dtype: str = "") -> Entry:
    """One operator, on the real numbers of the named arguments."""

    def write(g: Builder, **arguments: Any) -> Value:
        return g.op(kind, *[real(g, arguments[name]) for name in names], dtype=dtype)

    return Entry(write)
