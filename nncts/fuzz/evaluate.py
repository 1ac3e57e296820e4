"""Completes a random call with the reference kernels: its outputs, and how far to trust them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.errors import InvalidModel
from nncts.fuzz import conditioning, numbers, special
from nncts.fuzz.choices import MOST_ELEMENTS, Discard, IllConditioned
from nncts.fuzz.random_call import RandomCall
from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import F8_E4M3, F8_E5M2, F32, Kind, Role
from nncts.ops.declaration import Arg, Rounding
from nncts.ops.interpreter import compute, interpret
from nncts.ops.tensor import Tensor

# Of the real range of an output, how much its quantization covers.
_COVERED = {1.0: 6, 2.0: 2, 0.5: 2}
_TURNS_FOR_A_SUM = 4
"""In any one of them, the errors of its terms may happen to cancel."""
_STAGES_FOR_A_STEP = 4
"""The noise of so many roundings is a whole step, by which an input's error may tip a float8."""
_LARGEST_RESULT = 30000
"""Well inside float16."""


class DrawnOperand(Struct, eq=False):
    """An operand of the graph in the making."""

    tensor: Tensor
    stages: float = 0
    """For an operation's result, how many roundings in a row its bound must allow for."""
    versions: tuple[Array, ...] = ()
    """The result as computed from its inputs' `perturbations`, if they have any."""
    perturbations: tuple[Array, ...] = ()
    """Once a result is used: two versions, as far off as a sound driver's may be either way."""
    drift: float = 0
    perturbed_drift: float = 0
    """How far its `versions` and its `perturbations` are off, as a share of its largest value."""
    ignored: bool = False


def results(
    call: RandomCall, inputs: Mapping[str, DrawnOperand], half: bool
) -> dict[str, DrawnOperand]:
    """The call's outputs by name. `half` says that float32 has the tolerance of float16."""
    tensors = [value.tensor for value in inputs.values()]
    outputs = _outputs(call, tensors)
    model = _model(call, [tensor.operand for tensor in tensors], outputs)
    computed = _compute(model, [tensor.data for tensor in tensors])
    has_any_size = (call.op.rounding is Rounding.NONE or call.is_scaled) and not half
    values = {}
    for operand, data in zip(outputs, computed, strict=True):
        if call.special:
            _check_special(call, data, model, tensors)
        if data.size or call.special != special.EMPTY:
            _check_usable(data, bool(call.special) or (has_any_size and operand.type is F32))
        tensor = Tensor(replace(operand, shape=data.shape), data)
        values[operand.name] = DrawnOperand(
            tensor, _stages(call, operand, inputs), ignored=operand.name in call.ignored
        )
    _check_conditioning(call, model, inputs, list(values.values()), half)
    return values


def _stages(call: RandomCall, output: Operand, inputs: Mapping[str, DrawnOperand]) -> float:
    """Bounds know the sums of a plain product, but not those inside a softmax or an LSTM."""
    if output.type in (F8_E4M3, F8_E5M2) and any(value.stages for value in inputs.values()):
        return _STAGES_FOR_A_STEP
    hides_sums = output.type.is_float and call.op.rounding is Rounding.APPROXIMATE
    return (conditioning.growth(call.terms) if hides_sums else 1) + 2 * (call.stages - 1)


def _check_usable(data: Array, may_be_huge: bool = False) -> None:
    # A size of 0 would declare an unknown dimension.
    if not 0 < data.size <= MOST_ELEMENTS:
        raise Discard(f"a result has {data.size} elements")
    if (
        data.dtype.kind not in "biu"
        and not may_be_huge
        and not np.abs(data.astype(np.float64)).max() <= _LARGEST_RESULT
    ):
        raise IllConditioned("a result is huge, or no number")


def _check_special(call: RandomCall, data: Array, model: Model, inputs: Sequence[Tensor]) -> None:
    """An activation must not hide a NaN, or clamp it."""
    if call.takes("activation"):
        given = dict(zip(call.args, (tensor.data for tensor in inputs), strict=True))
        given["activation"] = np.zeros_like(given["activation"])
        (data,) = _compute(model, list(given.values()))
    call.require(special.is_defined(call.special, data))


def _check_conditioning(
    call: RandomCall,
    model: Model,
    inputs: Mapping[str, DrawnOperand],
    outputs: list[DrawnOperand],
    half: bool,
) -> None:
    """Compute the call again from inputs that are a little off, and set the outputs' `versions`."""
    inexact = any(value.perturbations for value in inputs.values())
    # Truth values and indices of exact inputs are exact, however close the call is.
    rounds = not call.exact and any(output.tensor.type.is_float for output in outputs)
    # In full precision, bounds cover whatever plain arithmetic makes of its inputs.
    is_full = not half and all(output.tensor.type is F32 for output in outputs)
    rounds &= call.op.rounding is Rounding.APPROXIMATE or not (is_full or bool(call.special))
    rounded = {
        name
        for name, value in inputs.items()
        if rounds and value.tensor.type.is_float and value.tensor.type.is_tensor
        if value.tensor.data.size and name not in call.fixed
    }

    # Partial sums grow with their length, and so does what each addition loses.
    units = conditioning.growth(call.terms)

    def perturbed_input(name: str, turn: int) -> Array | None:
        value = inputs[name]
        if value.tensor.operand.role is Role.OMITTED:
            return None
        if value.perturbations:
            return value.perturbations[turn % 2]
        data = value.tensor.data
        return (
            conditioning.perturbed(data, f"{name}{turn}", units, half) if name in rounded else data
        )

    turns = max(_TURNS_FOR_A_SUM if rounded and call.terms > 1 else bool(rounded), 2 * inexact)
    (operation,) = model.main.operations
    runs = [
        compute(model, operation, [perturbed_input(name, turn) for name in inputs], validates=False)
        for turn in range(turns)
    ]
    if not runs:
        return
    inherited = max(value.perturbed_drift for value in inputs.values())
    for position, output in enumerate(outputs):
        tensor, versions = output.tensor, [run[position] for run in runs]
        if inexact:
            output.drift = drift = conditioning.drift(tensor, versions)
            is_fair = not drift if call.exact else conditioning.follows_smoothly(drift, inherited)
        else:
            stages = max(output.stages, units if tensor.type.is_float else 1)
            is_fair = all(conditioning.is_stable(tensor, v, stages, half) for v in versions)
        if not is_fair:
            raise IllConditioned("rounding moves a result past its tolerance")
        output.versions = tuple(versions[:2]) if inexact else ()


def _outputs(call: RandomCall, inputs: Sequence[Tensor]) -> list[Operand]:
    variants = list(call.op.outputs.variants())
    args: dict[str, Arg] = {}
    for arg in variants[call.integer("call.optional_outputs", 0, len(variants) - 1)]:
        names = [f"{arg.name}_{index}" for index in range(call.output_count)]
        args |= dict.fromkeys(names if arg.repeated else [arg.name], arg)
    outputs = []
    for name, arg in args.items():
        type = call.type_of(name, arg)
        scale, zero_point = call.required_quantization(name, arg, type) or (0.0, 0)
        if type in (F8_E4M3, F8_E5M2) and call.op.name == "QUANTIZE":
            scale = call.pick(f"{name}.scale", (0.0, 0.5, 4.0, 2**-6))
        outputs.append(Operand(name, type, (), Role.INTERNAL, scale, zero_point))
    unsettled = [operand.type.is_quantized and not operand.scale for operand in outputs]
    may_overflow = call.type.kind is Kind.INTEGER and any(o.type is call.type for o in outputs)
    if not (any(unsettled) or may_overflow):
        return outputs
    real = _in_real_numbers(call, inputs, outputs)
    if real and may_overflow:
        # Float32 only estimates a wide integer, so those keep to half their range.
        low, high = (end // (1 + (call.type.bits >= 32)) for end in call.type.limits or (0, 0))
        call.require(all(((low <= values) & (values <= high)).all() for values in real))
    return [
        _fitted(call, operand, inputs, real[position] if real else None)
        if unsettled[position]
        else operand
        for position, operand in enumerate(outputs)
    ]


def _in_real_numbers(
    call: RandomCall, inputs: Sequence[Tensor], outputs: Sequence[Operand]
) -> list[Array] | None:
    """What the call gives in float32, if the operation has such a form."""
    as_floats = {
        name
        for name, arg in call.args.items()
        if not call.type.is_float and arg.allowed(F32) == (F32,)
    }
    operands = [
        Operand(name, F32, tensor.shape, tensor.operand.role)
        if name in as_floats
        else tensor.operand
        for name, tensor in zip(call.args, inputs, strict=True)
    ]
    data = [
        call.real(name).astype(np.float32) if name in as_floats else tensor.data
        for name, tensor in zip(call.args, inputs, strict=True)
    ]
    real_outputs = [
        Operand(o.name, F32, (), o.role) if o.type.is_quantized or o.type is call.type else o
        for o in outputs
    ]
    try:
        return _compute(_model(call, operands, real_outputs), data)
    except InvalidModel:
        return None


def _fitted(
    call: RandomCall, output: Operand, inputs: Sequence[Tensor], real: Array | None
) -> Operand:
    real = inputs[0].real if real is None else real
    _check_usable(real)
    low, high = float(real.min()), float(real.max())
    least, most = output.type.limits or (0, 1)
    found = call.shared_quantization(output.type)
    if found is None or not (
        2 * (least - found[1] - 1) <= low / found[0] <= high / found[0] <= 2 * (most - found[1] + 1)
    ):
        # Steps far finer than the inputs' would only magnify the rounding of a sound driver.
        scales = [tensor.scale for tensor in inputs if tensor.type.is_quantized and tensor.scale]
        finest = min(scales, default=2**-7) / 4
        finest = max(finest, math.prod(scales[:2]) * 1.01) if len(scales) > 1 else finest
        share = call.choices.pick(f"{output.name}.covers", [*_COVERED], [*_COVERED.values()])
        found = numbers.fitted(call.choices, output.name, output.type, (low, high), finest, share)
    return replace(output, scale=found[0], zero_point=found[1])


def _model(call: RandomCall, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> Model:
    """One operation, all of whose operands are the model's inputs and outputs."""
    given = tuple(range(len(inputs)))
    made = tuple(range(len(inputs), len(inputs) + len(outputs)))
    graph = Graph((*inputs, *outputs), (Operation(call.op.name, given, made),), given, made)
    return Model(graph, beyond_standard=call.beyond_standard)


def _compute(model: Model, inputs: Sequence[Array]) -> list[Array]:
    given = zip(inputs, model.main.operands, strict=False)
    return interpret(model, [None if each.role is Role.OMITTED else data for data, each in given])
