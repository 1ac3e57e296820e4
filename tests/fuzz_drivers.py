"""The reference backend with bugs for the fuzzer to find, and a vendor's operations."""

import itertools
import os
import time
from pathlib import Path
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from nncts.backends.base import Prepared
from nncts.backends.ref import Reference
from nncts.errors import DriverError, RigFault, Unsupported
from nncts.graph.types import F32
from nncts.ops import registry
from nncts.ops.declaration import FLOAT, OUTPUT, Arg, Op, scalar, takes
from nncts.ops.interpreter import interpret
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


_calls = itertools.count()
KERNEL_BUGS = {
    "no_relu6": ("ADD", no_relu6),
    "dilation_flips": ("CONV_2D", dilation_flips),
    "nchw_negated": ("CONV_2D", nchw_negated),
    "last_of_many": ("NEG", last_of_many),
    "aborts": ("ABS", on_rank_3(os.abort)),
    "hangs": ("ABS", on_rank_3(lambda: time.sleep(60))),
    "always_hangs": ("RANK", lambda right, **_: time.sleep(60)),
    "tires": ("NEG", lambda right, input, **_: right(input) + 7 * (next(_calls) == 30)),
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
        return _Fused(program) if "bad_fusion" in self.bugs else super().prepare(program)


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
