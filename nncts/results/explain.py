"""Simple faults that would account for a wrong tensor."""

from nncts.compare.tolerances import Rule
from nncts.graph.case import Case
from nncts.graph.model import Array


def explain(case: Case, output: int, actual: Array, rule: Rule) -> str:
    """The fault that fits the wrong values of that output, or an empty string if none does."""
    return ""
