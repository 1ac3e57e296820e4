"""A finished draft as a model, with its values narrowed to their types."""

from array import array
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.rounding import round_to
from nncts.spec.draft import Draft, Slot
from nncts.spec.language.operands import SymmPerBlockQuantParams
from nncts.spec.language.place import RunningSpec, SpecError
from nncts.spec.messages import Problem

Report = Callable[[Problem], None]
_FEW = 100


def encode(draft: Draft, report: Report) -> tuple[Model, tuple[Operand, ...], tuple[Operand, ...]]:
    """The model, its inputs and its expected outputs."""
    referenced: dict[Draft, Graph] = {}
    main = _graph(draft, referenced, report)
    slots = list(draft.slots.values())
    inputs = tuple([_encoded(slots[index], report)[1] for index in main.inputs])
    expected = tuple([_encoded(slots[index], report)[1] for index in main.outputs])
    model = Model(main, tuple(referenced.values()), draft.relaxed, RunningSpec.beyond_standard)
    return model, inputs, expected


def encode_bounds(draft: Draft, bounds: Mapping[Any, Any], line: int) -> tuple[bytes, ...]:
    """As a case has them."""
    outputs = [slot for slot in draft.slots.values() if slot.role == "output"]
    if strays := bounds.keys() - {slot.source for slot in outputs}:
        raise SpecError(f'operand "{min(strays)}" has a bound, but is no output', line)
    encoded = []
    for slot in outputs:
        size = slot.type.GetNumberOfElements()
        given = bounds.get(slot.source, 0 if slot.values is None else None)
        try:
            values = np.broadcast_to(np.array(given, np.float32).ravel(), size)
            if not (values >= 0).all():
                raise ValueError(given)
        except (TypeError, ValueError, OverflowError):
            needed = f"a bound of 0 or more, or one for each of its {size} elements"
            raise SpecError(f'output "{slot.source}" needs {needed}', line) from None
        encoded.append(values.tobytes())
    return tuple(encoded)


def _graph(draft: Draft, referenced: dict[Draft, Graph], report: Report) -> Graph:
    operands: list[Operand] = []
    inputs, outputs, indices = [], [], {}
    for key, slot in draft.slots.items():
        operand = (slot.encoded or _encoded(slot, report))[0]
        indices[key] = index = len(operands)
        if slot.role == "input":
            inputs.append(index)
        elif slot.role == "output":
            outputs.append(index)
        elif slot.subgraph is not None:
            if slot.subgraph not in referenced:
                referenced[slot.subgraph] = _graph(slot.subgraph, referenced, report)
            operand = replace(operand, subgraph=list(referenced).index(slot.subgraph))
        operands.append(operand)
    index_of = indices.__getitem__
    operations = [
        Operation(
            operation.type,
            tuple(map(index_of, operation.inputs)),
            tuple(map(index_of, operation.outputs)),
            operation.line,
        )
        for operation in draft.operations
    ]
    return Graph(tuple(operands), tuple(operations), tuple(inputs), tuple(outputs))


def _encoded(slot: Slot, report: Report) -> tuple[Operand, Operand]:
    if slot.encoded is not None:
        return slot.encoded
    type, channels = slot.type, slot.type.extraParams
    axis = block_size = 0
    if isinstance(channels, SymmPerBlockQuantParams):
        axis, block_size = channels.channelDim, channels.blockSize
        axis += len(type.dimensions) if axis < 0 else 0
    elif channels is not None and channels.hide:
        channels = None
    elif channels is not None:
        axis = int(channels.channelDim)
    full = Operand(
        slot.source.name,
        type.type,
        tuple(type.dimensions),
        slot.role,
        type.scale and array("f", [type.scale])[0],
        type.zeroPoint,
        tuple(array("f", channels.scales)) if channels else (),
        axis,
        None if slot.values is None else _narrowed(slot, slot.values, report).tobytes(),
        line=slot.source.line,
        block_size=block_size,
    )
    in_graph = full if full.data is None or slot.role == "constant" else replace(full, data=None)
    slot.encoded = in_graph, full
    return slot.encoded


def _narrowed(slot: Slot, values: Array, report: Report) -> Array:
    type = slot.type.type
    if type.is_float and type.code is None:
        stored = round_to(values, type)
        _report_any(slot, np.isfinite(values) & ~np.isfinite(stored), "overflows", report, True)
        return stored
    if type.is_float:
        try:
            return _as_floats_strictly(values, type.dtype)
        except FloatingPointError:
            stored = _as_floats(values, type.dtype)
            _report_any(slot, np.isinf(stored) & ~np.isinf(values), "overflows", report, True)
            return stored
    stored = values.astype(type.dtype, copy=False)
    # NumPy's first comparison in a fresh process is slow, and most specs can do without one.
    unchanged = values.size <= _FEW and stored.tolist() == values.tolist()
    if not unchanged and np.count_nonzero(stored != values):
        low, high = type.limits or (0, 1)
        outside = ~((values > low - 1) & (values < high + 1))
        _report_any(slot, outside, "is out of the range of", report, type.limits is None)
        _report_any(slot, (stored != values) & ~outside, "loses its fraction in", report, True)
    return stored


def _as_floats(values: Array, dtype: str) -> Array:
    # Android writes a float16 as a float32 literal, so it is rounded twice.
    return values.astype(np.float32, copy=False).astype(dtype, copy=False)


_as_floats_strictly = np.errstate(over="raise")(_as_floats)


def _report_any(slot: Slot, wrong: Array, verb: str, report: Report, warning: bool) -> None:
    if slot.values is not None and wrong.any():
        index = int(np.argmax(wrong))
        value = f"{slot.values.flat[index]:g} at position {index}"
        message = f'operand "{slot.source}" has {value}, which {verb} {slot.type.type}'
        report(Problem(slot.line, message, warning))
