"""Finds one of ONNX Runtime's execution providers: built in, or a vendor's plugin."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import onnxruntime as ort
from msgspec import Struct

from nncts.backends import vulkan
from nncts.backends.packages import PROVIDER_PACKAGES, install_command, provider_package
from nncts.backends.precision import Precision
from nncts.backends.runtime_options import choice, not_found, under
from nncts.errors import BackendUnavailable

CPU = "CPUExecutionProvider"
QNN = "QNNExecutionProvider"
WEBGPU = "WebGpuExecutionProvider"
_SUFFIX = "ExecutionProvider"
_DEVICE_TYPES = ("npu", "gpu", "cpu")
_SIMULATED_CHIP = "57"
"""SM8650. With no chip named, the simulator fails many float operations or gets them wrong."""
_REDUCED_PRECISION = {
    "CUDAExecutionProvider": "use_tf32",
    "TensorrtExecutionProvider": "trt_fp16_enable",
    "MIGraphXExecutionProvider": "migraphx_fp16_enable",
}
"""The option of each provider that, when on, lets it keep only 10 bits of a float32's fraction."""
_TRUTH = {"TensorrtExecutionProvider": ("False", "True")}

_registered: dict[Path, list[Any]] = {}
"""The devices of each plugin, which a process can register only once."""


class Provider(Struct, frozen=True):
    name: str
    options: dict[str, str]
    device: Any = None
    """A plugin's device. A built-in provider is chosen by its name."""

    @property
    def label(self) -> str:
        if self.device is None:
            return self.name
        hardware = self.device.device
        version = self.device.ep_metadata.get("version", "")
        return f"{self.name} {version}".strip() + f" on {hardware.vendor} {hardware.type.name}"

    @property
    def is_htp(self) -> bool:
        """Qualcomm's NPU, which computes float32 models in float16."""
        backend = self.options.get("backend_type") or self.options.get("backend_path", "htp")
        return self.name == QNN and "htp" in Path(backend).name.lower()

    def options_for(self, needed: Precision) -> tuple[dict[str, str], str]:
        """The options for a model, and the precision that they ask for, if there is a choice."""
        if (switch := _REDUCED_PRECISION.get(self.name)) is None:
            return self.options, Precision.FLOAT16 if self.is_htp else ""
        off, on = _TRUTH.get(self.name, ("0", "1"))
        options = {switch: on if needed is Precision.FLOAT16 else off, **self.options}
        reduced = options[switch].lower() in ("1", "true")
        return options, Precision.FLOAT16 if reduced else Precision.FLOAT32


def find_provider(options: Mapping[str, str]) -> Provider:
    settings = under(options, "provider")
    if (library := options.get("provider_library")) is not None:
        name = options.get("provider")
        return _plugin(Path(library), name and _full_name(name), settings, options)
    name = _full_name(options.get("provider", CPU))
    short_name = name.removesuffix(_SUFFIX).lower()
    if package := provider_package(short_name):
        plugin = import_module(package)
        if name == QNN and settings.keys().isdisjoint(("backend_path", "backend_type")):
            settings["backend_path"] = plugin.get_qnn_htp_path()
        return _plugin(Path(plugin.get_library_path()), plugin.get_ep_name(), settings, options)
    available = ort.get_available_providers()
    if name in available:
        if "device" in options:
            hint = "a built-in one has options of its own, such as provider.device_id"
            raise BackendUnavailable('the option "device" needs a plugin provider', hint)
        return Provider(name, settings)
    if short_name in PROVIDER_PACKAGES:
        package = PROVIDER_PACKAGES[short_name]
        hint = f"install it with: {install_command(short_name, package)}"
        raise BackendUnavailable(f"{name} needs the package {package}", hint)
    if name not in ort.get_all_providers():
        raise not_found("execution provider", name, available, ort.get_all_providers())
    hint = f"install one that has it, or name a provider_library; it has: {', '.join(available)}"
    raise BackendUnavailable(f"this build of ONNX Runtime lacks {name}", hint)


def _full_name(name: str) -> str:
    """In the runtime's own spelling, if it knows the provider."""
    full_name = name if name.lower().endswith("provider") else name + _SUFFIX
    known = [QNN, WEBGPU, *ort.get_all_providers(), *ort.get_available_providers()]
    return next((each for each in known if each.lower() == full_name.lower()), full_name)


def _plugin(
    library: Path, name: str | None, settings: dict[str, str], options: Mapping[str, str]
) -> Provider:
    if vulkan.driver_is_named():  # Unasked, a software driver would pass for the GPU.
        os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    library = library.absolute()
    if library not in _registered:
        earlier = len(ort.get_ep_devices())
        try:
            # Some providers take the name that they are registered under as their own.
            registered = name or (QNN if "providers_qnn" in library.name else library.stem)
            ort.register_execution_provider_library(registered, str(library))
        except Exception as error:
            problem = " ".join(str(error).split())
            raise BackendUnavailable(f'cannot load the provider "{library}": {problem}') from None
        _registered[library] = ort.get_ep_devices()[earlier:]
    devices = _registered[library]
    if not devices:
        hint = vulkan.NO_DRIVER_HINT if "webgpu" in library.name else "check the device's driver"
        raise BackendUnavailable(f"{name or library.name} finds no device", hint)
    if name:
        names = list(dict.fromkeys(device.ep_name for device in devices))
        devices = [d for d in devices if _full_name(d.ep_name).lower() == name.lower()]
        if not devices:
            raise not_found(f"provider in {library.name}", name, names)
    by_label: dict[str, Any] = {}
    for kind in _DEVICE_TYPES:
        of_kind = [device for device in devices if device.device.type.name.lower() == kind]
        by_label |= {f"{kind}.{n}" if n else kind: device for n, device in enumerate(of_kind)}
    device = by_label[choice(options, "device", list(by_label))]
    provider = Provider(device.ep_name, settings, device)
    is_simulated = provider.is_htp and device.device.type.name == "CPU"
    if is_simulated and settings.keys().isdisjoint(("soc_model", "htp_arch")):
        return Provider(provider.name, {**settings, "soc_model": _SIMULATED_CHIP}, device)
    return provider
