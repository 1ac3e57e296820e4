"""The fork server for workers. Quick to import, so that it can start early."""

import atexit
import os
import sys
from collections.abc import Mapping

from nncts.processes import SINGLE_THREADED
from nncts.processes.forks import ForkServer

_started_early: list[ForkServer] = []


def start_early() -> None:
    """Have a server import NumPy while the command starts up. That saves a tenth of a rerun."""
    server = worker_server({})
    server.warm_up()
    _started_early.append(server)
    atexit.register(server.close)  # The command may end before it takes it.


def worker_server(variables: Mapping[str, str]) -> ForkServer:
    """It imports nncts but no driver. Outside Linux, a driver is not safe after a fork."""
    if _started_early:
        early = _started_early.pop()
        if not variables:
            return early
        early.close()
    environment = {**SINGLE_THREADED, **os.environ, **variables}
    return ForkServer("nncts.run.worker_main", ["-u"], environment, sys.platform == "linux")
