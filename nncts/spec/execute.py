"""Runs one spec and expands it. This is what happens inside the sandbox."""

import itertools
import random
import sys
import traceback
import warnings

import numpy as np

from nncts.errors import did_you_mean
from nncts.spec.dialect import is_beyond_standard
from nncts.spec.expand import expand
from nncts.spec.language import dynamic_tensor, scope
from nncts.spec.language.example import Example
from nncts.spec.language.model import Model
from nncts.spec.language.place import SPEC_FILE, RunningSpec, SpecError
from nncts.spec.messages import Family, Limits, Problem, Reply, Request
from nncts.spec.packing import pack_families
from nncts.spec.simple import is_simple, simple_scope
from nncts.spec.source import compile_spec, names_in

_MAX_MESSAGE = 1000
_MAX_PROBLEMS = 200
_CLOCKS = {"time", "datetime", "datetime64"}
_FIRST_KEY = 40
"""Keys decide the order of a spec's sets of operands, and so its cases' fingerprints."""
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
    # Doing it here saves over 3% of a whole run.
    for _ in range(10):
        execute(Request("rehearsal", _REHEARSAL, Limits()))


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
    families: list[Family] = []
    used: set[str] = set()
    try:
        code, lists = compile_spec(request.source)
        if request.shared and not is_simple(code):
            return Reply(is_not_simple=True)
        used = names_in(code)
        _begin(request)
        exec(code, (simple_scope() if request.shared else _whole_scope()) | lists)
        with np.errstate(all="ignore"):
            expanded = expand(Example.examples, request, problems.setdefault)
            families = pack_families(expanded, request)
        if not families and not problems:
            raise SpecError("it has no example, so it makes no case; add Example({...})", 1)
    except BaseException as error:
        problems[_problem(error, request)] = None
    errors_first = sorted(problems, key=lambda problem: problem.warning)
    shown = [_printable(problem) for problem in errors_first[:_MAX_PROBLEMS]]
    return Reply(families, shown, reads_clock=bool(used & _CLOCKS))


def _begin(request: Request) -> None:
    """Set all the state that the language keeps."""
    RunningSpec.beyond_standard = is_beyond_standard(request.source)
    RunningSpec.operand_keys = itertools.count(_FIRST_KEY)
    Example.examples.clear()
    Model.latest = None


def _whole_scope() -> dict[str, object]:
    return {name: getattr(scope, name) for name in scope.__all__}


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
