"""Writes a case back as a spec, in the standard language."""

import json
import keyword
import math
import re
import textwrap
from collections.abc import Sequence

import numpy as np

from nncts.graph.case import Case
from nncts.graph.model import Array, Graph, Model, Operand
from nncts.graph.types import OperandType, Role

_WIDTH = 100
_SHORTHANDS = {
    OperandType.INT32: "Int32Scalar",
    OperandType.FLOAT32: "Float32Scalar",
    OperandType.FLOAT16: "Float16Scalar",
    OperandType.BOOL: "BoolScalar",
}


def write_spec(case: Case, comment: str = "") -> str:
    """A spec that makes this one case, named after its file."""
    writer = _Writer(case.model)
    ignored = {
        index
        for index, output in zip(case.model.main.outputs, case.expected, strict=True)
        if output.data is None
    }
    model, variables = writer.graph(case.model.main, ignored)
    lines = writer.lines
    if case.model.relaxed:
        lines.append(f"{model}.RelaxedExecution(True)")
    lines += ["", "example = Example({"]
    places = case.model.main.inputs + case.model.main.outputs
    for index, operand in zip(places, case.inputs + case.expected, strict=True):
        lines.append(entry(variables[index], operand.value))
    lines += [f"}}, model={model})", "example.DisableLifeTimeVariation()"]
    if case.expect_failure:
        lines.append("example.ExpectFailure()")
    if case.distribution_tolerance:
        lines.append(f"example.WithMultinomialDistributionTolerance({case.distribution_tolerance})")
    # Python reads a first comment that mentions "coding: x" as the file's encoding.
    printable = re.sub(r"[^\n -~]|(?<=coding)[:=]", " ", comment)
    heading = [f"# {line}".rstrip() for line in printable.splitlines()]
    return "\n".join([*heading, *lines]).lstrip("\n") + "\n"


def entry(variable: str, values: Array | None) -> str:
    """A line, or several, of an example's dictionary."""
    return wrapped(f"    {variable}: ", values, ",")


def wrapped(before: str, values: Array | None, after: str = "") -> str:
    listed = ", ".join([] if values is None else literals(values))
    if len(before) + len(listed) + len(after) + 2 <= _WIDTH:
        return f"{before}[{listed}]{after}"
    margin = " " * (len(before) - len(before.lstrip()))
    inner = margin + "    "
    rows = textwrap.fill(
        listed + ",", _WIDTH, initial_indent=inner, subsequent_indent=inner, break_on_hyphens=False
    )
    return f"{before}[\n{rows}\n{margin}]{after}"


def literals(values: Array) -> list[str]:
    """Each value as the shortest Python that gives it back."""
    texts: list[str] = values.ravel().astype(str).tolist()
    if values.dtype.kind != "f":
        return texts
    return [text if math.isfinite(float(text)) else f'float("{text}")' for text in texts]


def identifier(name: str) -> str:
    """A variable for the name. In lower case, it hides none of the spec language's names."""
    word = re.sub(r"\W+", "_", name.lower(), flags=re.ASCII).strip("_")
    unfit = not word.isidentifier() or keyword.iskeyword(word) or word in ("float", "example")
    return f"op_{word}" if unfit else word


def _quoted(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)


def _scales(scales: Sequence[float]) -> list[str]:
    return literals(np.array(scales, np.float32))


class _Writer:
    def __init__(self, model: Model) -> None:
        self.lines: list[str] = []
        self._model = model
        self._taken: set[str] = set()
        self._subgraphs: dict[int, str] = {}

    def _variable(self, name: str) -> str:
        variable = stem = identifier(name)
        while variable in self._taken:
            variable = f"{stem}_{len(self._taken)}"
            stem = variable
        self._taken.add(variable)
        return variable

    def graph(self, graph: Graph, ignored: set[int]) -> tuple[str, list[str]]:
        """Write it, and give the variables of the model and of its operands."""
        model = self._variable("model" if graph is self._model.main else "subgraph")
        for operand in graph.operands:
            if operand.role is Role.SUBGRAPH and operand.subgraph not in self._subgraphs:
                inner, _ = self.graph(self._model.referenced[operand.subgraph], set())
                self._subgraphs[operand.subgraph] = inner
        self.lines.append("")
        variables = [self._operand(o, index in ignored) for index, o in enumerate(graph.operands)]
        self.lines.append(f"{model} = Model()")

        def listed(indices: Sequence[int]) -> str:
            return ", ".join(variables[index] for index in indices)

        # Without these calls, inputs and outputs are in the order of their first use.
        used = dict.fromkeys(i for op in graph.operations for i in op.inputs + op.outputs)
        for method, ends in ("IdentifyInputs", graph.inputs), ("IdentifyOutputs", graph.outputs):
            if tuple(index for index in used if index in ends) != ends:
                self.lines.append(f"{model}.{method}({listed(ends)})")
        for operation in graph.operations:
            arguments = ", ".join(filter(None, [_quoted(operation.type), listed(operation.inputs)]))
            line = f"{model}.Operation({arguments}).To({listed(operation.outputs)})"
            if len(line) > _WIDTH and operation.type.isidentifier():
                line = textwrap.fill(line, _WIDTH, subsequent_indent="    ", break_long_words=False)
            self.lines.append(line)
        return model, variables

    def _operand(self, operand: Operand, ignored: bool) -> str:
        if operand.role is Role.SUBGRAPH:
            return self._subgraphs[operand.subgraph]
        variable, name, value = self._variable(operand.name), _quoted(operand.name), operand.value
        quantized = operand.scale or operand.zero_point
        if value is not None and operand.type in _SHORTHANDS and not (operand.shape or quantized):
            self.lines.append(
                f"{variable} = {_SHORTHANDS[operand.type]}({name}, {literals(value)[0]})"
            )
            return variable
        type = f'"{operand.type}", {list(operand.shape)}'
        if quantized:
            type += f", {_scales([operand.scale])[0]}, {operand.zero_point}"
        end = ")"
        if operand.channel_scales:
            scales = ", ".join(_scales(operand.channel_scales))
            end = f", extraParams=SymmPerChannelQuantParams({operand.channel_axis}, [{scales}]))"
        if operand.role in (Role.CONSTANT, Role.OMITTED):
            start = f"{variable} = Parameter({name}, ({type}), "
            self.lines.append(f"{start}None{end}" if value is None else wrapped(start, value, end))
        else:
            kind = "IgnoredOutput" if ignored else operand.role.capitalize()
            self.lines.append(f"{variable} = {kind}({name}, ({type}){end}")
        return variable
