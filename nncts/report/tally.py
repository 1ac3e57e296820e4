"""Counts of a run's outcomes."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple

from nncts.report.text import counted
from nncts.results.groups import families
from nncts.results.records import Outcome, Result
from nncts.results.verdicts import Assessment, Standing


class Tally(Struct):
    passed: int = 0
    failed: int = 0
    unsupported: int = 0
    """With those that are never run."""

    @property
    def cases(self) -> int:
        return self.passed + self.failed + self.unsupported

    def add(self, outcome: Outcome) -> None:
        if outcome == "pass":
            self.passed += 1
        elif outcome.failed:
            self.failed += 1
        else:
            self.unsupported += 1


def matrix(results: Iterable[Result]) -> dict[str, dict[str, Tally]]:
    """By operation and then by data type. A case counts for each that it is about."""
    cells: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for result in results:
        for operation in result.case.subjects:
            cells[operation][result.case.type].add(result.observed.outcome)
    return {operation: dict(cells[operation]) for operation in sorted(cells)}


def by_family(results: Iterable[Result]) -> dict[str, Tally]:
    """A case counts once, for the last operation that it is about; one in no family, by name."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    by_operation: dict[tuple[str, ...], Tally] = {}
    for result in results:
        case = result.case
        if (last := case.subjects[-1:]) not in by_operation:
            known = dict(zip(case.operations, families(case), strict=False))
            name = (known.get(last[0]) or last[0]) if last else "no operation"
            by_operation[last] = tallies[name.removesuffix(" operations")]
        by_operation[last].add(result.observed.outcome)
    return dict(tallies)


def types_by_use(results: Iterable[Result]) -> list[str]:
    """The matrix's columns: the data types, the commonest first."""
    counts = Counter(result.case.type for result in results if not result.is_shutdown)
    return sorted(counts, key=lambda type: (-counts[type], type))


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*map(astuple, tallies), strict=True)))


def summary(assessment: Assessment) -> str:
    """Such as "9,602 cases: 9,602 passed (61 by rejecting an invalid model), 0 failed"."""
    run = assessment.run
    outcomes = Counter(result.observed.outcome for result in run.results)
    passed = f"{outcomes[Outcome.PASS]:,} passed"
    rejections = sum(r.case.expect_failure and r.observed.outcome == "pass" for r in run.results)
    if rejections:
        passed += f" ({rejections:,} of them expected failures)"
    failures = {kind: outcomes[kind] for kind in Outcome if kind.failed and outcomes[kind]}
    failed = f"{sum(failures.values()):,} failed"
    if failures:
        failed += f" ({', '.join(f'{count:,} {kind}' for kind, count in failures.items())})"
    others = (Outcome.UNSUPPORTED, Outcome.NEVER_RUN)
    parts = [passed, failed, *(f"{outcomes[kind]:,} {kind}" for kind in others if outcomes[kind])]
    if run.load_errors:
        parts.append(f"{counted(len(run.load_errors), 'spec')} did not load")
    return f"{counted(len(run.results), 'case')}: {', '.join(parts)}"


def standings(assessment: Assessment) -> dict[Standing, int]:
    """What a baseline or retries made of the outcomes; empty if they changed nothing."""
    counts = Counter(verdict.standing for verdict in assessment.verdicts)
    told = (s for s in Standing if s not in (Standing.FINE, Standing.FAILED))
    return {standing: counts[standing] for standing in told if counts[standing]}
