"""What a declaration may tell the fuzzer beyond its types, shapes and rules.

A hint settles the few things that must agree, or that would be ill-conditioned if left to chance.
The fuzzer draws all the rest from the declaration.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from nncts.graph.model import Array
from nncts.graph.types import OperandType
from nncts.ops.tensor import Tensor

Option = TypeVar("Option")


class Call(Protocol):
    """A random call in the making. Asking for something decides it, unless it is decided.

    Names are those of arguments; images are NHWC. A `label` names a choice of the hint's own,
    whose first or least option must be the simplest. One without a dot names a feature, and
    failures that need different features count as different causes.
    """

    type: OperandType
    beyond_standard: bool
    """Its model is, so the call may have the wider forms."""
    terms: int
    """The length of its longest sum, which widens an approximate result's bound. By default 1."""
    stages: int
    """For how many operations in a row it counts, if it rounds values in between."""
    exact: bool
    """Its result is defined to the last bit, so its inputs may lie on a discontinuity."""

    def integer(self, label: str, low: int, high: int) -> int: ...

    def pick(self, label: str, options: Sequence[Option]) -> Option: ...

    def flag(self, label: str) -> bool: ...

    def noise(self, label: str, shape: Sequence[int]) -> Array:
        """Uniform numbers from 0 to 1."""

    def takes(self, name: str) -> bool:
        """Whether the call's form has this argument."""

    def is_given(self, name: str) -> bool:
        """Whether the argument is a tensor that the graph already has."""

    def is_computed(self, name: str) -> bool:
        """Whether the argument is another operation's result, which a driver has rounded."""

    def members(self, name: str) -> list[str]:
        """A name for each operand of a repeated argument."""

    def size(self, dimension: str, least: int = 1, multiple: int = 1, most: int = 2**31) -> int:
        """The size of a dimension that shape patterns name."""

    def shape(self, name: str) -> tuple[int, ...]: ...

    def number(self, name: str) -> Any:
        """A scalar's value, or its default if the form lacks it."""

    def tensor(self, name: str) -> Tensor: ...

    def set_size(self, dimension: str, size: int) -> None: ...

    def set_shape(self, name: str, shape: Sequence[int]) -> None: ...

    def set(self, name: str, values: Any) -> None:
        """Give an argument these real numbers, and their shape."""

    def set_quantization(self, name: str, scale: float, zero_point: int = 0) -> None: ...

    def between(self, name: str, low: float, high: float) -> None:
        """Keep an argument's real numbers in this range."""

    def distinct(self, name: str) -> None:
        """No two values of the tensor may be equal."""

    def omit(self, name: str, omitted: bool = True) -> None: ...

    def set_outputs(self, count: int) -> None:
        """How many operands a repeated output has."""

    def ignore(self, output: str) -> None:
        """The output's values are not defined."""

    def require(self, condition: object) -> None:
        """Unless it holds, the fuzzer drops this call and draws another."""


Hint = Callable[[Call], None]


def within(**ranges: tuple[float, float]) -> Hint:
    """A hint that only keeps arguments in ranges."""

    def hint(call: Call) -> None:
        for name, (low, high) in ranges.items():
            call.between(name, low, high)

    return hint


def exact(call: Call) -> None:
    call.exact = True


def divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]
