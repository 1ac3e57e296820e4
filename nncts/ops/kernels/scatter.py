"""Gathering and scattering by tensors of indices, and running sums."""

import math

import numpy as np

from nncts.graph.model import Array
from nncts.graph.types import B8, I32
from nncts.ops.declaration import (
    INT,
    MOVED_OUTPUT,
    OUTPUT,
    WIDER_INTEGERS,
    Arg,
    Rounding,
    option,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import scatter as hints
from nncts.ops.kernels.modern import (
    ALL_FLOATS,
    ANY_RANK,
    INDICES,
    QUANTIZED,
    WITH_AXES,
    doubles,
    flag_option,
    modern,
    word_option,
)
from nncts.ops.rules import NOT_NEGATIVE, Axis, SameAs
from nncts.ops.tensor import Tensor, limit_size, require

SCATTER_REDUCTIONS = {
    "none": None,
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def cumsum(input: Tensor, axis: int, exclusive: bool, reverse: bool) -> Array:
    x = np.moveaxis(doubles(input) if input.type.is_float else input.data, axis, 0)
    sums = np.zeros_like(x)
    terms, places = (x[::-1], sums[::-1]) if reverse else (x, sums)
    if exclusive:
        terms, places = terms[:-1], places[1:]
    np.cumsum(terms, 0, x.dtype, places)
    return np.moveaxis(sums, 0, axis)


def _from_start(indices: Array, size: int) -> Array:
    """Indices into an axis, of which the negative ones count from its end."""
    if indices.size:
        for index in int(indices.min()), int(indices.max()):
            require(-size <= index < size, "indices", f"holds {index}, but its axis has {size}")
    return np.where(indices < 0, indices.astype(np.intp) + size, indices)


def _slices(input: Tensor, indices: Tensor, batch_dims: int) -> tuple[Array, Array]:
    """The input as a list of the slices that `indices` can name, and the place of each named."""
    depth, room = indices.shape[-1], len(input.shape) - batch_dims
    needs = f"has a last dimension of {depth}, but needs 1 to {room}, the axes that it can index"
    require(1 <= depth <= room, "indices", needs)
    batches, end = input.shape[:batch_dims], batch_dims + depth
    places = np.arange(math.prod(batches))
    places = places.reshape(batches + (1,) * (len(indices.shape) - 1 - batch_dims))
    for axis, size in enumerate(input.shape[batch_dims:end]):
        places = places * size + _from_start(indices.data[..., axis], size)
    return input.data.reshape(math.prod(input.shape[:end]), *input.shape[end:]), np.asarray(places)


def gather_nd(input: Tensor, indices: Tensor, batch_dims: int) -> Array:
    rank = min(len(input.shape), len(indices.shape))
    require(batch_dims < rank, "batch_dims", f"is {batch_dims}, but must be below the rank, {rank}")
    batches, given = list(input.shape[:batch_dims]), list(indices.shape[:batch_dims])
    require(given == batches, "indices", f'has batches {given}, but "input" has {batches}')
    slices, places = _slices(input, indices, batch_dims)
    limit_size(places.shape + slices.shape[1:])
    return np.asarray(slices.take(places, 0))


def gather_elements(input: Tensor, indices: Tensor, axis: int) -> Array:
    rank = len(input.shape)
    require(len(indices.shape) == rank, "indices", f'needs the rank of "input", {rank}')
    within = [slice(size) for size in indices.shape]
    within[axis] = slice(None)
    part = input.data[tuple(within)]
    fits = np.array_equal(np.delete(part.shape, axis), np.delete(indices.shape, axis))
    larger = f"has shape {list(indices.shape)}, but may exceed {list(input.shape)} only along axis"
    require(fits, "indices", f"{larger} {axis}")
    return np.take_along_axis(part, _from_start(indices.data, input.shape[axis]), axis)


def scatter_nd(input: Tensor, indices: Tensor, updates: Tensor, reduction: int) -> Array:
    slices, places = _slices(input, indices, 0)
    needed = list(places.shape + slices.shape[1:])
    given = list(updates.shape)
    require(given == needed, "updates", f"has shape {given}, but needs {needed}")
    word, combine = list(SCATTER_REDUCTIONS.items())[reduction]
    if combine is None:
        twice = 'names a place twice, whose value is undefined without a "reduction"'
        require(np.unique(places).size == places.size, "indices", twice)
        result = slices.copy()
        result[places] = updates.data
    else:
        plain = not input.type.is_quantized and input.type is not B8
        require(plain, "reduction", f"is {word}, but must be none for {input.type}")
        result = slices.astype(np.float64 if input.type.is_float else slices.dtype)
        combine.at(result, places, updates.data.astype(result.dtype))
    return result.reshape(input.shape)


_MOVABLE = (*ALL_FLOATS, *QUANTIZED, I32, *WIDER_INTEGERS, B8)
_INPUT, _INDICES = Arg("input", rank=WITH_AXES), Arg("indices", INDICES, rank=WITH_AXES)
_UPDATES = Arg("updates", rank=ANY_RANK, quantization=SameAs())

_DECLARED = (
    modern(
        "CUMSUM",
        (*ALL_FLOATS, *INDICES),
        takes(
            _INPUT,
            scalar("axis", (*INT, *INDICES), Axis(), keyword=True),
            options=[flag_option("exclusive"), flag_option("reverse")],
        ),
        OUTPUT,
        cumsum,
        hint=hints.cumsum,
    ),
    modern(
        "GATHER_ND",
        _MOVABLE,
        takes(_INPUT, _INDICES, options=[option("batch_dims", INT, 0, NOT_NEGATIVE)]),
        MOVED_OUTPUT,
        gather_nd,
        hint=hints.gather_nd,
        family="gathering operations",
    ),
    modern(
        "GATHER_ELEMENTS",
        _MOVABLE,
        takes(_INPUT, _INDICES, options=[option("axis", INT, 0, Axis())]),
        MOVED_OUTPUT,
        gather_elements,
        hint=hints.gather_elements,
        family="gathering operations",
    ),
    modern(
        "SCATTER_ND",
        _MOVABLE,
        takes(_INPUT, _INDICES, _UPDATES, options=[word_option("reduction", *SCATTER_REDUCTIONS)]),
        MOVED_OUTPUT,
        scatter_nd,
        hint=hints.scatter_nd,
    ),
)
OPERATIONS = with_rounding(
    _DECLARED, Rounding.NONE, CUMSUM=Rounding.SUM, SCATTER_ND=Rounding.APPROXIMATE
)
