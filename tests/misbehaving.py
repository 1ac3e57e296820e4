"""Backends that go wrong on purpose."""

import atexit
import ctypes
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from nncts import api
from nncts.errors import WrongFormat

BACKEND = "misbehaving:Misbehaving"
LIBC = ctypes.CDLL(None)


def options(**how):
    """The arguments that select this backend. `on` names the cases, by their first input value."""
    given = [f"--backend-option={key}={value}" for key, value in how.items()]
    return ["--backend", BACKEND, *given]


def routed(route, **how):
    """Like `options`, for the backend in a `worker`, `in-process`, or `served` behind `exec`."""
    if route == "served":
        command = [sys.executable, "-m", "nncts", "serve", *options(**how)]
        return ["--backend", "exec", f"--backend-option=command={shlex.join(command)}"]
    return [*options(**how), *["--in-process"] * (route == "in-process")]


def raising(error):
    def act():
        raise error

    return act


def segfault():
    os.write(2, b"npu: bad descriptor\n")
    ctypes.string_at(0)


def hang():
    child = subprocess.Popen(["sleep", "600"])
    Path("pids.tmp").write_text(f"{os.getpid()} {child.pid}")
    Path("pids.tmp").rename("pids")
    time.sleep(600)


def flood():
    while True:
        os.write(1, b"x" * 2**16)


def orphan():
    """Dies while a forked child keeps its pipes open."""
    if os.fork() == 0:
        time.sleep(600)
    os.abort()


def once(act):
    def first_time():
        if not Path("struck").exists():
            Path("struck").touch()
            act()

    return first_time


def lose_board():
    Path("board-down").touch()
    raise api.RigFault("connection closed")


def hang_board():
    Path("board-down").touch()
    time.sleep(600)


def dies_first():
    """On every other try, which is each case's first."""
    if Path("died").exists():
        Path("died").unlink()
    else:
        Path("died").touch()
        print("npu: bus error", flush=True)
        raise api.RigFault("connection closed")


ACTIONS = {
    "segfault": segfault,
    "abort": os.abort,
    "hang": hang,
    "flood": flood,
    "orphan": orphan,
    "exit": lambda: sys.exit(0),
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "all-killed": lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(600)),
    "litter": lambda: Path(tempfile.gettempdir(), "npu.lock").touch(exist_ok=False),
    "chatter": lambda: print("\x1b[2J stray", sys.stdin.read()),
    "decline": raising(api.Unsupported("no such kernel")),
    "reject": raising(api.Rejected("bad model")),
    "loop": raising(api.LoopTimeout("loop stopped")),
    "fail": raising(api.DriverError("out of SRAM")),
    "silent": raising(api.DriverError()),
    "markup": raising(api.DriverError("[bold]<b>]]>&\x1b[31m\x00\udc80")),
    "bug": raising(KeyError("oops")),
    "flaky": once(os.abort),
    "lose-board": lose_board,
    "lose-board-once": once(lose_board),
    "hang-board": hang_board,
    "slow": lambda: time.sleep(1.5),
    "exit-3": lambda: sys.exit(3),
    "segfault-at-exit": lambda: atexit.register(segfault),
    "abort-in-destructor": lambda: LIBC.__cxa_atexit(LIBC.abort, None, None),
    "wrong-format": raising(WrongFormat("it takes only ONNX", "convert the file")),
    "dies-first": dies_first,
}


def with_first(values, number):
    changed = values.copy()
    changed.flat[0] = number
    return [changed]


CHANGES = {
    "value": lambda y: with_first(y, y.flat[0] + 1),
    "far": lambda y: with_first(y, y.flat[0] + 100),
    "everywhere": lambda y: [y + 1],
    "slightly": lambda y: with_first(y, y.flat[0] * 1.000002),
    "nan": lambda y: with_first(y, np.nan),
    "shape": lambda y: [y.reshape(1, -1)],
    "type": lambda y: [y.astype(np.float64)],
    "list": lambda y: [y.tolist()],
    "masked": lambda y: [np.ma.masked_all_like(y)],
    "none": lambda y: [],
    "extra": lambda y: [y, y],
    "count-up": lambda y: [np.arange(y.size, dtype=y.dtype).reshape(y.shape) % 3],
}


class Misbehaving(api.Backend):
    known_options = dict.fromkeys(("fault", "on", "phase"), "")

    def __init__(self, options):
        super().__init__(options)
        if Path("board-down").exists():
            raise api.BackendUnavailable("no board")
        self.ref = api.start("ref")
        self.fault = options.get("fault", os.environ.get("FAULT"))
        self.strikes = True
        self.act("start")

    def act(self, phase):
        if self.strikes and self.fault in ACTIONS and self.options.get("phase", "execute") == phase:
            ACTIONS[self.fault]()

    def describe(self):
        return api.BackendInfo(os.environ.get("RUNTIME", ""))

    def close(self):
        self.strikes = True
        self.act("close")

    def convert(self, model, inputs):
        on = self.options.get("on")
        self.strikes = on is None or inputs[0].flat[0] in map(float, on.split("+"))
        self.act("convert")
        return model

    def prepare(self, program):
        self.act("prepare")
        return Compiled(self, program)


class Compiled(api.Prepared):
    def __init__(self, backend, model):
        self.backend, self.model, self.runs = backend, model, 0
        self.seen = {}
        self.precision = "float16" if model.relaxed else "float32"

    def execute(self, inputs, loop_timeout):
        self.backend.act("other" if self.runs else "execute")
        fault = self.backend.fault if self.backend.strikes else None
        declared = [self.model.main.operands[index] for index in self.model.main.outputs]
        if fault == "accept":
            return [np.zeros(output.shape, output.type.dtype) for output in declared]
        outputs = self.backend.ref.prepare(self.model).execute(inputs, loop_timeout)
        self.runs += 1
        if fault in CHANGES:
            return CHANGES[fault](outputs[0])
        if fault == "trusts-declared-shape":
            return [np.resize(y, output.shape) for y, output in zip(outputs, declared, strict=True)]
        if fault == "unsigned-only" and outputs[0].dtype == np.int8:
            return [np.maximum(outputs[0], 0)]
        if fault == "stale-state":
            return [outputs[0] * self.runs]
        if fault == "half":
            return [outputs[0].astype(np.float16).astype(np.float32)]
        if fault == "skips-repeats":
            if inputs[0].tobytes() not in self.seen:
                self.seen[inputs[0].tobytes()] = outputs
            return list(self.seen.values())[-1]
        if fault == "scribbles":
            inputs[0][...] = 0
        return outputs
