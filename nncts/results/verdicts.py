"""What outcomes mean for the build, given a baseline or none."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path, PurePosixPath

from msgspec import Struct

from nncts.results.baseline import Baseline, Entry, Pin
from nncts.results.gist import gist, without_our_words
from nncts.results.records import Observation, Outcome, Result, Run

MANY_CASES = 10
"""If so many cases ran and none passed, the device is more likely dead than known to fail."""


class Standing(StrEnum):
    FINE = "fine"
    KNOWN = "known failure"
    GAINED_SUPPORT = "gained support"
    FAILED = "failed"
    NEW = "new failure"
    LOST_SUPPORT = "lost support"
    CHANGED = "changed failure"
    GREW = "error grew"
    FIXED = "now passes"
    FLAKY = "flaky"

    @property
    def fails_build(self) -> bool:
        return self not in ("fine", "known failure", "gained support")


class Verdict(Struct, frozen=True, gc=False):
    result: Result
    standing: Standing
    note: str = ""
    """What the baseline says of the case."""
    same_message: bool = False
    """The baseline records the failure's message, and this is it."""


class Assessment(Struct, frozen=True):
    """A run with its verdicts. Every report is a function of this."""

    run: Run
    verdicts: Sequence[Verdict]
    stale: Sequence[Pin | Entry] = ()
    """Baseline entries that match nothing, though the run covered where they would."""
    outside: int = 0
    """How many other entries match nothing, as they may be for cases that were not selected."""
    baseline: Path | None = None

    @property
    def exit_code(self) -> int:
        run = self.run
        if run.load_errors or run.incomplete or any(v.standing.fails_build for v in self.verdicts):
            return 1
        return 0 if any(map(_passed, _tried(run))) or self._is_spot_check() else 5

    def _is_spot_check(self) -> bool:
        """Whether the run is of a few known failures, which a dead device would not have given."""
        conditions, tried = self.run.conditions, _tried(self.run)
        outcomes = {each.outcome for each in tried} - {Outcome.UNSUPPORTED, Outcome.INTERNAL}
        if conditions.shard or conditions.sample or len(tried) >= MANY_CASES:
            return False
        return bool(outcomes if conditions.filters else Outcome.MISMATCH in outcomes) and all(
            verdict.same_message or verdict.result.observed.outcome is Outcome.MISMATCH
            for verdict in self.verdicts
            if verdict.result.observed.outcome.failed
        )


def gave_values(run: Run) -> bool:
    return any(_passed(each) or each.outcome is Outcome.MISMATCH for each in _tried(run))


def seems_dead(run: Run) -> bool:
    tried = _tried(run)
    if len(tried) >= MANY_CASES:
        return not any(map(_passed, tried))
    # Nobody picked the cases of a shard or a sample for their failures, however few they are.
    failed = any(observed.outcome.failed for observed in tried)
    return bool(run.conditions.shard or run.conditions.sample) and failed and not gave_values(run)


def _tried(run: Run) -> list[Observation]:
    ran = [r for r in run.results if r.observed.outcome != "never-run" and not r.is_shutdown]
    # A driver that computes nothing has not earned a green build, whatever it rejects.
    valid = [result for result in ran if not result.case.expect_failure]
    return [result.observed for result in valid or ran]


def _passed(observed: Observation) -> bool:
    return observed.outcome is Outcome.PASS or observed.flaky


def assess(run: Run, baseline: Baseline | None = None) -> Assessment:
    verdicts = [judge(result, baseline) for result in run.results]
    if baseline is None:
        return Assessment(run, verdicts)
    seen = {result.key for result in run.results}
    unmatched = [pin for key, pin in baseline.pins.items() if key not in seen]
    used = {id(entry) for r in run.results for entry in baseline.fitting(r.case, r.mode)}
    unused = [entry for entry in baseline.patterns if id(entry) not in used]
    stale: list[Pin | Entry] = [
        *_gone(unmatched, run, baseline),
        *(unused if _is_whole(run) else []),
    ]
    verdicts = _with_shifted_names(verdicts, unmatched)
    outside = len(unmatched) + len(unused) - len(stale)
    return Assessment(run, verdicts, stale, outside, baseline.path)


def judge(result: Result, baseline: Baseline | None) -> Verdict:
    observed = result.observed
    if baseline is None and observed.outcome == "pass" and not observed.flaky:
        return Verdict(result, Standing.FINE)
    known = baseline.find(result.case, result.mode) if baseline else None
    if observed.is_lost:
        return Verdict(result, Standing.FAILED)
    if known is not None and known.outcome != "pass":
        standing, change = _against(result, known)
        note = "; ".join(filter(None, [change, known.reason]))
        return Verdict(result, standing, note, bool(known.message) and _says(observed, known))
    if observed.flaky:
        return Verdict(result, Standing.FLAKY)
    if observed.outcome.failed:
        return Verdict(result, Standing.NEW if baseline else Standing.FAILED)
    if result.failed_before and observed.outcome is Outcome.UNSUPPORTED:
        return Verdict(result, Standing.LOST_SUPPORT, "it failed before, and is now declined")
    lost = baseline is not None and observed.outcome is not Outcome.PASS
    return Verdict(result, Standing.LOST_SUPPORT if lost else Standing.FINE)


def _against(result: Result, known: Pin | Entry) -> tuple[Standing, str]:
    observed, outcome = result.observed, result.observed.outcome
    as_known = Standing.KNOWN if outcome.failed else Standing.FINE
    was = f"the baseline has {known.outcome}"
    if outcome is Outcome.NEVER_RUN or known.outcome == "never-run":
        return as_known, ""
    if known.outcome == "flaky":
        lost = outcome is Outcome.UNSUPPORTED
        return (Standing.LOST_SUPPORT, was) if lost else (as_known, "")
    if observed.flaky:
        return Standing.FLAKY, was
    if outcome is Outcome.PASS:
        return Standing.GAINED_SUPPORT if known.outcome == "unsupported" else Standing.FIXED, was
    if known.outcome not in ("failure", outcome):
        return Standing.CHANGED if outcome.failed else Standing.LOST_SUPPORT, was
    if known.message and not _says(observed, known):
        return Standing.CHANGED, f'the baseline has the message "{known.message}"'
    if isinstance(known, Pin) and known.outcome == "mismatch":
        before, now = known.extent, observed.extent
        if (before is None) != (now is None):
            return Standing.CHANGED, "the baseline has another kind of mismatch"
        if before and now and now.far_exceeds(before):
            return Standing.GREW, f"from {before} to {now}"
    return as_known, ""


def _says(observed: Observation, known: Pin | Entry) -> bool:
    if isinstance(known, Pin):
        return gist(observed) == without_our_words(known.message)
    return known.message.lower() in observed.message.lower()


def _is_whole(run: Run) -> bool:
    conditions = run.conditions
    return not (conditions.filters or conditions.shard or run.incomplete)


def _gone(unmatched: Sequence[Pin], run: Run, baseline: Baseline) -> list[Pin]:
    """Those pins whose case has changed or left its spec, as opposed to not being selected."""
    if not unmatched:
        return []
    # A spec is known by its checkout and its origin. An older pin has only the origin.
    places = {
        id: {(checkout, spec.origin) for checkout in ("", baseline.checkout_of(spec))}
        for id, spec in run.suite.items()
    }
    broken = {place for error in run.load_errors for place in places[error.spec]}
    loaded = {place for each in places.values() for place in each} - broken
    folders = {(checkout, PurePosixPath(origin).parent) for checkout, origin in loaded}
    searched = folders if run.conditions.whole_folders else set()
    named = {(place, r.case.name, r.mode) for r in run.results for place in places.get(r.spec, ())}
    whole = _is_whole(run)

    def is_gone(pin: Pin) -> bool:
        if pin.is_shutdown:
            return whole
        place = pin.checkout, pin.spec
        deleted = place not in broken and (pin.checkout, PurePosixPath(pin.spec).parent) in searched
        covered = pin.mode in run.conditions.modes and (place in loaded or deleted)
        return (place, pin.name, pin.mode) in named or (whole and covered)

    return list(filter(is_gone, unmatched))


def _with_shifted_names(verdicts: Sequence[Verdict], unmatched: Sequence[Pin]) -> list[Verdict]:
    """Say so where a new failure only looks new, or only looks known, because names have moved."""
    renamed = {(pin.fingerprint, pin.mode): pin for pin in unmatched}
    reused = {(pin.name, pin.mode) for pin in unmatched}

    def explained(verdict: Verdict) -> Verdict:
        result = verdict.result
        if verdict.standing not in (Standing.NEW, Standing.LOST_SUPPORT):
            return verdict
        if pin := renamed.get((result.case.fingerprint, result.mode)):
            return Verdict(result, verdict.standing, f'the baseline knows this case as "{pin}"')
        if (result.case.name, result.mode) in reused:
            note = "the baseline's entry of this name is for a different case"
            return Verdict(result, verdict.standing, note)
        return verdict

    return [explained(verdict) for verdict in verdicts]
