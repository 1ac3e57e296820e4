"""Tells a conversion that trips over an invalid model from one that has a bug."""

import numpy as np

from nncts.convert.calls import Call, Source
from nncts.errors import InvalidModel, TooLarge
from nncts.ops.tensor import Tensor
from nncts.ops.validate import validate


def breaks_its_declaration(call: Call) -> bool:
    """Ask only once a conversion has failed: an invalid model must otherwise reach the driver."""
    arguments = {name: _as_checked(value) for name, value in call.arguments.items()}
    try:
        validate(call.signature, arguments, [output.operand for output in call.outputs])
    except (InvalidModel, TooLarge):
        return True
    return False


def _as_checked(value: object) -> object:
    if isinstance(value, list):
        return [_as_checked(item) for item in value]
    if not isinstance(value, Source):
        return value
    stand_in = np.broadcast_to(1, value.operand.shape)
    return Tensor(value.operand, stand_in if value.data is None else value.data)
