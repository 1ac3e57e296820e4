"""A real Dask scheduler and workers, each a process of its own, on loopback."""

import json
import subprocess
import sys
import time

from conftest import environment

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class DaskCluster:
    """Each worker has a working folder of its own, which the command does not share."""

    def __init__(self, folder, **env):
        self.folder, self.env, self.processes = folder, env, {}
        file = folder / "scheduler" / "address.json"
        self._start("scheduler", "scheduler", ["--port", "0", "--scheduler-file", file], {})
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.flag = "--cluster", self.address

    def add(self, threads=1, **workers):
        """Workers by name, each with its variables. Returns once they have all joined."""
        for name, env in workers.items():
            arguments = [self.address, "--name", name, "--nthreads", str(threads), "--no-nanny"]
            self._start(name, "worker", [*arguments, "--local-directory", "."], env)
        for name in workers:
            eventually(lambda name=name: "Registered to" in self.read(name, "log"))
        return self

    def read(self, name, file):
        path = self.folder / name / file
        return path.read_text() if path.exists() else ""

    def count(self, name, event):
        return self.read(name, "events").split().count(event)

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.wait()

    def _start(self, name, program, arguments, env):
        (folder := self.folder / name).mkdir(parents=True, exist_ok=True)
        module = f"distributed.cli.dask_{program}"
        with (folder / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", module, *LOOPBACK, *arguments],
                cwd=folder,
                env=environment(**self.env, **env),
                stdout=log,
                stderr=log,
            )
