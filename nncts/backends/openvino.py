"""OpenVINO, on any device."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar

from nncts.backends.base import Inputs, Prepared
from nncts.backends.catalog import NO_TELEMETRY
from nncts.backends.onnx_program import OnnxBackend, OnnxProgram, not_found
from nncts.backends.openvino_refusals import classify
from nncts.errors import BackendUnavailable, Unsupported
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model
from nncts.graph.types import F16, F32
from nncts.ops.interpreter import DEFAULT_LOOP_TIMEOUT

os.environ.update(NO_TELEMETRY)

import openvino as ov

_PRECISION = "INFERENCE_PRECISION_HINT"
_DEFAULTS = {"INFERENCE_NUM_THREADS": "1", "ENABLE_CPU_PINNING": "NO"}
"""For a device that has them. Each worker would otherwise take, and pin, every core."""


class OpenVino(OnnxBackend):
    known_options: ClassVar[Mapping[str, str]] = {
        "device": "the device under test, such as GPU.1 or NPU (default: CPU)",
        "config.*": f"a property of that device, such as config.{_PRECISION}",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        self._core = ov.Core()
        self._device = self._find_device(options.get("device", "CPU"))
        self.on_cpu = self._device == "CPU"
        properties = self._core.get_property(self._device, "SUPPORTED_PROPERTIES")
        config = {
            key.removeprefix("config."): value
            for key, value in options.items()
            if key.startswith("config.")
        }
        self._sets_precision = _PRECISION in properties and _PRECISION not in config
        defaults = {name: value for name, value in _DEFAULTS.items() if name in properties}
        for name, value in (defaults | config).items():
            try:
                self._core.set_property(self._device, {name: value})
            except RuntimeError as error:
                if name not in properties:
                    writable = [key for key, access in properties.items() if access == "RW"]
                    raise not_found(f"{self._device} property", name, writable) from None
                problem = str(error).strip().splitlines()[-1]
                raise BackendUnavailable(f'"config.{name}" is refused: {problem}') from None

    def _find_device(self, name: str) -> str:
        """Only a real device: AUTO and HETERO would fall back to the CPU unseen."""
        available: list[str] = self._core.available_devices
        for device in available:
            if name.upper() in (device, device.partition(".")[0]):
                return device
        raise not_found("OpenVINO device", name, available)

    def describe(self) -> BackendInfo:
        full_name = self._core.get_property(self._device, "FULL_DEVICE_NAME").strip()
        return BackendInfo(
            f"OpenVINO {ov.get_version().partition('-')[0]}",
            f"{self._device} ({full_name})",
            tuple(self._core.available_devices),
        )

    def prepare(self, program: OnnxProgram) -> Prepared:
        try:
            model = self._core.read_model(program.converted.content)
        except Exception as error:
            raise self.while_loading(classify(str(error))) from None
        config = {_PRECISION: needed_precision(program.model)} if self._sets_precision else {}
        try:
            request = self._core.compile_model(model, self._device, config).create_infer_request()
        except Exception as error:
            raise classify(str(error)) from None
        return _Request(request, program)


def needed_precision(model: Model) -> str:
    """Left to itself, a device may choose bfloat16, or float16 for a float32 model."""
    types = {operand.type for graph in model.graphs for operand in graph.operands}
    if any(type.is_quantized for type in types):
        return "f32"
    return "f16" if (model.relaxed if F32 in types else F16 in types) else "f32"


class _Request(Prepared):
    def __init__(self, request: Any, program: OnnxProgram) -> None:
        self._request = request
        self._program = program
        self.rewrites = program.converted.rewrites

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        if loop_timeout < DEFAULT_LOOP_TIMEOUT and self._program.model.has_loop:
            raise Unsupported("OpenVINO has no loop timeout")
        converted = self._program.converted
        feed = converted.feed(inputs)
        try:
            results = self._request.infer(feed)
        except RuntimeError as error:
            raise classify(str(error)) from None
        return converted.collect(results.to_tuple())
