"""Operations that move values between an image's batch, space and channels."""

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.ops.declaration import (
    FLOATS,
    MOVABLE,
    MOVED_OUTPUT,
    NCHW,
    QUANT8,
    Arg,
    Op,
    Rounding,
    gives,
    integers,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import rearrange as hints
from nncts.ops.levels import Since, has_zero_point
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE, Axis, SameAs
from nncts.ops.tensor import Tensor, limit_size
from nncts.ops.window import IMAGE, Span, Window


def _divide(size: int, parts: int, argument: str, what: str) -> int:
    if size % parts:
        raise InvalidModel(f'"{argument}" needs {what} to be a multiple of {parts}, not {size}')
    return size // parts


def _tiles(image: Array, height: int, width: int, argument: str) -> Array:
    """As [batch, tile row, row in the tile, tile column, column in the tile, channel]."""
    rows = _divide(image.shape[1], height, argument, "the height")
    columns = _divide(image.shape[2], width, argument, "the width")
    return image.reshape(image.shape[0], rows, height, columns, width, image.shape[3])


def depth_to_space(input: Tensor, block_size: int) -> Array:
    batches, height, width, channels = input.shape
    depth = _divide(channels, block_size**2, "block_size", "the number of channels")
    tiles = input.data.reshape(batches, height, width, block_size, block_size, depth)
    return tiles.swapaxes(2, 3).reshape(batches, height * block_size, width * block_size, depth)


def space_to_depth(input: Tensor, block_size: int) -> Array:
    tiles = _tiles(input.data, block_size, block_size, "block_size").swapaxes(2, 3)
    return tiles.reshape(*tiles.shape[:3], block_size**2 * input.shape[3])


def batch_to_space(input: Tensor, block_shape: Tensor) -> Array:
    down, across = block_shape.data.tolist()
    batches = _divide(input.shape[0], down * across, "block_shape", "the number of batches")
    _, height, width, channels = input.shape
    shape = (batches, height * down, width * across, channels)
    limit_size(shape[1:])
    tiles = input.data.reshape(down, across, batches, height, width, channels)
    return tiles.transpose(2, 3, 0, 4, 1, 5).reshape(shape)


def space_to_batch(input: Tensor, block_shape: Tensor, paddings: Tensor) -> Array:
    down, across = block_shape.data.tolist()
    (top, bottom), (left, right) = paddings.data.tolist()
    batches, height, width, _ = input.shape
    frame = Window((Span(height, before=top, after=bottom), Span(width, before=left, after=right)))
    padded = frame.pad(input.data, input.zero_point)
    tiles = _tiles(padded, down, across, "block_shape").transpose(2, 4, 0, 1, 3, 5)
    return tiles.reshape(down * across * batches, *tiles.shape[3:])


def channel_shuffle(input: Tensor, groups: int, axis: int) -> Array:
    shape = input.shape
    axis %= len(shape)
    members = _divide(shape[axis], groups, "groups", "the size of the axis")
    grouped = input.data.reshape(*shape[:axis], groups, members, *shape[axis + 1 :])
    return grouped.swapaxes(axis, axis + 1).reshape(shape)


_TYPES = (*FLOATS, *QUANT8)
_BY_SIZE = takes(IMAGE, scalar("block_size", values=POSITIVE), optional=[[NCHW]])
_BLOCK_SHAPE = integers("block_shape", "2", values=POSITIVE)
_PADDINGS = integers("paddings", "2 2", values=NOT_NEGATIVE)
_RESULT = gives(Arg("output", quantization=SameAs(), layout=True))

_DECLARED = (
    Op(
        "DEPTH_TO_SPACE",
        5,
        _TYPES,
        _BY_SIZE,
        _RESULT,
        depth_to_space,
        hint=hints.depth_to_space,
        level=1,
        family="block rearrangements",
        wider=MOVABLE,
    ),
    Op(
        "SPACE_TO_DEPTH",
        26,
        _TYPES,
        _BY_SIZE,
        _RESULT,
        space_to_depth,
        hint=hints.space_to_depth,
        level=1,
        family="block rearrangements",
        wider=MOVABLE,
    ),
    Op(
        "BATCH_TO_SPACE_ND",
        29,
        _TYPES,
        takes(IMAGE, _BLOCK_SHAPE, optional=[[NCHW]]),
        _RESULT,
        batch_to_space,
        hint=hints.batch_to_space,
        level=2,
        family="block rearrangements",
        wider=MOVABLE,
    ),
    Op(
        "SPACE_TO_BATCH_ND",
        33,
        _TYPES,
        takes(IMAGE, _BLOCK_SHAPE, _PADDINGS, optional=[[NCHW]]),
        _RESULT,
        space_to_batch,
        hint=hints.space_to_batch,
        level=2,
        later=[Since(3, has_zero_point)],
        family="block rearrangements",
        wider=MOVABLE,
    ),
    Op(
        "CHANNEL_SHUFFLE",
        46,
        _TYPES,
        takes(
            ranked("input", (1, 4), 1, nonzero_from=0),
            scalar("groups", values=POSITIVE),
            scalar("axis", values=Axis()),
        ),
        MOVED_OUTPUT,
        channel_shuffle,
        hint=hints.shuffle,
        wider=MOVABLE,
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
