"""What the backends that run ONNX models share."""

from collections.abc import Sequence

from msgspec import Struct

from nncts.backends.base import Backend, Inputs
from nncts.convert.converted import Converted
from nncts.convert.onnx import ON_CONSTANTS, convert
from nncts.errors import BackendUnavailable, Rejected, Unsupported, did_you_mean
from nncts.graph.model import Model


class OnnxProgram(Struct, frozen=True):
    model: Model
    converted: Converted


class OnnxBackend(Backend[OnnxProgram]):
    on_cpu = True
    """False if what is under test is not the runtime's own CPU code, but a provider or device."""

    def convert(self, model: Model, inputs: Inputs) -> OnnxProgram:
        converted = convert(model, inputs)
        if not self.on_cpu and ON_CONSTANTS in converted.rewrites:
            raise Unsupported("an operation on constants would be computed on the CPU")
        return OnnxProgram(model, converted)

    def while_loading(self, refusal: Exception) -> Exception:
        """A check made before the provider or device sees the model earns that one nothing."""
        if isinstance(refusal, Rejected) and not self.on_cpu:
            return Unsupported("the runtime refuses the model before the device sees it")
        return refusal


def not_found(
    kind: str, name: str, choices: Sequence[str], known: Sequence[str] = ()
) -> BackendUnavailable:
    """`known` are further names that the user may have meant."""
    hint = did_you_mean(name, [*choices, *known]) or f"there are: {', '.join(choices)}"
    return BackendUnavailable(f'no {kind} named "{name}" is available', hint)
