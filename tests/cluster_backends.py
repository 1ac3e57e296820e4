"""A driver that tells where it ran, and can take its Dask worker down."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

from misbehaving import Misbehaving

from nncts import api


def dask_worker():
    """The parent of this process's fork server."""
    import psutil

    process = psutil.Process().parent().parent()
    assert "distributed.cli.dask_worker" in process.cmdline()
    return process


def end_the_job():
    """As a batch system does: each process gets SIGTERM, and the driver happens to be first."""
    later = f"sleep 0.2; kill {dask_worker().pid}"
    subprocess.Popen(["sh", "-c", later], start_new_session=True)
    os.kill(os.getpid(), signal.SIGTERM)


def lose_board():
    Path("board-down").touch()
    raise api.RigFault("connection closed")


ENDS = {"kill": lambda: dask_worker().kill(), "job": end_the_job, "board": lose_board}


class OnHost(Misbehaving):
    """The Dask worker's variable ENDS, such as kill:5, says how it ends, and in which case.

    With OUTLASTS, it waits until the worker in that folder has lost its board and its driver.
    """

    known_options = dict.fromkeys(("fault", "on", "phase", "sleep", "firmware", "deadly"), "")

    def __init__(self, options):
        super().__init__(options)
        self.cases = 0
        self.note("started")

    def note(self, event):
        with Path("events").open("a") as events:
            print(event, file=events)

    def convert(self, model, inputs):
        self.cases += 1
        self.note("case")
        how, _, when = os.environ.get("ENDS", "").partition(":")
        if when == str(self.cases):
            ENDS[how]()
            time.sleep(600)
        if "deadly" in self.options and inputs[0].flat[0] == float(self.options["deadly"]):
            ENDS["kill"]()
            time.sleep(600)
        if other := os.environ.get("OUTLASTS"):
            while not Path(other, "board-down").exists() or list(Path(other).rglob("nncts-*")):
                time.sleep(0.1)
        time.sleep(float(self.options.get("sleep", 0)))
        return super().convert(model, inputs)

    def close(self):
        if os.environ.get("ENDS") == "kill:close":
            ENDS["kill"]()
            time.sleep(600)
        super().close()


class OneDevice(OnHost):
    default_jobs = 1


def runtime_with_mapped_files():
    from nncts.backends.onnxruntime import OnnxRuntime

    class Telling(OnnxRuntime):
        def prepare(self, program):
            time.sleep(0.1)
            maps = Path("/proc/self/maps").read_text()
            Path("mapped").write_text(" ".join(re.search(r"(\d+) +(/\S+/values)", maps).groups()))
            return super().prepare(program)

    return Telling


def __getattr__(name):
    if name == "Mapping":
        return runtime_with_mapped_files()
    raise AttributeError(name)
