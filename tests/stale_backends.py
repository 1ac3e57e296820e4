"""Drivers that hand back what their device still holds, where they ought to compute."""

from typing import ClassVar

import numpy as np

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
