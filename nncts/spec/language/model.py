"""Models, as specs build them."""

from collections.abc import Callable, Iterable
from functools import partialmethod
from typing import Any, ClassVar, Self

from msgspec import Struct

from nncts.graph.types import I64, Role
from nncts.spec.language.keywords import in_declared_order
from nncts.spec.language.operands import (
    BoolScalar,
    Float32Scalar,
    Float32Vector,
    Input,
    Int32Scalar,
    Int32Vector,
    Operand,
    Output,
    Parameter,
    fits_int32,
)
from nncts.spec.language.place import RunningSpec, SpecError, current_line


class DraftOperation(Struct, frozen=True):
    """An operation, on the keys of its operands."""

    type: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    line: int


class Model:
    latest: ClassVar["Model | None"] = None
    """What an example without `model=` belongs to."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self.operations: list[DraftOperation] = []
        self.isRelaxed = False
        self._operands: dict[int, Operand] = {}
        Model.latest = self

    @property
    def operands(self) -> list[Operand]:
        return list(self._operands.values())

    def AddOperand(self, operand: Operand) -> Self:
        if not isinstance(operand, Operand):
            raise SpecError(f"expected an operand, but found {operand!r}")
        self._operands.setdefault(operand.key, operand)
        return self

    def _add(self, operands: Iterable[Operand]) -> tuple[int, ...]:
        keys = []
        for operand in operands:
            self.AddOperand(operand)
            keys.append(operand.key)
        return tuple(keys)

    def Operation(self, op_name: str, *args: Any, **keywords: Any) -> Self:
        if not isinstance(op_name, str):
            raise SpecError(f"Operation() takes the operation's name first, but found {op_name!r}")
        if keywords:
            RunningSpec.require_beyond_standard(f'{op_name}\'s keyword "{next(iter(keywords))}"')
        if RunningSpec.beyond_standard and (
            keywords or any(arg is None or isinstance(arg, str) for arg in args)
        ):
            args = tuple(in_declared_order(op_name, args, keywords))
        inputs = self._add(_as_operand(arg) for arg in args)
        self.operations.append(DraftOperation(op_name, inputs, (), current_line()))
        return self

    Conv = partialmethod(Operation, "CONV_2D")
    DepthWiseConv = partialmethod(Operation, "DEPTHWISE_CONV_2D")
    AveragePool = partialmethod(Operation, "AVERAGE_POOL_2D")
    Logistic = partialmethod(Operation, "LOGISTIC")

    def To(self, *args: Any) -> Self:
        if not self.operations:
            raise SpecError("To() must follow Operation()")
        outputs = args[0] if args and isinstance(args[0], list | tuple) else args
        operation = self.operations[-1]
        self.operations[-1] = DraftOperation(
            operation.type, operation.inputs, self._add(outputs), operation.line
        )
        return self

    def GetInputs(self) -> list[Operand]:
        return [operand for operand in self._operands.values() if isinstance(operand, Input)]

    def GetOutputs(self) -> list[Operand]:
        return [operand for operand in self._operands.values() if isinstance(operand, Output)]

    def GetParameters(self) -> list[Operand]:
        return [operand for operand in self._operands.values() if isinstance(operand, Parameter)]

    def IdentifyInputs(self, *args: Operand) -> Self:
        return self._identify(args, self.GetInputs, "inputs")

    def IdentifyOutputs(self, *args: Operand) -> Self:
        return self._identify(args, self.GetOutputs, "outputs")

    def _identify(
        self, named: tuple[Operand, ...], actual: Callable[[], list[Operand]], what: str
    ) -> Self:
        self._add(named)
        if actual() != list(named):
            raise SpecError(f"the model's {what} are {actual()}, not {list(named)}")
        return self

    def RelaxedExecution(self, isRelaxed: bool) -> Self:
        self.isRelaxed = isRelaxed
        return self

    def IntroducedIn(self, ver: str | None) -> Self:
        """Accepted and unused: it only matters to Android's checks of HAL versions."""
        return self


class SubgraphReference(Parameter):
    role = Role.SUBGRAPH

    def __init__(self, name: str, model: Model) -> None:
        super().__init__(name, ("SUBGRAPH", []))
        self.model = model
        if model.name is None:
            model.name = name


_IMPLICIT: dict[type, Callable[[str, Any], Operand]] = {
    int: Int32Scalar,
    float: Float32Scalar,
    bool: BoolScalar,
    Model: SubgraphReference,
}


def _as_operand(value: Any) -> Operand:
    if isinstance(value, Operand):
        return value
    if RunningSpec.beyond_standard:
        numbers = value if isinstance(value, list | tuple) else [value]
        if all(type(number) is int for number in numbers) and not fits_int32(numbers):
            return Parameter("param", (I64, [len(numbers)] if numbers is value else []), numbers)
    if type(value) in _IMPLICIT:
        return _IMPLICIT[type(value)]("param", value)
    if isinstance(value, list | tuple):
        if all(type(item) is int for item in value):
            return Int32Vector("param", value)
        if all(type(item) is float for item in value):
            return Float32Vector("param", value)
    raise SpecError(
        f"{value!r} cannot be an argument; use an operand, a model, a Python int, float or bool, "
        "or a list of only ints or only floats"
    )
