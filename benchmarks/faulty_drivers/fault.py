"""How a fault is declared."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nncts.api import Array, Operand, Tensor
from nncts.ops.declaration import Kernel
from nncts.ops.interpreter import call_kernel

Result = Array | Sequence[Array]


class KernelCall(Struct, frozen=True):
    """A call of a kernel. Indexing gives an argument, by its declared name."""

    kernel: Kernel
    arguments: dict[str, Any]
    outputs: list[Operand]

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
        result: Result = call_kernel(self.kernel, self.arguments | changes, self.outputs)
        return result


Bug = Callable[[KernelCall], Result]


class Fault(Struct, frozen=True):
    name: str
    operations: tuple[str, ...]
    bug: Bug
    source: str
    """Where a real runtime's bug of this kind is reported; empty for a common kind of mistake."""


def fault(*operations: str, source: str = "") -> Callable[[Bug], Fault]:
    """Declares a function that takes the place of these operations' kernels."""
    return lambda bug: Fault(bug.__name__, operations, bug, source)


def holding(tensor: Tensor, data: Array) -> Tensor:
    return Tensor(tensor.operand, data.astype(tensor.data.dtype))


def relabelled(tensor: Tensor, **quantization: Any) -> Tensor:
    """The same stored values, under other quantization parameters."""
    return Tensor(replace(tensor.operand, **quantization), tensor.data)


def unscaled(tensor: Tensor, out: Operand) -> Tensor:
    """The tensor as a kernel sees it that takes its quantization to be the output's."""
    return relabelled(tensor, scale=out.scale, zero_point=out.zero_point)


LITERT = "docs/findings-litert.md"
ONNXRUNTIME = "docs/findings-onnxruntime.md"
OPENVINO = "docs/openvino.md"
