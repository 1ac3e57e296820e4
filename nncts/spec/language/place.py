"""Where in the spec something was said, and in which dialect."""

import itertools
import sys
from types import FrameType

from nncts.graph.info import BEYOND_STANDARD

SPEC_FILE = "<spec>"


class SpecError(Exception):
    """A mistake in a spec. Without a line, it is blamed on the statement that is running."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


class RunningSpec:
    """The spec that this process is running."""

    beyond_standard = False
    operand_keys = itertools.count()

    @classmethod
    def require_beyond_standard(cls, what: str) -> None:
        if not cls.beyond_standard:
            raise SpecError(
                f'{what} is beyond the NNAPI standard; to use it, add the line "{BEYOND_STANDARD}"'
            )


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
