"""The files of code behind a Python backend or plugin, found without running any of it."""

import re
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

# Python and native libraries. A package's folder may also hold specs, logs and results.
_CODE = re.compile(r".*(?:(?<!\.mod)\.py|\.pyd|\.dll|\.dylib|\.so(?:\.\d+)*)")
_IMPORT = re.compile(r"^[ \t]*(?:from +(\w[\w.]*) +import\b[ (]*(\w*)|import +([\w., ]+))", re.M)
_STANDARD_LIBRARY = Path(re.__file__).parents[1]
_INSTALLED = "site-packages", "dist-packages"


def module_files(module: str, folders: Sequence[str]) -> dict[str, Path]:
    """Its whole package and, unless it is installed, what that imports from the same folder.

    The keys are the same wherever that folder lies.
    """
    top = module.partition(".")[0]
    # The second finds an editable installation.
    spec = top.isidentifier() and (PathFinder.find_spec(top, list(folders)) or find_spec(top))
    if not spec or Path(spec.origin or "").parent == _STANDARD_LIBRARY:
        return {}
    found: dict[str, Path] = {}
    for place in spec.submodule_search_locations or filter(None, [spec.origin]):
        home, waiting, seen = Path(place).absolute().parent, {module}, set()
        while waiting:
            seen.add(name := waiting.pop())
            for path in _package(name, home):
                key = path.relative_to(home).as_posix()
                if key not in found and path.suffix == ".py" and home.name not in _INSTALLED:
                    waiting |= set(_imports(path)) - seen
                found[key] = path
    return found


def _package(module: str, home: Path) -> list[Path]:
    """The code of the outermost package that has the module, or else the module alone."""
    folder = home
    for part in module.split("."):
        spec = PathFinder.find_spec(part, [str(folder)])
        if spec is None:
            break
        if spec.submodule_search_locations is not None:
            folder /= part
        if spec.origin:  # A namespace has none.
            files = [Path(spec.origin)] if folder == home else folder.rglob("*")
            return [path for path in files if _CODE.fullmatch(path.name) and path.is_file()]
    return []


def _imports(path: Path) -> Iterator[str]:
    try:
        source = path.read_text("utf-8-sig", errors="replace")
    except OSError:
        return
    for package, member, listed in _IMPORT.findall(source):
        names = [f"{package}.{member}"] if package else re.findall(r"(?:^|,) *([\w.]+)", listed)
        yield from (name for name in names if name.partition(".")[0] != "nncts")
