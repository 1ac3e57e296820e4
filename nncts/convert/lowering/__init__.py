"""The one lowering under every converter. `docs/conversion.md` describes it."""

from nncts.convert.lowering.graph import Lowered, LoweredGraph, Node, Scaling, Symbol, integers
from nncts.convert.lowering.reading import lower
from nncts.convert.lowering.target import Rewrite, Target

__all__ = [
    "Lowered", "LoweredGraph", "Node", "Rewrite", "Scaling", "Symbol", "Target", "integers",
    "lower",
]  # fmt: skip
