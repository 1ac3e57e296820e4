"""Runtimes for the backend `onnx` that only negate, and misbehave as they are told to."""

import subprocess

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict
from onnx.backend.test.runner import BackendIsNotSupposedToImplementIt


class Tensor:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def fail(error, cause=None):
    raise error from cause


def shell(script):
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)


ANSWERS = {
    "list": lambda y, name: [y],
    "bare": lambda y, name: y,
    "dict": lambda y, name: {name: y},
    "namedtuple": lambda y, name: namedtupledict("Outputs", [name])(y),
    "iterator": lambda y, name: iter([y]),
    "tensor": lambda y, name: [Tensor(y)],
    "float64": lambda y, name: [y.astype(np.float64)],
    "reshaped": lambda y, name: [y[None]],
    "numbers": lambda y, name: [y.tolist()],
    "twice": lambda y, name: [y, y],
    "nothing": lambda y, name: None,
    "misnamed": lambda y, name: {"other": y},
    "not_implemented": lambda y, name: fail(NotImplementedError()),
    "not_supposed_to": lambda y, name: fail(BackendIsNotSupposedToImplementIt("no Neg")),
    "no_kernel": lambda y, name: fail(RuntimeError("no kernel for Neg")),
    "caused": lambda y, name: fail(RuntimeError("it failed"), NotImplementedError("Neg")),
    "tool_lacks": lambda y, name: shell("echo Neg is unsupported >&2; exit 1"),
    "tool_dies": lambda y, name: shell("echo Neg is unsupported >&2; kill -SEGV $$"),
    "wrapped_tool_dies": lambda y, name: shell("echo Neg is unsupported >&2; exit 139"),
    "memory": lambda y, name: fail(RuntimeError("out of memory: so large a Neg is not supported")),
    "system": lambda y, name: fail(OSError(95, "Operation not supported")),
    "unknown": lambda y, name: fail(RuntimeError("code 7")),
    "slip": lambda y, name: None + 1,
}


def by_first_input(model):
    """A case's first input is its place among ANSWERS."""
    (output,) = onnx.load_from_string(model).graph.output
    answers = list(ANSWERS.values())
    return lambda inputs: answers[int(inputs[0][0]) % len(answers)](-inputs[0], output.name)


class Negator(BackendRep):
    def run(self, inputs):
        return (-inputs[0],)


class Standard(Backend):
    @classmethod
    def supports_device(cls, device):
        return device == "NPU:1"

    @classmethod
    def is_compatible(cls, model, device="CPU"):
        return device == "NPU:1" and model.graph.node[0].op_type == "Neg"

    @classmethod
    def prepare(cls, model, device="CPU", **keywords):
        assert (device, keywords) == ("NPU:1", {"level": "3"})
        assert [each.version for each in model.opset_import] == [13] and model.ir_version == 7
        super().prepare(model, device)
        return Negator()


class Instance:
    def prepare(self, model, device):
        return Negator()


def adds(model, says="shapes differ"):
    """It has only Add."""

    def run(inputs):
        if len({values.shape for values in inputs}) > 1:
            raise ValueError(says)
        return [inputs[0] + inputs[1]]

    return run


def always_refuses(model):
    raise ValueError("shapes differ")


def slips(model):
    return lambda inputs: [inputs[0] + inputs[1] if inputs[0].size == 1 else {}["shapes differ"]]
