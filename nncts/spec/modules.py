"""The modules that a spec may import."""

import re

# These are imported outside the sandbox, so none may act when imported.
_STANDARD = """
    __future__ abc array ast base64 binascii bisect cmath collections contextlib copy dataclasses
    datetime decimal difflib enum fractions functools hashlib heapq inspect io itertools json math
    numbers operator pprint random re statistics string struct sys textwrap time traceback types
    typing unicodedata warnings zlib
"""
_NUMPY = """
    char core dtypes exceptions fft lib linalg ma matlib polynomial random rec strings typing
"""
_IMPORTABLE = re.compile(
    "|".join(
        [
            *_STANDARD.split(),
            *(rf"numpy\.{name}" for name in _NUMPY.split()),
            r"collections\.abc",
            r"encodings\.\w+",
            r"numpy\.(_core|lib)\.(?!tests|__)\w+",
        ]
    ),
    re.ASCII,
)


def importable(module: str) -> bool:
    return _IMPORTABLE.fullmatch(module) is not None
