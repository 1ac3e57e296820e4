"""Starts the programs that the `command` option of a backend names."""

import shlex
import subprocess
from collections.abc import Mapping, Sequence

from nncts.errors import BackendUnavailable


def command_words(options: Mapping[str, str], example: str) -> list[str]:
    """The `command` option, split as a shell would, but with nothing expanded."""
    try:
        words = shlex.split(options.get("command", ""))
    except ValueError as error:
        raise BackendUnavailable(f'cannot split the option "command" into words: {error}') from None
    if not words:
        raise BackendUnavailable('the option "command" is required', f"such as: {example}")
    return words


def start(words: Sequence[str], stdin: int, stdout: int | None) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(words, bufsize=0, stdin=stdin, stdout=stdout)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise BackendUnavailable(f'cannot start "{words[0]}": {reason}') from None
