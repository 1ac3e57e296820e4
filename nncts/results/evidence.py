"""A wrong tensor, and how strongly it speaks for a fault.

Evidence is counted in bits: n bits mean that noise would fit as well about once in 2**n tries.
"""

import math
from collections.abc import Callable

import ml_dtypes
import numpy as np

from nncts.compare.outputs import allowed_errors, as_numbers, error_shares
from nncts.compare.tolerances import Rule
from nncts.graph.model import Array, Operand

Places = Array | slice
Prediction = Callable[[Places], Array]
"""The values that a fault would give at these places of the flattened tensor."""

_SAMPLE_SIZE = 1024
_MOST_BITS_OF_A_VALUE = 8
_VALUE_BITS = 14
_BITS_AGAINST_SLIGHT_NOISE = 20
_CLEAR_ERROR = 6
_MOST_LEFT = 0.1


class WrongTensor:
    def __init__(self, operand: Operand, expected: Array, actual: Array, rule: Rule) -> None:
        self.operand, self.rule = operand, rule
        self.stored = actual.ravel()
        self.expected, self.actual = as_numbers(expected).ravel(), as_numbers(actual).ravel()
        self.is_wrong: Array = error_shares(expected, actual, rule).ravel() > 1
        self.wrong: Array = np.flatnonzero(self.is_wrong)
        # A fault is tried on a few wrong places first, so most never see the whole tensor.
        spread = np.linspace(0, self.wrong.size - 1, min(self.wrong.size, _SAMPLE_SIZE))
        self.sample: Array = self.wrong[spread.astype(np.intp)]

    def slack(self, values: Array) -> Array:
        """How far off values of this size may be."""
        type = self.operand.type
        rounding = float(ml_dtypes.finfo(type.dtype).eps) if type.is_float else 0.0
        return allowed_errors(values, Rule(self.rule.atol, max(self.rule.rtol, 2 * rounding)))

    def at_limit(self, values: Array) -> Array:
        low, high = self.operand.type.limits or (-math.inf, math.inf)
        return np.asarray((values == low) | (values == high))

    def variety(self, places: Array) -> int:
        """How many clearly different values are expected at these places."""
        values = np.unique(self.expected[places])
        apart = np.diff(values) > self.slack(values[1:])
        span = np.ptp(values) / (2 * self.slack(values).max()) if values.size else 0
        # A dense ramp has no gaps, yet is varied.
        return max(1 + int(apart.sum()), int(np.fmin(np.nan_to_num(span), values.size)))

    def misfit(self, predict: Prediction, gain: float = 1.0) -> float | None:
        """The share of the error that a fault leaves, or None unless it fits every element.

        `gain` is how much the fault magnifies the error that the tolerance allows.
        """
        for places in self.sample, slice(None):
            predicted, actual = predict(places), self.actual[places]
            slack = self.slack(np.fmax(np.abs(predicted), np.abs(self.expected[places]))) * gain
            same = (actual == predicted) | (np.isnan(actual) & np.isnan(predicted))
            if not (same | (np.abs(actual - predicted) <= slack)).all():
                return None
        # Noise just past the tolerance is within the tolerance of a slight fault, and any
        # small values are close to a fault that shrinks the expected ones.
        actual = self.actual[self.sample]
        left = np.nansum(np.abs(actual - predict(self.sample)))
        size = np.nansum(np.abs(actual - self.operand.zero_point))
        share = float(left / min(np.nansum(self._errors(self.sample)), size)) if left else 0.0
        return share if share <= _MOST_LEFT else None

    def values_tell(self, places: Array, fitted: int = 0, gain: float = 1.0) -> bool:
        """Whether noise would hardly hit predicted values at all these wrong places.

        Each parameter that was fitted to the values uses one of them up.
        """
        bits = 1 + np.log2(np.fmax(self._error_shares(places) / gain, 1))
        capped = np.sort(np.fmin(bits, _MOST_BITS_OF_A_VALUE))
        return bool(capped[: max(capped.size - fitted, 0)].sum() >= _VALUE_BITS)

    def places_tell(self, region: Array, needed: float, other_bits: float = 0.0) -> bool:
        """Whether the wrong values keep to a region, as those from noise hardly would."""
        wrong = self.wrong.size
        if wrong < 2 or not region[self.wrong].all():
            return False
        # Noise may spare zeros and saturated values, so it says little that they are right.
        spared = (self.expected == self.operand.zero_point) | self.at_limit(self.expected)
        counted = self.is_wrong | ~spared
        bits = _log2_choices(int(counted.sum()), wrong)
        bits -= _log2_choices(int((counted & region).sum()), wrong)
        # Slight noise leaves elements within the tolerance at random, so it makes many patterns.
        if np.median(self._error_shares(self.sample)) < _CLEAR_ERROR:
            needed = _BITS_AGAINST_SLIGHT_NOISE
        elsewhere = np.nanmax(self._errors(~region), initial=0)
        blurred = 3 * elsewhere > np.median(self._errors(self.sample))
        return bits + other_bits >= needed and not blurred

    def _errors(self, places: Array) -> Array:
        errors: Array = np.abs(self.actual[places] - self.expected[places])
        return errors

    def _error_shares(self, places: Array) -> Array:
        step = 0 if self.operand.type.is_float else 1
        shares = self._errors(places) / np.fmax(self.slack(self.expected[places]), step)
        return np.where(np.isnan(shares), math.inf, shares)


def _log2_choices(count: int, chosen: int) -> float:
    ways = math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)
    return ways / math.log(2)
