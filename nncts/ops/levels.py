"""What a declaration says of NNAPI's feature levels, which are numbered from 1.

An operand's own type and rank raise a model's level whatever its operation, so they are not here.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from nncts.graph.model import Operand
from nncts.graph.types import Q8, OperandType

EXPERIMENTAL = 99
"""The level of an operation that no release of Android has."""


class Usage(Struct, frozen=True):
    """How one operation of a model uses its declaration."""

    type: OperandType
    operands: Mapping[str, Sequence[Operand]]
    """Of each input and output that it has, by name."""

    def __getitem__(self, name: str) -> Operand:
        return self.operands[name][0]


Condition = Callable[[Usage], bool]


class Since(Struct, frozen=True):
    """A use of an operation that came at a later level than the operation itself."""

    level: int
    applies: Condition


def typed(*types: OperandType) -> Condition:
    return lambda usage: usage.type in types


def given(name: str, least: int = 1) -> Condition:
    """The argument is there, with so many operands."""
    return lambda usage: len(usage.operands.get(name, ())) >= least


def rank_other_than(*ranks: int) -> Condition:
    return lambda usage: len(usage["input"].shape) not in ranks


def has_zero_point(usage: Usage) -> bool:
    return usage.type is Q8 and usage["input"].zero_point != 0


def rescales_inputs(usage: Usage) -> bool:
    operands = *usage.operands["inputs"], usage["output"]
    return usage.type is Q8 and len({(each.scale, each.zero_point) for each in operands}) > 1


def product_scale_reaches(name: str, weights: str) -> Condition:
    """The input's scale times that of the weights is at least the scale of the named argument."""

    def applies(usage: Usage) -> bool:
        with np.errstate(all="ignore"):
            product = np.float32(usage["input"].scale) * np.float32(usage[weights].scale)
        return usage.type is Q8 and float(product) >= usage[name].scale

    return applies


# NNAPI's header names the output here, but Android's validation of a convolution reads the input.
LARGE_FILTER_SCALE = Since(3, product_scale_reaches("input", "filter"))
