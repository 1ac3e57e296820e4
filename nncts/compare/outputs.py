"""A backend's outputs against a case's expected values."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from nncts.compare.mismatch import MAX_ERROR, Comparison, Element, Excerpt, Mismatch, Number
from nncts.compare.tolerances import PRESETS, Preset, Rule
from nncts.graph.case import Case
from nncts.graph.model import Array, Operand
from nncts.graph.types import F16, OperandType

WORST_SHOWN = 5
EXCERPT_SIZE = 256
_FLOATS = {np.dtype(type.dtype) for type in OperandType if type.is_float}
_BOUNDED = "a bound for each element"

Allowance = Rule | Array
"""A rule, or how far off each element may be."""


def compare(
    case: Case, outputs: Sequence[Array], rules: Sequence[Rule] = PRESETS[Preset.DEFAULT]
) -> Comparison:
    """Count, type and shape first, then values. An ignored output's values and shape are free."""
    if len(outputs) != len(case.expected):
        message = f"got {len(outputs)} outputs, but the model has {len(case.expected)}"
        return Comparison((Mismatch("count", message),), None)
    mismatches, errors = [], []
    for index, (expected, actual) in enumerate(zip(case.expected, outputs, strict=True)):
        if case.bounds and _is_unbounded(case.bounds[index]):
            expected = replace(expected, data=None)
        mismatch = _compare_form(index, expected, actual)
        if mismatch is None and (expected.data is not None or case.distribution_tolerance):
            error, mismatch = _compare_content(case, index, actual, rules)
            errors.append(error)
        if mismatch is not None:
            mismatches.append(mismatch)
    return Comparison(tuple(mismatches), max(errors, default=None))


def rule_for(case: Case, expected: Operand, rules: Sequence[Rule]) -> Rule:
    """For an output with a bound for each element, a rule that allows the widest of them."""
    tolerance = tolerance_for(case, expected, rules)
    if isinstance(tolerance, Rule):
        return tolerance
    return Rule(float(tolerance[np.isfinite(tolerance)].max(initial=0)), reason=_BOUNDED)


def tolerance_for(case: Case, expected: Operand, rules: Sequence[Rule]) -> Allowance:
    """A case's own bounds take the place of the built-in rules, but not of the user's."""
    graphs = case.model.graphs
    half = case.model.relaxed or F16 in [o.type for graph in graphs for o in graph.operands]
    operations = [op.type for graph in graphs for op in graph.operations if not op.helper]
    fitting = (r for r in rules if r.fits(case.name, operations, expected.type.label, half))
    rule = next(fitting, Rule(reason="no rule"))
    if not case.bounds or rule not in PRESETS[Preset.DEFAULT]:
        return rule
    bound = case.bounds[case.expected.index(expected)]
    return np.frombuffer(bound, np.float32).reshape(expected.shape)


def _is_unbounded(bound: bytes) -> bool:
    """Rounding alone may change the output's shape, as that of NonZero, so all of it is free."""
    allowed = np.frombuffer(bound, np.float32)
    return bool(allowed.size and np.isinf(allowed[0]) and np.isinf(allowed).all())


def is_too_weak(case: Case, rules: Sequence[Rule]) -> bool:
    """Whether zeros would pass, as stored or as the real number 0; or an output is free."""
    if any(map(_is_unbounded, case.bounds)):
        return True

    def passes(operand: Operand, stored: int) -> bool:
        expected = operand.value
        if expected is None or (operand.type.is_float and np.isnan(expected).all()):
            return True
        blank = np.full_like(expected, stored)
        return bool((error_shares(expected, blank, tolerance_for(case, operand, rules)) <= 1).all())

    return all(passes(each, 0) for each in case.expected) or (
        any(each.zero_point for each in case.expected)
        and all(passes(each, each.zero_point) for each in case.expected)
    )


def as_numbers(values: Array) -> Array:
    """Float64, which holds every operand type exactly but the 64-bit integers."""
    # By its byte, or a boolean that was never written would count as true.
    return (values.view(np.uint8) if values.dtype == bool else values).astype(np.float64)


def allowed_errors(expected: Array, rule: Allowance) -> Array:
    if not isinstance(rule, Rule):
        return rule
    # Only infinity is close to infinity.
    return rule.atol + rule.rtol * np.where(np.isfinite(expected), np.abs(expected), 0)


@np.errstate(all="ignore")
def error_shares(expected: Array, actual: Array, rule: Allowance) -> Array:
    """Each element's error as a share of what the rule allows; an element is wrong above 1."""
    wanted, got = as_numbers(expected), as_numbers(actual)
    allowed = rule.atol + rule.rtol * np.abs(wanted) if isinstance(rule, Rule) else rule
    if not (isinstance(rule, Rule) and rule.atol):
        # A part of the gap between values allows nothing, yet gives a share that can grow.
        gap = np.abs(as_numbers(np.spacing(expected))) if _is_float(expected) else 1.0
        allowed = np.where(allowed > 0, allowed, np.fmin(gap, MAX_ERROR) / 4)
    shares: Array = np.asarray(_distances(expected, actual, wanted, got) / allowed)
    if not shares.max(initial=0) <= MAX_ERROR:  # Also true of NaN.
        # All ones is the NaN that fills a buffer before the driver writes to it.
        # A runtime's own NaN can be that too, and with bounds a result of NaN alone is no pass.
        written = actual.view(f"i{actual.itemsize}") != -1 if isinstance(rule, Rule) else True
        equal = got == wanted if _is_float(expected) else False
        same = equal | (np.isnan(got) & np.isnan(wanted) & written)
        shares = np.where(same, 0, np.fmin(shares, MAX_ERROR))
    return shares


def _is_float(values: Array) -> bool:
    return values.dtype in _FLOATS


def _distances(expected: Array, actual: Array, wanted: Array, got: Array) -> Array:
    if expected.dtype.kind not in "iu" or expected.itemsize < 8:
        return np.asarray(np.abs(got - wanted))
    # In float64, 2**53 + 1 would equal 2**53. Unsigned, the difference cannot overflow.
    high, low = np.maximum(actual, expected), np.minimum(actual, expected)
    return np.asarray(high.astype(np.uint64) - low.astype(np.uint64), np.float64)


def _compare_form(index: int, expected: Operand, actual: object) -> Mismatch | None:
    if not isinstance(actual, np.ndarray) or type(actual) is not np.ndarray:
        kind, found, needed = "type", f"is a {type(actual).__name__}", "a plain NumPy array"
    elif actual.dtype != expected.type.dtype:
        kind, found = "type", f"holds {actual.dtype}"
        needed = f"{expected.type.dtype} ({expected.type})"
    elif actual.shape != expected.shape and expected.data is not None:
        kind, found, needed = "shape", f"has shape {list(actual.shape)}", f"{list(expected.shape)}"
    else:
        return None
    return Mismatch(kind, f'output {index} "{expected.name}" {found}, but needs {needed}', index)


def _compare_content(
    case: Case, index: int, actual: Array, rules: Sequence[Rule]
) -> tuple[float, Mismatch | None]:
    operand = case.expected[index]
    if case.distribution_tolerance:
        return _compare_distribution(case, index, actual)
    if actual.tobytes() == operand.data or (expected := operand.value) is None:
        return 0.0, None
    rule = tolerance_for(case, operand, rules)
    shares = error_shares(expected, actual, rule)
    error = float(shares.max())
    if error <= 1:
        return error, None
    return error, _describe("values", index, operand, expected, actual, shares, rule)


def _compare_distribution(case: Case, index: int, samples: Array) -> tuple[float, Mismatch | None]:
    """How often each class was drawn, row by row, against the softmax of the logits."""
    operand = case.expected[index]
    name = f'output {index} "{operand.name}"'
    given = (*case.inputs, *case.model.main.operands)
    logits = next((o.value for o in given if o.type.is_float and o.data), None)
    if (
        logits is None
        or logits.ndim != 2
        or samples.shape != operand.shape
        or samples.ndim != 2
        or len(logits) != len(samples)
        or not samples.size
    ):
        message = f"{name} of shape {list(samples.shape)} is no sample of the model's logits"
        return MAX_ERROR, Mismatch("shape", message, index)
    classes = logits.shape[1]
    strays = samples[~((samples >= 0) & (samples < classes))]
    if strays.size:
        message = f"{name} holds class {strays[0]}, but the classes are 0 to {classes - 1}"
        return MAX_ERROR, Mismatch("distribution", message, index)
    weights = np.exp(as_numbers(logits) - logits.max(axis=1, keepdims=True))
    expected = weights / weights.sum(axis=1, keepdims=True)
    counts = np.array([np.bincount(row, minlength=classes) for row in samples.astype(np.int64)])
    actual = counts / samples.shape[1]
    rule = Rule(case.distribution_tolerance, reason="each class's frequency")
    shares = error_shares(expected, actual, rule)
    error = float(shares.max())
    if error <= 1:
        return error, None
    return error, _describe("distribution", index, operand, expected, actual, shares, rule)


def _describe(
    kind: str,
    index: int,
    operand: Operand,
    expected: Array,
    actual: Array,
    shares: Array,
    rule: Allowance,
) -> Mismatch:
    shape, allowed = expected.shape, np.ravel(allowed_errors(as_numbers(expected), rule))
    expected, actual, shares = expected.ravel(), actual.ravel(), shares.ravel()
    wrong = np.flatnonzero(shares > 1)
    worst = wrong[np.argsort(-shares[wrong], kind="stable")[:WORST_SHOWN]]
    elements = zip(
        [tuple(map(int, np.unravel_index(at, shape))) for at in worst],
        _storable(expected[worst]),
        _storable(actual[worst]),
        np.fmin(allowed[worst], MAX_ERROR).tolist(),
        strict=True,
    )
    start = int(worst[0]) // EXCERPT_SIZE * EXCERPT_SIZE
    part = slice(start, start + EXCERPT_SIZE)
    errors = tuple(float(f"{share:.4g}") for share in shares[part].tolist())
    what = "elements" if kind == "values" else "frequencies"
    return Mismatch(
        kind,
        f'output {index} "{operand.name}": {wrong.size:,} of {shares.size:,} {what} are wrong',
        index,
        shape,
        int(wrong.size),
        str(rule)
        if isinstance(rule, Rule)
        else f"{_BOUNDED}: {allowed[worst[0]]:.3g} at the worst",
        tuple(Element(*element) for element in elements),
        Excerpt(start, _storable(expected[part]), _storable(actual[part]), errors),
    )


def _storable(values: Array) -> tuple[Number, ...]:
    if not _is_float(values):
        return tuple(map(int, (values.view(np.uint8) if values.dtype == bool else values).tolist()))
    if values.dtype not in (np.float16, np.float64):
        values = values.astype(np.float32)
    # Through text, so that a float32 keeps its short form.
    numbers = map(float, values.astype(str).tolist())
    return tuple(number if math.isfinite(number) else str(number) for number in numbers)
