"""Writes a case back as a spec, in the language that it needs."""

import json
import keyword
import math
import re
import textwrap
from collections import Counter
from collections.abc import Sequence

import numpy as np

from nncts.errors import InvalidModel, UnknownOperation
from nncts.graph.case import Case
from nncts.graph.info import BEYOND_STANDARD, Dialect
from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import I32, OperandType, Role
from nncts.ops.declaration import Arg
from nncts.ops.decode import decode
from nncts.ops.rules import OneOf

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
    if case.bounds:
        lines.append("example.WithBounds({")
        for index, bound in zip(case.model.main.outputs, case.bounds, strict=True):
            values = np.frombuffer(bound, np.float32)
            lines.append(entry(variables[index], values[:1] if len(set(values)) == 1 else values))
        lines.append("})")
    if case.expect_failure:
        lines.append("example.ExpectFailure()")
    if case.distribution_tolerance:
        lines.append(f"example.WithMultinomialDistributionTolerance({case.distribution_tolerance})")
    # Python reads a first comment that mentions "coding: x" as the file's encoding.
    printable = re.sub(r"[^\n -~]|(?<=coding)[:=]", " ", comment)
    printable = re.sub(r"(?im)(nncts\s*):(?=\s*beyond)", r"\1", printable)  # Nor set the dialect.
    heading = [f"# {line}".rstrip() for line in printable.splitlines()]
    heading += [BEYOND_STANDARD] * case.model.beyond_standard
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
    if values.dtype.kind not in "biuf" or values.dtype.isbuiltin != 1:  # One of `ml_dtypes`.
        is_float = any(type.is_float and values.dtype == type.dtype for type in OperandType)
        values = values.astype(np.float32 if is_float else np.int8)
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


def _inline_options(graph: Graph, options: Sequence[Sequence[Arg]]) -> dict[int, str]:
    """Text for the operands that need no variable, by index. It is empty for one to leave out."""
    uses = Counter(index for operation in graph.operations for index in operation.inputs)
    texts = {
        index: _option_text(arg, graph.operands[index])
        for operation, args in zip(graph.operations, options, strict=True)
        for arg, index in zip(reversed(args), reversed(operation.inputs), strict=False)
        if uses[index] == 1
    }
    return {index: text for index, text in texts.items() if text is not None}


def _option_text(arg: Arg, operand: Operand) -> str | None:
    """What a keyword would turn into this operand again, if anything would."""
    value = operand.value
    if operand.role is Role.OMITTED:
        return ""
    if value is None or operand.scale or operand.zero_point:
        return None
    if arg.types == (I32,) and value.ndim == 1 and value.size:
        return f"[{', '.join(literals(value))}]"
    if operand.shape or operand.type not in _SHORTHANDS or operand.type is OperandType.FLOAT16:
        return None
    if isinstance(arg.values, OneOf) and value.item() in arg.values.names:
        return _quoted(arg.values.names[value.item()])
    return literals(value)[0]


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
        options = [self._options(graph, operation) for operation in graph.operations]
        inline = _inline_options(graph, options)
        variables = [
            inline[index] if index in inline else self._operand(operand, index in ignored)
            for index, operand in enumerate(graph.operands)
        ]
        self.lines.append(f"{model} = Model()")

        def listed(indices: Sequence[int]) -> str:
            return ", ".join(variables[index] for index in indices)

        # Without these calls, inputs and outputs are in the order of their first use.
        used = dict.fromkeys(i for op in graph.operations for i in op.inputs + op.outputs)
        for method, ends in ("IdentifyInputs", graph.inputs), ("IdentifyOutputs", graph.outputs):
            if tuple(index for index in used if index in ends) != ends:
                self.lines.append(f"{model}.{method}({listed(ends)})")
        for operation, args in zip(graph.operations, options, strict=True):
            count = len(operation.inputs) - len(args)
            keywords = [
                f"{arg.name}={variables[index]}"
                for arg, index in zip(args, operation.inputs[count:], strict=True)
                if variables[index]
            ]
            parts = [_quoted(operation.type), listed(operation.inputs[:count]), *keywords]
            arguments = ", ".join(filter(None, parts))
            line = f"{model}.Operation({arguments}).To({listed(operation.outputs)})"
            if len(line) > _WIDTH and operation.type.isidentifier():
                line = textwrap.fill(line, _WIDTH, subsequent_indent="    ", break_long_words=False)
            self.lines.append(line)
        return model, variables

    def _options(self, graph: Graph, operation: Operation) -> list[Arg]:
        """The call's last arguments, as far back as they can go by keyword."""
        if not self._model.beyond_standard:
            return []
        try:
            signature = decode(graph, operation)
        except (UnknownOperation, InvalidModel):
            return []
        if signature.op.dialect is Dialect.VENDOR or signature.type_faults:
            return []
        options: list[Arg] = []
        for arg, positions in reversed(signature.inputs):
            if not arg.keyword:
                break
            operand = graph.operands[operation.inputs[positions.start]]
            if operand.role is Role.OMITTED and not arg.omittable:
                break
            options.insert(0, arg)
        return options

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
            given = f"{operand.channel_axis}, [{scales}]"
            if operand.block_size:
                end = f", extraParams=SymmPerBlockQuantParams({given}, {operand.block_size}))"
            else:
                end = f", extraParams=SymmPerChannelQuantParams({given}))"
        if operand.role in (Role.CONSTANT, Role.OMITTED):
            start = f"{variable} = Parameter({name}, ({type}), "
            self.lines.append(f"{start}None{end}" if value is None else wrapped(start, value, end))
        else:
            kind = "IgnoredOutput" if ignored else operand.role.capitalize()
            self.lines.append(f"{variable} = {kind}({name}, ({type}){end}")
        return variable
