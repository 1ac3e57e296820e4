"""The entry point, which does only what cannot wait for the command line to be parsed."""

import contextlib
import sys

_LOAD_SPECS = ("run", "list", "check", "show", "export")


def main() -> None:
    if sys.argv[1:] and sys.argv[1] in _LOAD_SPECS:
        from nncts.spec.forks import start_early

        with contextlib.suppress(OSError):  # The command tries again, and reports it.
            start_early()
    from nncts.cli import app

    app.main()


if __name__ == "__main__":
    main()
