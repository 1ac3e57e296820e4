"""Filters that find cases by their summaries."""

from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatchcase

from msgspec import Struct

from nncts.graph.info import CaseInfo


def matches(name: str, pattern: str) -> bool:
    """A glob must match the whole name, and a bare word any part of it, in any letter case."""
    name, pattern = name.lower(), pattern.lower()
    if "*" in pattern or "?" in pattern or "[" in pattern:
        return fnmatchcase(name, pattern)
    return pattern in name


class Facet(StrEnum):
    """Something that a case has, and that a filter can ask for."""

    OPERATION = "the operation"
    VARIATION = "the variation"
    NAME = "a name like"
    EXACT_NAME = "the name"


class Filter(Struct, frozen=True):
    """Keeps the cases that have any of the values; or, if it excludes, those that have none."""

    flag: str
    facet: Facet
    values: tuple[str, ...]
    excludes: bool = False
    typed: tuple[str, ...] = ()
    """The values before they were split at commas, which a case's name may hold."""

    def words(self, case: CaseInfo) -> Iterable[str]:
        if self.facet is Facet.OPERATION:
            # A driver without ADD must also be spared a WHILE that holds one.
            names = case.operations if self.excludes else case.subjects
            # A model file's "onnx.Conv" is also found as "Conv".
            return (*names, *(name.rpartition(".")[2] for name in names))
        return case.traits if self.facet is Facet.VARIATION else (case.name,)

    def found_in(self, case: CaseInfo) -> list[str]:
        if self.facet is Facet.NAME:
            return [value for value in self.values if matches(case.name, value)]
        if self.facet is Facet.EXACT_NAME:
            names = [case.name]
            if case.name in self.typed:
                names = [part.strip() for part in case.name.split(",")]
            return [value for value in self.values if value in names]
        words = set(map(str.lower, self.words(case)))
        return [value for value in self.values if value.lower() in words]


def passes(case: CaseInfo, filters: Iterable[Filter]) -> bool:
    return all(bool(filter.found_in(case)) != filter.excludes for filter in filters)
