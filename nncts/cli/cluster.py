"""What the command line does for `--cluster`."""

import logging
import sys
from contextlib import suppress

from nncts.backends import packages
from nncts.cli import options as o
from nncts.errors import UsageError
from nncts.report.terminal import say_lines


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            say_lines(record.getMessage(), file=sys.stderr)


def prepare(execution: o.Execution) -> None:
    """Refuse what cannot work, and have news of the cluster go to standard error."""
    if execution.in_process:
        raise UsageError("--in-process cannot be used with --cluster", "leave one of them out")
    packages.require("--cluster", "dask", ["distributed"])
    log = logging.getLogger("nncts.run.cluster")
    log.handlers, log.propagate = [_Notices()], False
