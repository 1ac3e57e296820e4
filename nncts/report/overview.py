"""What reports lead with: which run this is, and the causes of its failures."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from nncts.compare.tolerances import PRESETS, Preset, Rule
from nncts.report.text import counted, one_line
from nncts.results.groups import Group, group_failures
from nncts.results.messages import wording
from nncts.results.records import Mode, Outcome, Run
from nncts.results.verdicts import Assessment, Standing, Verdict

_FAULTS = {
    Standing.FAILED: ("failed", "failed"),
    Standing.NEW: ("new failure", "new failures"),
    Standing.CHANGED: ("changed failure", "changed failures"),
    Standing.GREW: ("error grew", "errors grew"),
    Standing.LOST_SUPPORT: ("lost support", "lost support"),
    Standing.FLAKY: ("flaky", "flaky"),
    Standing.FIXED: ("known failure now passes", "known failures now pass"),
}
"""The words for one case, and for several, of each standing that fails the build."""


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
    """The verdict in words, such as "All 378 passed" or "No new failures; 16 known"."""
    run = assessment.run
    if run.not_started:
        return "Did not start"
    counts = Counter(verdict.standing for verdict in assessment.verdicts)
    outcomes = Counter(result.observed.outcome for result in run.results)
    faults = [
        f"{counts[standing]:,} {words[counts[standing] != 1]}"
        for standing, words in _FAULTS.items()
        if counts[standing]
    ]
    if run.load_errors:
        faults.append(f"{counted(len(run.load_errors), 'spec')} did not load")
    known = f"{counts[Standing.KNOWN]:,} known" if counts[Standing.KNOWN] else ""
    if run.incomplete or faults:
        parts = ["Incomplete" * bool(run.incomplete), ", ".join(faults), known]
    elif assessment.exit_code and outcomes[Outcome.PASS]:  # Only by rejecting invalid models.
        parts = ["No valid case passed", known]
    elif assessment.exit_code:
        parts = ["Nothing passed", known] if known else ["Nothing was tested"]
    elif known:
        parts = ["No new failures", known]
    elif (passed := outcomes[Outcome.PASS]) == len(run.results):
        parts = [f"All {passed:,} passed" if passed > 1 else "The only case passed"]
    else:
        kinds = Outcome.PASS, Outcome.UNSUPPORTED, Outcome.NEVER_RUN
        words = {Outcome.PASS: "passed", Outcome.NEVER_RUN: "never run"}
        told = (f"{outcomes[kind]:,} {words.get(kind, kind)}" for kind in kinds if outcomes[kind])
        parts = ["No failures", ", ".join(told)]
    return "; ".join(filter(None, parts))


def caveats(run: Run) -> dict[str, str]:
    """What a reader must know to take the totals for what they are, by a name for programs."""
    conditions, found = run.conditions, {}
    if size := conditions.sample:
        found["sample"] = f"a sample of {size:,}: any other cases were left out"
    if shard := conditions.shard:
        found["shard"] = f"shard {shard.number} of {shard.of}: only a part of the cases"
    if run.carried_over:
        carried = counted(run.carried_over, "result")
        found["carried_over"] = f"resumed: {carried} carried over from the stored run"
    if count := sum(bool(result.observed.needs) for result in run.results):
        told = f"earlier cases brought about at least {counted(count, 'failure')}"
        found["kept_state"] = f"the driver keeps state: {told}"
    if conditions.modes != (Mode.PLAIN,):
        found["modes"] = f"modes: {', '.join(conditions.modes)}"
    if tolerances := _other_tolerances(conditions.tolerances):
        found["tolerances"] = f"tolerances: {tolerances}, not the default ones"
    if conditions.half_precision:
        found["half_precision"] = "half precision: float32 cases were judged as relaxed ones"
    return found


def _other_tolerances(rules: Sequence[Rule]) -> str:
    """A run's rules are the configured ones and then a preset's, which its first rule tells."""
    starts = {preset[0]: name for name, preset in PRESETS.items()}
    own = next((place for place, rule in enumerate(rules) if rule in starts), len(rules))
    preset = starts[rules[own]] if own < len(rules) else Preset.DEFAULT
    parts = [counted(own, "configured rule")] * bool(own) + [preset] * (preset != Preset.DEFAULT)
    return " and ".join(parts)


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


def by_cause(verdicts: Sequence[Verdict], found: Sequence[Cause]) -> list[list[Verdict]]:
    """Apart by group, in the groups' order, and by what the baseline makes of them."""
    numbers = {id(result): cause.number for cause in found for result in cause.group.members}
    alike = defaultdict(list)
    for verdict in verdicts:
        # A new failure has a note only if the names of cases have shifted.
        note = wording(verdict.note, ()) if verdict.standing is Standing.NEW else ""
        number = numbers.get(id(verdict.result), len(found) + 1)
        alike[number, verdict.standing, note].append(verdict)
    return [sorted(alike[kind], key=_obscurity) for kind in sorted(alike)]


def _obscurity(verdict: Verdict) -> tuple[int, bool]:
    """The best example has the fewest nodes of a model, and an explanation."""
    result = verdict.result
    return len(result.case.nodes), not any(m.explanation for m in result.observed.mismatches)


def varied(verdicts: Sequence[Verdict], found: Sequence[Cause]) -> list[Verdict]:
    """The verdicts, with one of each cause before a second of any, for reports that show a few."""
    turns = (pair for alike in by_cause(verdicts, found) for pair in enumerate(alike))
    return [verdict for _, verdict in sorted(turns, key=lambda pair: pair[0])]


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
        "" if conditions.fuzz_seed is None else f"random cases of seed {conditions.fuzz_seed}",
        " ".join(conditions.filters),
        run.started,
        f"{run.seconds:.1f} s",
        f"nncts {conditions.nncts}",
    ]
    return [one_line(fact) for fact in facts if fact]
