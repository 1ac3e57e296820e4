"""Loads vendors' operations."""

from collections.abc import Iterable

from nncts.backends.catalog import import_plugin
from nncts.errors import UsageError
from nncts.ops.declaration import Op
from nncts.ops.registry import register


def load_plugins(modules: Iterable[str]) -> None:
    """Register the `OPERATIONS` of each module that the user named."""
    for module in modules:
        declared = getattr(import_plugin(module), "OPERATIONS", None)
        if not isinstance(declared, list | tuple) or not all(isinstance(o, Op) for o in declared):
            raise UsageError(f'the plugin "{module}" has no OPERATIONS, a tuple of Op')
        for op in declared:
            register(op)
