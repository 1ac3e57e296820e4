"""Test folders: a model with recorded inputs and outputs, in nncts's layout or in ONNX's."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from nncts.backends.packages import require_converter
from nncts.convert.export import About
from nncts.convert.native.files import OPAQUE, ModelSignature
from nncts.convert.native.formats import file_format
from nncts.convert.native.operators import RANDOM, is_random
from nncts.errors import UsageError
from nncts.graph import npy
from nncts.graph.model import Array, Operand
from nncts.graph.types import BF16, F32
from nncts.models.store import Recorded
from nncts.spec.discovery import CASE_FILE, DATA_SETS, MODEL_FORMATS, model_format

_BFLOAT16_RTOL = 2**-6


class DataSet(Struct, frozen=True):
    name: str
    signature: ModelSignature
    inputs: Sequence[Any]
    expected: Sequence[Any]
    """None for an output whose values are free."""
    recorded: Recorded
    declined: str = ""


class _OnnxTolerance(Struct):
    """With the defaults of ONNX's own test runner, which reads others from `data.json`."""

    rtol: float = 1e-3
    atol: float = 1e-7


def read_model(path: Path) -> list[ModelSignature]:
    require_converter(model_format(path))
    if not path.is_file():
        raise UsageError("it is not a regular file")
    return file_format(model_format(path)).read(path)


def read_folder(folder: Path, name: str) -> Iterator[DataSet]:
    models = (folder / f"model.{format}" for format in MODEL_FORMATS)
    path = _inside(folder, next(path for path in models if path.exists()))
    try:
        signature = read_model(path)[0]
    except UsageError as error:
        raise type(error)(f"{path.name}: {error}", error.hint) from None
    if (folder / CASE_FILE).exists():
        yield _own_layout(folder, name, signature)
        return
    given = folder / "data.json"
    tolerance = _json(folder, given, _OnnxTolerance) if given.exists() else _OnnxTolerance()
    for data_set in _numbered(folder, DATA_SETS):
        operands = signature.model.main.operands
        inputs, expected = (
            _tensors(folder, data_set, kind, [operands[index] for index in indices])
            for kind, indices in (
                ("input", signature.model.main.inputs),
                ("output", signature.model.main.outputs),
            )
        )
        yield _onnx_data_set(f"{name}/{data_set.name}", signature, inputs, expected, tolerance)


def onnx_node_tests() -> Iterator[DataSet]:
    require_converter("onnx")
    import onnx
    from onnx.backend.test.loader import load_model_tests

    from nncts.convert.native.onnx_file import from_proto

    def array(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto):
            return onnx.numpy_helper.to_array(value)
        return np.asarray(value) if isinstance(value, np.generic | int | float) else value

    np.random.seed(0)  # The tests draw their values as they are generated.
    for test in load_model_tests(kind="node"):
        model = test.model or onnx.load(Path(test.model_dir or "", "model.onnx"))
        signature, tolerance = from_proto(model), _OnnxTolerance(test.rtol, test.atol)
        if not test.data_sets:  # Until ONNX 1.24 they were files.
            yield from read_folder(Path(test.model_dir or ""), test.name)
        for number, (inputs, expected) in enumerate(test.data_sets or ()):
            name = f"{test.name}/{number}" if number else test.name
            yield _onnx_data_set(
                name, signature, [*map(array, inputs)], [*map(array, expected)], tolerance
            )


def _inside(folder: Path, path: Path) -> Path:
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{path.name} is a link that leaves the folder")
    return path


def _numbered(folder: Path, prefix: str, suffix: str = "") -> list[Path]:
    pattern = re.compile(rf"{prefix}(\d+){re.escape(suffix)}")
    found = {int(m[1]): path for path in folder.iterdir() if (m := pattern.fullmatch(path.name))}
    return [found[number] for number in sorted(found)]


def _json(folder: Path, path: Path, type: type[Any]) -> Any:
    try:
        return msgspec.json.decode(_inside(folder, path).read_text("utf-8-sig"), type=type)
    except ValueError as error:
        raise UsageError(f"{path.name}: {error}") from None


def _tensors(folder: Path, data_set: Path, kind: str, operands: Sequence[Operand]) -> list[Any]:
    from nncts.convert.native.onnx_file import read_tensor

    paths = _numbered(data_set, f"{kind}_", ".pb")
    if len(paths) != len(operands):
        raise UsageError(
            f"{data_set.name} has {len(paths)} {kind}s, but the model has {len(operands)}"
        )
    return [
        None if operand.type is OPAQUE else read_tensor(_inside(folder, path))
        for path, operand in zip(paths, operands, strict=True)
    ]


def _onnx_data_set(
    name: str,
    signature: ModelSignature,
    inputs: Sequence[Any],
    expected: Sequence[Any],
    tolerance: _OnnxTolerance,
) -> DataSet:
    graph = signature.model.main
    operands = [graph.operands[index] for index in graph.inputs + graph.outputs]
    for operand, values in zip(operands, [*inputs, *expected], strict=True):
        if operand.type is OPAQUE:
            declined = f'"{operand.name}" is no tensor of real numbers'
            return DataSet(name, signature, [], [], Recorded([]), declined)
        _check_type(operand, values, f'{name}: "{operand.name}"')

    known = [operand.value for operand in graph.operands]
    for index, values in zip(graph.inputs, inputs, strict=True):
        known[index] = values
    called = partial(file_format("onnx").called, signature.model)
    if any(
        is_random(each, [known[index] for index in each.inputs]) or called(each) & RANDOM
        for each in graph.operations
    ):
        return DataSet(name, signature, [], [], Recorded([]), "its results are random")

    def bound(operand: Operand, values: Array) -> Array:
        if not operand.type.is_float:
            return np.zeros(values.shape, np.float32)
        rtol = max(tolerance.rtol, _BFLOAT16_RTOL) if operand.type is BF16 else tolerance.rtol
        sizes = np.nan_to_num(np.abs(values.astype(np.float64)), posinf=0)
        return np.asarray(tolerance.atol + rtol * sizes, np.float32)

    bounds = list(map(bound, operands[len(inputs) :], expected))
    return DataSet(name, signature, inputs, expected, Recorded(bounds))


def _check_type(operand: Operand, values: Array, what: str) -> None:
    if values.dtype != operand.type.dtype:
        raise UsageError(f"{what} holds {values.dtype}, but the model has {operand.type.dtype}")


def _own_layout(folder: Path, name: str, signature: ModelSignature) -> DataSet:
    about: About = _json(folder, folder / CASE_FILE, About)
    graph = signature.model.main

    def array(stem: str, operand: Operand) -> Array:
        path = _inside(folder, folder / f"{stem}.npy")
        content = path.read_bytes()
        try:
            values = npy.read(content, operand.type)
        except Exception as error:  # NumPy lets through whatever parsing the header raises.
            raise UsageError(f"{path.name} is no NumPy array file: {error}") from None
        _check_type(operand, values, path.name)
        return values

    inputs = [array(f"input_{n}", graph.operands[index]) for n, index in enumerate(graph.inputs)]
    expected, bounds = [], []
    for number, index in enumerate(graph.outputs):
        operand, stem = graph.operands[index], f"expected_{number}"
        values = array(stem, operand) if stem in about.tolerances else None
        expected.append(values)
        bound = np.zeros(0, np.float32)
        if values is not None:
            bound = (
                array(f"bound_{number}", replace(operand, type=F32)) if about.has_bounds else bound
            )
            if about.has_bounds and bound.shape != values.shape:
                raise UsageError(f"bound_{number}.npy has another shape than {stem}.npy")
        bounds.append(bound)
    signature = replace(signature, model=replace(signature.model, relaxed=about.relaxed))
    recorded = Recorded(
        bounds if about.has_bounds else [], about.must_be_rejected, about.references
    )
    is_checked = about.must_be_rejected or any(values is not None for values in expected)
    declined = "" if is_checked else "it has no expected values"
    return DataSet(about.case or name, signature, inputs, expected, recorded, declined)
