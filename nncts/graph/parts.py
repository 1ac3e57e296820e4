"""The variations of a model file's cases."""

from enum import StrEnum


class Scope(StrEnum):
    """How much of its model a case holds."""

    NODE = "node"
    NEIGHBOURHOOD = "neighbourhood"
    WHOLE = "whole"
    FOLDED = "folded"
    """Beside NODE: it reads only constants and shapes, so a compiler works it out beforehand."""
