"""ONE's `dynamic_tensor` module."""

from collections.abc import Sequence

from nncts.spec.language.model import Model
from nncts.spec.language.operands import Input, Internal


class DynamicInputGenerator:
    """Puts a RESHAPE first in the model, so that the next operation's input has no known shape."""

    def __init__(
        self,
        model: Model,
        model_input_shape_list: Sequence[int],
        tensor_type: str = "TENSOR_FLOAT32",
    ) -> None:
        self._input = Input("model_input", (tensor_type, model_input_shape_list))
        self._shape = Input("new_shape", ("TENSOR_INT32", [len(model_input_shape_list)]))
        self._reshaped = Internal("internal1", (tensor_type, []))
        model.Operation("RESHAPE", self._input, self._shape).To(self._reshaped)

    def getModelInput(self) -> Input:
        return self._input

    def getShapeInput(self) -> Input:
        return self._shape

    def getTestNodeInput(self) -> Internal:
        return self._reshaped
