"""Turns a model file or a test folder into a store and a list of cases."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from nncts.backends.references.chain import References
from nncts.convert.native.files import ModelSignature
from nncts.errors import UsageError
from nncts.graph.info import PackedCase
from nncts.models.folders import DataSet, onnx_node_tests, read_folder, read_model
from nncts.models.inputs import Guess, ModelInputs, alternatives
from nncts.models.listing import cases_of, content_digest, digest, packed_part
from nncts.models.parts import Part
from nncts.models.request import Listing, LoadRequest
from nncts.models.store import write_store
from nncts.models.trace import Node, Trace, trace
from nncts.spec.discovery import FileKind

Tracer = Callable[[ModelSignature, Sequence[object]], Trace]


def load(
    request: LoadRequest, references: References, on_node: Callable[[str], None] = lambda name: None
) -> Listing:
    """Raises UsageError with the cause, or InputError."""
    path = Path(os.fsdecode(request.path))
    tracer = partial(trace, references=references, deaths=request.deaths, on_node=on_node)
    if request.kind is FileKind.MODEL:
        signatures = read_model(path)
        inputs = ModelInputs(signatures, request.choices.inputs)
        traces = [
            (
                "/".join(filter(None, [request.name, each.name])),
                _on_valid_inputs(each, inputs, tracer),
            )
            for each in signatures
        ]
        return Listing(_stored(request, traces, []), data_files=signatures[0].data_files)
    is_folder = request.kind is FileKind.TEST_FOLDER
    data_sets = list(read_folder(path, request.name) if is_folder else onnx_node_tests())
    if not data_sets:
        raise UsageError("it holds no data set")
    as_models = [each for each in data_sets if request.choices.as_model and is_folder]
    traces = [(e.name, tracer(e.signature, e.inputs)) for e in as_models if not e.declined]
    return Listing(_stored(request, traces, data_sets))


def _on_valid_inputs(signature: ModelSignature, inputs: ModelInputs, tracer: Tracer) -> Trace:
    """A change to the guess stays if more nodes then run before one fails."""
    guess = Guess()
    values = inputs.values(signature, guess)
    best = tracer(signature, values)
    for change in alternatives():
        if best.is_sound:
            break
        other = inputs.values(signature, replace(guess, **change))
        if _contents(other) != _contents(values):
            traced = tracer(signature, other)
            if traced.is_sound or traced.sound_nodes > best.sound_nodes:
                guess, values, best = replace(guess, **change), other, traced
    return best


def _contents(arrays: Iterable[object]) -> list[object]:
    return [(getattr(each, "shape", None), getattr(each, "tobytes", bytes)()) for each in arrays]


def _stored(
    request: LoadRequest, traces: Sequence[tuple[str, Trace]], data_sets: Sequence[DataSet]
) -> list[PackedCase]:
    recorded = [(_untraced(each), each.recorded) for each in data_sets]
    write_store(Path(request.store), [*((traced, None) for _, traced in traces), *recorded])
    cases: list[PackedCase] = []
    first = 0
    for entry, (name, traced) in enumerate(traces):
        for case in cases_of(traced, name, request.store, entry):
            # Reports number the nodes of all signatures through.
            nodes = tuple(first + at for at in case.info.nodes)
            cases.append(replace(case, info=replace(case.info, nodes=nodes)))
        first += len(traced.nodes)
    cases += _recorded_cases(data_sets, request.store, len(traces))
    if not cases:
        raise UsageError("it has no node to test")
    return cases


def _untraced(data_set: DataSet) -> Trace:
    """The model as its file has it, with the values of its inputs and outputs alone."""
    model = data_set.signature.model
    operands = list(model.main.operands)
    values = [operand.value for operand in operands]
    given = zip(
        model.main.outputs + model.main.inputs, [*data_set.expected, *data_set.inputs], strict=False
    )
    for index, array in given:
        if array is not None:
            operands[index], values[index] = replace(operands[index], shape=array.shape), array
    main = replace(model.main, operands=tuple(operands))
    nodes = [Node(name, 0) for name in data_set.signature.node_names]
    return Trace(replace(model, main=main), nodes, values, set())


def _recorded_cases(data_sets: Sequence[DataSet], store: str, first: int) -> Iterator[PackedCase]:
    for entry, data_set in enumerate(data_sets, first):
        traced = _untraced(data_set)
        graph, recorded = traced.model.main, data_set.recorded
        contents = map(content_digest, graph.operands, traced.values)
        mark = digest(
            [each.native for each in graph.operations], list(contents), recorded.expect_failure
        )
        part = Part(entry, declined=data_set.declined)
        packed = packed_part(
            data_set.name, mark, graph, range(len(graph.operations)), (), store, part
        )
        yield replace(packed, info=replace(packed.info, expect_failure=recorded.expect_failure))
