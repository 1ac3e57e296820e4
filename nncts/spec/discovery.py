"""Finds specs, models and test folders, and names them apart from where they lie."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cache
from pathlib import Path

from msgspec import Struct

from nncts.errors import UsageError, did_you_mean
from nncts.files import checkout_of

SUFFIX = ".mod.py"
MODEL_FORMATS = ("onnx", "tflite")
ONNX_NODE_TESTS = "onnx:node"
CASE_FILE = "case.json"
DATA_SETS = "test_data_set_"


class FileKind(StrEnum):
    SPEC = "spec"
    MODEL = "model"
    TEST_FOLDER = "test folder"
    ONNX_NODE_TESTS = "ONNX's node tests"


class SpecFile(Struct, frozen=True):
    path: Path
    id: str
    """The file's name, with only as many of its folders as tell it from the others in the run."""
    kind: FileKind = FileKind.SPEC

    @property
    def name(self) -> str:
        """The start of its cases' names."""
        name = self.id.rpartition("/")[2]
        if self.kind is FileKind.SPEC:
            return name.partition(".")[0]
        return name.rpartition(".")[0] if self.kind is FileKind.MODEL else name

    @property
    def origin(self) -> str:
        """Its place in its git checkout, or else its name with its nearest folders."""
        if self.kind is FileKind.ONNX_NODE_TESTS:
            return ONNX_NODE_TESTS
        path = self.path if self.path.name else self.path.resolve()
        return printable_path(_folder_origin(path.parent) + path.name)


@cache
def _folder_origin(given: Path) -> str:
    folder = given.resolve()
    if folder.is_relative_to(bundled_specs().resolve()):
        checkout: Path | None = bundled_specs().resolve().parent
    else:
        checkout = checkout_of(folder)
    # Android's and ONE's trees both end in specs/V1_2, and only the folder above differs.
    depth = 3 if folder.parent.name == "specs" else 2
    parts = folder.relative_to(checkout).parts if checkout else folder.parts[1:][-depth:]
    return "".join(f"{part}/" for part in parts)


def bundled_specs() -> Path:
    """The suite that ships with nncts: inside the package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "specs" if (package / "specs").is_dir() else package.parent / "specs"


def find_specs(paths: Sequence[Path]) -> list[SpecFile]:
    """What is at or under the paths, each once, in the order given and then by name.

    A folder search finds specs and test folders. A bare model counts only when it is named.
    """
    found: dict[str, Path] = {}
    for given in paths or [bundled_specs()]:
        if not (given.exists() or str(given) == ONNX_NODE_TESTS):
            near = did_you_mean(given.name, (path.name for path in given.parent.glob("*")))
            raise UsageError(f"{given}: no such file or folder", near)
        places = _walk(given, set()) if given.is_dir() else [(os.path.realpath(given), given)]
        for real, path in places:
            found.setdefault(real, path)
    files = list(found.values())
    return [SpecFile(path, id, _kind(path)) for path, id in zip(files, _ids(files), strict=True)]


def model_format(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _kind(path: Path) -> FileKind:
    if path.suffix.lower() == ".py":
        return FileKind.SPEC
    if path.is_dir():
        return FileKind.TEST_FOLDER
    if str(path) == ONNX_NODE_TESTS:
        return FileKind.ONNX_NODE_TESTS
    if model_format(path) in MODEL_FORMATS:
        return FileKind.MODEL
    if path.is_file() and b"\0" in _start_of(path):
        kinds = "a spec (*.mod.py), a model (*.onnx or *.tflite), or a folder of specs or tests"
        raise UsageError(f"{path}: nncts does not know this kind of file", f"name {kinds}")
    return FileKind.SPEC


def _start_of(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as stream:  # The loader reports it.
        return stream.read(4096)
    return b""


def _is_test_folder(names: Sequence[str]) -> bool:
    has_values = any(name == CASE_FILE or name.startswith(DATA_SETS) for name in names)
    return has_values and any(f"model.{format}" in names for format in MODEL_FORMATS)


def _walk(folder: Path, seen: set[str]) -> Iterator[tuple[str, Path]]:
    """Each spec's real path, with the path that led to it."""
    real = os.path.realpath(folder)
    if real in seen:  # A symbolic link that leads back up.
        return
    seen.add(real)
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError as error:
        raise UsageError(f"{folder}: cannot list this folder: {error.strerror}") from None
    if _is_test_folder([entry.name for entry in entries]):
        yield real, folder
    for entry in entries:
        # Hidden names are tools' own: .git, .venv, editors' locks, and macOS's "._" twins.
        if entry.name.startswith("."):
            continue
        if os.path.isdir(entry):  # noqa: PTH112
            yield from _walk(folder / entry.name, seen)
        elif entry.name.lower().endswith(SUFFIX):
            place = os.path.join(real, entry.name)  # noqa: PTH118
            yield os.path.realpath(place) if entry.is_symlink() else place, folder / entry.name


def _ids(files: Sequence[Path]) -> list[str]:
    parts = [Path(os.path.abspath(path)).parts for path in files]  # noqa: PTH100
    ids = [""] * len(files)
    unnamed, depth = list(range(len(files))), 1
    while unnamed:
        by_tail = defaultdict(list)
        for index in unnamed:
            ids[index] = printable_path("/".join(parts[index][-depth:]))
            by_tail[ids[index]].append(index)
        shared = [index for indices in by_tail.values() if indices[1:] for index in indices]
        unnamed = [index for index in shared if depth < len(parts[index])]
        depth += 1
    return ids


def printable_path(path: str | Path) -> str:
    """A path as valid text, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")
