"""Reads a runtime's error message by a table: a failure, a lack of support, or an invalid model.

Runtimes report all three alike, so only their words tell. The first row that fits decides, and a
message that none fits is a failure. Failures come first in every table, because "unsupported" would
hide one, and "invalid" would pass an `ExpectFailure` case by it.
"""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from nncts.errors import DriverError, Rejected, Unsupported


class Meaning(StrEnum):
    FAILURE = "failure"
    UNSUPPORTED = "unsupported"
    INVALID = "invalid"


class Refusal(Struct, frozen=True):
    """A row of a table."""

    meaning: Meaning
    pattern: str
    """A regular expression, searched for in any letter case."""
    reason: str = ""
    """Goes before the runtime's words. It may name the pattern's groups and the facts."""
    when: str = ""
    """A fact that must hold as well."""


_SYSTEM_ERRORS = "|".join(re.escape(os.strerror(code)) for code in errno.errorcode)
COMMON_FAILURES = Refusal(
    Meaning.FAILURE,
    r"(over|under)flow|out of (\w+ )?memory|(not enough|insufficient) (\w+ )?memory|bad_alloc"
    r"|(fail\w*|unable|cannot|could not) (to )?(\w+ )?alloc|alloc\w* (\w+ )?fail|\bOOM\b|exhausted"
    r"|device[ _](\w+ ){0,2}(lost|removed|reset|hung|not found)|timed out|corrupt|internal error"
    r"|\b(ioctl|mmap|dma|launch|dispatch|submit|transfer|copy|firmware|driver|hardware) (\w+ )?fail"
    r"|restart|reboot|\bbe reset|\bis null|null pointer|invalid (handle|context|pointer|address)"
    # As a system call's error is usually appended. "Operation not supported" is one of them.
    rf"|\berrno\b|(fail\w*|error|\)): (?-i:{_SYSTEM_ERRORS})(?!:| (?-i:[a-z]))",
)
LACK_OF_SUPPORT = (
    r"\bunsupported|\bunimplemented|\bno support|\bonly\b.*\bsupported|\bsupported (\w+ ){0,2}only"
    r"|(\bnot|n't|cannot|\bonly)[ _](yet |be |\w+ly )*(support|implemented)|\bsupports? only"
)
"""The word "support" alone says nothing: "contact support" has it too."""
LACK_OF_OPERATOR = (
    rf"{LACK_OF_SUPPORT}|NotImplemented|(failed to|could not) legalize|dialect '\w+' is unknown"
    r"|\bno (\w+ )?(implementation|kernel|converter|lowering)s? (\w+ )?(for|found|registered)"
    r"|\b(unknown|unrecognized|unregistered|unhandled) (\w+ )?(op|operator|operation|layer)s?\b"
)
"""As runtimes that have no table of their own say it. Compilers on MLIR "legalize"."""
ANY_FAILURES = (
    COMMON_FAILURES,
    Refusal(
        Meaning.FAILURE,
        r"segmentation fault|segfault|core dump|stack dump|\bpanic(ked)? at|\bcrashed|\bkilled"
        r"|\bSIG(SEGV|ABRT|BUS|ILL|FPE|KILL)\b|\btimeout|deadline|out_of_memory"
        r"|compiler tool \S+ Error code: -\d"
        # Python's own words for a mistake.
        r"|unsupported operand type|object does not support|not supported between instances"
        # The first version of the driver protocol has one reason for these and any other error.
        r"|wrote (past|before) the|unwritten|on a second run|ran no valid model|is said to have",
    ),
)
"""For a driver that may run programs of its own, and pass on how they ended."""
LAST_EXIT_STATUS = 128
"""Above it, a shell reports the signal that killed a program."""

_BACKTRACE = re.compile(r"stack backtrace:(\n +(\d+:|at) .*)*", re.IGNORECASE)
_EXCEPTIONS = {
    Meaning.FAILURE: DriverError,
    Meaning.UNSUPPORTED: Unsupported,
    Meaning.INVALID: Rejected,
}


def classify(
    table: Sequence[Refusal], message: str, facts: Mapping[str, object] = {}, *, cause: str = ""
) -> Exception:
    """The exception for a message, which it holds whole.

    `facts` are what the adapter knows besides. `cause` is the part of the message to search, if
    not all of it: the name of a user's node must not decide.
    """
    text = _searched(cause or message)
    message = " ".join(message.split())
    for row in table:
        found = re.search(row.pattern, text, re.IGNORECASE)
        if found and (not row.when or facts.get(row.when)):
            reason = row.reason.format_map({**facts, **found.groupdict("")})
            return _EXCEPTIONS[row.meaning](": ".join(filter(None, [reason, message])))
    return DriverError(message or "the runtime failed, and gave no reason")


def names_failure(message: str) -> bool:
    return any(re.search(row.pattern, _searched(message), re.IGNORECASE) for row in ANY_FAILURES)


def _searched(message: str) -> str:
    """Without Rust's backtrace, whose names of functions say nothing of the cause."""
    return " ".join(_BACKTRACE.sub("", message).split())


def setup_table(unsupported: Sequence[str], rejected: Sequence[str]) -> tuple[Refusal, ...]:
    """For the messages that a setup lists. They are read after the runtime's own table."""
    return (
        *ANY_FAILURES,
        *(Refusal(Meaning.UNSUPPORTED, _pattern(text)) for text in unsupported),
        # Or a broad entry would pass an invalid model of an operator that the driver lacks.
        Refusal(Meaning.FAILURE, LACK_OF_OPERATOR),
        *(Refusal(Meaning.INVALID, _pattern(text)) for text in rejected),
    )


def _pattern(text: str) -> str:
    """Plain text, in which `*` stands for any. Atomic groups keep the search linear."""
    pieces = " ".join(text.split()).split("*")
    return "^" + "".join(f"(?>.*?{re.escape(piece)})" for piece in pieces)
