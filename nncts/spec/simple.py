"""Simple specs, which can share a process because they cannot reach anything that outlasts them.

A simple spec imports nothing, defines no class, catches no exception, assigns no attribute, and
reads only the attributes named here. It gets builtins that are immutable, and in place of each of
the language's classes a function that makes an instance. So all that it can change is its own.
Nine in ten of Android's specs are simple, and sharing halves the time that they take to load.
"""

import builtins
import dis
import math
import sys
from collections.abc import Callable
from types import CodeType, SimpleNamespace
from typing import Any

from nncts.spec.language import scope
from nncts.spec.language.example import Example
from nncts.spec.language.model import Model
from nncts.spec.source import nested_code

_BUILTINS = """
    abs all any bool dict divmod enumerate float int len list max min pow range reversed round
    sorted str sum tuple zip
"""
_ATTRIBUTES = {
    # The language's methods, which start with a capital, as none of its data does.
    *(name for name in [*vars(Model), *vars(Example)] if name[0].isupper()),
    *("Identify", "ShouldNeverBeInternal"),
    *("append", "extend", "items", "keys", "values"),
    *(name for name in vars(math) if name[0].islower()),
}
_VARIABLES = [
    f"{verb}_{kind}" for verb in ("LOAD", "STORE", "DELETE") for kind in ("NAME", "GLOBAL")
]
_READS = {dis.opmap.get("LOAD_METHOD"), dis.opmap["LOAD_ATTR"]}
# Any other use of a name is refused, so that a later Python's new ones are too.
_REFUSED = {
    *(set(dis.hasname) - _READS - {dis.opmap[name] for name in _VARIABLES}),
    *(dis.opmap[name] for name in ("LOAD_BUILD_CLASS", "MATCH_CLASS", "PUSH_EXC_INFO")),
}
_FLAG_BITS = int(sys.version_info >= (3, 12))
"""In an instruction that reads an attribute, below the index of its name."""


def is_simple(code: CodeType) -> bool:
    for each in nested_code(code):
        # Python's own disassembler would take longer than the spec does.
        instructions = each.co_code
        for operation, argument in set(zip(instructions[::2], instructions[1::2], strict=True)):
            if operation in _REFUSED:
                return False
            # This is only the argument's low byte, so all the names that it may mean must do.
            if operation in _READS and not _ATTRIBUTES.issuperset(
                each.co_names[argument >> _FLAG_BITS :: 256 >> _FLAG_BITS]
            ):
                return False
    return True


def simple_scope() -> dict[str, Any]:
    """A spec that needs a name beyond these fails, and then gets a process of its own."""
    kinds = {name: getattr(scope, name) for name in scope.__all__}
    names: dict[str, Any] = {n: _maker(kind) for n, kind in kinds.items() if isinstance(kind, type)}
    names["Example"].SetVersion = Example.SetVersion
    names["math"] = SimpleNamespace(**vars(math))
    return names | {"__builtins__": {name: getattr(builtins, name) for name in _BUILTINS.split()}}


def _maker(kind: type) -> Callable[..., Any]:
    return lambda *arguments, **keywords: kind(*arguments, **keywords)
