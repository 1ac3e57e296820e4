"""LiteRT prints the cause of many a refusal, and leaves it out of the exception."""

import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress

RUNTIME_ERRORS = (RuntimeError, ValueError)
_PROGRESS = re.compile(r"^(INFO:|VERBOSE:|I\d{4} |WARNING: Logging before).*", re.MULTILINE)


def printed_by(action: Callable[[], object]) -> str:
    """What an action prints, whether it fails or not.

    A case's first try does not go through here, since the last words of a crash would be lost.
    """
    with tempfile.TemporaryFile() as log:
        standard_error = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            with suppress(*RUNTIME_ERRORS):
                action()
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        log.seek(0)
        return log.read().decode(errors="replace")


def complaints(printed: str) -> str:
    return _PROGRESS.sub("", printed)
