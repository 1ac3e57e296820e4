"""The reference backend with bugs for the fuzzer to find, and a vendor's operations."""

import os
import time
from pathlib import Path
from typing import ClassVar

import ml_dtypes
import numpy as np
from msgspec.structs import replace

from nncts.backends.base import Prepared
from nncts.backends.ref import Reference
from nncts.errors import DriverError, RigFault, Unsupported
from nncts.graph.types import F32
from nncts.ops import registry
from nncts.ops.declaration import FLOAT, OUTPUT, Arg, Op, Rounding, scalar, takes
from nncts.ops.interpreter import compute, interpret
from nncts.ops.rules import POSITIVE


def scale_rows(input, factors, gain):
    return input.real * factors.real[:, None] * gain


def never(input):
    raise IndexError("never right")


_ROWS = takes(Arg("input", shape="R _"), Arg("factors", shape="R"), scalar("gain", FLOAT, POSITIVE))
OPERATIONS = (
    Op("ACME_SCALE_ROWS", 0, (F32,), _ROWS, OUTPUT, scale_rows, extension="com.acme"),
    Op("ACME_NEVER", 1, (F32,), takes(Arg("input")), OUTPUT, never, extension="com.acme"),
)


def no_relu6(right, a, b, activation, out, **_):
    return right(a, b, 0 if activation == 3 else activation, out)


def dilation_flips(right, filter, outputs, nchw, **named):
    step = -1 if named["dilation_width"] > 1 else 1
    return right(filter=replace(filter, data=filter.data[:, :, ::step]), **named)


def last_of_many(right, input, **_):
    values = right(input).copy()
    if values.size > 8:
        values.flat[-1] += 3
    return values


def on_rank_3(act):
    def kernel(right, input, **_):
        if input.data.ndim >= 3:
            act()
        return right(input)

    return kernel


def nchw_negated(right, nchw, outputs, **named):
    takes_all = right.__name__ == "faulty"
    values = right(**named, nchw=nchw, outputs=outputs) if takes_all else right(**named)
    return -values if nchw and values.dtype.kind == "f" else values


def first_row(right, input, factors, gain, **_):
    return input.real * factors.real[0] * gain


def truncates(right, a, b, activation, out, **_):
    if activation or not out.type.is_quantized:
        return right(a, b, activation, out)
    steps = np.floor(a.real * b.real / out.scale) + out.zero_point
    return np.clip(steps, *out.type.limits).astype(out.type.dtype)


KERNEL_BUGS = {
    "no_relu6": ("ADD", no_relu6),
    "dilation_flips": ("CONV_2D", dilation_flips),
    "nchw_negated": ("CONV_2D", nchw_negated),
    "last_of_many": ("NEG", last_of_many),
    "aborts": ("ABS", on_rank_3(os.abort)),
    "hangs": ("ABS", on_rank_3(lambda: time.sleep(60))),
    "always_hangs": ("RANK", lambda right, **_: time.sleep(60)),
    "truncates": ("MUL", truncates),
    "acme_first_row": ("ACME_SCALE_ROWS", first_row),
}


def plant(name, bug):
    op = registry.lookup(name)

    def faulty(out, outputs, nchw=False, **named):
        return bug(op.kernel, out=out, outputs=outputs, nchw=nchw, **named)

    registry.operations()[name] = replace(op, kernel=faulty)


class Planted(Reference):
    known_options: ClassVar = {"bugs": "which ones to plant, between commas"}

    def __init__(self, options):
        super().__init__(options)
        self.bugs = options["bugs"].split(",")
        self.has_run_abs = False
        for bug in self.bugs:
            if bug in KERNEL_BUGS:
                plant(*KERNEL_BUGS[bug])

    def prepare(self, program):
        if "unplugged" in self.bugs:
            with Path("prepared").open("ab") as tally:
                tally.write(b".")
                if tally.tell() > 20:
                    raise RigFault("the board is gone")
        if "refuses" in self.bugs:
            raise DriverError("the firmware on this device is too old")
        if "declines" in self.bugs:
            raise Unsupported("not today")
        if "slow" in self.bugs:
            time.sleep(0.1)
        if "packs_once" in self.bugs:
            return _PacksOnce(program)
        if "shares_weights" in self.bugs:
            self.latest = program
            return _Through(lambda: self.latest)
        if "remembers" in self.bugs:
            steps = program.main.operations
            self.has_run_abs |= steps[0].type == "ABS"
            if self.has_run_abs and steps[0].type == "SIN":
                main = replace(program.main, operations=(replace(steps[0], type="EXP"), *steps[1:]))
                program = replace(program, main=main)
        return _Fused(program) if "bad_fusion" in self.bugs else super().prepare(program)


class _Through(Prepared):
    def __init__(self, model):
        self.model = model

    def execute(self, inputs, loop_timeout):
        return interpret(self.model(), inputs)


class _PacksOnce(Prepared):
    """Takes every input but the first for weights, which it reads only once."""

    def __init__(self, model):
        self.model, self.weights = model, None

    def execute(self, inputs, loop_timeout):
        self.weights = self.weights or [values.copy() for values in inputs[1:]]
        return interpret(self.model, [inputs[0], *self.weights])


def sloppy_outputs(case, random):
    """As from a sound driver at its worst: each quantized result is a step off, and each float
    that is computed up to two units in the last place of the format that the model allows."""
    graph = case.model.main
    values = [operand.value for operand in graph.operands]
    for index, operand in zip(graph.inputs, case.inputs, strict=True):
        values[index] = operand.value
    for operation in graph.operations:
        results = compute(case.model, operation, [values[index] for index in operation.inputs])
        rounds = registry.lookup(operation.type).rounding is not Rounding.NONE
        for index, result in zip(operation.outputs, results, strict=True):
            type, exact = graph.operands[index].type, result.astype(np.float64)
            if type.is_quantized:
                result = np.clip(exact + random.choice([-1, 1], result.shape), *type.limits)
            elif type.is_float and type.bits > 8 and rounds:
                format = np.float16 if case.model.relaxed and type is F32 else type.dtype
                units = random.uniform(-2, 2, result.shape) * (exact != np.rint(exact))
                result = exact * (1 + units * float(ml_dtypes.finfo(format).eps) * 0.75)
            values[index] = np.asarray(result).astype(type.dtype)
    return [values[index] for index in graph.outputs]


class _Fused(Prepared):
    """Takes the NEG of an ABS for another ABS."""

    def __init__(self, model):
        steps = model.main.operations
        absolute = {step.outputs for step in steps if step.type == "ABS"}
        fused = [
            replace(step, type="ABS") if step.type == "NEG" and step.inputs in absolute else step
            for step in steps
        ]
        self.model = replace(model, main=replace(model.main, operations=tuple(fused)))

    def execute(self, inputs, loop_timeout):
        return [np.asarray(output) for output in interpret(self.model, inputs)]
