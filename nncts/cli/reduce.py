"""`nncts reduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nncts.cli import options as o

if TYPE_CHECKING:
    from nncts.graph.case import Case


def reduce(
    selection: o.Selection,
    choice: o.BackendChoice,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the reduced case.")] = Path("reduced"),
    tolerance: o.Tolerance = None,
    config_file: o.ConfigFile = None,
) -> None:
    """Shrink the first failing case to the smallest graph that fails in the same way.

    It writes a spec, or for a model file a test folder. Exit codes: 0 it wrote one, 1 that did
    not fail again or a file did not load, 2 wrong usage, 5 no case failed.

    \b
    Examples:
      nncts reduce model.onnx --backend my-npu --shape x=1,3,48,160 --out bug
      nncts reduce --from results.json --group 2 --backend my-npu
    """
    import sys

    from msgspec.structs import replace

    from nncts.cli import settings
    from nncts.cli.cases import SelectedCases
    from nncts.config import load_config
    from nncts.errors import UsageError
    from nncts.reduce.session import Reduction, require_empty
    from nncts.report.rerun import Reruns
    from nncts.report.terminal import say
    from nncts.report.text import counted
    from nncts.results.records import Run

    if choice.backend is None:
        raise UsageError("reduce needs --backend", "`nncts backends` lists them")
    config = load_config(config_file)
    cases = SelectedCases(selection, config, reduces=True)
    launch = settings.launch_for(config, choice, o.Execution(tolerance))
    launch = replace(launch, reference=cases.reference, defers_bounds=True)
    require_empty(out)

    def tell(text: str) -> None:
        say(text, file=sys.stderr)

    with Reduction(launch, config.limits, tell) as reduction, cases.loading() as selected:
        found = reduction.first_failure(job for _, job in cases.jobs(selected))
        if found is None:
            say(f"no case failed on {choice.backend}, so there is nothing to reduce")
            raise SystemExit(5)
        written = reduction.write(*found, out, choice.backend)
    if written is None:
        say("it did not fail again on its own, so nothing was written")
        raise SystemExit(1)
    case, path, result = written
    run = Run(conditions=settings.conditions(launch, choice, config_file, tolerance))
    command = Reruns(run, for_here=True).command_for_file(settings.shown_path(path), result.mode)
    nodes = counted(len(case.model.main.operations), "node")
    say(
        f"reduced to {nodes} in {reduction.tries} tries:",
        *_outline(case),
        f"{result.observed.outcome}: {result.observed.message}",
        f"wrote {settings.shown_path(path)}; this runs it again:",
        f"  {command}",
    )


def _outline(case: "Case") -> list[str]:
    operands = case.model.main.operands

    def listed(indices: tuple[int, ...]) -> str:
        tensors = (operands[index] for index in indices if operands[index].type.is_tensor)
        return ", ".join(f"{each.name} {each.type.label}{list(each.shape)}" for each in tensors)

    return [
        f"  {operation.type}({listed(operation.inputs)}) -> {listed(operation.outputs)}"
        for operation in case.model.main.operations
    ]
