"""The error function and its complement for arrays, which NumPy lacks.

Each value takes the nearest entry of a table from Python's `math`, and three terms of the Taylor
series from there. That is within 1e-11, and within float32's precision far into the tails.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from nncts.graph.model import Array

_STEPS = 256
"""The table's entries for each unit."""
_REACH = 12
"""Past this, neither function changes in float32."""
_RUN = 2**13
"""So many values stay in the processor's cache through all the passes over them."""


def erf(x: Array) -> Array:
    return _evaluate(math.erf, 1, x)


def erfc(x: Array) -> Array:
    """1 - erf(x), without the cancellation."""
    return _evaluate(math.erfc, -1, x)


@cache
def _series(function: Callable[[float], float], sign: int) -> tuple[Array, ...]:
    """The coefficients at each of the table's points, the highest power's first."""
    points = np.arange(-_REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS
    slope = sign * 2 / math.sqrt(math.pi) * np.exp(-(points**2))
    values = np.array([function(point) for point in points.tolist()])
    return slope * (2 * points**2 - 1) / 3, -slope * points, slope, values


def _evaluate(function: Callable[[float], float], sign: int, x: Array) -> Array:
    series, flat, result = _series(function, sign), x.reshape(-1), np.empty(x.size)
    for start in range(0, x.size, _RUN):
        result[start : start + _RUN] = _sum_series(series, flat[start : start + _RUN])
    return result.reshape(x.shape)


def _sum_series(series: tuple[Array, ...], x: Array) -> Array:
    x = np.clip(x.astype(np.float64, copy=False), -_REACH, _REACH)
    nearest = np.rint(x * _STEPS)
    offset = x - nearest / _STEPS
    # A NaN takes any entry, and reaches the result through `offset`.
    places = nearest.astype(np.intp) + _REACH * _STEPS
    highest, *others = series
    result: Array = highest.take(places, mode="clip")
    for coefficients in others:
        result *= offset
        result += coefficients.take(places, mode="clip")
    return result
