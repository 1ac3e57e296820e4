"""What stays the same in a failure's message from one run to the next."""

import re

from nncts.results.records import Observation, Outcome

_LONGEST = 240
# Paths, and words with a digit, such as addresses, sizes, times and line numbers, come and go.
# A status code stays, since it may be all that a driver says.
_VARYING = re.compile(
    r"(?P<code>\b(?:status|code|error|errno|signal|returned)[ :=(]{1,3}-?\d{1,4}\b)"
    r"|(?<![\w/])/[^\s\"':]+|\b\d\w*(?:\.\d\w*)*|\b(?=[a-f]*\d)[0-9a-f]{6,}\b",
    re.IGNORECASE,
)
# What nncts puts around a cause, here or in a stored run. No baseline may depend on its wording.
_OUR_WORDS = re.compile(
    r"^(?:(?:rejected|the driver died|the driver did not shut down in order"
    r"|freeing the model failed|it declined a second execution"
    r"|a bug in [\w' ]+, not in the driver): )+"
    r"|\b(?:killed by (?=SIG|signal )|exited with (?=code ))"
)


def without_our_words(message: str) -> str:
    return _OUR_WORDS.sub("", message)


def gist(observed: Observation) -> str:
    """One line, without semicolons. Empty for an outcome that its message does not define."""
    if observed.outcome not in (Outcome.ERROR, Outcome.CRASH, Outcome.INTERNAL):
        return ""
    cause = observed.signal or without_our_words(observed.message)
    text = _VARYING.sub(lambda match: match["code"] or "*", cause)
    text = " ".join(text.replace(";", ",").split())
    if len(text) > _LONGEST:  # A runtime gives the cause first or last.
        text = f"{text[: _LONGEST // 2]}*{text[-_LONGEST // 2 :]}"
    return text or "(none)"
