"""A model in another format, and how values get into and out of it."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TypeVar

import numpy as np
from msgspec import Struct

from nncts.convert.lowering import Lowered, Rewrite, Symbol, Target, lower
from nncts.convert.native.formats import format_of
from nncts.convert.outline import GraphOutline
from nncts.errors import InvalidModel, Unsupported, UsageError, WrongFormat
from nncts.graph.model import Array, Model
from nncts.ops.interpreter import interpret

FORMATS = {"tflite": "litert", "onnx": "onnxruntime", "pt2": "executorch"}
"""Each format, by its files' suffix, with the extra that its converter needs."""
_PACKAGES = {"pt2": "torch"}
"""Of the converters that are not named after their format. `convert` takes either name."""

# A loop that runs longer on the reference is taken to be valid.
_LOOP_SECONDS = 0.02
# What the lowering and the writers raise when they meet nonsense, such as an axis out of range.
_STUMBLES = (ArithmeticError, AttributeError, InvalidModel, LookupError, TypeError, ValueError)

Result = TypeVar("Result")


class Converted(Struct, frozen=True):
    content: bytes
    input_positions: tuple[int, ...]
    """Of each of its inputs, among the original's. Omitted and folded ones are left out."""
    output_count: int
    rewrites: tuple[str, ...] = ()
    folded_to_constants: bool = False
    """An operation under test reads constants alone, so a runtime may compute it while loading."""
    outline: tuple[GraphOutline, ...] = ()
    """Each graph of a TFLite file, the main one first."""

    @classmethod
    def of(
        cls,
        lowered: Lowered,
        content: bytes,
        fed: Sequence[Symbol],
        folded_to_constants: bool,
        outline: tuple[GraphOutline, ...] = (),
    ) -> "Converted":
        """For a writer. `fed` are those of the main graph's inputs that the file has."""
        positions = tuple([lowered.positions[symbol] for symbol in fed])
        rewrites = tuple(lowered.rewrites)
        if len(fed) < len(lowered.positions):
            rewrites += (Rewrite.FOLD_INPUTS.value,)
        count = len(lowered.main.outputs)
        return cls(content, positions, count, rewrites, folded_to_constants, outline)

    def feed(self, inputs: Sequence[Array | None]) -> list[Array]:
        """The original's inputs, as this model takes them."""
        return [np.asarray(inputs[position]) for position in self.input_positions]

    def collect(self, outputs: Sequence[Array]) -> list[Array]:
        """This model's outputs, as the original gives them. No converter changes any."""
        return list(outputs)


Written = tuple[Converted, Callable[[], bool]]
"""What a format's `write` gives: the file, and a way to ask if it breaks the format's rules."""


def convert(
    format: str, model: Model, inputs: Sequence[Array | None], *, widen_float16: bool = False
) -> Converted:
    """Raises Unsupported if the format cannot express the model exactly.

    An invalid model is converted only if the file breaks the format's own rules, since a runtime
    may rightly run any other. With `widen_float16`, float16 operations compute in float32,
    between casts.
    """
    if format not in FORMATS and format not in _PACKAGES.values():
        raise UsageError(f'no format is named "{format}"; there are {", ".join(FORMATS)}')
    if model.native:
        return _unchanged(format, model)
    converter = import_module(f"nncts.convert.{_PACKAGES.get(format, format)}")
    write: Callable[[Lowered], Written] = converter.write
    return lower_and_write(converter.TARGET, write, model, inputs, widen_float16)


def lower_and_write(
    target: Target,
    write: Callable[[Lowered], tuple[Result, Callable[[], bool]]],
    model: Model,
    inputs: Sequence[Array | None],
    widen_float16: bool = False,
) -> Result:
    """As `convert`, for a writer that may give something other than a file."""
    try:
        converted, breaks_rules = write(lower(model, inputs, target, widen_float16))
    except _STUMBLES:
        if not (fault := _fault(model, inputs)):
            raise
        raise Unsupported(f"{target.name} cannot express this invalid model: {fault}") from None
    if not model.known_valid and (fault := _fault(model, inputs)) and not breaks_rules():
        raise Unsupported(f"no known rule of {target.name} forbids what NNAPI does here: {fault}")
    return converted


def require_format(format: str, model: Model) -> None:
    """Raises WrongFormat for a model file of another."""
    if model.native and (own := model.native.format) != format:
        raise WrongFormat(
            f"the model is in the format {own}, but {format} is needed here",
            f"nodes are never translated, so use a backend for {own}, such as {FORMATS[own]}",
        )


def _unchanged(format: str, model: Model) -> Converted:
    require_format(format, model)
    graph = model.main
    content, outline = format_of(model).write(model)
    return Converted(
        content, tuple(range(len(graph.inputs))), len(graph.outputs), (), not graph.inputs, outline
    )


def _fault(model: Model, inputs: Sequence[Array | None]) -> str:
    """What the reference finds wrong with the model, if anything."""
    try:
        interpret(model, inputs, _LOOP_SECONDS)
    except InvalidModel as error:
        return str(error)
    except Exception:
        pass  # A long loop, a size limit or a vendor's stub of a kernel says nothing of the model.
    return ""
