"""How far a driver may be off in a random case, and how far rounding may move a fair one.

`docs/fuzzing.md` gives the rule.
"""

import math
import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np
from msgspec.structs import replace

from nncts.compare.outputs import rule_for
from nncts.compare.tolerances import PRESETS, Preset, Rule
from nncts.fuzz.choices import noise_at
from nncts.graph.case import Case
from nncts.graph.model import Array
from nncts.graph.types import BF16, OperandType
from nncts.ops.tensor import Tensor

_FREE_TERMS = 16
"""Sums up to this length get the default tolerance."""
_USED_BY_SOUND_DRIVERS = 0.25
"""Of a float tolerance."""


def growth(terms: int) -> float:
    """How much more a sum of so many floats may be off than a short one."""
    return max(math.sqrt(terms / _FREE_TERMS), 1)


def allowance(type: OperandType, terms: int, stages: int, inherited: float) -> float:
    """A result's tolerance as a multiple of the default. `inherited` is its inputs' largest."""
    own = growth(terms) if type.is_float else 1
    return own + 2 * (stages - 1) + inherited + bool(inherited)


def rules_for(case: Case, allowances: Sequence[float], rules: Sequence[Rule]) -> tuple[Rule, ...]:
    """The run's rules, widened for the case's outputs. Those of one type share the widest."""
    widened: dict[str, Rule] = {}
    for index in sorted(range(len(allowances)), key=allowances.__getitem__):
        output, factor = case.expected[index], allowances[index]
        if factor > 1 and (output.type.is_float or output.type.is_quantized):
            rule = rule_for(case, output, rules)
            reason = f"{rule.reason or 'configured'}, times {factor:.2g} for sums and depth"
            scaled = Rule(rule.atol * factor, rule.rtol * factor, reason=reason)
            widened[output.type.label] = replace(scaled, type=output.type.label)
    return tuple(widened.values())


@cache
def _default(type: OperandType, half: bool) -> Rule:
    return next(rule for rule in PRESETS[Preset.DEFAULT] if rule.fits("", (), type.label, half))


def _signs(label: str, shape: Sequence[int]) -> Array:
    return np.where(noise_at(zlib.crc32(label.encode()), shape) < 0.5, 1.0, -1.0)


def perturbed(data: Array, label: str, units: float, half: bool) -> Array:
    """Floats, each moved up or down by about so many units in its last place."""
    unit = 2**-10.5 if half or data.dtype == np.float16 else 2**-23.5
    if data.dtype == BF16.dtype:
        unit = 2**-7.5
    moved: Array = data * (1 + _signs(label, data.shape) * unit * units)
    return np.asarray(moved, data.dtype)


def with_driver_error(
    tensor: Tensor, versions: Sequence[Array], label: str, half: bool
) -> tuple[Array, ...]:
    """Two versions of a result, with the error of a sound driver added to each."""
    type = tensor.type
    if not (type.is_float or type.is_quantized):
        return ()
    rule = _default(type, half)
    perturbations = []
    for direction, data in zip((1, -1), versions or (tensor.data, tensor.data), strict=True):
        signs, data = _signs(label, data.shape) * direction, data.astype(np.float64)
        if type.limits:
            moved = np.minimum(np.maximum(data + signs, type.limits[0]), type.limits[1])
        else:
            moved = data + signs * (rule.atol + rule.rtol * np.abs(data)) * _USED_BY_SOUND_DRIVERS
        perturbations.append(np.asarray(moved, type.dtype))
    return tuple(perturbations)


def is_stable(tensor: Tensor, version: Array, allowance: float, half: bool) -> bool:
    """Whether another version of a result is near enough to leave room for its own rounding."""
    if version.shape != tensor.shape:
        return False
    if not (tensor.type.is_float or tensor.type.is_quantized):
        return bool((version == tensor.data).all())
    rule, values = _default(tensor.type, half), tensor.data.astype(np.float64)
    room = allowance - (1 if tensor.type.is_quantized else _USED_BY_SOUND_DRIVERS)
    return bool((np.abs(version - values) <= (rule.atol + rule.rtol * np.abs(values)) * room).all())
