"""The reference backend, misbehaving on the case whose input starts with 2."""

import os
import signal
import time
from typing import ClassVar

import numpy as np

from nncts import api, errors
from nncts.backends.ref import Reference


class Misbehaving(Reference):
    known_options: ClassVar = {
        "fault": "what to do",
        "phase": "when",
        "closing": "what close raises",
    }

    def convert(self, model, inputs):
        self.chosen = inputs[0].flat[0] == 2
        self.misbehave("convert")
        return model

    def prepare(self, program):
        self.misbehave("prepare")
        return _Prepared(self, super().prepare(program))

    def misbehave(self, phase):
        fault = self.options["fault"]
        if not self.chosen or phase != self.options.get("phase", "execute"):
            return
        print("printed by the driver", end="")
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if fault == "disconnect":  # The supervisor goes too, as on a board that loses power.
            os.kill(os.getppid(), signal.SIGKILL)
            os._exit(1)
        if fault == "hang":
            if os.fork():
                print(f"hanging in group {os.getpgrp()}", flush=True)
            time.sleep(600)
        if fault == "bug":
            raise KeyError("oops")
        if hasattr(errors, fault):
            raise getattr(errors, fault)("said by the far side")


class _Prepared(api.Prepared):
    rewrites = ("made up",)

    def __init__(self, backend, right):
        self.backend, self.right = backend, right

    def execute(self, inputs, loop_timeout):
        self.backend.misbehave("execute")
        outputs = self.right.execute(inputs, loop_timeout)
        fault = self.backend.chosen and self.backend.options["fault"]
        if fault == "scribble":
            inputs[0][1] = 0
        return [outputs[0].view(np.int32)] if fault == "retype" else outputs

    def close(self):
        if self.backend.chosen and "closing" in self.backend.options:
            raise getattr(errors, self.backend.options["closing"])("too late")


class CrashesTwice(Reference):
    """On the case whose input starts with 3, and as it shuts down."""

    def convert(self, model, inputs):
        return os.abort() if inputs[0].flat[0] == 3 else model

    def close(self):
        os.abort()


class Identity(api.Backend, api.Prepared):
    precision = "float16"

    def prepare(self, program):
        return self

    def execute(self, inputs, loop_timeout):
        return inputs
