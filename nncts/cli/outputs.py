"""The files that a command writes: chosen, checked and locked before there is work to lose."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nncts.cli import options as o
from nncts.cli.overwriting import require_replaceable, require_replaceable_run
from nncts.config import Reports
from nncts.errors import UsageError
from nncts.files import locked, read_bytes, real_path, require_writable
from nncts.results.baseline import MOST_MIB, Baseline, load_baseline, parse_baseline
from nncts.results.records import Conditions


class Outputs(Struct, frozen=True):
    junit: Path | None
    json: Path | None
    html: Path | None
    markdown: Path | None
    locations: bool
    most_failures: int | None
    verbose: bool
    baseline: Baseline | None = None
    update_baseline: bool = False

    @property
    def pages(self) -> list[Path]:
        """The reports other than the stored run."""
        return [path for path in (self.junit, self.html, self.markdown) if path]


def chosen(configured: Reports, flags: o.ReportFiles, is_main_run: bool) -> Outputs:
    """A rerun or a fuzzing campaign must not replace the suite's configured stored run."""

    def either(flag: Path | None, default: str) -> Path | None:
        return flag or (Path(default) if default else None)

    return Outputs(
        either(flags.junit, configured.junit),
        either(flags.json, configured.json if is_main_run else ""),
        either(flags.html, configured.html),
        either(flags.markdown, configured.markdown),
        configured.junit_locations if flags.junit_locations is None else flags.junit_locations,
        flags.max_failures,
        flags.verbose,
    )


@contextmanager
def claimed(
    where: Outputs, conditions: Conditions, gate: o.Gate, read: Iterable[Path | None]
) -> Iterator[Outputs]:
    """Gives `where` with the baseline. No report may be one of the files `read`."""
    if gate.update_baseline and not gate.baseline:
        raise UsageError("--update-baseline needs --baseline FILE")
    updated = gate.baseline if gate.update_baseline else None
    named = {real_path(path) for path in read if path}
    for path in filter(None, [gate.baseline, where.json, *where.pages]):
        if real_path(path) in named:
            raise UsageError(f"{path}: this file is named for two purposes")
        named.add(real_path(path))
    for path in filter(None, [updated, where.json, *where.pages]):
        require_writable(path)
    for path in where.pages:
        require_replaceable(path)
    with ExitStack() as locks:
        for path in filter(None, [where.json, updated]):
            locks.enter_context(locked(path))
        if where.json:
            require_replaceable_run(where.json, conditions.fuzz_seed is not None)
        baseline = None
        if gate.baseline:
            baseline = updatable(updated)[0] if updated else load_baseline(gate.baseline)
            baseline.require_backend(conditions.backend)
        yield replace(where, baseline=baseline, update_baseline=gate.update_baseline)


def updatable(path: Path) -> tuple[Baseline, bytes]:
    """The baseline to update, which need not exist yet, and the file's content."""
    content = read_bytes(path, MOST_MIB) if path.exists() else b""
    baseline = parse_baseline(path, content) if content else Baseline(path=path)
    if baseline.skip_list:
        raise UsageError(f"{path}: a gtest skip list cannot be updated", "name a new YAML file")
    return baseline, content
