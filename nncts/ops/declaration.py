"""How an operation is declared. Validation, kernels, converters, `nncts ops` and the fuzzer all
read these declarations; no other code knows an argument by its position."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nncts.graph.model import Array
from nncts.graph.types import F16, F32, I32, Q8, Q8_SIGNED, OperandType
from nncts.ops.hints import Hint
from nncts.ops.rules import Domain, OneOf, Quantization, SameAs

Types = tuple[OperandType, ...]
TypeRule = Types | Mapping[OperandType, Types] | None
"""The allowed types: fixed; or by the operation's own type; or, for None, that type itself."""

FLOATS: Types = (F32, F16)
QUANT8: Types = (Q8, Q8_SIGNED)
NUMBERS: Types = (*FLOATS, *QUANT8, I32)
INT: Types = (OperandType.INT32,)
BOOL: Types = (OperandType.BOOL,)
FLOAT: TypeRule = {
    type: (OperandType.FLOAT16 if type is F16 else OperandType.FLOAT32,) for type in OperandType
}
"""A float scalar, which is float16 exactly where the operation's type is."""
NUMBER: TypeRule = {
    type: (OperandType[type.label.upper()],) if type.is_float else INT for type in NUMBERS
}
"""A scalar that holds one stored value of the operation's type."""
BIAS: TypeRule = {type: (I32 if type.is_quantized else type,) for type in OperandType}


class Arg(Struct, frozen=True):
    """An input or output. Kernels get a `Tensor` for it, or a Python number if it is `scalar`."""

    name: str
    types: TypeRule = None
    shape: str | None = None
    """Its dimensions, such as `"N H W C"`. Equal names in a call must be equal sizes; a number is
    that size, `rank(input)` is the rank of that earlier argument, `_` is any, and a leading `...`
    is any number of dimensions."""
    rank: tuple[int, int | None] = (0, None)
    """The least and greatest rank, where `shape` does not say."""
    nonzero_from: int | None = None
    """Its dimensions from this one on cannot be 0. With 1, only the batch may be empty."""
    batched_as: str = ""
    """An earlier argument whose dimensions it must have, all but the last two."""
    channel_axis: int | None = None
    """The dimension that its scales must follow, if it is quantized per channel."""
    scalar: bool = False
    values: Domain | None = None
    quantization: Quantization | None = None
    default: Any = None
    """What the kernel gets when a call leaves the argument off, or omits it."""
    omittable: bool = False
    """The operand may have no value."""
    repeated: bool = False
    """Any number of operands, at least `least`, given to the kernel as a list. One in a form."""
    least: int = 1
    layout: bool = False
    """An image that follows the `nchw` argument. `shape` and the kernel always have it as NHWC."""
    also: Types = ()
    """Types that it takes beyond the NNAPI standard."""
    shaped_as: str = ""
    """An earlier argument, or the first operand of this repeated one, whose shape it must have."""
    broadcasts: bool = False
    """Its shape must broadcast with those of the call's other arguments that say so."""

    def allowed(self, own_type: OperandType) -> Types:
        if self.types is None:
            return (own_type,)
        return self.types if isinstance(self.types, tuple) else self.types.get(own_type, ())


def scalar(
    name: str, types: TypeRule = INT, values: Domain | None = None, default: Any = None, **more: Any
) -> Arg:
    return Arg(name, types, scalar=True, values=values, default=default, **more)


class Form(Struct, frozen=True):
    """One way to call an operation."""

    args: Sequence[Arg]
    optional: Sequence[Sequence[Arg]] = ()
    """Trailing groups: a call has the first so many of them, each one whole."""
    name: str = ""

    def variants(self) -> Iterator[tuple[Arg, ...]]:
        """The argument lists of this form, shortest first."""
        args = tuple(self.args)
        yield args
        for group in self.optional:
            args += tuple(group)
            yield args


Kernel = Callable[..., Array | Sequence[Array]]
"""Takes, by name, whichever arguments it needs (`**rest` takes the others), and may also name `out`
or `outputs` for the output operands' types and quantization. It works out its own output shapes.
A float result for a quantized output is taken as real numbers and quantized; any other result is
stored as it is."""


class Op(Struct, frozen=True, eq=False):
    name: str
    code: int | None
    """The value of `ANEURALNETWORKS_<name>`, or the number within `extension`; None if neither."""
    types: Types
    """The operation's own types: those of the argument named by `typed_by`."""
    forms: Sequence[Form]
    outputs: Form
    kernel: Kernel
    typed_by: str = ""
    """An input or output; by default the first input."""
    also: Types = ()
    """Own types beyond the NNAPI standard."""
    copies: bool = False
    """Its result may rightly be its input's values, in the same order."""
    gives_zeros: bool = False
    """Its result is zeros, whatever its input."""
    same_as: str = ""
    """The standard operation that this one is in other clothes: same kernel and argument names."""
    extension: str = ""
    """For a vendor's operation, the name of its NNAPI extension."""
    tflite_custom: str = ""
    """For a vendor's operation, its name as a TFLite custom operator."""
    hint: Hint | None = None
    """Settles for the fuzzer what the rules above leave open."""
    not_fuzzed: str = ""
    """Why random cases cannot test it, if they cannot."""

    @property
    def standard(self) -> bool:
        return not (self.name.endswith("_EX") or self.extension or self.tflite_custom)

    def alias(self, name: str, code: int | None, **changes: Any) -> "Op":
        """This operation in other clothes."""
        types = self.types + self.also
        return replace(
            self, name=name, code=code, types=types, also=(), same_as=self.name, **changes
        )


def takes(*args: Arg, optional: Sequence[Sequence[Arg]] = ()) -> list[Form]:
    """The forms of an operation that has only one."""
    return [Form(args, optional)]


def broadcasting(*names: str, rank: tuple[int, int | None] = (1, None)) -> list[Arg]:
    return [Arg(name, rank=rank, broadcasts=True) for name in names]


def gives(*outputs: Arg, optional: Sequence[Sequence[Arg]] = ()) -> Form:
    return Form(outputs, optional)


ACTIVATION = scalar("activation", values=OneOf({0: "none", 1: "relu", 2: "relu1", 3: "relu6"}))
NCHW = scalar("nchw", BOOL, default=False)
OUTPUT = gives(Arg("output"))
MOVED_OUTPUT = gives(Arg("output", quantization=SameAs()))
"""Of an operation that only moves or picks the values of its `input`."""
