"""One rule for each type that allows the widest of a case's bounds."""

from collections.abc import Sequence

from msgspec.structs import replace

from nncts.compare.outputs import rule_for
from nncts.compare.tolerances import Rule
from nncts.graph.case import Case


def rules_for(case: Case, bounds: tuple[bytes, ...], rules: Sequence[Rule]) -> tuple[Rule, ...]:
    bounded = replace(case, bounds=bounds)
    found = [replace(rule_for(bounded, o, rules), type=o.type.label) for o in case.expected]
    return tuple(sorted(found, key=lambda rule: -rule.atol))
