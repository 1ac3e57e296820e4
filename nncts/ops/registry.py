"""Every known operation, by name."""

from collections.abc import Mapping
from importlib import import_module

from nncts.errors import UnknownOperation, UsageError, did_you_mean
from nncts.graph.info import Dialect
from nncts.ops.declaration import Op

_MODULES = (
    "arithmetic",
    "elementwise",
    "activation",
    "logic",
    "reduction",
    "shaping",
    "joining",
    "padding",
    "indexing",
    "creation",
    "convolution",
    "pooling",
    "resize",
    "rearrange",
    "matrix",
    "normalization",
    "control_flow",
    "lookup",
    "sampling",
    "sparse",
    "rnn",
    "lstm",
    "quantized_lstm",
    "roi",
    "detection",
    "functions",
    "layer_norm",
    "attention",
    "scatter",
    "windows_nd",
)

_operations: dict[str, Op] = {
    op.name: op
    for module in _MODULES
    for op in import_module(f"nncts.ops.kernels.{module}").OPERATIONS
}


def operations() -> Mapping[str, Op]:
    return _operations


def lookup(name: str) -> Op:
    try:
        return _operations[name]
    except KeyError:
        suggestion = did_you_mean(name, _operations) or "`nncts ops` lists them"
        raise UnknownOperation(f'no operation is named "{name}"; {suggestion}') from None


def register(op: Op) -> None:
    """Add a vendor's operation. It displaces a modern one, whose name it may have had first."""
    known = _operations.get(op.name, op)
    if known is not op and known.dialect is not Dialect.MODERN:
        raise UsageError(f'the operation "{op.name}" is declared twice')
    _operations[op.name] = op
