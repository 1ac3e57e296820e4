"""Values for a model's inputs: the user's, or seeded ones that the graph accepts."""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.convert.native.files import OPAQUE, TENSOR_TYPES, Dimensions, ModelSignature
from nncts.convert.native.operators import COMPARES, LOOKUPS, MOVES, lookup_axis
from nncts.errors import UsageError, did_you_mean
from nncts.graph import npy
from nncts.graph.cut import Wiring
from nncts.graph.model import MAX_ELEMENTS, Array, Operand
from nncts.models.request import InputChoices

_KEEPS_INDICES = MOVES | {"onnx.Add", "onnx.Cast", "tflite.ADD", "tflite.CAST"}


class InputError(UsageError):
    """The fault is in `--shape` or `--input`."""


class Guess(Struct, frozen=True):
    """What to take where the graph does not say."""

    size: int = 32
    integers: tuple[int, int] = (0, 100)
    floats: tuple[float, float] = (-1, 1)
    scalars: bool = False
    """The value of a lone boolean, which usually chooses a branch."""


_ALTERNATIVES: dict[str, Sequence[Any]] = {
    "integers": [(0, 2), (1, 2), (0, 1)],
    "size": [48, 64, 224, 512, 1],
    "floats": [(0.125, 1)],
    "scalars": [True],
}


def alternatives() -> Iterator[dict[str, Any]]:
    """Changes to a guess, to try in turn while the model fails on its inputs."""
    return ({field: value} for field, values in _ALTERNATIVES.items() for value in values)


class ModelInputs:
    def __init__(self, signatures: Sequence[ModelSignature], choices: InputChoices) -> None:
        self._shapes, self._arrays = choices.shapes, _read_arrays(choices.files)
        known = {name for signature in signatures for name in _names(signature)}
        for flag, names in ("--shape", self._shapes), ("--input", self._arrays):
            for name in names.keys() - known:
                hint = did_you_mean(name, known) or f"its inputs: {', '.join(sorted(known))}"
                raise InputError(f'{flag}: the model has no input named "{name}"', hint)

    def values(self, signature: ModelSignature, guess: Guess) -> list[Array | None]:
        graph, names = signature.model.main, _names(signature)
        arrays = {names[name]: array for name, array in self._arrays.items() if name in names}
        shapes = {names[name]: shape for name, shape in self._shapes.items() if name in names}
        named_sizes: dict[str, int] = {}
        for index in {*arrays, *shapes}:
            name, declared = graph.operands[index].name, signature.declared.get(index)
            shape = (
                shapes.setdefault(index, arrays[index].shape) if index in arrays else shapes[index]
            )
            if index in arrays and arrays[index].shape != shape:
                raise InputError(f'--shape and --input give "{name}" different shapes')
            _check_fit(name, shape, declared)
            named_sizes |= {
                d: n
                for d, n in zip(declared or (), shape, strict=False)
                if isinstance(d, str) and d
            }
        wiring = Wiring(graph)
        values: list[Array | None] = []
        for index in graph.inputs:
            operand = graph.operands[index]
            if operand.type is OPAQUE:
                values.append(None)
            elif index in arrays:
                values.append(as_type(arrays[index], operand))
            else:
                declared = signature.declared.get(index, ("", ""))
                shape = shapes[index] if index in shapes else _sized(declared, named_sizes, guess)
                values.append(_seeded(operand, shape, _narrowed(wiring, index, shape, guess)))
        return values


def _names(signature: ModelSignature) -> dict[str, int]:
    graph = signature.model.main
    return signature.aliases | {graph.operands[index].name: index for index in graph.inputs}


def _check_fit(name: str, shape: Sequence[int], declared: Dimensions | None) -> None:
    if declared is not None and (
        len(shape) != len(declared)
        or any(isinstance(d, int) and d != size for d, size in zip(declared, shape, strict=True))
    ):
        needed = ", ".join(str(size) if isinstance(size, int) else "any" for size in declared)
        raise InputError(f'"{name}" is given the shape {list(shape)}, but needs [{needed}]')


def _sized(declared: Dimensions, known: Mapping[str, int], guess: Guess) -> tuple[int, ...]:
    def size(axis: int, name: str) -> int:
        leads = axis == 0 or (axis == 1 and declared[0] != 1 and isinstance(declared[0], int))
        if "batch" in name.lower() or (leads and len(declared) > 1):
            return 1
        # A decoder's mask covers the past tokens and the new ones.
        return guess.size * (2 if "total" in name or "+" in name else 1)

    return tuple(
        given if isinstance(given, int) else known.get(given) or size(axis, given)
        for axis, given in enumerate(declared)
    )


def _narrowed(wiring: Wiring, index: int, shape: Sequence[int], guess: Guess) -> Guess:
    """Integers stay within the tables that they index, or take the value that is tested for."""
    graph = wiring.graph
    limits: list[int] = []
    reached = [index]
    for current in reached:
        for operation in (graph.operations[at] for at in sorted(wiring.readers[current])):
            operands = [graph.operands[i] for i in operation.inputs]
            table, indices = LOOKUPS.get(operation.type, (0, 0))
            if operation.type in LOOKUPS and operation.inputs[indices] == current:
                limits += operands[table].shape[lookup_axis(operation) :][:1]
            elif operation.type in COMPARES and not shape:
                for value in (o.value for o in operands if o.size == 1 and o.data):
                    return replace(guess, integers=(int(value.item()), int(value.item()) + 1))  # type: ignore[union-attr]
            elif operation.type in _KEEPS_INDICES:
                reached += [i for i in operation.outputs if i not in reached]
    if limits and guess.integers == Guess().integers:
        return replace(guess, integers=(0, min(limits)))
    return guess


def _seeded(operand: Operand, shape: Sequence[int], guess: Guess) -> Array:
    if np.prod(shape, dtype=float) > MAX_ELEMENTS:
        raise InputError(f'"{operand.name}" is past the limit of {MAX_ELEMENTS:,} elements')
    type = operand.type
    random = np.random.default_rng(zlib.crc32(operand.name.encode()))
    values: Any
    if "mask" in operand.name.lower() and shape and not type.is_quantized:
        # Tokens, and then some padding.
        values = np.broadcast_to(np.arange(shape[-1]) < shape[-1] * 0.8, shape)
    elif type.is_float:
        values = random.uniform(*guess.floats, shape)
    elif type.limits is None:
        values = (
            random.integers(0, 2, shape) if np.prod(shape) > 1 else np.full(shape, guess.scalars)
        )
    else:
        low, high = (type.limits[0], type.limits[1] + 1) if type.bits < 32 else guess.integers
        values = random.integers(low, high, shape)
    return np.asarray(values).astype(type.dtype)


def stand_in(operand: Operand, declared: Dimensions | None, inputs: Sequence[Any]) -> Array | None:
    """For a result that nothing can compute. What the file leaves open is as in the first input."""
    like = next(
        (values for values in inputs if isinstance(values, np.ndarray)), np.zeros(1, np.float32)
    )
    if operand.type is OPAQUE:
        if operand.native or like.dtype.name not in TENSOR_TYPES:
            return None
        operand = replace(operand, type=TENSOR_TYPES[like.dtype.name])
    shape = like.shape if declared is None else _sized(declared, {}, Guess())
    if declared is not None and len(declared) == like.ndim:
        shape = tuple(
            d if isinstance(d, int) else n for d, n in zip(declared, like.shape, strict=True)
        )
    return _seeded(operand, shape, Guess(integers=(0, 2)))


def _read_arrays(files: Mapping[str, bytes]) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, given in sorted(files.items()):
        path = Path(os.fsdecode(given))
        try:
            loaded = np.load(path, allow_pickle=False)
            if isinstance(loaded, np.ndarray) != bool(name):
                raise InputError(f"--input: {path}: use NAME=FILE.npy, or FILE.npz without a name")
            arrays |= {name: loaded} if name else dict(loaded)
        except OSError as error:
            raise InputError(f"--input: {path}: cannot read it: {error.strerror}") from None
        except (ValueError, EOFError, BadZipFile) as error:
            raise InputError(
                f"--input: {path}: it is no whole NumPy file of numbers: {error}"
            ) from None
    return arrays


def as_type(values: Array, operand: Operand) -> Array:
    """Raises InputError unless the values keep their meaning in the operand's type."""
    dtype = np.dtype(operand.type.dtype)
    values = npy.restored(values, operand.type)
    if values.dtype.kind in "biuf" or values.dtype == dtype:
        with np.errstate(all="ignore"):
            converted = values.astype(dtype)
        if operand.type.is_float or np.array_equal(converted, values):
            return converted
    raise InputError(f'"{operand.name}" is given {values.dtype} values that do not fit {dtype}')
