"""A tensor of the ONNX graph, with what is known of it before the model runs."""

from msgspec import Struct

from nncts.errors import Unsupported
from nncts.graph.model import Array, Operand

Sizes = tuple[int | None, ...]


class Value(Struct, eq=False):
    name: str
    dtype: str
    shape: Sizes | None = None
    """None is an unknown rank, or an unknown size."""
    operand: Operand | None = None
    """Says what its stored values mean. A step within an operation has none."""
    data: Array | None = None
    """The values of a constant or of the model's input. No node's result ever has any."""
    varies: bool = False
    """It depends on the values that the model is fed, so no runtime can work it out beforehand."""

    @property
    def is_quantized(self) -> bool:
        return self.operand is not None and self.operand.type.is_quantized

    @property
    def quantization(self) -> tuple[float, int]:
        return (0.0, 0) if self.operand is None else (self.operand.scale, self.operand.zero_point)

    @property
    def rank(self) -> int:
        if self.shape is None:
            raise Unsupported("needs a rank that is known only at run time")
        return len(self.shape)

    @property
    def sizes(self) -> list[int]:
        return [self.size(axis) for axis in range(self.rank)]

    def size(self, axis: int) -> int:
        size = None if self.shape is None else self.shape[axis]
        if size is None:
            raise Unsupported("needs a size that is known only at run time")
        return size

    @property
    def parameters(self) -> list[int]:
        """The values of a vector that ONNX takes as attributes or constants."""
        data = self._known()
        if data.ndim > 1:
            raise Unsupported("has a parameter of the wrong rank")
        numbers: list[int] = data.ravel().tolist()
        return numbers

    @property
    def pairs(self) -> list[list[int]]:
        """The same for paddings, which have a row for each axis."""
        data = self._known()
        if data.shape[1:] != (2,):
            raise Unsupported("has paddings that are not pairs")
        rows: list[list[int]] = data.tolist()
        return rows

    def _known(self) -> Array:
        if self.data is None:
            raise Unsupported("needs a parameter that is computed at run time")
        return self.data


def declared_shape(operand: Operand) -> Sizes | None:
    if operand.type.is_tensor and not operand.shape:
        return None
    return tuple([size or None for size in operand.shape])
