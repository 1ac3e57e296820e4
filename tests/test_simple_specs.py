"""Simple specs share a process, and must be none the worse for it."""

import sys

import pytest

from nncts.spec.confined import SpecProcesses
from nncts.spec.messages import Limits, Request
from nncts.spec.simple import is_simple

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

CASE = """
x = Input("x", "TENSOR_FLOAT32", "{1}")
y = Output("y", "TENSOR_FLOAT32", "{1}")
Model().Operation("NEG", x).To(y)
Example({x: [math.floor(1.5)], y: [-1]})
"""
MANY_NAMES = "".join(f"name{number} = 0\n" for number in range(300))
MEDDLING = [
    "Model.Operation = None",
    "del Model.To",
    "math.floor = abs",
    "setattr(math, 'floor', abs)",
    "vars(math)['floor'] = abs",
    "math.__dict__['floor'] = abs",
    "import math as real\nreal.floor = abs",
    "exec('Model.To = None')",
    "type(Model()).To = None",
    "Example.DisableLifeTimeVariation(Example)",
    "Operand.ShouldNeverBeInternal(Input)",
    "Model().RelaxedExecution.__func__.__globals__['_IMPLICIT'].clear()",
    "__builtins__['len'] = __builtins__['dict'] = None",
    "match Model():\n    case Model(__class__=kind):\n        kind.RelaxedExecution(kind, True)",
    "def f():\n    Model.To = None\nf()",
    f"{MANY_NAMES}Model().To.__func__.__globals__.clear()",
    "# nncts: beyond-standard",
]


def test_nothing_that_a_spec_does_reaches_the_next(cli, write, tmp_path):
    for number, code in enumerate(MEDDLING):
        write(f"specs/{number:02}a.mod.py", f"{CASE}\n{code}\n")
        write(f"specs/{number:02}b.mod.py", CASE)
    alone = cli("run", "specs/00b.mod.py", "--no-cache").results
    assert len(alone) == 2
    run = cli("run", "specs", "--jobs", 1, "--no-cache")
    for number in range(len(MEDDLING)):
        after = [result for result in run.results if result["spec"] == f"{number:02}b.mod.py"]
        assert [r["case"] | {"name": ""} for r in after] == [
            r["case"] | {"name": ""} for r in alone
        ]


def test_a_spec_finds_nothing_of_the_one_before(cli, write):
    write("a.mod.py", f"# nncts: beyond-standard\n{CASE}")
    write("b.mod.py", CASE.replace("Model().Operation", "# "))
    write("c.mod.py", "Example({x: [1], y: [-1]})")
    write("d.mod.py", CASE.replace("FLOAT32", "INT64"))
    errors = cli("list", ".", "--jobs", 1).stderr
    assert "needs a model" in errors and "'x' is not defined" in errors and "beyond the" in errors


@pytest.mark.parametrize(
    "code",
    [
        "import math",
        "class A: pass",
        "try: a\nexcept NameError: pass",
        "x.value",
        "'{0.__class__}'.format(x)",
        "(lambda: [x.gi_frame for x in y])",
        f"{MANY_NAMES}x.To.other",
    ],
)
def test_what_is_not_simple(code):
    assert is_simple(compile(CASE, "", "exec"))
    assert not is_simple(compile(CASE + code, "", "exec"))


def test_a_simple_spec_may_use_what_the_shared_scope_lacks(cli, write):
    write("a.mod.py", f"{CASE}\nprint(isinstance(x, Input), np)")
    assert cli("run", "a.mod.py").outcomes == ["pass", "pass"]


@pytest.mark.parametrize(
    ("limit", "code"), [("seconds: 1", "while True: pass"), ("memory_mib: 64", "a = [0] * 10**8")]
)
def test_limits_hold_for_each_simple_spec(cli, write, limit, code):
    write("config.yaml", f"nncts: {{limits: {{{limit}}}}}")
    specs = [write(f"{n}.mod.py", text) for n, text in enumerate([CASE, CASE + code, CASE])]
    run = cli("run", *specs, "--jobs", 1)
    (error,) = run.stored["load_errors"]
    assert run.outcomes == ["pass"] * 4 and f"limits.{limit.partition(':')[0]}" in error["message"]


def test_public_specs_give_the_same_cases_shared_and_alone(shared):
    paths = sorted((shared / "corpus").rglob("*.mod.py"))[::7]
    processes, whole = SpecProcesses(), 0
    try:
        for path in paths:
            request = Request("spec", path.read_bytes(), Limits())
            together = processes._exchange(Request("spec", request.source, Limits(), shared=True))
            if together.is_whole:
                whole += 1
                assert together == processes._exchange(request), path
    finally:
        processes.close()
    assert whole > 0.8 * len(paths)
