"""How a fault is declared."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from nncts.api import Array, Operand, Tensor
from nncts.ops.declaration import Kernel
from nncts.ops.interpreter import call_kernel

Result = Array | Sequence[Array]
Kept = TypeVar("Kept")


class History(Struct):
    """What a driver remembers."""

    calls: list[tuple["KernelCall", Result]] = []
    """Of the current model, with their results."""
    cache: dict[Hashable, Any] = {}
    """It outlives a model."""


class KernelCall(Struct, frozen=True):
    """A call of a kernel. Indexing gives an argument, by its declared name."""

    operation: str
    kernel: Kernel
    arguments: dict[str, Any]
    outputs: list[Operand]
    history: History
    beyond_standard: bool

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    @property
    def input(self) -> Tensor:
        tensor: Tensor = self.arguments["input"]
        return tensor

    @property
    def out(self) -> Operand:
        return self.outputs[0]

    def sound(self, **changes: Any) -> Result:
        """What the reference kernel gives, with these arguments changed."""
        arguments = self.arguments | changes
        result: Result = call_kernel(self.kernel, arguments, self.outputs, self.beyond_standard)
        return result

    def producer(self, tensor: Tensor, *operations: str) -> "KernelCall | None":
        """The call that made the tensor, if it is of one of these operations."""
        for call, _ in reversed(self.history.calls):
            if call.out is tensor.operand and call.operation in operations:
                return call
        return None

    def cached(self, key: Hashable, value: Kept) -> Kept:
        """The first value that this driver has had for the key."""
        first: Kept = self.history.cache.setdefault(key, value)
        return first


Bug = Callable[[KernelCall], Result]


class Fault(Struct, frozen=True):
    name: str
    operations: tuple[str, ...]
    bug: Bug
    source: str
    """Where a real runtime's bug of this kind is reported; empty for a common kind of mistake."""
    after: tuple[str, ...]
    """Sound operations that the bug looks back at. It needs one of them to show."""


def fault(*operations: str, source: str = "", after: Sequence[str] = ()) -> Callable[[Bug], Fault]:
    """Declares a function that takes the place of these operations' kernels."""
    return lambda bug: Fault(bug.__name__, operations, bug, source, tuple(after))


def holding(tensor: Tensor, data: Array) -> Tensor:
    return Tensor(tensor.operand, data.astype(tensor.data.dtype))


def relabelled(tensor: Tensor, **quantization: Any) -> Tensor:
    """The same stored values, under other quantization parameters."""
    return Tensor(replace(tensor.operand, **quantization), tensor.data)


def unscaled(tensor: Tensor, out: Operand) -> Tensor:
    """The tensor as a kernel sees it that takes its quantization to be the output's."""
    return relabelled(tensor, scale=out.scale, zero_point=out.zero_point)


def constant(tensor: Tensor) -> bool:
    return tensor.operand.data is not None


def github(repository: str, number: int) -> str:
    """GitHub leads from an issue's address to the pull request of that number."""
    return f"https://github.com/{repository}/issues/{number}"


LITERT = "docs/findings-litert.md"
ONNXRUNTIME = "docs/findings-onnxruntime.md"
OPENVINO = "docs/findings-openvino.md"
