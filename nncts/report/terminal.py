"""Prints text from specs and drivers so that no terminal or CI runner takes it for a command."""

import os
import re
import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import TextIO

from nncts.report.text import continued, one_line, safe

# GitHub's "::error::" counts at the start of a line, after any blanks. Its older "##[error]",
# Azure's "##vso[" and TeamCity's "##teamcity[" count anywhere.
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#(?:vso|teamcity)?\[)", re.MULTILINE | re.IGNORECASE)


class Tone(StrEnum):
    """Each is its ANSI code."""

    PLAIN = ""
    HEADING = "1"
    DIM = "2"
    GOOD = "32"
    NOTE = "33"
    FAILURE = "1;31"
    SUCCESS = "1;32"


Line = list[tuple[str, Tone]]
"""Pieces of text, each with its tone."""


def defused(text: str) -> str:
    text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")  # Some end lines there.
    return _CI_COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):02x}", text)


def say(*lines: str, file: TextIO | None = None) -> None:
    """Print each as exactly one line."""
    for line in lines:
        print(defused(one_line(line)), file=file)


def say_lines(text: str, file: TextIO | None = None) -> None:
    """Print a text whose further lines are marked as belonging to the first."""
    say(*continued(text), file=file)


def print_lines(lines: Iterable[Line]) -> None:
    variables = os.environ
    wanted = variables.get("FORCE_COLOR") or (
        sys.stdout.isatty() and variables.get("TERM") != "dumb"
    )
    coloured = wanted and not variables.get("NO_COLOR")
    for line in lines:
        pieces = ((defused(safe(text)), tone) for text, tone in line)
        print(
            "".join(
                f"\x1b[{tone}m{text}\x1b[0m" if coloured and tone else text for text, tone in pieces
            )
        )
