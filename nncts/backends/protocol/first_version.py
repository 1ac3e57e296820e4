"""Which models version 1 of the driver protocol can carry."""

from contextlib import suppress

from msgspec.structs import replace

from nncts.backends.base import Inputs
from nncts.errors import InvalidModel, LoopTimeout, TooLarge, Unsupported, WrongFormat
from nncts.graph.model import Model
from nncts.ops.decode import decode
from nncts.ops.interpreter import interpret

_CANNOT = "the driver speaks version 1 of the driver protocol, which cannot carry"
_LOOP_SECONDS = 0.1


def require_first_version(model: Model, inputs: Inputs) -> None:
    """Raise WrongFormat or Unsupported unless the model means the same without what it lacks."""
    if model.native:
        raise WrongFormat(
            f"{_CANNOT} a model file ({model.native.format})",
            "a model file needs a driver of version 2, such as this release's `nncts serve`",
        )
    for graph in model.graphs:
        for operand in graph.operands:
            if operand.type.code is None:
                raise Unsupported(f"{_CANNOT} {operand.type}")
    if model.beyond_standard and _needs_wider_rules(model, inputs):
        raise Unsupported(f"{_CANNOT} a model that is valid only beyond the standard")


def _needs_wider_rules(model: Model, inputs: Inputs) -> bool:
    """A driver that is not told of them would be right to reject it."""
    for graph in model.graphs:
        for operation in graph.operations:
            with suppress(InvalidModel):
                if decode(graph, operation).missing_line:
                    return True
    # The rules for ranks and scales apply to computed tensors, so only the reference can tell.
    return not _is_valid(replace(model, beyond_standard=False), inputs) and _is_valid(model, inputs)


def _is_valid(model: Model, inputs: Inputs) -> bool:
    try:
        with suppress(LoopTimeout, TooLarge):
            interpret(model, inputs, _LOOP_SECONDS)
    except InvalidModel:
        return False
    return True
