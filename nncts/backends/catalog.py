"""Finds a backend by name, and starts it."""

import os
import sys
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from nncts.backends import packages
from nncts.errors import BackendUnavailable, did_you_mean

if TYPE_CHECKING:
    from nncts.backends.base import Backend

ENTRY_POINTS = "nncts.backends"
# The runtimes read these when they are imported.
NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}


class BuiltIn(Struct, frozen=True):
    target: str
    summary: str
    packages: tuple[str, ...] = ()
    """What it imports from the extra of its name."""
    extensions: Callable[[], list[str]] = list
    """Gives a line for each accelerator or provider that is installed for it."""


BUILT_IN = {
    "ref": BuiltIn("nncts.backends.ref:Reference", "NumPy reference kernels"),
    "litert": BuiltIn(
        "nncts.backends.litert:LiteRT",
        "LiteRT, an accelerator or a delegate",
        ("ai_edge_litert",),
        packages.litert_accelerators,
    ),
    "onnxruntime": BuiltIn(
        "nncts.backends.onnxruntime:OnnxRuntime",
        "ONNX Runtime, on any execution provider",
        ("onnxruntime", "onnx"),
        packages.plugin_providers,
    ),
    "openvino": BuiltIn(
        "nncts.backends.openvino:OpenVino", "OpenVINO, on any device", ("openvino", "onnx")
    ),
    "executorch": BuiltIn(
        "nncts.backends.executorch:ExecuTorch",
        "ExecuTorch with any partitioner, or eager PyTorch",
        ("executorch", "torch"),
    ),
    "onnx": BuiltIn(
        "nncts.backends.any_onnx:AnyOnnx", "any ONNX runtime that Python can call", ("onnx",)
    ),
    "tflite": BuiltIn(
        "nncts.backends.any_tflite:AnyTFLite",
        "any TFLite runtime that Python can call",
        ("ai_edge_litert",),
    ),
    "nnapi": BuiltIn("nncts.backends.nnapi:Nnapi", "a libneuralnetworks.so"),
    "exec": BuiltIn("nncts.backends.exec:Exec", "a program that speaks the driver protocol"),
    "command": BuiltIn("nncts.backends.command:Command", "a simulator that takes a model file"),
}


# A plugin for 0.1.0 may have one of these names, and ours must not earn passes in its place.
_ONCE_FREE = ("executorch", "onnx", "tflite")


def _entry_points() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def plugin_backends() -> dict[str, str]:
    """Without those that have a built-in name."""
    return {name: to for name, to in _entry_points().items() if name.lower() not in BUILT_IN}


def inventory() -> dict[str, str]:
    """A few lines on each backend, without starting any."""
    rows = {}
    for name, backend in BUILT_IN.items():
        try:
            packages.require(f'the backend "{name}"', name, backend.packages)
        except BackendUnavailable as error:
            rows[name] = f"{backend.summary}; unavailable: {error}\n{error.hint}"
        else:
            versions = ", ".join(filter(None, map(packages.installed, backend.packages)))
            lines = [f"{backend.summary}; {versions or 'available'}", *backend.extensions()]
            rows[name] = "\n".join(lines)
    return rows | {name: f"a plugin: {target}" for name, target in plugin_backends().items()}


def resolve(name: str, setups: Mapping[str, object] = {}) -> str:
    """The `module:Class` of a backend. `setups` only feeds the suggestion."""
    if ":" in name:
        return name
    if name.lower() in BUILT_IN:
        if name.lower() in _ONCE_FREE and (plugin := _entry_points().get(name)):
            hint = f"name the plugin as {plugin}, or rename its entry point to use ours"
            raise BackendUnavailable(f'both a plugin and a built-in backend are "{name}"', hint)
        name = name.lower()
        packages.require(f'the backend "{name}"', name, BUILT_IN[name].packages)
        return BUILT_IN[name].target
    plugins = plugin_backends()
    if name not in plugins:
        suggestion = did_you_mean(name, [*BUILT_IN, *plugins, *setups])
        hint = f"{suggestion} `nncts backends` lists them".strip()
        raise BackendUnavailable(f'no backend named "{name}"', hint)
    return plugins[name]


def import_plugin(module: str) -> ModuleType:
    """Import a module that the user named, which may lie in the working folder."""
    if not module.startswith("nncts.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return import_module(module)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise BackendUnavailable(f'cannot import "{module}": {problem}') from error


def backend_class(name: str) -> "type[Backend[Any]]":
    from nncts.backends.base import Backend

    os.environ.update(NO_TELEMETRY)
    module, _, attribute = resolve(name).partition(":")
    found = getattr(import_plugin(module), attribute, None)
    if not (isinstance(found, type) and issubclass(found, Backend)):
        raise BackendUnavailable(f'"{module}" has no subclass of Backend named "{attribute}"')
    return found


def start_backend(name: str, options: Mapping[str, str]) -> "Backend[Any]":
    kind = backend_class(name)
    for key in options:
        if not any(fnmatchcase(key, known) for known in kind.known_options):
            known = ", ".join(kind.known_options) or "none"
            hint = did_you_mean(key, kind.known_options) or f"its options: {known}"
            raise BackendUnavailable(f'the backend "{name}" has no option "{key}"', hint)
    return kind(options)
