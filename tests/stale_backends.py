"""Drivers that hand back what their device still holds, where they ought to compute."""

import os
from collections import deque
from typing import ClassVar

import numpy as np
from misbehaving import Misbehaving

from nncts import api
from nncts.backends.ref import Reference


class Stale(Reference):
    known_options: ClassVar = {
        "buffers": "one for each output, or a pool by size",
        "skips": "relaxed models, or those with a helper operation",
    }

    def __init__(self, options):
        super().__init__(options)
        self.held = {}

    def prepare(self, program):
        helped = any(operation.helper for operation in program.main.operations)
        skips = helped if self.options.get("skips") == "helped" else program.relaxed
        return _OnDevice(self, super().prepare(program), skips)


class _OnDevice(api.Prepared):
    def __init__(self, backend, right, skips):
        self.backend, self.right, self.skips = backend, right, skips

    def execute(self, inputs, loop_timeout):
        outputs, pooled = [], self.backend.options["buffers"] == "pool"
        for position, right in enumerate(self.right.execute(inputs, loop_timeout)):
            key = position, pooled and right.nbytes
            held = self.backend.held.get(key, b"").ljust(right.nbytes, b"\0")
            if not self.skips:
                held = self.backend.held[key] = right.tobytes() + held[right.nbytes :]
            outputs.append(np.frombuffer(held[: right.nbytes], right.dtype).reshape(right.shape))
        return outputs


class Ring(Reference):
    """Takes turns between three output buffers, and computes no relaxed model."""

    known_options: ClassVar = {"second": "what a model's second execution does: raise or abort"}

    def __init__(self, options):
        super().__init__(options)
        self.ring = deque([[np.zeros(1, np.float32)]] * (1 if options else 3))

    def prepare(self, program):
        return _InRing(self, super().prepare(program), program.relaxed)


class _InRing(api.Prepared):
    def __init__(self, backend, right, skips):
        self.backend, self.right, self.skips, self.has_run = backend, right, skips, False

    def execute(self, inputs, loop_timeout):
        if self.has_run and (second := self.backend.options.get("second")):
            raise api.DriverError("already executed") if second == "raise" else os.abort()
        self.has_run = True
        self.backend.ring.rotate()
        if not self.skips:
            self.backend.ring[0] = self.right.execute(inputs, loop_timeout)
        return self.backend.ring[0]


class OnOtherData(Misbehaving):
    """In the phase "other", it spares the data that the model came with."""

    def convert(self, model, inputs):
        self.own = inputs[0].copy()
        return super().convert(model, inputs)

    def prepare(self, program):
        prepared = super().prepare(program)
        execute = prepared.execute

        def noting(inputs, loop_timeout):
            prepared.runs = int(not np.array_equal(inputs[0], self.own))
            return execute(inputs, loop_timeout)

        prepared.execute = noting
        return prepared
