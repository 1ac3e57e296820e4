"""What PyTorch and ExecuTorch mean by an error message."""

from nncts.backends import refusals
from nncts.backends.refusals import COMMON_FAILURES, LACK_OF_SUPPORT, Meaning, Refusal

TABLE = (
    COMMON_FAILURES,
    Refusal(Meaning.UNSUPPORTED, r"not implemented for '"),
    Refusal(Meaning.UNSUPPORTED, LACK_OF_SUPPORT),
    Refusal(Meaning.INVALID, r"\bindex .*out of (bounds|range)|expected bias to be"),
)


def classify(message: str) -> Exception:
    return refusals.classify(TABLE, message)
