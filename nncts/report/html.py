"""Runs as one page that needs no other file. The script in `page/` draws it from embedded JSON."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nncts.report.model_summary import model_summaries
from nncts.report.overview import causes, caveats, overall, run_facts, run_names, varied
from nncts.report.rerun import Reruns
from nncts.report.tally import Tally, matrix, standings, summary, types_by_use
from nncts.report.text import after_others, capped, load_error, safe
from nncts.report.unsupported import unsupported_reasons
from nncts.results.records import Observation, Outcome, Result, Run
from nncts.results.verdicts import Assessment, Standing, Verdict

# Failures past this many bytes of a page keep their worst values, but lose heat map and log.
_DETAILS_BUDGET = 8_000_000
_SCRIPTS = (
    *("elements.js", "keyboard.js", "clipboard.js", "data.js", "filters.js", "address.js"),
    *("summary.js", "model.js", "matrix.js", "controls.js", "mismatch.js", "case.js", "listing.js"),
    "report.js",
)
_LARGEST_EXACT_INTEGER = 2**53
"""Of JavaScript's numbers."""
_encode = msgspec.json.Encoder().encode


class _Case(Struct, omit_defaults=True):
    title: str
    place: str
    operations: tuple[str, ...]
    type: str
    observed: Observation
    standing: str = ""
    """If it says more than the outcome does."""
    fails_build: bool = False
    note: str = ""
    expect_failure: bool = False
    group: int = 0
    reason: int = 0
    """Like `group`, its number in the run's list, from 1."""
    spec: str = ""
    """What tells it from the run's other cases of this title, if there are any."""
    rerun: str = ""
    trimmed: bool = False


def render_html(assessments: Sequence[Assessment]) -> str:
    names = run_names([assessment.run for assessment in assessments])
    results = [result for assessment in assessments for result in assessment.run.results]
    budget = _DETAILS_BUDGET // len(assessments)
    named = list(zip(assessments, names, strict=True))
    verdicts = [f"{name}: {overall(assessment)}" for assessment, name in named]
    data = {
        "runs": [_run(assessment, name, budget) for assessment, name in named],
        "operations": sorted({name for result in results for name in result.case.subjects}),
        "types": types_by_use(results),
    }
    style = _asset("report.css")
    script = "\n".join(map(_asset, _SCRIPTS))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}"
    )
    return Template(_asset("report.html")).substitute(
        title=escape(f"{' · '.join(verdicts)} · nncts"),
        plain=escape("\n\n".join(map(_without_script, assessments, verdicts))),
        policy=policy,
        style=style,
        script=script,
        # Only "<" can end a script element.
        data=_encode(_printable(msgspec.to_builtins(data))).decode().replace("<", "\\u003c"),
    )


def _without_script(assessment: Assessment, verdict: str) -> str:
    """What a reader gets where scripts are forbidden, as they are by Jenkins."""
    run = assessment.run
    lines = [verdict, run.incomplete, *caveats(run).values(), summary(assessment)]
    return safe("\n".join(filter(None, lines)))


def _asset(name: str) -> str:
    return files("nncts.report").joinpath("page", name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _printable(data: Any) -> Any:
    if isinstance(data, str):
        return data if data.isprintable() else safe(data)
    if isinstance(data, dict):
        return {_printable(key): _printable(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [item if type(item) is float else _printable(item) for item in data]
    return str(data) if type(data) is int and abs(data) > _LARGEST_EXACT_INTEGER else data


def _run(assessment: Assessment, name: str, budget: int) -> dict[str, Any]:
    run, found = assessment.run, causes(assessment)
    reasons = unsupported_reasons(run.results)
    reruns = Reruns(run, assessment.baseline)
    cases = {id(verdict.result): _case(reruns, verdict) for verdict in assessment.verdicts}
    for cause in found:
        for result in cause.group.members:
            cases[id(result)].group = cause.number
    for number, reason in enumerate(reasons, 1):
        for result in reason.members:
            cases[id(result)].reason = number
    for result, spec in _namesakes(run):
        cases[id(result)].spec = spec
    for verdict in sorted(varied(assessment.verdicts, found), key=_is_excused):
        budget = _spend(cases[id(verdict.result)], budget)
    places = {key: place for place, key in enumerate(cases)}
    outcomes = Counter(result.observed.outcome for result in run.results)
    failing = {cause.group.outcome for cause in found if not cause.excused}
    return {
        "name": name,
        "facts": run_facts(run),
        "verdict": overall(assessment),
        "passed": not assessment.exit_code,
        "incomplete": run.incomplete,
        "notes": list(caveats(run).values()),
        "load_errors": [load_error(run, error) for error in run.load_errors],
        "stale": [str(entry) for entry in assessment.stale],
        "outcomes": [
            {"name": outcome, "count": outcomes[outcome], "tone": _tone(outcome, failing)}
            for outcome in sorted(Outcome, key=lambda each: (each != "pass", not each.failed))
            if outcomes[outcome]
        ],
        "standings": [
            {"name": each, "count": count, "tone": "failed" if each.fails_build else "known"}
            for each, count in standings(assessment).items()
        ],
        "groups": [
            {
                # A link has this and not the number, which another run gives to another cause.
                "name": f"{cause.group.outcome}: {cause.group.cause}",
                "number": cause.number,
                "count": cause.group.count,
                "cause": cause.group.cause,
                "title": cause.group.title,
                "excused": cause.excused,
                "standing": cause.standing,
            }
            for cause in found
        ],
        "reasons": [
            {"name": reason.text, "count": len(reason.members), "scope": reason.scope}
            for reason in reasons
        ],
        "models": [
            {
                "path": model.path,
                "lines": model.lines,
                "points": list(_points(model.results, places)),
            }
            for model in model_summaries(run)
        ],
        "matrix": {
            f"{operation} {type}": tally
            for operation, row in (matrix(run.results) | {"": _by_type(run)}).items()
            for type, tally in row.items()
        },
        "cases": list(cases.values()),
    }


def _by_type(run: Run) -> dict[str, Tally]:
    """Not the sums of the matrix's columns, where a case may count for several operations."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for result in run.results:
        tallies[result.case.type].add(result.observed.outcome)
    return tallies


def _namesakes(run: Run) -> Iterator[tuple[Result, str]]:
    """The cases that share a title, each with a place that is the same in any checkout."""
    titles = Counter(result.title for result in run.results)
    seen: Counter[tuple[str, str]] = Counter()
    for result in run.results:
        if titles[result.title] > 1:
            origin = run.specs[result.spec].origin
            seen[result.title, origin] += 1
            count = seen[result.title, origin]
            yield result, origin if count == 1 else f"{origin} ({count})"


def _points(results: Sequence[Result], places: Mapping[int, int]) -> Iterator[dict[str, Any]]:
    """Failures and single nodes come last, so that they are drawn on top."""
    for result in sorted(results, key=lambda r: (r.observed.outcome.failed, -len(r.case.nodes))):
        observed, nodes = result.observed, result.case.nodes
        if observed.outcome.failed or observed.outcome is Outcome.PASS:
            yield {"case": places[id(result)], "node": nodes[-1], "alone": len(nodes) == 1}


def _is_excused(verdict: Verdict) -> bool:
    return not (verdict.standing.fails_build or verdict.result.observed.flaky)


def _tone(outcome: Outcome, failing: set[Outcome]) -> str:
    if outcome.failed:
        return "failed" if outcome in failing else "known"
    return "passed" if outcome is Outcome.PASS else "unsupported"


def _case(reruns: Reruns, verdict: Verdict) -> _Case:
    result, standing, observed = verdict.result, verdict.standing, verdict.result.observed
    message = observed.message and capped(observed.message)
    if observed.passes_alone:
        message += f"; {after_others(observed)}"
    return _Case(
        result.title,
        reruns.place(result),
        result.case.subjects,
        result.case.type,
        replace(observed, seconds=0.0, message=message),
        "" if standing in (Standing.FINE, Standing.FAILED) else standing,
        standing.fails_build,
        verdict.note,
        result.case.expect_failure,
        rerun=reruns.command(verdict) if observed.outcome.failed or standing.fails_build else "",
    )


def _spend(case: _Case, budget: int) -> int:
    """Take a case's bulky parts out of the budget, or else out of the case."""
    observed = case.observed
    excerpts = [mismatch.excerpt for mismatch in observed.mismatches if mismatch.excerpt]
    if not (excerpts or observed.log):
        return budget
    if budget > 0:
        return budget - len(observed.log) - len(_encode(excerpts))
    mismatches = tuple(replace(mismatch, excerpt=None) for mismatch in observed.mismatches)
    case.observed, case.trimmed = replace(observed, log="", mismatches=mismatches), True
    return budget
