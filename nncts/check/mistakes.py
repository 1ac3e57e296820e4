"""What is wrong with a spec's cases, as far as declarations and reference kernels can tell."""

from collections import defaultdict
from collections.abc import Iterator

from nncts.check.weakness import weakness
from nncts.compare.outputs import compare
from nncts.errors import InvalidModel, LoopTimeout, TooLarge, UnknownOperation
from nncts.graph.case import Case, unpack
from nncts.graph.info import BEYOND_STANDARD
from nncts.graph.model import Graph
from nncts.graph.quantization import quantization_fault
from nncts.graph.types import B8, Role
from nncts.ops.decode import decode
from nncts.ops.interpreter import interpret
from nncts.ops.registry import lookup
from nncts.run.trial import loop_timeout
from nncts.spec.messages import Problem
from nncts.spec.sandbox import LoadedSpec

_BEYOND = f'is beyond the NNAPI standard; if that is meant, add the comment "{BEYOND_STANDARD}"'
_CASE = "{case}"
"""Stands for the case's name, so that variations with one problem are one line."""


def problems_in(spec: LoadedSpec) -> list[Problem]:
    """In the order of their lines, each once."""
    cases: dict[Problem, list[str]] = defaultdict(list)
    for packed in spec.cases:
        try:
            case = unpack(packed)
        except ValueError as error:
            cases[Problem(packed.info.line, f"its process gave a broken case: {error}")] = [""]
            continue
        for problem in dict.fromkeys(_case_problems(case)):
            cases[problem].append(packed.info.name)
    problems = spec.problems + [_naming(problem, names) for problem, names in cases.items()]
    return sorted(problems, key=lambda problem: problem.line)


def _naming(problem: Problem, names: list[str]) -> Problem:
    subject = names[0] + (f" (and {len(names) - 1} more)" if names[1:] else "")
    return Problem(problem.line, problem.message.replace(_CASE, subject), problem.warning)


def _case_problems(case: Case) -> Iterator[Problem]:
    graphs = case.model.graphs
    if unknown := [problem for graph in graphs for problem in _unknown_operations(graph)]:
        yield from unknown
        return
    if not case.expect_failure:
        beyond = case.model.beyond_standard
        declared = [problem for graph in graphs for problem in _against_declarations(graph, beyond)]
        yield from declared
        if not all(problem.warning for problem in declared):
            return
    yield from _by_running(case)


def _unknown_operations(graph: Graph) -> Iterator[Problem]:
    for operation in graph.operations:
        try:
            lookup(operation.type)
        except UnknownOperation as error:
            yield Problem(operation.line, str(error))


def _against_declarations(graph: Graph, beyond_standard: bool) -> Iterator[Problem]:
    written = {index for operation in graph.operations for index in operation.outputs}
    for index, operand in enumerate(graph.operands):
        if operand.role in (Role.INTERNAL, Role.OUTPUT) and index not in written:
            yield Problem(operand.line, f'operand "{operand.name}" has no data: nothing writes it')
        if (
            operand.line
            and operand.role is not Role.OMITTED
            and (fault := quantization_fault(operand))
        ):
            yield Problem(operand.line, f'operand "{operand.name}" {fault}')
        elif operand.type is B8 and operand.scale and not beyond_standard:
            yield Problem(operand.line, f"a boolean tensor with a scale {_BEYOND}", warning=True)
    for operation in graph.operations:
        if operation.helper:
            continue
        try:
            signature = decode(graph, operation)
        except InvalidModel as error:
            yield Problem(operation.line, f"{operation.type}: {error}")
            continue
        if fault := signature.fault(beyond_standard):
            yield Problem(operation.line, f"{operation.type}: {fault}")
        if beyond_standard or signature.missing_line:
            continue
        uses = [f"{operation.type} with {use}" for use in signature.departures[:1]]
        for use in uses if signature.op.standard else [operation.type]:
            yield Problem(operation.line, f"{use} {_BEYOND}", warning=True)


def _by_running(case: Case) -> Iterator[Problem]:
    try:
        outputs = interpret(case.model, [given.value for given in case.inputs], loop_timeout(case))
    except (InvalidModel, LoopTimeout) as error:
        if not case.expect_failure:
            yield Problem(getattr(error, "line", 0) or case.line, str(error))
        return
    except TooLarge as error:
        yield Problem(case.line, str(error))
        return
    except Exception as error:  # A vendor's kernel may rely on more than its declaration says.
        fault = f"{type(error).__name__}: {error}"
        yield Problem(case.line, f"{_CASE} breaks a reference kernel: {fault}")
        return
    if case.expect_failure:
        yield Problem(case.line, f"{_CASE} expects a failure, but the model is valid", warning=True)
    elif mismatches := compare(case, outputs).mismatches:
        wrong_shape = mismatches[0].kind == "shape"
        message = f"{_CASE} fails on the reference kernels: {mismatches[0].message}"
        yield Problem(case.line, message, warning=not wrong_shape)
    elif weak := weakness(case):
        yield Problem(case.line, f"{_CASE} is weak: {weak}", warning=True)
