"""What ONNX Runtime means by an error message: lack of support, an invalid model, or a failure.

In doubt a refusal is not Rejected, because that would pass an `ExpectFailure` case.
"""

import re

from nncts.errors import DriverError, Rejected, Unsupported

LEFT_ON_CPU = "the provider left a node on the CPU"

_FALLBACK = re.compile(r"fallback to CPU EP has been explicitly disabled")
_NO_KERNEL = re.compile(r"Could not find an implementation for (\w+)")
_NO_TYPE = re.compile(r"Type 'tensor\((\w+)\)' of \w+ parameter .* of operator \((\w+)\)")
_OPERATOR = re.compile(r"while running (\w+) node|Op \((\w+)\)")
_LACKING = re.compile(r"NOT_IMPLEMENTED|not implemented|support", re.IGNORECASE)
# LRN's kernel asks more of its arguments than ONNX does.
_LRN_LIMIT = re.compile(r"LRN.* (alpha|beta)_ > 0")
_FAILURE = re.compile(r"alloc|overflow|memory|EP_FAIL|ENGINE_ERROR|terminate flag", re.IGNORECASE)
# Our nodes have no names. One that has was made by an optimizer, which is then at fault.
_INFERENCE = re.compile(
    r"(Node \(\) Op \(\w+\)|Node: Output:\w+) "
    r"\[(ShapeInferenceError\]|TypeInferenceError\] (Invalid|Attribute perm))"
)
_KERNEL_CHECK = re.compile(
    r"INVALID_ARGUMENT : Non-zero status"
    r"|(Non-zero status|Exception during initialization).*"
    r"(is not equal to|must (be|have|not)|should be|cannot be reshaped"
    r"|to broadcast|is negative|roi_pool.* was false)"
)
# Names of nodes would keep failures of one cause from being grouped.
_NOISE = re.compile(r"\[ONNXRuntimeError\] : \d+ : |Node \(\w*\) |Name:'\w*' Status Message: ")


def classify(message: str) -> Exception:
    """The exception for what the runtime said of a model."""
    message = " ".join(message.split())
    if reason := _lack_of_support(message):
        return Unsupported(reason)
    invalid = _INFERENCE.search(message) or _KERNEL_CHECK.search(message)
    kind = Rejected if invalid and not _FAILURE.search(message) else DriverError
    return kind(_NOISE.sub("", message))


def _lack_of_support(message: str) -> str:
    if _FALLBACK.search(message):
        return LEFT_ON_CPU
    if found := _NO_KERNEL.search(message):
        return f"ONNX Runtime has no {found[1]} kernel for these types"
    if found := _NO_TYPE.search(message):
        return f"ONNX's {found[2]} does not take {found[1]}"
    if found := _LRN_LIMIT.search(message):
        return f"ONNX Runtime's LRN needs a positive {found[1]}"
    if _LACKING.search(message):
        # The innermost node comes last, after each If or Loop around it.
        operators = ["".join(names) for names in _OPERATOR.findall(message)]
        return f"ONNX Runtime does not support this {operators[-1] if operators else 'model'}"
    return ""
