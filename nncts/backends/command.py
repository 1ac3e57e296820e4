"""The `command` backend: a simulator that takes a model file and exits."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import numpy as np
from msgspec import Struct

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.buffers import require_raw_size
from nncts.backends.packages import require_converter
from nncts.backends.programs import command_words, start
from nncts.backends.refusals import LAST_EXIT_STATUS
from nncts.backends.runtime_options import choice
from nncts.convert.converted import FORMATS, Converted, convert
from nncts.errors import (
    BackendUnavailable,
    ConfirmedFailure,
    DriverCrash,
    DriverError,
    Rejected,
    RigFault,
    Unsupported,
)
from nncts.graph import npy
from nncts.graph.info import BackendInfo
from nncts.graph.model import MAX_ELEMENTS, Array, Model, Operand
from nncts.graph.types import OperandType
from nncts.ops.interpreter import DEFAULT_LOOP_TIMEOUT
from nncts.processes import describe_exit

_EXAMPLE = "sim {model} {inputs} {outputs}"
_REFUSALS = {"unsupported_exit": Unsupported, "rejected_exit": Rejected}
_MAX_FILE_BYTES = 8 * MAX_ELEMENTS


class SimulatorProgram(Struct, frozen=True):
    converted: Converted
    model: Model


class Command(Backend[SimulatorProgram]):
    known_options: ClassVar[Mapping[str, str]] = {
        "command": f"a template such as `{_EXAMPLE}`",
        "format": f"of the model file: {', '.join(FORMATS)}",
        "tensors": "the format of input and output files: raw (the default) or npy",
        "unsupported_exit": "the exit status by which the simulator declines a model",
        "rejected_exit": "the exit status by which it calls a model invalid",
        "buffers": "how many earlier outputs it can keep, as a board can: 0 to 4 (default: 1)",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        self._template = command_words(options, _EXAMPLE)
        _check_placeholders(self._template)
        if shutil.which(self._template[0]) is None:
            raise BackendUnavailable(f'cannot start "{self._template[0]}": no such program')
        self._format = choice({"format": "", **options}, "format", tuple(FORMATS))  # No default.
        self._tensors = choice(options, "tensors", ("raw", "npy"))
        self._refusals = _refusals(options)
        self.output_buffers = int(choice(options, "buffers", ("1", "0", "2", "3", "4")))
        require_converter(self._format)

    def describe(self) -> BackendInfo:
        return BackendInfo(runtime=self.options["command"])

    def convert(self, model: Model, inputs: Inputs) -> SimulatorProgram:
        return SimulatorProgram(convert(self._format, model, inputs), model)

    def prepare(self, program: SimulatorProgram) -> Prepared:
        return _Simulation(self, program)

    def simulate(self, program: SimulatorProgram, inputs: Inputs, folder: Path) -> list[Array]:
        converted, graph = program.converted, program.model.main
        model_file = folder / f"model.{self._format}"
        model_file.write_bytes(converted.content)
        input_files = self._files(folder, "input", len(converted.input_positions))
        output_files = self._files(folder, "output", converted.output_count)
        fed = list(zip(input_files, converted.feed(inputs), strict=True))
        for file, values in fed:
            if self._tensors == "npy":
                np.save(file, npy.storable(values))
            else:
                file.write_bytes(values.tobytes())
        files = {"{model}": [model_file], "{inputs}": input_files, "{outputs}": output_files}
        self._run(_filled(self._template, files))
        for file, values in fed:
            _read_back(file, values)
        operands = [graph.operands[index] for index in graph.outputs]
        return [_read(file, operand) for file, operand in zip(output_files, operands, strict=True)]

    def _files(self, folder: Path, stem: str, count: int) -> list[Path]:
        return [folder / f"{stem}{index}.{self._tensors}" for index in range(count)]

    def _run(self, words: list[str]) -> None:
        try:
            status = start(words, stdin=subprocess.DEVNULL, stdout=None).wait()
        except BackendUnavailable as error:
            raise RigFault(str(error)) from None
        if status:
            failure = ConfirmedFailure if status > LAST_EXIT_STATUS else DriverError
            kind = DriverCrash if status < 0 else self._refusals.get(status, failure)
            raise kind(f"{Path(words[0]).name}: {describe_exit(status)}")


class _Simulation(Prepared):
    def __init__(self, backend: Command, program: SimulatorProgram) -> None:
        self._backend, self._program = backend, program
        self.rewrites = program.converted.rewrites

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        if loop_timeout < DEFAULT_LOOP_TIMEOUT and self._program.model.has_loop:
            raise Unsupported("a simulator's command gets no loop timeout")
        # A new folder each time, so that no output of an earlier run can be taken for this one's.
        with tempfile.TemporaryDirectory(prefix="nncts-") as folder:
            return self._backend.simulate(self._program, inputs, Path(folder))


def _check_placeholders(template: Sequence[str]) -> None:
    for placeholder in "{model}", "{outputs}":
        if not any(placeholder in word for word in template[1:]):
            raise BackendUnavailable(f"the command has no {placeholder}", f"try: {_EXAMPLE}")
    for word in template:
        held = [name for name in ("{model}", "{inputs}", "{outputs}") if name in word]
        if len(held) > 1:
            raise BackendUnavailable(
                f"the command has {' and '.join(held)} in one word",
                f"give each a word of its own, as in: sh -c 'sim \"$@\"' {_EXAMPLE}",
            )


def _refusals(options: Mapping[str, str]) -> dict[int, type[Exception]]:
    refusals: dict[int, type[Exception]] = {}
    for option, kind in _REFUSALS.items():
        if (given := options.get(option)) is not None:
            if given not in map(str, range(1, 256)) or int(given) in refusals:
                raise BackendUnavailable(
                    f'the option "{option}" is "{given}", but needs a status of its own, 1 to 255'
                )
            refusals[int(given)] = kind
    return refusals


def _filled(template: Sequence[str], files: Mapping[str, Sequence[Path]]) -> list[str]:
    """A word with a placeholder is repeated for each of its files."""
    words = []
    for word in template:
        placeholder = next((name for name in files if name in word), None)
        if placeholder is None:
            words.append(word)
        else:
            words += [word.replace(placeholder, str(file)) for file in files[placeholder]]
    return words


def _read_back(file: Path, values: Array) -> None:
    """Pass on what the simulator wrote over an input. In both formats, the values come last."""
    with suppress(OSError):  # It may have tidied the file away.
        if file.is_file() and values.flags.writeable and 0 < values.nbytes <= file.stat().st_size:
            with file.open("rb") as stream:
                stream.seek(-values.nbytes, os.SEEK_END)
                values[...] = np.frombuffer(stream.read(), values.dtype).reshape(values.shape)


def _read(file: Path, operand: Operand) -> Array:
    if not file.is_file():
        raise ConfirmedFailure(f"the simulator wrote no {file.name}")
    size = file.stat().st_size
    if file.suffix == ".npy":
        return _read_npy(file, size, operand.type)
    require_raw_size(file.name, size, operand, "; use tensors=npy")
    return np.fromfile(file, operand.type.dtype).reshape(operand.shape)


def _read_npy(file: Path, size: int, type: OperandType) -> Array:
    if size > _MAX_FILE_BYTES:
        raise ConfirmedFailure(
            f"{file.name} has {size:,} bytes, past the limit of {_MAX_FILE_BYTES:,}"
        )
    try:
        return npy.read(file.read_bytes(), type)
    except Exception as error:  # NumPy lets through whatever parsing the header raises.
        raise ConfirmedFailure(f"{file.name} is no NumPy array file: {error}") from None
