"""Runs one spec and expands it. This is what happens inside the sandbox, once for each process."""

import random
import sys
import traceback
import warnings
from itertools import chain

import numpy as np

from nncts.errors import did_you_mean
from nncts.graph.case import Case, pack, summary
from nncts.graph.filters import Filter, passes
from nncts.graph.info import PackedCase
from nncts.spec.expand import expand
from nncts.spec.language import dynamic_tensor, scope
from nncts.spec.language.example import Example
from nncts.spec.language.model import Model
from nncts.spec.language.place import SPEC_FILE, SpecError
from nncts.spec.messages import MIB, Limits, Problem, Reply, Request
from nncts.spec.source import compile_spec

_MAX_MESSAGE = 1000
_MAX_PROBLEMS = 200
_REHEARSAL = b"""
x = Input("x", "TENSOR_FLOAT32", "{1, 1, 1, 2}")
y = Output("y", "TENSOR_FLOAT32", "{1, 1, 1, 2}")
Model().Operation("ADD", x, Parameter("z", "TENSOR_FLOAT32", "{1}", [1]), 0).To(y)
quant8 = DataTypeConverter("quant8", scale=0.5, zeroPoint=1)
Example({x: [0.5, 1], y: [1.5, 2]}).AddNchw(x, y).AddVariations("relaxed", "float16", quant8)
"""


def prepare_interpreter() -> None:
    """Do, once and before any fork, what `execute` needs."""
    warnings.simplefilter("ignore")
    sys.modules.update(dynamic_tensor=dynamic_tensor, test_generator=scope)
    _fix_randomness()
    # Python and NumPy tune themselves in their first rounds, which each child would do again.
    for _ in range(10):
        execute(Request("rehearsal", _REHEARSAL, Limits()))
        Example.examples.clear()
    Model.latest = None


def _fix_randomness() -> None:
    """Make unseeded generators, NumPy's too, give the same numbers on every run."""
    seeds = random.Random(0)
    seed = random.Random.seed

    def seed_repeatably(self: random.Random, a: int | None = None, version: int = 2) -> None:
        seed(self, seeds.getrandbits(64) if a is None else a, version)

    random.Random.seed = seed_repeatably  # type: ignore[method-assign,assignment]
    random.seed = random._inst.seed
    random._urandom = seeds.randbytes  # type: ignore[attr-defined]


def execute(request: Request) -> Reply:
    problems: dict[Problem, None] = {}
    cases: list[PackedCase] = []
    try:
        _run(request)
        size = 0
        with np.errstate(all="ignore"):
            for case in expand(Example.examples, request, problems.setdefault):
                cases.append(_packed(case, request.wanted))
                size += len(cases[-1].body) if cases[-1].info.fingerprint else _data_size(case)
                # The reply is a second copy, and its receiver makes a third.
                if size > request.limits.memory_mib * MIB / 3:
                    raise MemoryError
        if not cases and not problems:
            raise SpecError("it has no example, so it makes no case; add Example({...})", 1)
    except BaseException as error:
        cases.clear()
        problems[_problem(error, request)] = None
    errors_first = sorted(problems, key=lambda problem: problem.warning)
    return Reply(cases, [_printable(problem) for problem in errors_first[:_MAX_PROBLEMS]])


def _run(request: Request) -> None:
    code, names = compile_spec(request.source)
    exec(code, {name: getattr(scope, name) for name in scope.__all__} | names)


def _packed(case: Case, wanted: tuple[Filter, ...] | None) -> PackedCase:
    if wanted == ():
        return pack(case)
    info = summary(case)
    return pack(case) if wanted and passes(info, wanted) else PackedCase(info)


def _data_size(case: Case) -> int:
    """Counted for a case that stays behind, so that a spec loads or fails whatever the filters."""
    operands = chain(case.inputs, case.expected, *[graph.operands for graph in case.model.graphs])
    return sum([len(operand.data) for operand in operands if operand.data])


def _problem(error: BaseException, request: Request) -> Problem:
    frames = traceback.walk_tb(error.__traceback__)
    in_spec = [(frame, line) for frame, line in frames if frame.f_code.co_filename == SPEC_FILE]
    line = in_spec[-1][1] if in_spec else 0
    match error:
        case SpecError():
            return Problem(error.line or line, str(error))
        case SyntaxError(filename="<spec>"):
            return Problem(error.lineno or 0, f"{type(error).__name__}: {error.msg}")
        case MemoryError() if "too complex" not in str(error):
            limit = f"{request.limits.memory_mib} MiB (limits.memory_mib)"
            return Problem(line, f"it needs more memory than the limit of {limit}")
        case RecursionError() | MemoryError():
            return Problem(line, f"it nests past Python's limit: {error}")
        case PermissionError():
            return Problem(line, f"the sandbox allows no file, connection or process: {error}")
        case NameError(name=str(name)) if in_spec:
            suggestion = did_you_mean(name, in_spec[-1][0].f_globals)
            return Problem(line, f"{error}; {suggestion}".removesuffix("; "))
    return Problem(line, f"{type(error).__name__}: {error}".removesuffix(": "))


def _printable(problem: Problem) -> Problem:
    message = problem.message[:_MAX_MESSAGE].encode(errors="backslashreplace").decode()
    return Problem(problem.line, message, problem.warning)
