"""Examples: values for a model, and the variations to make of it."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from nncts.graph.types import OperandType
from nncts.spec.draft import Feed
from nncts.spec.language.model import Model
from nncts.spec.language.operands import Operand
from nncts.spec.language.place import SpecError, current_line
from nncts.spec.language.retyping import (
    ACTIVATIONS,
    TARGET_TYPES,
    ActivationConverter,
    DataTypeConverter,
)
from nncts.spec.language.variations import (
    AxisConverter,
    DataLayoutConverter,
    ModelVariation,
    ParameterAsInputConverter,
    RelaxedModeConverter,
    choice,
)

_BY_WORD: dict[str, Any] = {
    **dict.fromkeys(TARGET_TYPES, DataTypeConverter),
    "relaxed": RelaxedModeConverter,
    **dict.fromkeys(DataLayoutConverter.LAYOUTS, DataLayoutConverter),
    **dict.fromkeys(ACTIVATIONS, ActivationConverter),
    "as_input": ParameterAsInputConverter,
}


def _as_variation(value: Any) -> ModelVariation:
    """A variation from itself, from its word, or from its word and its operands."""
    if isinstance(value, ModelVariation):
        return value
    word, *operands = value if isinstance(value, list | tuple) else [value]
    variation: ModelVariation = _BY_WORD[choice(word, _BY_WORD)](word)
    return variation.Identify(*operands)


def _axis_and_rank(operands: Sequence[Operand]) -> tuple[int, int]:
    """The axis that the example was written for (by default the last), and its tensors' rank."""
    axes = [o.value[0] for o in operands if o.type.type is OperandType.INT32]
    ranks = {len(o.type.dimensions) for o in operands if o.type.type is not OperandType.INT32}
    if len(ranks) != 1 or 0 in ranks:
        raise SpecError("an axis variation needs tensors, all of one rank")
    rank = ranks.pop()
    return (axes[-1] if axes else -1) % rank, rank


def _listed(value: int | Iterable[int]) -> list[int]:
    return [value] if isinstance(value, int) else list(value)


class Example:
    examples: ClassVar[list["Example"]] = []

    def __init__(self, *args: Any, model: Model | None = None, name: str | None = None) -> None:
        model = model or Model.latest
        if not isinstance(model, Model):
            raise SpecError("an example needs a model; create one with Model() first")
        self.model = model
        self.name = name
        self.line = current_line(outermost=True)
        self.feeds = [self._feed(values) for values in args]
        self.variations: list[list[ModelVariation]] = []
        self.expectedMultinomialDistributionTolerance = 0.0
        self.expectFailure = False
        self.bounds: dict[Operand, Any] = {}
        self.testLifeTimeVariation = True
        self.testDynamicOutputShape = True
        Example.examples.append(self)

    def _feed(self, values: Any) -> Feed:
        if isinstance(values, dict):
            # Copied, since a spec may refill one dictionary for its next example.
            return Feed(dict(values), dict(values), self.line)
        if isinstance(values, list | tuple) and len(values) >= 2:
            return Feed(values[0], values[1], self.line)
        raise SpecError("Example() takes {operand: values}, or a pair (inputs, outputs) of those")

    @staticmethod
    def SetVersion(ver: str, *args: str) -> None:
        """Accepted and unused: it only matters to Android's checks of HAL versions."""

    def WithMultinomialDistributionTolerance(self, expectedTolerance: float) -> Self:
        self.expectedMultinomialDistributionTolerance = float(expectedTolerance)
        return self

    def WithBounds(self, bounds: dict[Operand, Any]) -> Self:
        """For each output, how far off its elements may be: one number, or one for each."""
        if not (isinstance(bounds, dict) and all(isinstance(key, Operand) for key in bounds)):
            raise SpecError("WithBounds() takes {output: a number, or one for each element}")
        self.bounds = dict(bounds)
        return self.DisableLifeTimeVariation()

    def ExpectFailure(self) -> Self:
        self.expectFailure = True
        return self

    def DisableLifeTimeVariation(self) -> Self:
        self.testLifeTimeVariation = False
        return self

    def DisableDynamicOutputShapeVariation(self) -> Self:
        self.testDynamicOutputShape = False
        return self

    def AddVariations(
        self, *args: Any, includeDefault: bool = True, defaultName: str | None = None
    ) -> Self:
        unchanged = [ModelVariation(defaultName)] if includeDefault else []
        self.variations.append(unchanged + [_as_variation(arg) for arg in args])
        return self

    def AddNchw(self, *args: Operand, defaultName: str | None = "nhwc", **default: Any) -> Self:
        return self.AddVariations(("nchw", args), defaultName=defaultName, **default)

    def AddRelaxed(
        self, isRelaxed: bool = True, includeDefault: bool = True, defaultName: str | None = None
    ) -> Self:
        relaxed = RelaxedModeConverter(isRelaxed)
        return self.AddVariations(relaxed, includeDefault=includeDefault, defaultName=defaultName)

    def AddInput(self, *args: Operand, **default: Any) -> Self:
        return self.AddVariations(("as_input", args), **default)

    def AddRelu(self, *args: Operand, **default: Any) -> Self:
        return self.AddVariations(("relu", args), **default)

    def AddAllActivations(self, *args: Operand) -> Self:
        return self.AddVariations(*((word, args) for word in ACTIVATIONS), includeDefault=False)

    def _add_axes(
        self,
        operands: Sequence[Operand],
        moves: Iterable[tuple[int, Iterable[int]]],
        includeDefault: bool = True,
        defaultName: str | None = None,
    ) -> Self:
        origin, rank = _axis_and_rank(operands)
        return self.AddVariations(
            *(AxisConverter(origin, axis, rank, drop).Identify(operands) for axis, drop in moves),
            includeDefault=includeDefault,
            defaultName=defaultName,
        )

    def AddAxis(self, axis: int | Iterable[int], *args: Operand, **default: Any) -> Self:
        moves = [(target, ()) for target in _listed(axis)]
        return self._add_axes(args, moves, **default)

    def AddAllPositiveAxis(self, *args: Operand) -> Self:
        _, rank = _axis_and_rank(args)
        return self.AddAxis(range(rank), *args, includeDefault=False)

    def AddAllAxis(self, *args: Operand) -> Self:
        _, rank = _axis_and_rank(args)
        return self.AddAxis(range(-rank, rank), *args, includeDefault=False)

    def AddDims(self, dims: int | Iterable[int], *args: Operand, **default: Any) -> Self:
        origin, rank = _axis_and_rank(args)
        others = [axis for axis in range(rank) if axis != origin]
        moves = [(origin, others[: rank - kept]) for kept in _listed(dims)]
        return self._add_axes(args, moves, **default)

    def AddAllDims(self, *args: Operand) -> Self:
        _, rank = _axis_and_rank(args)
        return self.AddDims(range(rank, 0, -1), *args, includeDefault=False)

    def AddAllDimsAndPositiveAxis(self, *args: Operand) -> Self:
        return self._add_dims_and_axes(args, from_end=False)

    def AddAllDimsAndAxis(self, *args: Operand) -> Self:
        return self._add_dims_and_axes(args, from_end=True)

    def _add_dims_and_axes(self, operands: Sequence[Operand], from_end: bool) -> Self:
        _, rank = _axis_and_rank(operands)
        moves = [
            (target, range(dropped))
            for dropped in range(rank)
            for axis in range(dropped, rank)
            for target in ((axis, axis - rank) if from_end else (axis,))
        ]
        return self._add_axes(operands, moves, includeDefault=False)
