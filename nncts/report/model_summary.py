"""What a run says of each model file: where its nodes run, and the first place that is wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from nncts.graph.parts import Scope
from nncts.report.text import counted, one_line
from nncts.results.records import REFERENCE_PHASE, Outcome, Result, Run
from nncts.results.traits import symptom

_MOST_REASONS = 5
_MOST_OPERATORS = 4


class ModelSummary(Struct, frozen=True):
    path: str
    results: Sequence[Result]
    lines: Sequence[str]


def model_summaries(run: Run) -> list[ModelSummary]:
    by_file = defaultdict(list)
    for result in run.results:
        if result.case.nodes:
            by_file[result.spec].append(result)
    return [
        ModelSummary(run.specs[spec].path, results, list(map(one_line, _lines(results))))
        for spec, results in by_file.items()
    ]


def _ran(result: Result) -> bool:
    observed = result.observed
    return observed.inconclusive or observed.outcome in (Outcome.PASS, Outcome.MISMATCH)


def _lines(results: Sequence[Result]) -> Iterator[str]:
    alone = {r.case.nodes[0]: r for r in reversed(results) if Scope.NODE in r.case.variations}
    # A node that a device takes only within its QDQ group still runs there.
    on_device = {node for result in results if _ran(result) for node in result.case.nodes}
    folded = {node for node, result in alone.items() if Scope.FOLDED in result.case.variations}
    live = [result for node, result in sorted(alone.items()) if node not in folded]
    left = [result for result in live if result.case.nodes[0] not in on_device]
    declined = [result for result in left if result.observed.outcome is Outcome.UNSUPPORTED]
    untested = [result for result in declined if result.observed.phase == REFERENCE_PHASE]
    if live:
        rest = f", and {len(folded):,} more read only constants and shapes" if folded else ""
        yield f"{len(live) - len(left):,} of {counted(len(live), 'node')} run on the device{rest}"
    yield from _by_reason("fall back", [r for r in declined if r.observed.phase != REFERENCE_PHASE])
    yield from _by_reason("not tested", untested)
    yield from _by_reason("not judged", [r for r in live if r.observed.inconclusive])
    for result in results:
        if Scope.WHOLE in result.case.variations:
            state = "not judged" if result.observed.inconclusive else result.observed.outcome
            yield ": ".join(
                filter(None, [f"{result.title} as a whole", state, result.observed.message])
            )
    yield from _first_wrong(results, alone)


def _operators(results: Sequence[Result]) -> str:
    counts = Counter(name.partition(".")[2] for r in results for name in r.case.operations)
    named = [name if n == 1 else f"{n:,} {name}" for name, n in counts.most_common(_MOST_OPERATORS)]
    return ", ".join(named + ["others"] * (len(counts) > _MOST_OPERATORS))


def _by_reason(what: str, results: Sequence[Result]) -> Iterator[str]:
    reasons = defaultdict(list)
    for result in results:
        reasons[symptom(result).words].append(result)
    ranked = sorted(reasons.values(), key=len, reverse=True)
    for alike in ranked[:_MOST_REASONS]:
        reason = alike[0].observed.message.partition("\n")[0][:200]
        yield f"{what}: {counted(len(alike), 'node')} ({_operators(alike)}): {reason}"
    if others := [result for alike in ranked[_MOST_REASONS:] for result in alike]:
        yield f"{what}: {counted(len(others), 'more node')} ({_operators(others)})"


def _first_wrong(results: Sequence[Result], alone: dict[int, Result]) -> Iterator[str]:
    failed = [r for r in results if r.observed.outcome.failed and not r.observed.is_lost]
    wrong_alone = {r.case.nodes[0] for r in failed if Scope.NODE in r.case.variations}
    # A group that holds a wrong node says nothing new.
    telling = [
        r for r in failed if Scope.NODE in r.case.variations or wrong_alone.isdisjoint(r.case.nodes)
    ]
    if not telling:
        return
    first = min(telling, key=lambda result: (result.case.nodes[-1], len(result.case.nodes)))
    nodes, place = first.case.nodes, f"{first.title} ({_operators([first])})"
    if first.observed.passes_alone:
        yield f"first wrong case: {place}, but right on a driver that has run nothing else"
    elif Scope.NODE in first.case.variations:
        others = f", like {counted(len(wrong_alone) - 1, 'later one')}"
        yield f"first wrong node: {place}, wrong alone{others * (len(wrong_alone) > 1)}"
    elif not all(node in alone for node in nodes):
        yield f"first wrong nodes: {place}; they were not all run alone"
    elif Scope.WHOLE in first.case.variations:
        yield f"wrong only as a whole: {first.title}; `nncts reduce` finds the nodes"
    else:
        yield f"first wrong nodes: {place}, wrong only beside each other"
