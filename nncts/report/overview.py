"""What reports lead with: which run this is, and the causes of its failures."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from nncts.report.text import counted, one_line
from nncts.results.groups import Group, group_failures
from nncts.results.records import Run
from nncts.results.verdicts import Assessment, Verdict

_VERDICTS = {0: "passed", 1: "failed", 5: "nothing was tested"}
"""By exit code."""


class Cause(Struct, frozen=True):
    number: int
    """As `--group` takes it."""
    group: Group
    known: int
    """How many of its members the baseline excuses."""

    @property
    def excused(self) -> bool:
        return self.known == len(self.group.members)

    @property
    def standing(self) -> str:
        if self.excused:
            return "known"
        return f"{self.known:,} known" if self.known else ""


def overall(assessment: Assessment) -> str:
    run, exit_code = assessment.run, assessment.exit_code
    if run.not_started:
        return "did not start"
    if exit_code == 5 and any(result.observed.outcome.failed for result in run.results):
        return "nothing passed"
    return _VERDICTS[exit_code]


def caveats(run: Run) -> dict[str, str]:
    """What a reader must know to take the totals for what they are, by a name for programs."""
    found = {}
    if run.conditions.half_precision:
        found["half_precision"] = "half precision: float32 cases were judged as relaxed ones"
    if run.carried_over:
        carried = counted(run.carried_over, "result")
        found["carried_over"] = f"resumed: {carried} carried over from the stored run"
    return found


def known_flaky(assessment: Assessment) -> list[Verdict]:
    """The cases that needed a retry and do not fail the build, which reports show all the same."""
    flaky = (verdict for verdict in assessment.verdicts if verdict.result.observed.flaky)
    return [verdict for verdict in flaky if not verdict.standing.fails_build]


def causes(assessment: Assessment) -> list[Cause]:
    failing = {id(v.result) for v in assessment.verdicts if v.standing.fails_build}
    return [
        Cause(number, group, sum(id(result) not in failing for result in group.members))
        for number, group in enumerate(group_failures(assessment.run.results), 1)
    ]


def varied(verdicts: Sequence[Verdict], found: Sequence[Cause]) -> list[Verdict]:
    """The verdicts, with one of each cause before a second of any, for reports that show a few."""
    numbers = {id(result): cause.number for cause in found for result in cause.group.members}
    seen: Counter[tuple[int, str]] = Counter()

    def turn(verdict: Verdict) -> int:
        kind = numbers.get(id(verdict.result), 0), verdict.standing
        seen[kind] += 1
        return seen[kind]

    return sorted(verdicts, key=turn)


def run_names(runs: Sequence[Run]) -> list[str]:
    """Each run's backend, with its place in the list where runs share one."""
    backends = [one_line(run.conditions.backend) for run in runs]
    return [
        f"{backend} #{number}" if backends.count(backend) > 1 else backend
        for number, backend in enumerate(backends, 1)
    ]


def run_facts(run: Run) -> list[str]:
    conditions = run.conditions
    facts = [
        run.driver.runtime,
        run.driver.device,
        *(f"{key}={value}" for key, value in run.labels.items()),
        " ".join(conditions.filters),
        run.started,
        f"{run.seconds:.1f} s",
        f"nncts {conditions.nncts}",
    ]
    return [one_line(fact) for fact in facts if fact]
