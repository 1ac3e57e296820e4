"""The paths that a run named, in the form that they take on another machine."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePath

from nncts.files import checkout_of, real_path
from nncts.results.records import Run, SpecRecord, WorkingFolder
from nncts.spec.discovery import ONNX_NODE_TESTS, SUFFIX, bundled_specs

# In the words after these, a path is one on another machine, or in a container.
_REMOTE = re.compile(r"(?<![\w.-])(?:ssh|adb|docker|podman|kubectl)\s")


def is_in_bundled_suite(spec: SpecRecord) -> bool:
    """Whether a run without a path finds it, as it would no other file that lies there."""
    return spec.bundled and spec.origin.endswith(SUFFIX) and "/." not in spec.origin


def split_input(value: str) -> tuple[str, str]:
    """The name and the path in a value of `--input`. An .npz file has its own names."""
    name, _, path = ("", "", value) if value.lower().endswith(".npz") else value.partition("=")
    return name, path


def moved_input(value: str, move: Callable[[str], object]) -> str:
    _, path = split_input(value)
    return value.removesuffix(path) + str(move(path)) if path else value


class PortablePaths:
    """Gives paths from the top of the run's checkout, or else from its working folder.

    If the backend relies on the working folder, they start there, and `subfolder` says where that
    is. With `for_here`, a path that only works in this process's folder beats one that does not.
    """

    def __init__(self, run: Run, for_here: bool = False) -> None:
        start = run.conditions.working_folder or _guessed_folder(run, for_here)
        self._folder, checkout = start.path, start.checkout
        if for_here and start.path == str(Path.cwd()) and not _is_within(start.path, checkout):
            checkout = ""
        self._top = checkout or start.path
        self._base = start.path if start.needed else self._top
        self.subfolder = os.path.relpath(self._base, self._top) if self._base != self._top else ""

    def path(self, given: str) -> str:
        """An absolute path stays so if it leads out of the checkout."""
        if not PurePath(given).is_absolute():
            if self._folder == self._base or given == ONNX_NODE_TESTS:
                return given
            return os.path.relpath(PurePath(self._folder, given), self._base)
        path = Path(given)
        for spelling in given, str(real_path(path.parent) / path.name):
            if _is_within(spelling, self._top):
                return os.path.relpath(spelling, self._base)
        return given

    def from_top(self, given: str) -> str:
        return os.path.normpath(PurePath(self.subfolder, self.path(given)))

    def path_of_this_process(self, given: Path) -> str:
        """For a file that is named now, which may be in another clone than the run was."""
        here = _this_folder()
        absolute, top = str(PurePath(here.path, given)), here.checkout or here.path
        if not _is_within(absolute, self._top) and _is_within(absolute, top):
            return self.path(str(PurePath(self._top, os.path.relpath(absolute, top))))
        return self.path(absolute if here.path != self._folder else str(given))

    def in_text(self, text: str) -> str:
        """For an option's value, which may be a path, or a command with paths among its words."""
        if self._top == os.sep:
            return text
        remote = _REMOTE.search(text)
        end = remote.end() if remote else len(text)
        top = os.path.relpath(self._top, self._base)
        inside = re.compile(rf"(?<![^\s=,\"']){re.escape(self._top)}(?![^/\s,\"'])")
        return inside.sub(lambda _: top, text[:end]) + text[end:]

    def found_here(self, given: str) -> Path:
        """Where the file is on this machine: in this checkout, if it has it."""
        here, portable = _this_folder(), self.from_top(given)
        if here.path == self._folder or PurePath(portable).is_absolute():
            places = [given, portable]
        else:
            places = [os.path.relpath(PurePath(here.checkout or here.path, portable)), given]
        places.append(str(PurePath(self._folder, given)))
        return Path(next(filter(os.path.exists, places), places[0]))

    def spec_here(self, spec: SpecRecord) -> Path:
        if spec.bundled and (ours := bundled_specs().parent / spec.origin).exists():
            return ours
        return self.found_here(spec.path)


def _this_folder() -> WorkingFolder:
    return WorkingFolder(str(Path.cwd()), str(checkout_of(Path.cwd()) or ""))


def _is_within(path: str, folder: str) -> bool:
    """The root of the file system is nobody's checkout."""
    return folder not in ("", os.sep) and PurePath(os.path.normpath(path)).is_relative_to(folder)


def _guessed_folder(run: Run, for_here: bool) -> WorkingFolder:
    """Release 0.1.0 stored none, but a spec's path without its origin is its checkout."""
    specs = [spec for spec in run.suite.values() if spec.path and not spec.bundled]
    tops = {spec.path.removesuffix(f"/{spec.origin}") for spec in specs}
    top = Path(*tops)
    is_known = len(tops) == 1 and top.is_absolute() and str(top) != specs[0].path
    if is_known and (not os.path.exists(top) or (checkout_of(top) == top and not for_here)):  # noqa: PTH110
        return WorkingFolder(str(top), str(top))
    return WorkingFolder(str(Path.cwd()))
