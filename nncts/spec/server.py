"""The fork server for specs. Quick to import, so that it can start early."""

import atexit
import os

from nncts.processes import SINGLE_THREADED
from nncts.processes.forks import ForkServer

_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH")
_started_early: list[ForkServer] = []


def start_early() -> None:
    """Have a server import NumPy meanwhile, for the next `take_server`."""
    server = take_server()
    _started_early.append(server)
    atexit.register(server.close)  # The command may end before it takes it.


def take_server() -> ForkServer:
    """Close it when done."""
    if _started_early:
        return _started_early.pop()
    environment = {
        **SINGLE_THREADED,
        "PYTHONHASHSEED": "0",  # Keeps the order of a spec's sets the same on every run.
        "LD_BIND_NOW": "1",  # Or each child would look up symbols again.
        # Some builds of Python cannot start without these.
        **{name: os.environ[name] for name in _TO_START if name in os.environ},
    }
    server = ForkServer("nncts.spec.sandbox_main", ["-S"], environment, hasattr(os, "fork"), "/")
    server.warm_up()
    return server
