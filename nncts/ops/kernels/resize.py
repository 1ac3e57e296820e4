"""Image resizing. Coordinates are float32, as in NNAPI, where their rounding picks the pixel."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.graph.quantization import round_half_away
from nncts.graph.types import BF16, Q8, Q16_SYMM
from nncts.ops.declaration import (
    BOOL,
    FLOAT,
    FLOATS,
    NCHW,
    QUANT8,
    Arg,
    Form,
    Op,
    Rounding,
    gives,
    scalar,
    with_rounding,
)
from nncts.ops.fuzzing import resize as hints
from nncts.ops.levels import Since, given, typed
from nncts.ops.rules import POSITIVE, SameAs
from nncts.ops.tensor import Tensor, limit_size, require
from nncts.ops.window import IMAGE

Sampler = Callable[[Array, int, int, bool, bool], Array]


def resized(image: Sequence[int], arguments: Mapping[str, Any]) -> tuple[int, int]:
    """The output's height and width, from the input's and a call's named arguments."""
    if "output_height" in arguments:
        return arguments["output_height"], arguments["output_width"]
    return _scaled(image[0], "height_scale", arguments), _scaled(image[1], "width_scale", arguments)


def _scaled(size: int, name: str, arguments: Mapping[str, Any]) -> int:
    scaled = float(np.float32(size) * np.float32(arguments[name]))
    if not 1 <= scaled < math.inf:
        raise InvalidModel(f'"{name}" is {arguments[name]:g}, which gives a size of {scaled:g}')
    return int(scaled)


def _coordinates(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Where each output pixel lies in the input."""
    ends = int(align_corners and new > 1)
    pixels = np.arange(new, dtype=np.float32) + (0.5 if half_pixel_centers else 0)
    return pixels * (np.float32(old - ends) / np.float32(new - ends))


def _nearest(image: Array, axis: int, size: int, corners: bool, centers: bool) -> Array:
    at = _coordinates(image.shape[axis], size, corners, centers)
    return image.take((round_half_away(at) if corners else at).astype(np.intp), axis, mode="clip")


def _linear(image: Array, axis: int, size: int, corners: bool, centers: bool) -> Array:
    at = _coordinates(image.shape[axis], size, corners, centers) - (0.5 if centers else 0)
    floor = np.floor(at)
    low, high = (image.take(end.astype(np.intp), axis, mode="clip") for end in (floor, np.ceil(at)))
    weight = (at - floor).astype(np.float64).reshape(-1, *[1] * (3 - axis))
    mixed: Array = low * (1 - weight) + high * weight
    return mixed


def resize(
    sample: Sampler, input: Tensor, align_corners: bool, half_pixel_centers: bool, **size: Any
) -> Array:
    both = align_corners and half_pixel_centers
    require(not both, "half_pixel_centers", 'cannot be true together with "align_corners"')
    height, width = resized(input.shape[1:3], size)
    limit_size((max(input.shape[0], 1), height, width, input.shape[3]))
    image = input.real if input.type.is_float else input.data
    # The axis that grows less goes first, so that the image in between is never the largest.
    steps = [(1, height), (2, width)]
    for axis, new in sorted(steps, key=lambda step: step[1] / input.shape[step[0]]):
        image = sample(image, axis, new, align_corners, half_pixel_centers)
    if input.type.is_quantized and image.dtype.kind == "f":
        return np.floor(image + 0.5).astype(input.type.dtype)
    return image


_SIZES = {
    "by size": [scalar(f"output_{side}", values=POSITIVE) for side in ("width", "height")],
    "by scale": [scalar(f"{side}_scale", FLOAT, POSITIVE) for side in ("width", "height")],
}
_FLAGS = [[scalar(name, BOOL, default=False)] for name in ("align_corners", "half_pixel_centers")]
_TYPES = (*FLOATS, *QUANT8)
_RESULT = gives(Arg("output", quantization=SameAs(), layout=True))

_DECLARED = (
    Op(
        "RESIZE_BILINEAR",
        23,
        _TYPES,
        [Form((IMAGE, *size), [[NCHW], *_FLAGS], name) for name, size in _SIZES.items()],
        _RESULT,
        partial(resize, _linear),
        hint=hints.linear,
        level=1,
        later=[
            Since(3, typed(Q8)),
            Since(3, given("width_scale")),
            Since(4, given("align_corners")),
        ],
        family="resizing operations",
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "RESIZE_NEAREST_NEIGHBOR",
        94,
        _TYPES,
        [Form((IMAGE, *size, NCHW), _FLAGS, name) for name, size in _SIZES.items()],
        _RESULT,
        partial(resize, _nearest),
        hint=hints.nearest,
        later=[Since(4, given("align_corners"))],
        family="resizing operations",
        wider=(BF16, Q16_SYMM),
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.APPROXIMATE, RESIZE_NEAREST_NEIGHBOR=Rounding.NONE)
