"""What a baseline means for a campaign, whose cases it has never seen."""

import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from nncts.results.baseline import Baseline, Known, Pin
from nncts.results.records import Outcome, Result, Run
from nncts.results.verdicts import Standing, judge
from nncts.run.messages import Job


def may_run(job: Job, baseline: Baseline | None) -> bool:
    known = baseline.find(job.case.info, job.mode) if baseline else None
    return known is None or known.outcome != "never-run"


def is_known(names: Collection[str], shrunk: Result, baseline: Baseline) -> bool:
    """Whether the baseline has a cause's spec. By name, since each seed shrinks to other values."""
    named = [replace(shrunk, case=replace(shrunk.case, name=name)) for name in names]
    pinned = [
        replace(shrunk, case=replace(shrunk.case, name=pin.name, fingerprint=pin.fingerprint))
        for pin in baseline.pins.values()
        if re.sub(r"_\d+$", "", pin.name) in names
    ]
    standings = {judge(result, baseline).standing for result in named + pinned}
    return not standings.isdisjoint({Standing.KNOWN, Standing.GREW})


def pins(
    run: Run, baseline: Baseline, known: Collection[int], new: Collection[int]
) -> Iterator[Pin]:
    """For the results that are no news. `known` and `new` have the positions of causes' failures;
    any other failure is judged as it stands."""
    for result in run.results:
        outcome: Known = "failure"
        has_cause = not result.is_shutdown and (result.position in known or result.position in new)
        if result.observed.outcome is Outcome.UNSUPPORTED:
            outcome = "unsupported"
        elif not (
            result.position in known
            if has_cause
            else judge(result, baseline).standing is Standing.KNOWN
        ):
            continue
        yield Pin(result.spec, *result.key, outcome, "")
