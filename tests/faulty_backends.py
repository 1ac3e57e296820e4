"""The reference backend, with a fault planted in its outputs."""

from typing import ClassVar

import numpy as np

from nncts.backends.base import Prepared
from nncts.backends.ref import Reference


def noise(values, size):
    return np.random.default_rng(values.size).normal(0, size, values.shape)


def spoiled(values, *region):
    values = values.astype(np.float64)
    values[region] += 20 + np.abs(noise(values, 10))[region]
    return values


def filler(values, operand):
    return np.frombuffer(bytes([operand.type.unwritten_byte]) * values.nbytes, values.dtype)


def first_half(values, operand):
    half = values.size // 2
    return np.concatenate([values.ravel()[:half], filler(values, operand)[half:]])


def exact_sum(inputs, operand):
    """ADD of operands that are quantized alike, with no activation and no saturation."""
    return inputs[0].astype(np.float64) + inputs[1] - operand.zero_point


FAULTS = {
    "nchw": lambda y, x, out: y.transpose(0, 3, 1, 2),
    "misread": lambda y, x, out: y.reshape(np.take(y.shape, [0, 3, 1, 2])).transpose(0, 2, 3, 1),
    "transposed": lambda y, x, out: y.transpose(0, 2, 1, 3),
    "offset": lambda y, x, out: y + 7.0,
    "zero_point": lambda y, x, out: y - float(out.zero_point),
    "sign_bit": lambda y, x, out: y ^ 128,
    "factor": lambda y, x, out: (y - float(out.zero_point)) / 2 + out.zero_point,
    "no_activation": lambda y, x, out: exact_sum(x, out),
    "wrap": lambda y, x, out: exact_sum(x, out) % 256,
    "border": lambda y, x, out: spoiled(spoiled(y, slice(None), -1), ..., -1, slice(None)),
    "channel": lambda y, x, out: spoiled(y, ..., 1),
    "half_output": lambda y, x, out: y.astype(np.float16),
    "half_inputs": lambda y, x, out: x[0].astype(np.float16) + x[1].astype(np.float16),
    "unwritten": lambda y, x, out: filler(y, out),
    "half_written": lambda y, x, out: first_half(y, out),
    "zeros": lambda y, x, out: np.zeros_like(y),
    "noise": lambda y, x, out: y + noise(y, 20),
    "slight_noise": lambda y, x, out: y + noise(y, 1.5 if out.type.limits else 1e-3),
}


class Faulty(Reference):
    known_options: ClassVar = {"fault": "which one to plant"}

    def prepare(self, program):
        operand = program.main.operands[program.main.outputs[0]]
        return _Spoiled(super().prepare(program), FAULTS[self.options["fault"]], operand)


class _Spoiled(Prepared):
    def __init__(self, right, fault, operand):
        self.right, self.fault, self.operand = right, fault, operand

    def execute(self, inputs, loop_timeout):
        output, *others = self.right.execute(inputs, loop_timeout)
        wrong = self.fault(output, inputs, self.operand)
        if wrong.dtype != output.dtype and self.operand.type.limits:
            wrong = np.clip(np.rint(wrong), *self.operand.type.limits)
        return [np.array(wrong, output.dtype).reshape(output.shape), *others]
