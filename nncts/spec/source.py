"""Compiles a spec. Python is slow to compile long lists of numbers, so a JSON parser reads them.

That saves about a fifth of the CPU time of a whole run of Android's suite.
"""

import re
from collections.abc import Iterator
from importlib.util import decode_source
from types import CodeType
from typing import Any

import msgspec

from nncts.spec.language.place import SPEC_FILE, SpecError

_LONG_LIST = re.compile(rb"\[([-+0-9.eE, \t\r\n]{120,}+)\]")


def compile_spec(source: bytes) -> tuple[CodeType, dict[str, Any]]:
    """The code, and the names that it needs in scope."""
    lists: dict[str, Any] = {}

    def lift(match: re.Match[bytes]) -> bytes:
        try:
            numbers = msgspec.json.decode(b"[%b]" % match[1].rstrip().removesuffix(b","))
        except msgspec.DecodeError:
            return match[0]  # Python's own spellings, such as `1.` or `1 + 2`.
        name = f"_long_list_{len(lists)}"
        lists[name] = numbers
        return b"[*%b%b]" % (name.encode(), b"\n" * (len(match[0].splitlines()) - 1))

    try:
        code = compile(_LONG_LIST.sub(lift, source), SPEC_FILE, "exec")
        # A name that the code lacks went into a string or a comment.
        if not lists or lists.keys() <= names_in(code):
            return code, lists
    except (SyntaxError, ValueError):
        pass
    return compile(_decode(source), SPEC_FILE, "exec"), {}


def _decode(source: bytes) -> str:
    if b"\0" in source:
        line = source.count(b"\n", 0, source.index(b"\0")) + 1
        raise SpecError("it holds NUL bytes, as binary and UTF-16 files do; save it as UTF-8", line)
    try:
        return decode_source(source)
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise SpecError(f"it is not {error.encoding} text; save it as UTF-8", line) from None
    except SyntaxError as error:
        raise SpecError(f"{error.msg}; save it as UTF-8", 1) from None


def names_in(code: CodeType) -> set[str]:
    return {name for each in nested_code(code) for name in each.co_names}


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Itself, and that of all its functions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)
