"""What PyTorch and ExecuTorch mean by an error message."""

import re

from nncts.backends import refusals
from nncts.backends.refusals import ANY_FAILURES, LACK_OF_SUPPORT, Meaning, Refusal

TABLE = (
    *ANY_FAILURES,  # A partitioner is Python, and may run a vendor's compiler.
    Refusal(
        Meaning.UNSUPPORTED,
        r"kernel '(?P<operator>[^']+)' not found",
        "ExecuTorch has no kernel for {operator}",
    ),
    Refusal(Meaning.UNSUPPORTED, r"Missing out variants|not in Core ATen opset"),
    Refusal(Meaning.UNSUPPORTED, r"Unhandled (\w+ )?dtype|not implemented for '"),
    # The converter lets no wrong type through, so this is one that the operator lacks.
    Refusal(Meaning.UNSUPPORTED, r"Tensor inputs with mismatched dtypes"),
    Refusal(Meaning.UNSUPPORTED, r"Expect input tensor to be 3-D or 4-D, but got, 5"),
    Refusal(Meaning.UNSUPPORTED, LACK_OF_SUPPORT),
    # Export lets no other fault through. While lowering, these are the words of a Python bug.
    Refusal(
        Meaning.INVALID,
        r"\bindex\b[^.]*out of (bounds|range)|Check failed \(indices_ptr",
        when="running",
    ),
)

# Lists of a kernel's operands and of a graph's nodes, which say nothing of the cause.
_LISTINGS = re.compile(
    r"^\[\S+:\d+\] (arg \d+ with type id|dtype: |\d+,$|\]$).*"
    r"|(Here is the node in the graph module|While executing %)(?s:.*)",
    re.MULTILINE,
)


def classify(message: str, running: bool = False) -> Exception:
    return refusals.classify(TABLE, without_listings(message), {"running": running})


def without_listings(message: str) -> str:
    return _LISTINGS.sub("", message)
