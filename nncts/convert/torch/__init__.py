"""A model as a `torch.export` program."""

from nncts.convert.torch.program import write
from nncts.convert.torch.table import TARGET

__all__ = ["TARGET", "write"]
