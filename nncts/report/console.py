"""A run, on the console. The causes and the verdict come last, where a terminal leaves them."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nncts.report.details import BRIEF, WHOLE, details
from nncts.report.model_summary import model_summaries
from nncts.report.overview import Cause, by_cause, causes, caveats, known_flaky, overall, varied
from nncts.report.rerun import Reruns
from nncts.report.tables import failure_table, family_table, whole_matrix
from nncts.report.tally import standings, summary
from nncts.report.terminal import Line, Tone, print_lines
from nncts.report.text import continued, counted, headline, load_error, one_line
from nncts.report.unsupported import unsupported_reasons
from nncts.results.records import Result
from nncts.results.traits import cause_line
from nncts.results.verdicts import Assessment, Standing, Verdict

GREEN_LINES = 12
"""With the few lines that show progress in a pipe, a green run stays within 15."""
_MOST_EXAMPLES = 10
_MOST_CAUSES = 20
_MOST_REASONS = 3
_MOST_STALE = 20
_LONGEST_PIPED_ROW = 200
_TABLE_LINES = 4
"""A green run's table gets these before any list gets its second line."""


class Detail(NamedTuple):
    """How much the user has asked to see."""

    verbose: bool = False
    most_failures: int | None = None


def print_report(assessment: Assessment, detail: Detail) -> None:
    report = _Report(assessment, detail)
    is_brief = report.is_green and not detail.verbose
    print_lines(report.brief() if is_brief else report.full())


class _Report:
    def __init__(self, assessment: Assessment, detail: Detail) -> None:
        self._assessment, self._run, self._detail = assessment, assessment.run, detail
        self.is_green = not assessment.exit_code
        self._causes = causes(assessment)
        self._width = shutil.get_terminal_size().columns
        # In a pipe a line stays whole, for grep.
        self._wraps = sys.stdout.isatty()
        # A model's own summary says more than a count of its cases does.
        self._of_specs = [result for result in self._run.results if not result.case.nodes]

    def brief(self) -> list[Line]:
        """A green run. Its lists and its table share the lines that the verdict leaves."""
        ending = [*self._baseline_in_brief(), *self._notes(in_one_line=True), *self._verdict()]
        room = GREEN_LINES - sum(map(self._height, ending))
        lists = [
            self._models_in_brief(),
            [
                self._row(f"known group {c.number}: {c.group.title}", Tone.NOTE)
                for c in self._causes
            ],
            [self._row(_flaky(v.result), Tone.NOTE) for v in known_flaky(self._assessment)],
            self._unsupported(),
        ]
        reserved = _TABLE_LINES if self._of_specs else 0
        shares = _shared([len(each) for each in lists], room - reserved, room)
        listed = [
            line for each, n in zip(lists, shares, strict=True) for line in self._cut(each, n)
        ]
        room -= len(listed)
        table = family_table(self._of_specs, self._width, room - (room > _TABLE_LINES))
        gap: list[Line] = [[]] if len(table) < room else []
        return [*table, *gap, *listed, *ending] if table else [*listed, *gap, *ending]

    def full(self) -> list[Line]:
        verbose = self._detail.verbose
        failing = [v for v in self._assessment.verdicts if v.standing.fails_build]
        flaky = known_flaky(self._assessment)
        if verbose:
            table = whole_matrix(self._of_specs, self._width)
        else:
            of_specs = [verdict.result for verdict in failing if not verdict.result.case.nodes]
            table = failure_table(self._of_specs, of_specs, self._width)
        unsupported = self._unsupported()
        sections = (
            table,
            *self._examples("FAIL", Tone.FAILURE, "failure", failing),
            *self._examples("FLAKY", Tone.NOTE, "flaky case", flaky),
            unsupported if verbose else self._cut(unsupported, _MOST_REASONS),
            [*self._groups(), *self._other_causes(failing)],
            *self._models(),
            [*self._faults(), *self._baseline(), *self._notes(), *self._verdict()],
        )
        return [line for section in sections if section for line in ([], *section)][1:]

    def _examples(
        self, mark: str, tone: Tone, noun: str, verdicts: Sequence[Verdict]
    ) -> Iterator[list[Line]]:
        """One for each cause, unless the user has said how many to show."""
        numbers = {id(r): cause.number for cause in self._causes for r in cause.group.members}
        most = self._detail.most_failures
        if most is None:
            kinds = len(by_cause(verdicts, self._causes))
            most = kinds if self._detail.verbose else min(kinds, _MOST_EXAMPLES)
        reruns = Reruns(self._run, self._assessment.baseline, for_here=True)
        limits = WHOLE if self._detail.verbose else BRIEF
        for verdict in varied(verdicts, self._causes)[:most]:
            number = numbers.get(id(verdict.result), 0)
            body = [one_line(headline(verdict, limits.line_length))]
            body += details(reruns, verdict, limits).split("\n")
            lines: list[Line] = [
                [(f"{mark} ", tone), (one_line(verdict.result.title), Tone.HEADING)]
            ]
            lines += [[(f"  {line}", Tone.PLAIN)] for line in body]
            if number:
                group = self._causes[number - 1].group
                among = f"one of {group.count}" if group.members[1:] else "the only failure"
                lines.append([(f"  {among} in group {number}", Tone.DIM)])
            yield lines
        if len(verdicts) > most:
            more = counted(len(verdicts) - most, f"more {noun}")
            yield [[(f"... and {more}; --max-failures, --html and --junit show more", Tone.DIM)]]

    def _groups(self) -> Iterator[Line]:
        found = self._causes
        if not found:
            return
        failures = sum(len(cause.group.members) for cause in found)
        yield [(f"{counted(failures, 'failure')} in {counted(len(found), 'group')}:", Tone.HEADING)]
        # What fails the build comes first, so that known failures never hide it.
        shown = sorted(found, key=lambda cause: cause.excused)
        if not self._detail.verbose:
            new = [cause for cause in found if not cause.excused]
            shown = (new or found)[:_MOST_CAUSES]
        for cause in shown:
            standing = f" [{cause.standing}]" if cause.standing else ""
            lead = f"{cause.number:3}. {cause.group.count}"
            tone = Tone.NOTE if cause.excused else Tone.FAILURE
            yield self._entry(lead, f"{cause.group.cause}{standing}", tone)
        if rest := [cause for cause in found if not any(cause is each for each in shown)]:
            yield [(f"     ... and {_more_groups(rest)}; -v shows all", Tone.DIM)]

    def _other_causes(self, failing: Sequence[Verdict]) -> Iterator[Line]:
        """Of the cases that fail the build though they did not fail."""
        lost = (v.result for v in failing if v.standing is Standing.LOST_SUPPORT)
        entries = [
            self._entry(f"{len(reason.members):,} lost support", str(reason), Tone.FAILURE)
            for reason in unsupported_reasons(lost)
        ]
        yield from entries if self._detail.verbose else self._cut(entries, _MOST_CAUSES // 2)
        if fixed := sum(verdict.standing is Standing.FIXED for verdict in failing):
            lead = f"{counted(fixed, 'known failure')} passed"
            yield self._entry(lead, "--update-baseline records that", Tone.FAILURE)

    def _unsupported(self) -> list[Line]:
        """Those of a model's cases are in its summary."""
        reasons = unsupported_reasons(self._of_specs)
        return [self._row(f"{len(r.members):,} unsupported: {r}", Tone.PLAIN) for r in reasons]

    def _models(self) -> Iterator[list[Line]]:
        for model in model_summaries(self._run):
            lines = (self._wrapped(f"  {line}", indent=4) for line in model.lines)
            heading = [(f"{one_line(model.path)}:", Tone.HEADING)]
            yield [heading, *([(line, Tone.PLAIN)] for line in lines)]

    def _models_in_brief(self) -> list[Line]:
        models = model_summaries(self._run)
        if len(models) == 1:
            lines = [f"{models[0].path}:", *(f"  {line}" for line in models[0].lines)]
        else:
            lines = [f"{model.path}: {'; '.join(model.lines)}" for model in models]
        return [self._row(line, Tone.PLAIN) for line in lines]

    def _faults(self) -> Iterator[Line]:
        run = self._run
        texts = [f"error: {load_error(run, error)}" for error in run.load_errors]
        texts += [f"INCOMPLETE: {run.incomplete}"] * bool(run.incomplete)
        yield from ([(line, Tone.FAILURE)] for text in texts for line in continued(text))

    def _baseline(self) -> Iterator[Line]:
        stale = self._assessment.stale
        entries = [
            [(f"baseline: this entry matches nothing: {one_line(str(entry))}", Tone.NOTE)]
            for entry in stale
        ]
        yield from entries if self._detail.verbose else self._cut(entries, _MOST_STALE)

    def _baseline_in_brief(self) -> Iterator[Line]:
        if stale := self._assessment.stale:
            entries = ", ".join(map(str, stale[:_MOST_STALE]))
            yield self._row(f"baseline: nothing matches {len(stale):,}: {entries}", Tone.NOTE)

    def _standings(self) -> Iterator[Line]:
        counts = standings(self._assessment)
        parts = [", ".join(f"{standing}: {count:,}" for standing, count in counts.items())]
        if outside := self._assessment.outside:
            parts.insert(0, f"baseline entries for no case of this run: {outside:,}")
        if any(parts):
            yield [("; ".join(filter(None, parts)), Tone.PLAIN)]

    def _notes(self, in_one_line: bool = False) -> list[Line]:
        notes = list(caveats(self._run).values())
        notes = ["; ".join(notes)] if in_one_line and notes else notes
        return [[(self._wrapped(note, indent=2), Tone.NOTE)] for note in notes]

    def _verdict(self) -> list[Line]:
        run = self._run
        totals = f"{summary(self._assessment)} on {run.conditions.backend} in {run.seconds:.1f} s"
        return [
            [(overall(self._assessment), Tone.SUCCESS if self.is_green else Tone.FAILURE)],
            *self._standings(),
            [(self._wrapped(one_line(totals), indent=2), Tone.PLAIN)],
        ]

    def _entry(self, lead: str, text: str, tone: Tone) -> Line:
        wrapped = self._wrapped(f"{lead}: {one_line(text)}", indent=5)
        return [(wrapped[: len(lead)], tone), (wrapped[len(lead) :], Tone.PLAIN)]

    def _row(self, text: str, tone: Tone) -> Line:
        """Takes one line of the screen, unless the user has asked for everything."""
        text, longest = one_line(text), self._width if self._wraps else _LONGEST_PIPED_ROW
        if self._detail.verbose:
            return [(self._wrapped(text, indent=2), tone)]
        return [(text if len(text) <= longest else f"{text[: longest - 3]}...", tone)]

    def _cut(self, lines: Sequence[Line], most: int) -> list[Line]:
        """The last line that is shown says how many are not."""
        if len(lines) <= most or not most:
            return list(lines[:most])
        *others, (text, tone) = lines[most - 1]
        more = f" (+{len(lines) - most:,} more with -v)"
        if self._wraps and not others and len(text) + len(more) > self._width:
            text = f"{text[: max(self._width - len(more) - 3, 0)]}..."
        return [*lines[: most - 1], [*others, (text, tone), (more, Tone.DIM)]]

    def _wrapped(self, text: str, indent: int) -> str:
        if not self._wraps:
            return text
        return textwrap.fill(
            text, self._width, subsequent_indent=" " * indent, break_long_words=False
        )

    def _height(self, line: Line) -> int:
        return 1 + sum(text.count("\n") for text, _ in line)


def _shared(wanted: Sequence[int], lines: int, at_most: int) -> list[int]:
    """Lines are dealt in turn. Each list gets its first even beyond `lines`, up to `at_most`."""
    turns = sorted((turn, index) for index, count in enumerate(wanted) for turn in range(count))
    lines = min(max(lines, sum(map(bool, wanted))), max(at_most, 0))
    dealt = Counter(index for _, index in turns[:lines])
    return [dealt[index] for index in range(len(wanted))]


def _flaky(result: Result) -> str:
    observed = result.observed
    logged = observed.log.strip().rpartition("\n")[2]
    said = "; log: ".join(filter(None, [cause_line(observed) or observed.outcome, logged]))
    return f"flaky: {result.title}: {said}"


def _more_groups(rest: Sequence[Cause]) -> str:
    failures = sum(len(cause.group.members) for cause in rest)
    noun = "known failure" if all(cause.excused for cause in rest) else "failure"
    return f"{counted(failures, noun)} in {counted(len(rest), 'more group')}"
