"""JUnit XML that Jenkins, GitLab and GitHub actions all read."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import BinaryIO
from xml.etree import ElementTree

from junit_xml import TestCase, TestSuite

from nncts.report.details import details
from nncts.report.overview import caveats
from nncts.report.rerun import Reruns
from nncts.report.text import headline, load_error, one_line, safe
from nncts.results.records import Outcome, Run
from nncts.results.verdicts import Assessment, Standing, Verdict

# GitLab reads no file above 30 MB, so failures past this much text keep only their headline.
_DETAILS_BUDGET = 15_000_000


def write_junit(assessments: Sequence[Assessment], stream: BinaryIO, locations: bool) -> None:
    """`locations` adds each case's file and line, which Jenkins' strict reader refuses."""
    verdicts = [verdict for assessment in assessments for verdict in assessment.verdicts]
    kinds = [_kind(verdict) for verdict in verdicts]
    broken = sum(len(a.run.load_errors) + bool(a.run.incomplete) for a in assessments)
    stream.write(
        f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="nncts" '
        f'tests="{len(kinds) + broken}" failures="{kinds.count("failure")}" '
        f'errors="{kinds.count("error") + broken}" '
        f'time="{sum(a.run.seconds for a in assessments):.3f}">\n'.encode()
    )
    writer = _Writer(locations)
    # A suite at a time, so that memory does not grow with the run.
    for assessment in assessments:
        for name, cases in writer.suites(assessment):
            element = TestSuite(
                one_line(name), cases, properties=caveats(assessment.run)
            ).build_xml_doc()
            # Jenkins' schema has no `disabled`, and takes three decimals at most.
            del element.attrib["disabled"]
            element.set("time", f"{float(element.attrib['time']):.3f}")
            for child in element:
                child.tail = "\n"
            stream.write(ElementTree.tostring(element, encoding="unicode").encode() + b"\n")
    stream.write(b"</testsuites>\n")


def _kind(verdict: Verdict) -> str:
    outcome = verdict.result.observed.outcome
    if verdict.standing.fails_build:
        return "error" if outcome.failed and outcome is not Outcome.MISMATCH else "failure"
    return "" if outcome is Outcome.PASS else "skipped"


class _Writer:
    def __init__(self, locations: bool) -> None:
        self._locations = locations
        self._budget = _DETAILS_BUDGET

    def suites(self, assessment: Assessment) -> Iterator[tuple[str, list[TestCase]]]:
        run, reruns = assessment.run, Reruns(assessment.run, assessment.baseline)
        for spec, verdicts in groupby(assessment.verdicts, lambda verdict: verdict.result.spec):
            classname = _classname(run, spec)
            yield spec, [self._judged(reruns, verdict, classname) for verdict in verdicts]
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
        elif kind:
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
