"""Finds the line of a driver's message that gives its cause, and that line's wording.

A message may have had its line breaks turned into spaces, so no pattern here relies on them.
"""

import re
from collections.abc import Collection
from functools import lru_cache

from nncts.results.gist import without_our_words

_LONGEST_LINE = 2000
# Rust's and C++'s backtraces, and the command line that IREE appends.
_APPENDIX = re.compile(r"\s(?:(?:stack )?backtrace|stack ?trace|invoked with):\s", re.IGNORECASE)
# An error of Rust's or Java's lists what led to it, down to the first cause.
_CAUSED_BY = re.compile(r"\sCaused by:\s+")
_NEXT_CAUSE = re.compile(r"(?:^|\s)\d{1,2}: ")
_PYTHON_FRAMES = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n)+")
# A compiler's, as in "model.mlir:8:12: error: ...". MLIR goes on to print the operation.
_DIAGNOSTIC = re.compile(r":\d+(?::\d+)?: (?:fatal )?error: (.+)", re.DOTALL)
_PRINTED_OPERATION = re.compile(r"\n|:? +(?:%\w+(?::\d+)? = |\^|loc\(|\S+:\d+: (?:note|error): )")
_ONNX_OPERATOR = re.compile(r'"(onnx\.\w+)"')
_SOURCE_PLACE = re.compile(r"(?:\bException from| at) \S+\.\w{1,3}:\d+(?::\d+)?(?P<colon>:?)")
_FOLDERS = re.compile(r"(?<!\S)\S+/(?=[\w.-]+\.\w{1,3}:\d)")

_PARTICULARS = re.compile(
    r""""[^"]*"|(?<=[Nn]ode |[Nn]ame |[Nn]ame:)(?:'[^']*'|\([^)]*\))|(?<![\w/])/[^\s"':]+"""
    r"|\b0x[0-9a-fA-F]+\b|(?<![\w.:])-?\d+(?:x\d+)*(?:\.\d+)?(?:e[-+]?\d+)?\b"
    # A numbered name, such as t9 or conv_3, but no type, such as f16 or quant8.
    r"|\b(?![a-z]*(?:[fiuq]|fp|int|float|quant)(?:4|8|16|32|64)\b)[a-z][a-z_]*\d+\b"
)
_LISTS = re.compile(r"_\)?(?:(?:, ?| x )(?:\w*\()?_\)?)+")
_CAPITALS = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_PROSE = re.compile(r"\b[A-Za-z][a-z]+\b")
_WORD = re.compile(r"\b[A-Za-z]\w+")
_ONLY_FAILED = re.compile(r"fail|error|status|code|return|exception|abort", re.IGNORECASE)
_WORDS_OF_A_SENTENCE = 5
_WORDS_OF_A_PHRASE = 3


def without_appendix(message: str) -> str:
    return _APPENDIX.split(message, maxsplit=1)[0].rstrip()


@lru_cache(maxsize=4096)
def cause_lines(message: str) -> tuple[str, ...]:
    """The line that best says what went wrong, and then those that may say more. Never empty."""
    text = _PYTHON_FRAMES.sub("", without_appendix(message))
    *context, cause = _CAUSED_BY.split(text)
    if context:
        cause = _NEXT_CAUSE.split(cause)[-1] if cause.startswith("0: ") else cause
        return (_tidied(cause.partition("\n")[0]),)
    if diagnostic := _DIAGNOSTIC.search(text):
        return (_tidied(_without_operation(diagnostic[1])),)
    lines = list(filter(None, map(_tidied, text.split("\n"))))
    first = next((n for n, line in enumerate(lines) if is_specific(line) and line[-1] != ":"), 0)
    return tuple(lines[first:]) or ("",)


def _without_operation(diagnostic: str) -> str:
    """One message stands for every operator that has no lowering, so the operator's name stays."""
    said, *printed = _PRINTED_OPERATION.split(diagnostic, maxsplit=1)
    named = _ONNX_OPERATOR.search(printed[0]) if printed and "torch.operator" in said else None
    return f"{said}: {named[1]}" if named else said


def _tidied(line: str) -> str:
    """Without the places in a runtime's source, which crowd out what it says."""
    line = _SOURCE_PLACE.sub(lambda m: m["colon"] * m[0].startswith(" "), line[:_LONGEST_LINE])
    return " ".join(_FOLDERS.sub("", line).split())


def wording(line: str, operations: Collection[str]) -> str:
    """The line with blanks for its numbers, its names and the case's own operations."""
    words = _PARTICULARS.sub("_", line)
    words = _CAPITALS.sub(lambda word: "_" if word[0] in operations else word[0], words)
    return _LISTS.sub("_", words.replace("(_)", "_"))


def is_specific(line: str) -> bool:
    """Whether it names a cause. A bare status code, or "it failed", is the same for any cause."""
    if len(_PROSE.findall(line)) >= _WORDS_OF_A_SENTENCE:
        return True
    said = without_our_words(line)
    return len(_WORD.findall(said)) >= _WORDS_OF_A_PHRASE and not _ONLY_FAILED.search(said)
