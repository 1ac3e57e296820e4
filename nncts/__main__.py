"""The entry point, which does only what cannot wait for the command line to be parsed."""

import contextlib
import os
import sys


def main() -> None:
    # Or the first files and sockets would get the numbers of those that the caller has closed.
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            os.set_inheritable(number := os.open(os.devnull, os.O_RDWR), True)
            setattr(sys, name, os.fdopen(number, mode))
    try:
        if sys.argv[1:2] == ["run"] and "--help" not in sys.argv:
            from nncts.run.worker_server import start_early

            with contextlib.suppress(OSError):  # The command tries again, and reports it.
                start_early()
        from nncts.cli import app

        app.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
