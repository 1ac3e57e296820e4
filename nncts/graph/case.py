"""A case: a model, its inputs and its expected outputs."""

import hashlib
import math
from operator import attrgetter

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from nncts.graph.info import Lifetimes, PackedCase
from nncts.graph.lifetimes import move_operands
from nncts.graph.model import Model, Operand


class Case(Struct, frozen=True, array_like=True, gc=False):
    name: str
    model: Model
    inputs: tuple[Operand, ...]
    """The main graph's inputs, with data; an omitted one has none."""
    expected: tuple[Operand, ...]
    """The main graph's outputs, with data; an ignored one has none."""
    expect_failure: bool = False
    distribution_tolerance: float = 0.0
    """If not 0, the output is a RANDOM_MULTINOMIAL sample; frequencies may be this far off."""
    variations: tuple[str, ...] = ()
    line: int = 0
    allows_unknown_shapes: bool = True
    """False if the spec opts out of running with its output shapes left unknown."""
    bounds: tuple[bytes, ...] = ()
    """Where nncts worked the expected values out: for each output, how far off each element may
    be, in float32. These take the place of the built-in tolerances."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Case).decode
_UNMOVED = Lifetimes()


def packed_body(case: Case) -> Raw:
    return Raw(_encode(case))


def unpack(packed: PackedCase) -> Case:
    """Decode a case and check that it holds together, or raise ValueError."""
    case = _decode(packed.body)
    check_structure(case.model)
    main = case.model.main
    values = {}
    for given, indices in (case.inputs, main.inputs), (case.expected, main.outputs):
        for operand, index in zip(given, indices, strict=True):
            declared = main.operands[index]
            if operand.type is not declared.type or operand.shape != declared.shape:
                raise ValueError("its values do not fit the model's inputs and outputs")
            if operand.data is not None:
                _check_size(operand, operand.data)
            values[index] = operand
    case = replace(case, name=packed.info.name, variations=packed.info.variations)
    if packed.lifetimes == _UNMOVED:
        return case
    try:
        main = move_operands(main, values, packed.lifetimes)
    except LookupError:
        raise ValueError("it moves an operand that cannot be moved") from None
    return replace(
        case,
        model=replace(case.model, main=main),
        inputs=tuple([values[index] for index in main.inputs]),
        expected=tuple([values[index] for index in main.outputs]),
    )


def check_structure(model: Model) -> None:
    """Raise ValueError unless every index and byte count in a decoded model is safe to use."""
    for graph in model.graphs:
        indices = [*graph.inputs, *graph.outputs]
        for operation in graph.operations:
            indices += operation.inputs + operation.outputs
        if max(indices, default=-1) >= len(graph.operands):
            raise ValueError("it refers to an operand that does not exist")
        for operand in graph.operands:
            role, data = operand.role, operand.data
            if (data is None) == (role == "constant"):
                raise ValueError("a constant has no data, or another operand has some")
            if data is not None:
                _check_size(operand, data)
            elif role == "subgraph" and operand.subgraph >= len(model.referenced):
                raise ValueError("it refers to a subgraph that does not exist")


def _check_size(operand: Operand, data: bytes) -> None:
    if len(data) != math.prod(operand.shape) * operand.type.itemsize:
        raise ValueError(f'the data of "{operand.name}" does not fit its shape')


_OPERAND_CONTENT = attrgetter(
    "type", "shape", "scale", "zero_point", "channel_scales", "data", "subgraph"
)
_OPERATION_CONTENT = attrgetter("type", "inputs", "outputs")


def fingerprint(case: Case) -> str:
    """A digest of what the case computes, blind to names and lines.

    Users' baselines store it, so what goes into it must never change.
    """
    graphs = [
        (
            list(map(_OPERAND_CONTENT, graph.operands)),
            list(map(_OPERATION_CONTENT, graph.operations)),
            graph.inputs,
            graph.outputs,
        )
        for graph in case.model.graphs
    ]
    values = [operand.data for operand in case.inputs + case.expected]
    content = graphs, values, case.model.relaxed, case.expect_failure
    operands = (operand for graph in case.model.graphs for operand in graph.operands)
    blocks = [(o.channel_axis, o.block_size) for o in operands if o.block_size]
    return _digest((content, blocks) if blocks else content)


def moved_fingerprint(unmoved: str, lifetimes: Lifetimes) -> str:
    """The fingerprint of a case whose operands are moved. It must never change either."""
    if lifetimes == _UNMOVED:
        return unmoved
    return _digest((unmoved, lifetimes.as_inputs, lifetimes.behind_add))


def _digest(content: object) -> str:
    return hashlib.blake2b(_encode(content), digest_size=5).hexdigest()
