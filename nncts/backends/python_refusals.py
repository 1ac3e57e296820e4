"""What a runtime that Python calls means by an exception, whichever runtime it is."""

import re
import subprocess
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path
from unittest import SkipTest

from nncts import errors
from nncts.backends import onnxruntime_refusals, refusals
from nncts.backends.refusals import ANY_FAILURES, LACK_OF_OPERATOR, Meaning, Refusal
from nncts.processes import describe_exit

DECLINES = (NotImplementedError, SkipTest)
"""ONNX's BackendIsNotSupposedToImplementIt is a SkipTest."""
_SLIPS = (ArithmeticError, AttributeError, ImportError, LookupError, NameError, TypeError)
"""What Python raises at a mistake in a program."""
_FAILURES = (MemoryError, OSError, RecursionError, SystemError, subprocess.TimeoutExpired)

TABLE = (
    *ANY_FAILURES,
    Refusal(Meaning.UNSUPPORTED, LACK_OF_OPERATOR),
)
_LEAST_NAME = 8
"""A shorter name of a tensor or node may be a word of the message itself."""


def words_of(error: BaseException) -> str:
    """All that the exception says, with its causes and what a program that failed has printed."""
    parts = []
    for each in _chain(error):
        if isinstance(each, subprocess.CalledProcessError):
            parts += _program_words(each)
        else:
            name = "" if _is_ours(each) else f"{type(each).__name__}: "
            parts.append(f"{name}{each}".removesuffix(": "))
        parts += getattr(each, "__notes__", ())
    return "\n".join(part.strip() for part in parts if part)


def may_decline(error: Exception) -> bool:
    """Whether an adapter's exception may be its runtime's way to decline a model."""
    return isinstance(error, errors.AdapterFault) or not (_is_ours(error) or _failed(error))


def is_slip(error: Exception) -> bool:
    return isinstance(error, (errors.AdapterFault, *_SLIPS))


def classify(error: Exception, own_module: str, names: Collection[str]) -> Exception:
    """`own_module` has the user's lines around the runtime. `names` are those in a user's model."""
    if _is_ours(error):
        return error
    message = words_of(error)
    if any(each.returncode < 0 for each in _programs(error)):
        return errors.DriverCrash(message)
    if _failed(error):
        return errors.ConfirmedFailure(message)
    if isinstance(error, DECLINES):
        return errors.Unsupported(message)
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    raiser = frame.f_globals.get("__name__", "")
    if raiser == "onnx.checker":
        return errors.Unsupported(f"ONNX's checker keeps the model from the runtime: {message}")
    if raiser.partition(".")[0] == "onnxruntime":
        return onnxruntime_refusals.classify(message)
    cause = message
    for name in names:
        if len(name) >= _LEAST_NAME and name in cause:
            cause = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", cause)
    meant = refusals.classify(TABLE, message, cause=cause)
    # The other slips quote a name from the program, which may hold any word.
    if isinstance(meant, errors.Unsupported) and not isinstance(error, AttributeError | NameError):
        return meant
    if isinstance(error, _SLIPS) and raiser == own_module:
        return errors.AdapterFault(f"{own_module}, line {line}: {message}")
    return errors.DriverError(message) if refusals.names_failure(cause) else errors.Refused(message)


def _program_words(error: subprocess.CalledProcessError) -> list[str]:
    """Without its arguments, whose paths differ from case to case."""
    words = error.cmd if isinstance(error.cmd, list | tuple) else str(error.cmd).split()
    printed = error.stderr or error.stdout or ""
    text = printed.decode(errors="replace") if isinstance(printed, bytes) else printed
    return [f"{Path(str(words[0])).name}: {describe_exit(error.returncode)}", text]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = None if _is_ours(error) else error.__cause__


def _is_ours(error: BaseException) -> bool:
    return any(kind.__module__ == errors.__name__ for kind in type(error).__mro__)


def _programs(error: Exception) -> list[subprocess.CalledProcessError]:
    return [each for each in _chain(error) if isinstance(each, subprocess.CalledProcessError)]


def _failed(error: Exception) -> bool:
    died = any(not 0 < each.returncode <= refusals.LAST_EXIT_STATUS for each in _programs(error))
    return died or any(isinstance(each, _FAILURES) for each in _chain(error))
