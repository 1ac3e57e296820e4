"""Brings a baseline up to date with a run."""

from pathlib import Path
from typing import cast

import msgspec
import yaml
from msgspec.structs import replace

from nncts.files import write_text
from nncts.results.baseline import VERSION, Baseline, Document, Entry, Known, Pin
from nncts.results.groups import group_failures
from nncts.results.records import Outcome, Result, Run
from nncts.results.verdicts import Standing, assess, judge

_HEADER = "# Known outcomes. `--update-baseline` keeps reasons and patterns, but not comments.\n"


def updated(baseline: Baseline, run: Run) -> Baseline:
    """Only pins are added, so no entry made here can excuse a case that is written later."""
    assessment = assess(run, baseline)
    pins = dict(baseline.pins)
    gone = [pins.pop(pin.key) for pin in assessment.stale if isinstance(pin, Pin)]
    # A reason follows its case to a new name, or else stays with the name through an edit.
    reasons = {
        (mark, pin.mode, pin.outcome): pin.reason
        for pin in gone
        for mark in (pin.fingerprint, pin.name)
    }
    causes = {r.key: group.cause for group in group_failures(run.results) for r in group.members}
    by_patterns = Baseline(baseline.patterns)
    for verdict in assessment.verdicts:
        result = verdict.result
        old, extent = baseline.pins.get(result.key), result.observed.extent
        shrank = old and old.extent and extent and old.extent.far_exceeds(extent)
        as_known = verdict.standing in (Standing.FINE, Standing.KNOWN)
        if (as_known and not shrank) or result.observed.outcome is Outcome.RIG:
            continue
        pins.pop(result.key, None)
        if judge(result, by_patterns).standing in (Standing.FINE, Standing.KNOWN):
            continue
        outcome = cast("Known", "flaky" if result.observed.flaky else result.observed.outcome.value)
        reason = (
            (old.reason if old and outcome != "pass" else "")
            or reasons.get((result.case.fingerprint, result.mode, outcome))
            or reasons.get((result.case.name, result.mode, outcome))
            or causes.get(result.key)
            or _reason(result)
        )
        origin = old.spec if old else run.specs[result.spec].origin
        extent = extent if outcome == "mismatch" else None
        pins[result.key] = Pin(origin, *result.key, outcome, reason, extent)
    return Baseline(baseline.patterns, list(pins.values()))


def _reason(result: Result) -> str:
    if result.observed.outcome is Outcome.PASS:
        return "passes, though a pattern covers it"
    return result.observed.message.partition("\n")[0]


def save_baseline(baseline: Baseline, path: Path) -> None:
    # Patterns keep their order, in which the first one wins.
    entries = [replace(entry, cases={}) for entry in baseline.patterns]
    pinned: dict[tuple[Known, str], Entry] = {}
    for pin in sorted(baseline.pins.values(), key=lambda p: (p.outcome, p.reason, p.spec, p.key)):
        entry = pinned.setdefault((pin.outcome, pin.reason), Entry(pin.outcome, pin.reason))
        cases = entry.cases.setdefault(pin.spec, {})
        details = f"{pin.fingerprint} {pin.extent}" if pin.extent else pin.fingerprint
        cases[str(pin)] = "; ".join(filter(None, [cases.get(str(pin)), details]))
    document = msgspec.to_builtins(Document(VERSION, (*entries, *pinned.values())))
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text = yaml.dump(document, Dumper=dumper, sort_keys=False, allow_unicode=True, width=2**20)
    write_text(path, _HEADER + text)
