"""Finds the module for a model file's format."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from nncts.convert.native.files import ModelSignature
from nncts.convert.outline import GraphOutline
from nncts.graph.model import Array, Model, Operand, Operation


class FileFormat(Protocol):
    def read(self, path: Path) -> list[ModelSignature]:
        """Raises UsageError, with the cause alone."""

    def write(self, model: Model) -> tuple[bytes, tuple[GraphOutline, ...]]: ...

    def fitted(self, operand: Operand, values: Array) -> Operand: ...

    def settings(self, operation: Operation) -> bytes: ...

    def without_activation(self, operation: Operation) -> Operation: ...

    def body(
        self, model: Model, operation: Operation, values: Sequence[Any]
    ) -> tuple[ModelSignature, list[Any], bool] | None: ...

    def called(self, model: Model, operation: Operation) -> set[str]:
        """The operators in the node's subgraphs and functions, at any depth."""

    def broken_rule(self, model: Model) -> str: ...


def file_format(name: str) -> FileFormat:
    return cast("FileFormat", import_module(f"nncts.convert.native.{name}_file"))


def format_of(model: Model) -> FileFormat:
    assert model.native is not None
    return file_format(model.native.format)
