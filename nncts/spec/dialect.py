"""Finds the line by which a spec leaves NNAPI's limits. Free of NumPy."""

import codecs
import re

# Starting at the `#` keeps the search quick in specs of megabytes.
_COMMENT = re.compile(rb"#[ \t]*nncts[ \t]*:[ \t]*beyond[-_ ]standard\b", re.IGNORECASE)
_MOST_INDENT = 200


def is_beyond_standard(source: bytes) -> bool:
    """Whether the comment is on a line of its own, in any letter case and spacing."""
    for comment in _COMMENT.finditer(source):
        before = source[max(comment.start() - _MOST_INDENT, 0) : comment.start()].rstrip(b" \t")
        if before in (b"", codecs.BOM_UTF8) or before.endswith((b"\n", b"\r")):
            return True
    return False
