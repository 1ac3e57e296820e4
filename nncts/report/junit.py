"""JUnit XML that Jenkins, GitLab and GitHub actions all read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

from junit_xml import TestCase, TestSuite

from nncts.report.details import details
from nncts.report.overview import caveats
from nncts.report.rerun import Reruns
from nncts.report.text import headline, load_error, one_line, safe
from nncts.results.records import Outcome, Result, Run
from nncts.results.verdicts import Assessment, Standing, Verdict

# GitLab reads no file above 30 MB, so failures past this much text keep only their headline.
_DETAILS_BUDGET = 15_000_000


def write_junit(assessments: Sequence[Assessment], stream: BinaryIO, locations: bool) -> None:
    """`locations` adds each case's file and line, which Jenkins' strict reader refuses."""
    verdicts = [verdict for assessment in assessments for verdict in assessment.verdicts]
    kinds = Counter(map(_kind, verdicts))
    broken = sum(len(a.run.load_errors) + bool(a.run.incomplete) for a in assessments)
    stream.write(
        f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="nncts" '
        f'tests="{len(verdicts) + broken}" failures="{kinds["failure"]}" '
        f'errors="{kinds["error"] + broken}" '
        f'time="{sum(a.run.seconds for a in assessments):.3f}">\n'.encode()
    )
    writer = _Writer(locations)
    # A suite at a time, so that memory does not grow with the run.
    for assessment in assessments:
        notes = caveats(assessment.run)
        for name, cases in writer.suites(assessment):
            stream.write(_suite(name, cases, notes).encode())
    stream.write(b"</testsuites>\n")


class _Pass(NamedTuple):
    """A passing case, as its finished element. Most are, and `junit_xml` is slow to build them."""

    element: str
    seconds: float


def _suite(name: str, cases: Sequence[TestCase | _Pass], notes: dict[str, str]) -> str:
    others = [case for case in cases if not isinstance(case, _Pass)]
    suite = TestSuite(one_line(name), others, properties=notes).build_xml_doc()
    seconds = float(suite.attrib["time"]) + sum(c.seconds for c in cases if isinstance(c, _Pass))
    # Jenkins' schema has no `disabled`, and takes three decimals at most.
    del suite.attrib["disabled"]
    suite.attrib |= {"tests": str(len(cases)), "time": f"{seconds:.3f}"}
    built = (ElementTree.tostring(child, encoding="unicode") for child in suite)
    lines = [next(built)] if notes else []
    lines += [case.element if isinstance(case, _Pass) else next(built) for case in cases]
    attributes = " ".join(f'{key}="{escape(value)}"' for key, value in suite.attrib.items())
    return "\n".join([f"<testsuite {attributes}>", *lines, "</testsuite>\n"])


def _kind(verdict: Verdict) -> str:
    outcome = verdict.result.observed.outcome
    if outcome == "pass" and verdict.standing == "fine":
        return ""
    if verdict.standing.fails_build:
        return "error" if outcome.failed and outcome is not Outcome.MISMATCH else "failure"
    return "" if outcome is Outcome.PASS else "skipped"


class _Writer:
    def __init__(self, locations: bool) -> None:
        self._locations = locations
        self._budget = _DETAILS_BUDGET

    def suites(self, assessment: Assessment) -> Iterator[tuple[str, Sequence[TestCase | _Pass]]]:
        run, reruns = assessment.run, Reruns(assessment.run, assessment.baseline)
        for spec, verdicts in groupby(assessment.verdicts, lambda verdict: verdict.result.spec):
            classname = _classname(run, spec)
            shared = f' classname="{escape(classname)}"'
            if self._locations and (path := run.specs[spec].path):
                shared += f' file="{escape(one_line(path))}"'
            cases = [
                self._judged(reruns, v, classname) if _kind(v) else self._passed(v.result, shared)
                for v in verdicts
            ]
            yield spec, cases
        for error in run.load_errors:
            case = self._case(run, error.spec, "load", _classname(run, error.spec), error.line)
            text = safe(load_error(run, error))
            case.add_error_info(text, text, "load")
            yield error.spec, [case]
        if run.incomplete:
            case = TestCase("incomplete", _classname(run, "run"))
            text = safe(f"the run is incomplete: {run.incomplete}")
            case.add_error_info(text, text, "incomplete")
            yield "incomplete", [case]

    def _passed(self, result: Result, shared: str) -> _Pass:
        seconds, name = result.observed.seconds, result.title
        name = name if name.isascii() and name.isidentifier() else escape(one_line(name))
        time = f' time="{seconds:f}"' if seconds else ""
        line = f' line="{result.case.line}"' if self._locations and result.case.line else ""
        return _Pass(f'<testcase name="{name}"{time}{shared}{line} />', seconds)

    def _case(self, run: Run, spec: str, name: str, classname: str, line: int) -> TestCase:
        if not self._locations:
            return TestCase(one_line(name), classname)
        return TestCase(one_line(name), classname, file=one_line(run.specs[spec].path), line=line)

    def _details(self, reruns: Reruns, verdict: Verdict) -> str:
        text = details(reruns, verdict) if self._budget > 0 else ""
        self._budget -= len(text)
        return text

    def _judged(self, reruns: Reruns, verdict: Verdict, classname: str) -> TestCase:
        result, kind = verdict.result, _kind(verdict)
        case = self._case(reruns.run, result.spec, result.title, classname, result.case.line)
        case.elapsed_sec = result.observed.seconds
        if kind == "skipped":
            case.add_skipped_info(safe(headline(verdict)))
            if result.observed.flaky:
                case.stdout = self._details(reruns, verdict)
        else:
            # The body repeats the message, which GitLab does not show.
            message = safe(headline(verdict))
            body = f"{message}\n{self._details(reruns, verdict)}".rstrip()
            type = (
                result.observed.outcome if verdict.standing is Standing.FAILED else verdict.standing
            )
            (case.add_failure_info if kind == "failure" else case.add_error_info)(
                message, body, type
            )
        return case


def _classname(run: Run, spec: str) -> str:
    # Jenkins takes what is before the last dot for a package.
    stem = re.sub(r"\.mod\.py$", "", spec)
    return one_line(".".join(part.replace(".", "_") for part in (run.conditions.backend, stem)))
