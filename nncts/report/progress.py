"""Shows on standard error that a run is moving: a bar on a terminal, plain lines in a pipe."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from nncts.report.terminal import say
from nncts.report.text import headline
from nncts.results.verdicts import Verdict

_LINE_FAILURES = 10
_FIRST_LINE_SECONDS = 10
_LONGEST_SILENCE = 480
"""Some CI systems end a job that prints nothing for ten minutes."""
_LONG_RUN_SECONDS = 600
_STEADY_SECONDS = 4
"""How long the pace must have been watched before advice rests on it."""

OnVerdict = Callable[[Verdict, float], None]


class _Count:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.cases = self.failing = 0
        self.share = 0.0
        self.left: float | None = None
        """The seconds to go, once there is a pace to tell by."""
        self.watched = 0.0
        """The seconds over which that pace was measured."""
        self._clock, self._started = clock, clock()
        self._marks: list[tuple[float, int]] = []

    @property
    def elapsed(self) -> float:
        return self._clock() - self._started

    def add(self, verdict: Verdict, share: float) -> None:
        self.cases += 1
        self.failing += verdict.standing.fails_build
        self.share, now = share, self.elapsed
        # The pace is that of the later part of the run, without the start-up and resumed results.
        if not self._marks or now > 2 * self._marks[-1][0] + 0.5:
            self._marks = [*self._marks[-1:], (now, self.cases)]
        since, cases = self._marks[0]
        if share > 0 and now - since > 1 and self.cases > cases:
            self.watched = now - since
            self.left = self.cases * (1 - share) / share * self.watched / (self.cases - cases)

    def __str__(self) -> str:
        left = "" if self.left is None else f", about {duration(self.left)} left"
        return f"{self.share:4.0%}  {self.cases:,} run, {self.failing:,} failing{left}"


def duration(seconds: float) -> str:
    """Rounded as befits an estimate."""
    for unit, name in (86_400, "days"), (3600, "hours"), (60, "minutes"):
        if seconds >= 2 * unit:
            return f"{seconds / unit:,.0f} {name}"
    return f"{max(seconds, 1):.0f} s"


@contextlib.contextmanager
def progress(advice: str = "", clock: Callable[[], float] = time.monotonic) -> Iterator[OnVerdict]:
    """Gives the function to call with each verdict and the share of the run that is done.

    `advice` is given once, if the run turns out to be a long one.
    """
    count = _Count(clock)

    def add(verdict: Verdict, share: float) -> None:
        nonlocal advice
        count.add(verdict, share)
        # A reader that has gone must not cost the run its reports.
        with contextlib.suppress(OSError):
            show(verdict)
            left = count.left or 0
            is_long = left > max(_LONG_RUN_SECONDS - count.elapsed, _LONG_RUN_SECONDS / 2)
            if advice and is_long and count.watched >= _STEADY_SECONDS:
                line, advice = f"about {duration(left)} to go; {advice}", ""
                print(line, file=sys.stderr)

    with _bar(count) if sys.stderr.isatty() else contextlib.nullcontext(_lines(count)) as show:
        yield add


@contextlib.contextmanager
def _bar(count: _Count) -> Iterator[Callable[[Verdict], None]]:
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def draw() -> RenderableType:
        row = Table.grid(padding=(0, 2))
        row.add_row(ProgressBar(1, count.share, width=24), str(count))
        return row

    with Live(
        console=Console(stderr=True), get_renderable=draw, transient=True, refresh_per_second=8
    ):
        yield lambda verdict: None


def _lines(count: _Count) -> Callable[[Verdict], None]:
    due: float = _FIRST_LINE_SECONDS

    def show(verdict: Verdict) -> None:
        nonlocal due
        if verdict.standing.fails_build and count.failing <= _LINE_FAILURES:
            say(f"failed {verdict.result.title}: {headline(verdict)}", file=sys.stderr)
        if (now := count.elapsed) > due:
            due = now + min(3 * now, _LONGEST_SILENCE)
            print(count, file=sys.stderr)

    return show
