"""Prints text from specs and drivers so that no terminal or CI runner takes it for a command."""

import re
from typing import TextIO

from nncts.report.text import continued, one_line

# GitHub's "::error::" counts at the start of a line, after any blanks. Its older "##[error]",
# Azure's "##vso[" and TeamCity's "##teamcity[" count anywhere.
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#(?:vso|teamcity)?\[)", re.MULTILINE | re.IGNORECASE)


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
