"""Simple faults that would account for a wrong tensor."""

import math
from collections.abc import Iterator
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from nncts.compare.tolerances import Rule
from nncts.errors import InvalidModel, LoopTimeout, TooLarge, UnknownOperation
from nncts.graph.case import Case
from nncts.graph.model import Array, Graph, Operand
from nncts.graph.quantization import quantize
from nncts.graph.types import B8, F32
from nncts.ops.declaration import ACTIVATION, NCHW
from nncts.ops.decode import decode
from nncts.ops.fixed_point import ACTIVATION_RANGES
from nncts.ops.interpreter import interpret
from nncts.results.evidence import Places, WrongTensor

_ACTIVATIONS = {"RELU": 1, "RELU1": 2, "RELU6": 3}
_LAYOUTS: dict[tuple[int, ...], str] = {
    (0, 3, 1, 2): "NCHW instead of NHWC",
    (0, 2, 3, 1): "NHWC instead of NCHW",
}
_MOST_AXES = 5
_HALF_ERROR = 5 * 2**-10
_BFLOAT16_ERROR = 5 * 2**-7
_MOST_LEFT = 0.1
"""Of the error, by a computation in less precision that is to account for it."""
_FEWEST_ROUNDED = 3
# Regions that the model singles out need less evidence than those that any tensor has.
_BOUND_BITS = 6
_REGION_BITS = 10


class Explanation(NamedTuple):
    fault: str
    """Its name, by which failures are grouped."""
    particulars: str

    def __str__(self) -> str:
        return f"{self.fault}: {self.particulars}"


def explain(case: Case, output: int, actual: Array, rule: Rule) -> Explanation | None:
    """The fault that fits the wrong values of that output, if one does."""
    operand = case.expected[output]
    expected = operand.value
    if expected is None or case.distribution_tolerance or actual.shape != expected.shape:
        return None
    with np.errstate(all="ignore"):
        tensor = WrongTensor(operand, expected, actual, rule)
        if not tensor.wrong.size:
            return None
        settings = _settings(case.model.main, output)
        nchw = bool(settings.get(NCHW.name)) and expected.ndim == 4
        # Faults that predict every value come before those that only say where the errors are.
        return (
            _never_written(tensor)
            or _axes_swapped(tensor)
            or _float16(tensor, error=0)
            or _narrow_operands(case, output, tensor)
            or _offset_or_factor(tensor)
            or _activation_missing(tensor, settings.get(ACTIVATION.name))
            or _wrapped(tensor)
            or _bfloat16(tensor)
            or _float16(tensor, error=_HALF_ERROR)
            or _one_channel(tensor, nchw)
            or _border(tensor, nchw)
        )


def _settings(graph: Graph, output: int) -> dict[str, Any]:
    """The constant scalar arguments of the operation that writes an output."""
    for operation in graph.operations:
        if graph.outputs[output] not in operation.outputs:
            continue
        if operation.type in _ACTIVATIONS:
            return {ACTIVATION.name: _ACTIVATIONS[operation.type]}
        try:
            slots = decode(graph, operation).inputs
        except (InvalidModel, UnknownOperation):
            break
        given = {
            arg.name: graph.operands[operation.inputs[at.start]].value
            for arg, at in slots
            if arg.scalar and not arg.repeated
        }
        return {name: v.item() for name, v in given.items() if v is not None and v.size == 1}
    return {}


def _never_written(tensor: WrongTensor) -> Explanation | None:
    type = tensor.operand.type
    wrong_bytes = tensor.stored[tensor.wrong].view(np.uint8)
    # No arithmetic gives that NaN or that boolean, but an integer may be the filler by chance.
    telling = type.is_float or type is B8 or wrong_bytes.size >= 3
    if telling and (wrong_bytes == type.unwritten_byte).all():
        if (np.ascontiguousarray(tensor.stored).view(np.uint8) == type.unwritten_byte).all():
            return Explanation(
                "output never written", "it still holds what filled it before the run"
            )
        return Explanation(
            "output partly written", "the wrong values are what filled it before the run"
        )
    if tensor.variety(tensor.sample) >= 3 and tensor.values_tell(tensor.sample):
        if not tensor.actual.any():
            return Explanation("output never written", "every value is 0, as in a fresh buffer")
        if np.isnan(tensor.actual).all():
            return Explanation(
                "output never written", "every value is NaN, as the buffer was before the run"
            )
    return None


def _axes_swapped(tensor: WrongTensor) -> Explanation | None:
    if not tensor.values_tell(tensor.sample):
        return None
    for moved, particulars in _rearrangements(tensor.expected.reshape(tensor.operand.shape)):
        if tensor.misfit(moved.flat.__getitem__) is not None:
            return Explanation("layout or axes swapped", particulars)
    return None


def _rearrangements(values: Array) -> Iterator[tuple[Array, str]]:
    """The values with their axes in every other order, the common mistakes first."""
    long_axes = [axis for axis, size in enumerate(values.shape) if size > 1]
    if not 2 <= len(long_axes) <= _MOST_AXES:
        return
    orders: list[tuple[int, ...]] = list(_LAYOUTS) if values.ndim == 4 else []
    for shuffled in list(permutations(long_axes))[1:]:
        moves = dict(zip(long_axes, shuffled, strict=True))
        orders.append(tuple(moves.get(axis, axis) for axis in range(values.ndim)))
    for order in orders:
        layout = _LAYOUTS.get(order, f"the axis order {list(order)}")
        yield values.transpose(order), f"the values are right, but stored in {layout}"
    for order in orders:
        misread = values.reshape([values.shape[axis] for axis in order])
        particulars = f"the values are right, but were rearranged from shape {list(misread.shape)}"
        yield misread.transpose(np.argsort(order)), particulars


def _float16(tensor: WrongTensor, error: float) -> Explanation | None:
    """Errors of float16's size could be any noise, so the values must also be float16 numbers."""
    if tensor.operand.type is not F32:
        return None
    for places in tensor.sample, tensor.wrong:
        expected, actual = tensor.expected[places], tensor.actual[places]
        rounded = expected.astype(np.float16)
        size = np.abs(expected)
        slack = error * (size + min(1.0, size.max()))
        near = (actual == rounded) | (np.abs(actual - expected) <= slack)
        if not (near & (actual == actual.astype(np.float16))).all():
            return None
    # Small whole numbers are float16 numbers anyway.
    telling = (expected != rounded) | (actual != np.rint(actual))
    if np.unique(actual[telling][: tensor.sample.size]).size < 2:
        return None
    return Explanation(
        "float16 precision", "the wrong values are float16 numbers next to the expected ones"
    )


def _bfloat16(tensor: WrongTensor) -> Explanation | None:
    if tensor.operand.type is not F32:
        return None
    expected, actual = tensor.expected[tensor.wrong], tensor.stored[tensor.wrong]
    size = np.abs(expected)
    near = np.abs(actual - expected) <= _BFLOAT16_ERROR * (size + min(1.0, size.max()))
    # Numbers that are short anyway show nothing.
    telling = np.unique(actual[_shortened(expected, 7, 0.5) != expected]).size >= _FEWEST_ROUNDED
    if not (telling and (near & (actual == _shortened(actual, 7, 0))).all()):
        return None
    return Explanation(
        "bfloat16 precision", "the wrong values are bfloat16 numbers next to the expected ones"
    )


def _shortened(values: Array, bits: int, carry: float) -> Array:
    """As float32 with so many bits of fraction: rounded if `carry` is 0.5, and cut off if 0."""
    unit = 1 << 23 - bits
    stored = np.asarray(values, np.float32).view(np.uint32)
    return np.asarray((stored + np.uint32(unit * carry)) & np.uint32(2**32 - unit)).view(np.float32)


def _narrow_operands(case: Case, output: int, tensor: WrongTensor) -> Explanation | None:
    """Whether `ref` gives these values once the model's floats have lost their last bits."""
    errors = np.abs(tensor.actual - tensor.expected)
    is_slight = errors.max() <= _BFLOAT16_ERROR * np.abs(tensor.expected).max()
    if tensor.operand.type is not F32 or case.model.native or not is_slight:
        return None
    if tensor.variety(tensor.sample) < _FEWEST_ROUNDED:
        return None
    ten_bits = "TF32 precision", "10 bits of fraction, as in TF32 or float16"
    for (fault, words), bits in (ten_bits, 10), (("bfloat16 precision", "bfloat16's 7 bits"), 7):
        for what, carry in product(("inputs and constants", "constants"), (0.5, 0)):
            try:
                values = _with_fewer_bits(case, bits, carry, what != "constants")[output]
            except (InvalidModel, LoopTimeout, TooLarge, UnknownOperation):
                return None
            fits = values.shape == tensor.operand.shape
            if fits and np.abs(tensor.actual - values.ravel()).sum() <= _MOST_LEFT * errors.sum():
                how = "rounded" if carry else "cut"
                return Explanation(fault, f"the values are those of {what} {how} to {words}")
    return None


def _with_fewer_bits(case: Case, bits: int, carry: float, inputs_too: bool) -> list[Array]:
    def shortened(operand: Operand) -> Operand:
        if operand.type is not F32 or (values := operand.value) is None:
            return operand
        return replace(operand, data=_shortened(values, bits, carry).tobytes())

    main = replace(case.model.main, operands=tuple(map(shortened, case.model.main.operands)))
    inputs = map(shortened, case.inputs) if inputs_too else case.inputs
    return interpret(replace(case.model, main=main), [operand.value for operand in inputs])


def _offset_or_factor(tensor: WrongTensor) -> Explanation | None:
    sample = tensor.sample
    expected, actual = tensor.expected[sample], tensor.actual[sample]
    free = ~tensor.at_limit(expected) & ~tensor.at_limit(actual) & np.isfinite(actual - expected)
    places = sample[free]
    if not places.size or tensor.variety(places) < 3 or not tensor.values_tell(places, fitted=1):
        return None
    fits = [*_offsets(tensor, places), *_factors(tensor, places)]
    # Values that lie close together can fit both.
    return min(fits, key=lambda fit: fit[0])[1] if fits else None


def _offsets(tensor: WrongTensor, places: Array) -> Iterator[tuple[float, Explanation]]:
    operand = tensor.operand
    differences = np.sort(tensor.actual[places] - tensor.expected[places])
    offset = float(differences[places.size // 2])
    misfit = tensor.misfit(lambda at: _saturated(tensor, tensor.expected[at] + offset, at))
    if misfit is None and operand.type.limits:
        low, high = operand.type.limits
        span = high - low + 1
        misfit = tensor.misfit(lambda at: (tensor.expected[at] + offset - low) % span + low)
    if misfit is None:
        return
    particulars = f"the values are off by {offset:+.6g}"
    if operand.type.is_quantized and abs(offset) == abs(operand.zero_point):
        particulars += ", the size of the zero point"
    elif operand.type.itemsize == 1 and abs(offset) == 128:
        particulars += ", as between signed and unsigned bytes"
    yield misfit, Explanation("constant offset", particulars)


def _factors(tensor: WrongTensor, places: Array) -> Iterator[tuple[float, Explanation]]:
    zero = tensor.operand.zero_point
    expected, actual = tensor.expected[places] - zero, tensor.actual[places] - zero
    factor = float(expected @ actual / (expected @ expected))
    if not math.isfinite(factor) or np.ptp(actual) <= 2 * tensor.slack(actual).max():
        return

    def predict(at: Places) -> Array:
        return _saturated(tensor, (tensor.expected[at] - zero) * factor + zero, at)

    gain = max(1.0, abs(factor)) if tensor.operand.type.is_quantized else 1.0
    misfit = tensor.misfit(predict, gain)
    if misfit is not None and tensor.values_tell(places, fitted=1, gain=gain):
        digits = 6 if tensor.operand.type is F32 else 3
        yield (
            misfit,
            Explanation(
                "constant factor", f"the values are {factor:.{digits}g} times the expected ones"
            ),
        )


def _saturated(tensor: WrongTensor, values: Array, places: Places) -> Array:
    """Predicted values as an integer output would store them."""
    if tensor.operand.type.limits is None:
        return values
    low, high = tensor.operand.type.limits
    values = np.clip(np.rint(values), low, high)
    # An expected value at a limit may stand for any value past it.
    expected, actual = tensor.expected[places], tensor.actual[places]
    past = ((expected == high) & (actual > values)) | ((expected == low) & (actual < values))
    return np.where(past, actual, values)


def _activation_missing(tensor: WrongTensor, activation: int | None) -> Explanation | None:
    name = next((name for name, code in _ACTIVATIONS.items() if code == activation), None)
    if name is None:
        return None
    bounds = np.array(ACTIVATION_RANGES[_ACTIVATIONS[name]], np.float64)
    low, high = quantize(bounds, tensor.operand) if tensor.operand.type.is_quantized else bounds
    expected, actual = tensor.expected, tensor.actual
    unclamped = ((expected == low) & (actual < low)) | ((expected == high) & (actual > high))
    if not unclamped[tensor.wrong].all():
        return None
    clamped = (expected == low) | (expected == high)
    # Each error also has the one sign of two that fits, unless every value is the same.
    signs = tensor.wrong.size if np.ptp(expected) else 0
    if not tensor.places_tell(clamped, _BOUND_BITS, signs):
        return None
    return Explanation(
        "activation not applied", f"the wrong values are those that {name} would clamp"
    )


def _wrapped(tensor: WrongTensor) -> Explanation | None:
    limits = tensor.operand.type.limits
    if limits is None:
        return None
    saturated = tensor.at_limit(tensor.expected)
    # What overflows by a little comes back at the far end of the range.
    distances = np.abs(tensor.actual - tensor.expected)[tensor.wrong] / (limits[1] - limits[0])
    far = int(np.count_nonzero(distances > 0.5))
    if np.median(distances) < 0.25 or np.count_nonzero(~saturated) < 2:
        return None
    if not tensor.places_tell(saturated, _BOUND_BITS, 2 * max(0, 2 * far - distances.size)):
        return None
    return Explanation(
        "wrap-around instead of saturation", "only values at the type's limits are wrong"
    )


def _one_channel(tensor: WrongTensor, nchw: bool) -> Explanation | None:
    shape = tensor.operand.shape
    if len(shape) < 2:
        return None
    axis = 1 if nchw else len(shape) - 1
    channel = np.unravel_index(tensor.wrong[0], shape)[axis]
    region = np.zeros(shape, bool)
    np.moveaxis(region, axis, 0)[channel] = True
    if not tensor.places_tell(region.ravel(), _REGION_BITS, -math.log2(shape[axis])):
        return None
    return Explanation("errors in one channel", f"only channel {channel} of {shape[axis]} is wrong")


def _border(tensor: WrongTensor, nchw: bool) -> Explanation | None:
    shape = tensor.operand.shape
    if len(shape) != 4:
        return None
    axes = (2, 3) if nchw else (1, 2)
    height, width = (shape[axis] for axis in axes)
    index = np.unravel_index(tensor.wrong, shape)
    rows, columns = (index[axis] for axis in axes)
    near = np.minimum(rows, columns) + 1
    far = np.minimum(height - rows, width - columns)
    around = int(np.minimum(near, far).max())
    # Padding is the usual cause, and SAME padding may add to the far sides alone.
    for before, after in (0, int(far.max())), (int(near.max()), 0), (around, around):
        depth = max(before, after)
        if depth > max(1, min(height, width) // 4):
            continue
        region = np.ones(shape, bool)
        np.moveaxis(region, axes, (0, 1))[before : height - after, before : width - after] = False
        if tensor.places_tell(region.ravel(), _REGION_BITS):
            return Explanation(
                "errors on the border", f"all are within {depth} of the image's edge"
            )
    return None
