"""Every exception that crosses a package boundary."""

from collections.abc import Iterable


class UsageError(Exception):
    """Wrong usage or configuration. The command prints it, with its hint, and exits with 2."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class BackendUnavailable(UsageError):
    """The backend cannot start at all: a missing package, library or device, or a wrong option."""


class WrongFormat(UsageError):
    """The backend cannot take a model file of this format, so none of its cases can run."""


class InvalidModel(Exception):
    """The model breaks NNAPI's rules, as nncts sees them."""

    line = 0
    """The spec line at fault, where known."""


class UnknownOperation(Exception):
    """Nobody declares this operation."""


class TooLarge(Exception):
    """A valid model that is past a limit of nncts."""


class Unsupported(Exception):
    """The backend cannot express the model, or declines it. Never a pass."""


class Rejected(Exception):
    """The driver itself refused the model as invalid. An `ExpectFailure` case passes by this."""


class LoopTimeout(Rejected):
    """The driver itself stopped a WHILE loop at the loop timeout."""


class DriverError(Exception):
    """The driver failed, without calling the model invalid. Never a pass."""


class Refused(DriverError):
    """The runtime would not run the model, in words that may mean anything."""


class ConfirmedFailure(DriverError):
    """A failure that nncts saw for itself, such as a missing output. No setup can excuse it."""


class DriverCrash(Exception):
    """A driver that runs in a process of its own died."""


class AdapterFault(Exception):
    """An adapter that runs in another process raised an exception that the contract lacks."""


class RigFault(Exception):
    """The way to the driver broke, such as the connection to a board. No verdict on the driver."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suggestion of the nearest choice, or an empty string if none is near."""
    import difflib

    # Of two choices that differ only in letter case, the one that starts like the word stays.
    by_lower = {choice.lower(): choice for choice in sorted(choices, reverse=word[:1].isupper())}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f'did you mean "{by_lower[nearest[0]]}"?' if nearest else ""
