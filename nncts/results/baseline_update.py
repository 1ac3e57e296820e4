"""Works out how a baseline must change to agree with a run."""

from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from nncts.results.baseline import Baseline, Known, Pin
from nncts.results.gist import gist
from nncts.results.groups import group_failures
from nncts.results.records import Outcome, Result, Run
from nncts.results.verdicts import Standing, assess, gave_values, judge


class Update(Struct, frozen=True):
    before: Baseline
    after: Baseline
    unclaimed: list[Pin]
    """Pins that match nothing and yet stay, since they may be another checkout's."""


def updated(baseline: Baseline, run: Run) -> Update:
    """Only pins are added, so no entry made here can excuse a case that is written later."""
    assessment = assess(run, baseline)
    pins = dict(baseline.pins)
    stale = [pin for pin in assessment.stale if isinstance(pin, Pin)]
    unclaimed = [pin for pin in stale if not (pin.checkout or pin.is_shutdown)]
    for pin in stale:
        if pin.checkout or pin.is_shutdown:
            del pins[pin.key]
    # A reason follows its case to a new name, or else stays with the name through an edit.
    reasons = {
        (mark, pin.mode, pin.outcome): pin.reason
        for pin in stale
        for mark in (pin.fingerprint, pin.name)
    }
    causes = {r.key: group.cause for group in group_failures(run.results) for r in group.members}
    by_patterns, is_alive = Baseline(baseline.patterns), gave_values(run)
    for verdict in assessment.verdicts:
        result, observed = verdict.result, verdict.result.observed
        old, extent, spec = baseline.pins.get(result.key), observed.extent, run.specs[result.spec]
        shrank = old and old.extent and extent and old.extent.far_exceeds(extent)
        as_known = verdict.standing in (Standing.FINE, Standing.KNOWN)
        if as_known and not shrank:
            if old:  # An older file gains what it lacks, but not a dead device's words.
                message = gist(observed) if is_alive and old.outcome == observed.outcome else ""
                checkout = baseline.checkout_of(spec) if old.spec == spec.origin else ""
                pins[old.key] = replace(
                    old, message=old.message or message, checkout=old.checkout or checkout
                )
            continue
        if observed.is_lost:
            continue
        pins.pop(result.key, None)
        by_pattern = judge(replace(result, failed_before=False), by_patterns)
        if by_pattern.standing in (Standing.FINE, Standing.KNOWN):
            continue
        outcome = cast("Known", "flaky" if observed.flaky else observed.outcome.value)
        reason = (
            (old.reason if old and outcome != "pass" else "")
            or reasons.get((result.case.fingerprint, result.mode, outcome))
            or reasons.get((result.case.name, result.mode, outcome))
            or causes.get(result.key)
            or _reason(result)
        )
        pins[result.key] = Pin(
            old.spec if old else spec.origin,
            *result.key,
            outcome,
            reason,
            extent if outcome == "mismatch" else None,
            "" if observed.flaky else gist(observed),
            old.checkout if old else baseline.checkout_of(spec),
        )
    backends = baseline.backends or (run.conditions.backend,)
    return Update(
        baseline,
        Baseline(baseline.patterns, list(pins.values()), backends, baseline.path),
        unclaimed,
    )


def _reason(result: Result) -> str:
    if result.observed.outcome is Outcome.PASS:
        return "passes, though a pattern covers it"
    # What follows is the runtime's own words, which would give each case an entry of its own.
    return result.observed.message.partition("\n")[0].partition(": ")[0]
