"""A call's keywords as operands, in the order that its operation declares."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nncts.errors import UnknownOperation, did_you_mean
from nncts.graph.types import B8, F32, I32, I64, OperandType
from nncts.ops.declaration import Arg, Op, Types
from nncts.ops.registry import lookup
from nncts.ops.rules import OneOf
from nncts.spec.language.operands import Operand, Option, Parameter, fits_int32
from nncts.spec.language.place import SpecError

# ONNX's names for inputs that have a longer one here, in lower case, and a few everyday ones.
_SYNONYMS = {
    "x": "input",
    "data": "input",
    "w": "filter",
    "b": "bias",
    "q": "query",
    "k": "key",
    "v": "value",
    "mask": "attn_mask",
    "causal": "is_causal",
}
# ONNX's attributes that nncts has in one setting only, and so does not store.
_FIXED = {
    **{(f"{kind}_NORM", "stash_type"): 1 for kind in ("LAYER", "RMS", "GROUP")},
    **{(f"MAX_POOL_{rank}D", "storage_order"): 0 for rank in (1, 3)},
    ("ATTENTION", "qk_matmul_output_mode"): 0,
    ("ATTENTION", "softmax_precision"): 1,
}


def in_declared_order(name: str, given: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
    """A call's arguments by position. Those that only the declaration can read become operands."""
    try:
        op = lookup(name)
    except UnknownOperation as error:
        raise SpecError(f"{error} (a vendor's operation takes operands by position)") from None
    try:
        named = _named(op, keywords)
        args = _argument_list(op, len(given), named)
        pairs = zip(args, given, strict=False)
        first = [_operand(op, a, v) if v is None or isinstance(v, str) else v for a, v in pairs]
        return first + [_operand(op, arg, named.get(arg.name)) for arg in args[len(given) :]]
    except SpecError as error:
        raise SpecError(f"{name}: {error}") from None


def _named(op: Op, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """By the declaration's own names."""
    names = dict.fromkeys(arg.name for args in op.argument_lists for arg in args)
    named: dict[str, Any] = {}
    for keyword, value in keywords.items():
        word = keyword.lower()
        word = word if word in names else _SYNONYMS.get(word, word)
        sides = f"{word}_height", f"{word}_width"
        if word in names:
            found = {word: value}
        elif all(side in names for side in sides):
            if np.shape(value) not in ((), (2,)):
                raise SpecError(f'"{keyword}" is {value!r}, but must be [height, width]')
            found = dict(zip(sides, np.broadcast_to(value, 2).tolist(), strict=True))
        elif (op.name, word) in _FIXED:
            if value != _FIXED[op.name, word]:
                raise SpecError(f'"{keyword}" can only be {_FIXED[op.name, word]}')
            continue
        else:
            suggestion = did_you_mean(keyword, names) or f"it takes {', '.join(names)}"
            raise SpecError(f'no argument is named "{keyword}"; {suggestion}')
        if twice := found.keys() & named.keys():
            raise SpecError(f'"{twice.pop()}" is given twice')
        named |= found
    return {word: value for word, value in named.items() if value is not None}


def _argument_list(op: Op, positional: int, named: Mapping[str, Any]) -> Sequence[Arg]:
    """The shortest that has room for them all, of the form that lacks the fewest."""

    def lacking(args: Sequence[Arg]) -> list[str]:
        rest = (arg for arg in args[positional:] if arg.name not in named)
        return [arg.name for arg in rest if not arg.omittable and arg.default is None]

    lists = op.argument_lists
    if any(arg.repeated for args in lists for arg in args):
        raise SpecError("it takes any number of operands, so all go by position")
    lists = [args for args in lists if len(args) >= positional]
    if not lists:
        raise SpecError(f"it does not take as many as {positional} arguments")
    fitting = [args for args in lists if named.keys() <= {arg.name for arg in args[positional:]}]
    if not fitting:
        twice = [arg.name for args in lists for arg in args[:positional] if arg.name in named]
        if twice:
            raise SpecError(f'"{twice[0]}" is given both by position and by keyword')
        raise SpecError(f"none of its forms takes {', '.join(named)} after {positional} operands")
    args = min(fitting, key=lambda args: (len(lacking(args)), len(args)))
    if missing := lacking(args):
        raise SpecError(f'"{missing[0]}" is required')
    return args


def _types(op: Op, arg: Arg) -> Types:
    return tuple(type for own in op.all_types for type in arg.allowed(own) + arg.wider_types(own))


def _operand(op: Op, arg: Arg, value: Any) -> Any:
    if value is None and not arg.omittable:
        value = arg.default
    types = _types(op, arg)
    if value is None:
        return Option(arg.name, (types[0], [0] * types[0].is_tensor), None)
    if isinstance(value, str) and isinstance(arg.values, OneOf):
        if (code := arg.values.code_of(value)) is None:
            words = ", ".join(f'"{word}"' for word in arg.values.names.values())
            raise SpecError(f'"{arg.name}" is "{value}", but must be one of {words}')
        value = code
    if isinstance(value, Operand) or OperandType.SUBGRAPH in types:
        return value
    try:
        numbers = np.asarray(value)
    except ValueError:
        numbers = np.array(None)
    if numbers.dtype.kind not in "biuf":
        raise SpecError(f'"{arg.name}" is {value!r}, but must be an operand, a number or a list')
    return _scalar(arg, types, numbers) if arg.scalar else _tensor(arg, types, numbers)


def _scalar(arg: Arg, types: Types, numbers: Any) -> Operand:
    if numbers.size != 1:
        raise SpecError(f'"{arg.name}" is {numbers.tolist()}, but must be one number')
    number = numbers.item()
    whole = numbers.dtype.kind != "f"
    fitting = {
        OperandType.BOOL: number in (0, 1),
        OperandType.INT32: whole and fits_int32([number]),
        I64: whole,
        OperandType.FLOAT32: True,
    }
    for type, fits in fitting.items():
        if fits and type in types:
            return Option(arg.name, (type, []), number)
    needed = "True or False" if OperandType.BOOL in types else "an integer of 32 bits"
    raise SpecError(f'"{arg.name}" is {number}, but must be {needed}')


def _tensor(arg: Arg, types: Types, numbers: Any) -> Operand:
    if not numbers.ndim and arg.shape and arg.shape.isdigit():
        numbers = np.full(int(arg.shape), numbers)  # One number stands for each axis.
    values = numbers.ravel().tolist()
    if set(types) == {I32}:
        if numbers.dtype.kind == "f" or not fits_int32(values):
            raise SpecError(f'"{arg.name}" is {numbers.tolist()}, but must be integers of 32 bits')
        return Option(arg.name, (I32, numbers.shape), values)
    if numbers.dtype.kind == "b":
        type = B8
    elif numbers.dtype.kind == "f" or F32 in types:
        type = F32
    else:
        type = I32 if fits_int32(values) else I64
    return Parameter(arg.name, (type, numbers.shape), values)
