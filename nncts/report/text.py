"""Words that every report shares."""

import re
import shlex

from nncts.compare.mismatch import Mismatch
from nncts.results.records import LoadError, Mode, Result, Run
from nncts.results.verdicts import Verdict

# Control characters steer a terminal or break XML, and some others reorder what a reader sees.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def safe(text: str) -> str:
    """Text from a spec or a driver, with the unprintable spelled out. Keeps tabs and lines."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else safe(text).replace("\n", "\\n")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("h") else "s")


def located(path: object, line: int) -> str:
    return f"{path}:{line}" if line else str(path)


def load_error(run: Run, error: LoadError) -> str:
    return f"{located(run.specs[error.spec].path, error.line)}: {error.message}"


def headline(verdict: Verdict) -> str:
    """One line on a case, never empty."""
    observed = verdict.result.observed
    what = observed.message.partition("\n")[0] or observed.outcome
    if observed.phase and observed.outcome.failed:
        what += f" (during {observed.phase})"
    if verdict.standing not in ("fine", "failed"):
        what = f"{verdict.standing}: {what}"
    return f"{what} [{verdict.note}]" if verdict.note else what


def details(run: Run, result: Result) -> str:
    """All that is known of a failure beyond its headline, ending with how to run it again."""
    observed = result.observed
    path = run.specs[result.spec].path
    lines = [f"at {located(path, result.case.line)}"] if path else []
    lines += observed.message.splitlines()[1:]
    for index, mismatch in enumerate(observed.mismatches):
        lines += ([mismatch.message] if index else []) + _mismatch_lines(mismatch)
    if observed.rewrites:
        lines.append(f"rewrites: {'; '.join(observed.rewrites)}")
    if observed.log:
        lines += ["log:", *(f"  {line}" for line in observed.log.splitlines())]
    return "\n".join([*lines, f"rerun: {rerun_command(run, result)}"])


def _mismatch_lines(mismatch: Mismatch) -> list[str]:
    lines = [f"looks like: {mismatch.explanation}"] if mismatch.explanation else []
    if mismatch.rule:
        lines.append(f"tolerance: {mismatch.rule}")
    if mismatch.worst:
        rows = [("index", "expected", "actual", "allowed")] + [
            (str(list(e.index)), str(e.expected), str(e.actual), f"{e.allowed:.3g}")
            for e in mismatch.worst
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]
    return lines


def rerun_command(run: Run, result: Result) -> str:
    path = run.specs[result.spec].path
    mode = [] if result.mode is Mode.PLAIN else ["--mode", result.mode.value]
    where = [f"./{path}" if path.startswith("-") else path]
    conditions = run.conditions
    if conditions.fuzz_seed is None:
        where += ["--case", result.case.name]
    elif not path:
        case = [
            "--seed",
            str(conditions.fuzz_seed),
            "--first",
            str(result.position),
            "--cases",
            "1",
        ]
        return shlex.join(
            ["nncts", "fuzz", *case, *conditions.filters, *conditions.rerun_arguments]
        )
    return shlex.join(["nncts", "run", *where, *mode, *run.conditions.rerun_arguments])
