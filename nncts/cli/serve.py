"""The commands for the driver's side of the `exec` backend."""

import os
import sys
from typing import TYPE_CHECKING, Any

from nncts.cli import options
from nncts.errors import UsageError

if TYPE_CHECKING:
    from nncts.backends.base import Backend


def serve(
    backend: options.BackendName = None,
    backend_options: options.BackendOptions = None,
    plugins: options.Plugins = None,
    config_file: options.ConfigFile = None,
) -> None:
    """Offer a backend on stdin and stdout, to an nncts on another machine.

    \b
    Example, on the host:
      nncts run -b exec -o 'command=ssh board nncts serve --backend litert'
    """
    from nncts.backends.protocol.supervisor import supervise
    from nncts.cli import settings
    from nncts.config import load_config
    from nncts.processes import SINGLE_THREADED, adopt_variables

    # With a default, a mistyped command would have the reference earn the driver's passes.
    if backend is None:
        raise UsageError("serve needs --backend", "`nncts backends` lists them")
    if os.isatty(0):
        raise UsageError(
            "serve speaks a binary protocol, which cannot pass through a terminal",
            "give it as the command of the exec backend, without ssh's or adb's -t",
        )

    def start() -> "Backend[Any]":
        from nncts.backends.listed_messages import start_setup
        from nncts.backends.plugins import load_plugins

        choice = options.BackendChoice(backend, backend_options, plugins)
        setup = settings.launch_for(load_config(config_file), choice).setup
        adopt_variables(setup.env)
        load_plugins(setup.plugins)
        return start_setup(setup)

    streams = supervise()
    os.environ.update(SINGLE_THREADED | dict(os.environ))
    from nncts.backends.protocol import server

    server.serve(start, streams)


def c_driver() -> None:
    """Print the C source of a driver for a libneuralnetworks.so on a device without Python.

    \b
    Example:
      nncts c-driver > nncts_driver.c && cc -O2 nncts_driver.c -o nncts_driver -ldl
    """
    from importlib.resources import files

    sys.stdout.write(files("nncts.backends").joinpath("nnapi_driver.c").read_text("ascii"))
