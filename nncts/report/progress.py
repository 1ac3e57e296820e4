"""Shows on standard error that a run is moving: a bar on a terminal, plain lines in a pipe."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from nncts.report.terminal import say
from nncts.report.text import headline
from nncts.results.verdicts import Verdict

_LINE_CASES, _LINE_SECONDS, _LINE_FAILURES = 2000, 15, 10


class _Count:
    def __init__(self) -> None:
        self.cases = self.failing = 0
        self.share = 0.0

    def add(self, verdict: Verdict, share: float) -> None:
        self.cases += 1
        self.failing += verdict.standing.fails_build
        self.share = max(self.share, share)

    def __str__(self) -> str:
        return f"{self.share:4.0%}  {self.cases:,} run, {self.failing:,} failing"


@contextlib.contextmanager
def progress() -> Iterator[Callable[[Verdict, float], None]]:
    """Gives the function to call with each verdict and the share of the run that is done."""
    count = _Count()
    if not sys.stderr.isatty():
        yield _lines(count)
        return
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def draw() -> RenderableType:
        row = Table.grid(padding=(0, 2))
        row.add_row(ProgressBar(1, count.share, width=36), str(count))
        return row

    with Live(
        console=Console(stderr=True), get_renderable=draw, transient=True, refresh_per_second=8
    ):
        yield count.add


def _lines(count: _Count) -> Callable[[Verdict, float], None]:
    last = time.monotonic()

    def add(verdict: Verdict, share: float) -> None:
        nonlocal last
        count.add(verdict, share)
        # A reader that has gone must not cost the run its reports.
        with contextlib.suppress(OSError):
            if verdict.standing.fails_build and count.failing <= _LINE_FAILURES:
                say(f"failed {verdict.result.title}: {headline(verdict)}", file=sys.stderr)
            if count.cases % _LINE_CASES == 0 or time.monotonic() - last > _LINE_SECONDS:
                print(count, file=sys.stderr)
                last = time.monotonic()

    return add
