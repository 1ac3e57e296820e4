"""A call's arguments against the rules in its declaration."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from nncts.errors import InvalidModel
from nncts.graph.model import Operand
from nncts.ops.declaration import Arg
from nncts.ops.decode import NEEDS_LINE, Signature
from nncts.ops.rules import Arguments
from nncts.ops.tensor import Tensor, limit_size

# What NNAPI allows between a bias's scale and the product that it must equal.
_SCALE_TOLERANCE = 1e-6
_Given = tuple[int, ...] | bool
"""A tensor's shape; for any other operand, whether it is there."""


def validate(
    signature: Signature,
    arguments: Arguments,
    outputs: Sequence[Operand],
    beyond_standard: bool = False,
) -> None:
    """Raise InvalidModel, naming the argument, if the call breaks a declared rule."""
    if beyond_standard:
        return _validate(_widened(signature), arguments, outputs)
    try:
        _validate(signature, arguments, outputs)
    except InvalidModel as error:
        try:
            _validate(_widened(signature), arguments, outputs)
        except InvalidModel:
            raise error from None
        raise InvalidModel(f"{error}; this form {NEEDS_LINE}") from None


@lru_cache(maxsize=4096)
def _widened(signature: Signature) -> Signature:
    """With its arguments' rules as they are in a model beyond the standard."""

    def widen(arg: Arg) -> Arg:
        if arg.wider_rank:
            arg = replace(arg, rank=arg.wider_rank, batched_as="")
        return replace(arg, quantization=None) if arg.rescales else arg

    inputs, outputs = (
        tuple((widen(arg), positions) for arg, positions in slots)
        for slots in (signature.inputs, signature.outputs)
    )
    return replace(signature, inputs=inputs, outputs=outputs)


def _validate(signature: Signature, arguments: Arguments, outputs: Sequence[Operand]) -> None:
    shapes: list[_Given] = []
    for arg, _ in signature.inputs:
        given = arguments[arg.name]
        if type(given) is Tensor:
            shapes.append(given.data.shape)
        elif arg.repeated:
            shapes += [
                each.data.shape if type(each) is Tensor else each is not None for each in given
            ]
        else:
            shapes.append(given is not None)
    _check_shapes(signature, tuple(shapes))
    # Values and quantization refer to other arguments, which are now known to be there.
    for arg in _with_rules(signature):
        given = arguments[arg.name]
        for value in given if arg.repeated else (given,):
            if value is None:
                continue
            if not arg.scalar:
                _check_tensor(arg, value, arguments)
            elif arg.values is not None and not arg.values.allows(value, arguments):
                raise InvalidModel(f'"{arg.name}" is {value}, but must be {arg.values}')
    for arg, positions in signature.outputs:
        if arg.quantization is not None:
            for operand in outputs[positions]:
                _check_quantization(arg, operand, arguments)


@lru_cache(maxsize=4096)
def _with_rules(signature: Signature) -> list[Arg]:
    rules = attrgetter("values", "quantization", "channel_axis", "block_axis")
    return [arg for arg, _ in signature.inputs if any(rule is not None for rule in rules(arg))]


@lru_cache(maxsize=4096)
def _check_shapes(signature: Signature, operands: tuple[_Given, ...]) -> None:
    """Cached, since a case's variations, and a loop's rounds, repeat the same shapes."""
    sizes: dict[str, tuple[int, str]] = {}
    earlier: dict[str, tuple[int, ...]] = {}
    common: tuple[int, ...] = ()
    for arg, positions in signature.inputs:
        for shape in operands[positions]:
            if shape is False and not arg.omittable:
                raise InvalidModel(f'"{arg.name}" is omitted, but is required')
            if isinstance(shape, tuple):
                earlier.setdefault(arg.name, shape)
                _check_shape(arg, shape, sizes, earlier)
                if arg.broadcasts:
                    common = _broadcast(arg, shape, common)


@cache
def dimensions(pattern: str) -> tuple[bool, tuple[str, ...]]:
    """Whether a shape pattern allows more leading dimensions, and the names of the others."""
    return pattern.startswith("..."), tuple(pattern.removeprefix("...").split())


def _broadcast(arg: Arg, shape: tuple[int, ...], common: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that this argument and the earlier ones broadcast to."""
    if not common or shape == common:
        return shape
    if shape == (1,):
        return common
    try:
        common = np.broadcast_shapes(common, shape)
    except ValueError:
        raise InvalidModel(
            f'"{arg.name}" has shape {list(shape)}, which does not broadcast with {list(common)}'
        ) from None
    limit_size(common)
    return common


def _check_shape(
    arg: Arg,
    shape: tuple[int, ...],
    sizes: dict[str, tuple[int, str]],
    earlier: Mapping[str, tuple[int, ...]],
) -> None:
    if arg.shaped_as and shape != (other := earlier.get(arg.shaped_as, shape)):
        raise InvalidModel(
            f'"{arg.name}" has shape {list(shape)}, but needs {list(other)}, as "{arg.shaped_as}"'
        )
    if not shape and arg.shape == "rank(input)":
        shape = (1,)  # ONE's specs give a lone number for an input of one axis.
    least, most = arg.rank
    names: tuple[str, ...] = ()
    if arg.shape is not None:
        open_ended, names = dimensions(arg.shape)
        least, most = (max(least, len(names)), most) if open_ended else (len(names), len(names))
    if len(shape) < least or (most is not None and len(shape) > most):
        needed = f"at least {least}" if len(shape) < least else f"at most {most}"
        raise InvalidModel(
            f'"{arg.name}" has rank {len(shape)}, but needs {least if least == most else needed}'
        )
    if arg.batched_as and shape[:-2] != (lead := earlier[arg.batched_as][:-2]):
        raise InvalidModel(
            f'"{arg.name}" has batches {list(shape[:-2])}, '
            f'but needs {list(lead)}, as "{arg.batched_as}"'
        )
    if arg.nonzero_from is not None and 0 in shape[arg.nonzero_from :]:
        rule = "only its batch may be empty" if arg.nonzero_from else "cannot be empty"
        raise InvalidModel(f'"{arg.name}" has shape {list(shape)}, but {rule}')
    for name, size in zip(reversed(names), reversed(shape), strict=False):
        if name == "_":
            continue
        if name.isdigit():
            needed_size, source = int(name), ""
        elif name.startswith("rank("):
            source = name.removeprefix("rank(").removesuffix(")")
            needed_size = len(earlier[source])
        else:
            needed_size, source = sizes.setdefault(name, (size, arg.name))
        if size != needed_size:
            reason = f', where {name} is {needed_size} in "{source}"' if source else ""
            raise InvalidModel(
                f'"{arg.name}" has shape {list(shape)}, but needs [{", ".join(names)}]{reason}'
            )


def _check_tensor(arg: Arg, tensor: Tensor, arguments: Arguments) -> None:
    operand = tensor.operand
    axis = arg.block_axis if operand.block_size else arg.channel_axis
    if operand.channel_scales and axis not in (None, operand.channel_axis):
        raise InvalidModel(
            f'"{arg.name}" has its scales along dimension {operand.channel_axis}, '
            f"but needs them along {axis}"
        )
    if arg.quantization is not None:
        _check_quantization(arg, operand, arguments)
    if arg.values is not None:
        for value in tensor.data.ravel().tolist():
            if not arg.values.allows(value, arguments):
                raise InvalidModel(f'"{arg.name}" holds {value}, but must be {arg.values}')


def _check_quantization(arg: Arg, operand: Operand, arguments: Arguments) -> None:
    rule = arg.quantization
    needed = None if rule is None else rule.needed(operand.type, arguments)
    if needed is None:
        return
    scale, zero_point = needed
    close = math.isclose(operand.scale, scale, rel_tol=_SCALE_TOLERANCE)
    if not close or operand.zero_point != zero_point:
        raise InvalidModel(
            f'"{arg.name}" has scale {operand.scale:.7g} and zero point {operand.zero_point}, '
            f"but needs {scale:.7g} and {zero_point} ({arg.quantization})"
        )
