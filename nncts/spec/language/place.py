"""Where in the spec something was said."""

import sys
from types import FrameType

SPEC_FILE = "<spec>"


class SpecError(Exception):
    """A mistake in a spec. Without a line, it is blamed on the statement that is running."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def current_line(outermost: bool = False) -> int:
    """The spec's line that is running: within its own functions, or the one that called them."""
    line = 0
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        if frame.f_code.co_filename == SPEC_FILE:
            line = frame.f_lineno
            if not outermost:
                break
        frame = frame.f_back
    return line
