"""What OpenVINO means by an error message: lack of support, an invalid model, or a failure.

In doubt a refusal is not Rejected, because that would pass an `ExpectFailure` case.
"""

import re

from nncts.errors import DriverError, Rejected, Unsupported

_NO_RULE = re.compile(r"No conversion rule found for operations: ([A-Za-z]+)")
_LACKING = re.compile(r"unsupported|(not|n't|only) support|not implemented", re.IGNORECASE)
_OPERATOR = re.compile(r"Conversion is failed for: ([A-Za-z]+)|of type:? '?([A-Z][A-Za-z]+)")
# An operation's own check of its arguments.
_VALIDATION = re.compile(r"While validating node '.*?' with friendly_name '.*?': (.*?)(?: --|$)")
# The converter lets no wrong type through, so a complaint about one is OpenVINO's own trouble.
_ABOUT_TYPES = re.compile(r"\btypes?\b", re.IGNORECASE)
_KERNEL_CHECK = re.compile(r"exceeds the axis dimension")
_SOURCE = re.compile(r"Exception from \S+ |Check 'false' failed at \S+ ")


def classify(message: str) -> Exception:
    """The exception for what the runtime said of a model."""
    message = _SOURCE.sub("", " ".join(message.split()))
    if found := _NO_RULE.search(message):
        return Unsupported(f"OpenVINO does not read ONNX's {found[1]}")
    if _LACKING.search(message):
        found = _OPERATOR.search(message)
        operator = (found[1] or found[2]) if found else "model"
        return Unsupported(f"OpenVINO does not support this {operator}")
    for complaint in _VALIDATION.findall(message):
        if not _ABOUT_TYPES.search(complaint):
            return Rejected(complaint.removesuffix(" Summary:"))
    return Rejected(message) if _KERNEL_CHECK.search(message) else DriverError(message)
