"""Runs as one page that needs no other file. The script in `page/` draws it from embedded JSON."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nncts.report.model_summary import model_summaries
from nncts.report.overview import causes, caveats, overall, run_facts, run_names, varied
from nncts.report.tally import matrix, standings, types_by_use
from nncts.report.text import load_error, located, rerun_command, safe
from nncts.results.records import Observation, Outcome, Result, Run
from nncts.results.verdicts import Assessment, Verdict

# Failures past this many bytes of a page keep their worst values, but lose heat map and log.
_DETAILS_BUDGET = 8_000_000
_SCRIPTS = "elements.js", "failure.js", "model.js", "report.js"
_encode = msgspec.json.Encoder().encode


class _Case(Struct, omit_defaults=True):
    title: str
    place: str
    operations: tuple[str, ...]
    type: str
    observed: Observation
    standing: str
    fails_build: bool = False
    note: str = ""
    group: str = ""
    rerun: str = ""
    trimmed: bool = False


def render_html(assessments: Sequence[Assessment]) -> str:
    names = run_names([assessment.run for assessment in assessments])
    results = [result for assessment in assessments for result in assessment.run.results]
    budget = _DETAILS_BUDGET // len(assessments)
    data = {
        "runs": [_run(each, name, budget) for each, name in zip(assessments, names, strict=True)],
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
        title=escape(f"nncts: {', '.join(names)}"),
        policy=policy,
        style=style,
        script=script,
        # Only "<" can end a script element.
        data=_encode(_printable(msgspec.to_builtins(data))).decode().replace("<", "\\u003c"),
    )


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
    return data


def _run(assessment: Assessment, name: str, budget: int) -> dict[str, Any]:
    run, found = assessment.run, causes(assessment)
    groups = {id(r): f"{name} {cause.number}" for cause in found for r in cause.group.members}
    cases = {id(v): _case(run, v, groups.get(id(v.result), "")) for v in assessment.verdicts}
    for verdict in sorted(varied(assessment.verdicts, found), key=_is_excused):
        budget = _spend(cases[id(verdict)], budget)
    outcomes = Counter(result.observed.outcome for result in run.results)
    return {
        "name": name,
        "facts": run_facts(run),
        "verdict": overall(assessment),
        "passed": not assessment.exit_code,
        "incomplete": run.incomplete,
        "caveats": list(caveats(run).values()),
        "load_errors": [load_error(run, error) for error in run.load_errors],
        "stale": [str(entry) for entry in assessment.stale],
        "outcomes": [
            {"name": outcome, "count": outcomes[outcome], "tone": _tone(outcome)}
            for outcome in sorted(Outcome, key=lambda outcome: _tone(outcome) == "unsupported")
            if outcomes[outcome]
        ],
        "standings": [
            {"name": each, "count": count, "tone": "failed" if each.fails_build else "known"}
            for each, count in standings(assessment).items()
        ],
        "groups": [
            {
                "id": f"{name} {cause.number}",
                "number": cause.number,
                "count": cause.group.count,
                "cause": cause.group.cause,
                "excused": cause.excused,
                "standing": cause.standing,
            }
            for cause in found
        ],
        "models": [
            {"path": model.path, "lines": model.lines, "points": list(_points(model.results))}
            for model in model_summaries(run)
        ],
        "matrix": {
            f"{operation} {type}": tally
            for operation, row in matrix(run.results).items()
            for type, tally in row.items()
        },
        "cases": list(cases.values()),
    }


def _points(results: Sequence[Result]) -> Iterator[dict[str, Any]]:
    """Failures and single nodes come last, so that they are drawn on top."""
    for result in sorted(results, key=lambda r: (r.observed.outcome.failed, -len(r.case.nodes))):
        observed, nodes = result.observed, result.case.nodes
        if observed.outcome.failed or observed.outcome is Outcome.PASS:
            yield {
                "title": result.title,
                "node": nodes[-1],
                "alone": len(nodes) == 1,
                "error": observed.error,
                "failed": observed.outcome.failed,
            }


def _is_excused(verdict: Verdict) -> bool:
    return not (verdict.standing.fails_build or verdict.result.observed.flaky)


def _tone(outcome: Outcome) -> str:
    if outcome.failed:
        return "failed"
    return "passed" if outcome is Outcome.PASS else "unsupported"


def _case(run: Run, verdict: Verdict, group: str) -> _Case:
    result, fails_build = verdict.result, verdict.standing.fails_build
    return _Case(
        result.title,
        located(run.specs[result.spec].path, result.case.line),
        result.case.subjects,
        result.case.type,
        replace(result.observed, seconds=0.0),
        verdict.standing,
        fails_build,
        verdict.note,
        group,
        rerun_command(run, result) if group or fails_build else "",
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
