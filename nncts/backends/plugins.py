"""Loads vendors' operations."""

from collections.abc import Iterable

from nncts.backends.catalog import import_plugin
from nncts.errors import UsageError
from nncts.ops.declaration import Op
from nncts.ops.registry import operations, register


def load_plugins(modules: Iterable[str]) -> None:
    """Register the `OPERATIONS` of each module that the user named."""
    for module in modules:
        declared = getattr(import_plugin(module), "OPERATIONS", None)
        if not isinstance(declared, list | tuple) or not all(isinstance(o, Op) for o in declared):
            raise UsageError(f'the plugin "{module}" has no OPERATIONS, a tuple of Op')
        for op in declared:
            if fault := _fault(op):
                raise UsageError(f'the plugin "{module}": the operation "{op.name}" {fault}')
            register(op)


def _fault(op: Op) -> str:
    """What would make a driver take it for another operation."""
    if op.code is None:
        return "has an extension, but no code within it" if op.extension else ""
    most = 2**16 - 1 if op.extension else 2**31 - 1
    if not (isinstance(op.code, int) and 0 <= op.code <= most):
        return f"has the code {op.code!r}, but needs a number from 0 to {most}"
    for other in operations().values():
        if (other.extension, other.code) == (op.extension, op.code) and other.name != op.name:
            return f"has the code {op.code}, which belongs to {other.name}"
    return ""
