"""IF and WHILE."""

from nncts.convert.tflite.graph import options
from nncts.convert.tflite.step import Rule, Step


def _branch(step: Step) -> None:
    graphs = options(
        "If",
        thenSubgraphIndex=step.context.subgraph(step["then_graph"]),
        elseSubgraphIndex=step.context.subgraph(step["else_graph"]),
    )
    step.compute("IF", [step["condition"], *step["inputs"]], graphs)


def _loop(step: Step) -> None:
    """TFLite's loop has an output for each input."""
    graphs = options(
        "While",
        condSubgraphIndex=step.context.subgraph(step["condition_graph"]),
        bodySubgraphIndex=step.context.subgraph(step["body_graph"], passes_on=True),
    )
    unused = [tensor.like() for tensor in step["inputs"][len(step.outputs) :]]
    if unused:
        step.note("carry all inputs through the loop")
    step.compute("WHILE", step["inputs"], graphs, step.outputs + unused)


RULES: dict[str, Rule] = {"IF": _branch, "WHILE": _loop}
