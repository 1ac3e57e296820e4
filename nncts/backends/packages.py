"""The runtimes' packages: which are installed, and whether they are new enough. Imports none.

The least versions are those of the extras in nncts's own metadata.
"""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from nncts.errors import BackendUnavailable

if TYPE_CHECKING:
    from importlib.metadata import Distribution

    from packaging.requirements import Requirement

PROVIDER_PACKAGES = {"qnn": "onnxruntime_qnn", "webgpu": "onnxruntime_ep_webgpu"}
"""ONNX Runtime's plugin providers that have an extra of their name."""
_PROVIDER_PREFIX = "onnxruntime_ep_"
_CONVERTERS = {
    "tflite": ("litert", "ai_edge_litert"),
    "onnx": ("onnxruntime", "onnx"),
    "pt2": ("executorch", "torch"),
}


def require(user: str, extra: str, modules: Sequence[str]) -> None:
    """Raise BackendUnavailable if a module that `user` needs is missing, or too old."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise BackendUnavailable(
            f"{user} needs {' and '.join(missing)}, from the extra nncts[{extra}]",
            f"install it with: {install_command(extra, *missing)}",
        )
    for module in modules:
        needed, found = _requirements(extra).get(module), _distribution(module)
        if needed and found and not needed.specifier.contains(_release(found), prereleases=True):
            raise BackendUnavailable(
                f"{user} needs {needed}, but {found.name} {found.version} is installed",
                f"upgrade it with: {install_command(extra)}",
            )


def require_converter(format: str) -> None:
    extra, module = _CONVERTERS[format]
    require(f'the format "{format}"', extra, [module])


def install_command(extra: str, *otherwise: str) -> str:
    """Installs the extra's packages beside this very nncts, wherever that came from."""
    import shlex

    wanted = [str(requirement) for requirement in _requirements(extra).values()]
    return shlex.join([sys.executable, "-m", "pip", "install", *(wanted or otherwise)])


def installed(module: str) -> str:
    """The name and version of the package that has the module."""
    found = _distribution(module)
    return f"{found.name} {found.version}" if found else ""


def provider_package(name: str) -> str:
    """The module of an installed plugin provider, by its short name; empty if there is none."""
    module = PROVIDER_PACKAGES.get(name, _PROVIDER_PREFIX + name)
    if not module.isidentifier() or find_spec(module) is None:
        return ""
    require(f'the provider "{name}"', name, [module])
    return module


def plugin_providers() -> list[str]:
    from pkgutil import iter_modules

    modules = {module.name for module in iter_modules()}
    others = sorted(module for module in modules if module.startswith(_PROVIDER_PREFIX))
    named = PROVIDER_PACKAGES | {module.removeprefix(_PROVIDER_PREFIX): module for module in others}
    return [
        f"-o provider={name}: {installed(module) or module}"
        for name, module in named.items()
        if module in modules
    ]


def litert_accelerators() -> list[str]:
    spec = find_spec("ai_edge_litert")
    if spec is None or spec.origin is None:
        return []
    folder = Path(spec.origin).parent
    found = {
        "gpu": [path.name for path in folder.glob("*LiteRt*Accelerator.*")],
        "npu": [path.name for path in folder.glob("vendors/*/dispatch/*LiteRtDispatch*")],
        "cpu": ["XNNPACK"],
    }
    return [f"-o accelerator={name}: {', '.join(sorted(v))}" for name, v in found.items() if v]


def _requirements(extra: str) -> "dict[str, Requirement]":
    """By the name of the module."""
    from importlib.metadata import requires

    from packaging.requirements import Requirement

    found = {}
    for line in requires("nncts") or []:
        text, _, marker = line.partition(";")
        if extra in marker.replace('"', "'").split("'"):
            requirement = Requirement(text)
            found[requirement.name.replace("-", "_")] = requirement
    return found


def _distribution(module: str) -> "Distribution | None":
    """None for a module that was built from source and never installed."""
    from importlib.metadata import PackageNotFoundError, distribution, packages_distributions

    try:
        return distribution(module)
    except PackageNotFoundError:
        # It may come under another name, as onnxruntime does in onnxruntime-gpu.
        names = packages_distributions().get(module)
        return distribution(min(names)) if names else None


def _release(found: "Distribution") -> str:
    """A nightly build counts as the release that it leads to."""
    from packaging.version import Version

    return Version(found.version).base_version
