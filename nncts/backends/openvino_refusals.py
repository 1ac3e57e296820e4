"""What OpenVINO means by an error message."""

import re

from nncts.backends import refusals
from nncts.backends.refusals import COMMON_FAILURES, LACK_OF_SUPPORT, Meaning, Refusal

TABLE = (
    COMMON_FAILURES,
    Refusal(Meaning.FAILURE, r"\bCL_OUT_OF|ZE_RESULT_ERROR_(DEVICE|OUT_OF|UNKNOWN)"),
    Refusal(
        Meaning.UNSUPPORTED,
        r"No conversion rule found for operations: (?P<missing>[\w.]+)",
        "OpenVINO does not read ONNX's {missing}",
    ),
    Refusal(
        Meaning.UNSUPPORTED, r"`fmod` attribute must be set", "OpenVINO lacks this Mod's opset"
    ),
    Refusal(Meaning.UNSUPPORTED, LACK_OF_SUPPORT, "OpenVINO does not support this {operator}"),
    # An operation's own check of its arguments. The converter lets no wrong type through, so a
    # complaint about one is OpenVINO's own trouble.
    Refusal(
        Meaning.INVALID,
        r"While validating node '.*?' with friendly_name '': ((?!\btypes?\b).)*?( --|$)",
    ),
    Refusal(Meaning.INVALID, r"exceeds the axis dimension|q_heads must be divisible"),
)

_OPERATOR = re.compile(r"Conversion is failed for: ([A-Za-z]+)|of type:? '?([A-Z][A-Za-z]+)")
_NODE_NAME = re.compile(r"(?<=name ')[^']+")


def classify(message: str) -> Exception:
    """The exception for what the runtime said of a model."""
    found = _OPERATOR.search(message)
    facts = {"operator": (found[1] or found[2]) if found else "model"}
    return refusals.classify(TABLE, message, facts, cause=_NODE_NAME.sub("", message))
